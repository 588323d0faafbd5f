/* Each image is padded and turned so that its channels come last. What one row of the kernel covers is then a run of
 * memory, and the runs of neighbouring outputs are a fixed step apart. So the image itself is the left operand of one
 * product for each row of the kernel, and no matrix of patches is ever made. */
#include "nn/convolution.h"

#include <inttypes.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/interrupt.h"
#include "core/pool.h"
#include "core/scope.h"
#include "tensor/autograd.h"
#include "tensor/operations.h"

enum { HEIGHT, WIDTH };
enum { MIN_BLOCK_IMAGES = 8, MAX_BLOCKS = 16, LINE_ELEMENTS = 16 };

/* A thread's areas: an image with its channels last, the same padded, that one's gradient, and the output's lines. */
enum { TURNED, PADDED, PADDED_GRADIENT, LINES, AREAS };

/* A block is one task's images. Blocks depend on shapes alone, and each has its own sums. */
typedef struct {
    DType dtype;
    Sliding sliding;
    int64_t batch, inputs, outputs, in[2], padded[2], kernel[2], out[2];
    int64_t run;   /* the numbers under one row of the kernel */
    int64_t pitch; /* the pixels from one row of the output to the next, in LINES */
    /* A line is the outputs of one product: a row; or with strides of 1 the whole image, with the places between its
     * rows, which are worked out in vain. */
    int64_t lines, line_pixels;
    int64_t block_images, blocks, sums_size, area_at[AREAS + 1];
    int threads;
    const void *input, *weight, *bias, *gradient;
    void *output, *input_gradient, *sums, *scratch;
} Pass;

static void *at(const Pass *pass, const void *data, int64_t count) { return offset_by(data, pass->dtype, count); }

static void *area(const Pass *pass, int thread, int which) {
    return at(pass, pass->scratch, thread * pass->area_at[AREAS] + pass->area_at[which]);
}

static size_t bytes(const Pass *pass, int64_t count) { return (size_t)(count * dtype_size(pass->dtype)); }

static void copy_rows(const Pass *pass, void *to, int64_t to_step, const void *from, int64_t from_step, Shape rows) {
    for (int64_t row = 0; row < rows.size[0]; row++)
        memcpy(at(pass, to, row * to_step), at(pass, from, row * from_step), bytes(pass, rows.size[1]));
}

/* Where the image starts within its padding. */
static void *inside(const Pass *pass, void *padded) {
    const int64_t *padding = pass->sliding.padding;
    return at(pass, padded, (padding[HEIGHT] * pass->padded[WIDTH] + padding[WIDTH]) * pass->inputs);
}

/* The padding stays 0, as nothing writes to it. */
static void *load_image(const Pass *pass, int64_t image, int thread) {
    const int64_t pixels = pass->in[HEIGHT] * pass->in[WIDTH], row = pass->in[WIDTH] * pass->inputs;
    void *turned = area(pass, thread, TURNED), *padded = area(pass, thread, PADDED);
    kernels_for(pass->dtype)
        ->transpose(turned, at(pass, pass->input, image * pass->inputs * pixels), pass->inputs, pixels);
    copy_rows(pass, inside(pass, padded), pass->padded[WIDTH] * pass->inputs, turned, row,
              SHAPE(pass->in[HEIGHT], row));
    return padded;
}

/* [line_pixels, run]: what a row of the kernel covers for each output of a line. */
static Matrix runs_of(const Pass *pass, void *padded, int64_t line, int64_t kernel_row) {
    const int64_t row = line * pass->sliding.stride[HEIGHT] + kernel_row;
    return (Matrix){at(pass, padded, row * pass->padded[WIDTH] * pass->inputs),
                    pass->sliding.stride[WIDTH] * pass->inputs, 1};
}

/* An image of a batch, for a product to fetch meanwhile. Turning one takes far longer if it is not in the cache. */
static const void *image_in(const Pass *pass, const void *batch, int64_t image, int64_t size) {
    return batch && image < pass->batch && pass->lines == 1 ? at(pass, batch, image * size) : NULL;
}

static void forward_block(void *context, int64_t block, int thread) {
    const Pass *pass = context;
    const Kernels *kernels = kernels_for(pass->dtype);
    const int64_t outputs = pass->outputs, pixels = pass->out[HEIGHT] * pass->out[WIDTH];
    const int64_t end = smaller(pass->batch, (block + 1) * pass->block_images), row = pass->out[WIDTH] * outputs;
    void *lines = area(pass, thread, LINES), *turned = area(pass, thread, TURNED);
    for (int64_t image = block * pass->block_images; image < end && !interrupt_pending(); image++) {
        void *padded = load_image(pass, image, thread);
        const void *next[] = {
            image_in(pass, pass->output, image, outputs * pixels),
            image_in(pass, pass->input, image + 1, pass->inputs * pass->in[HEIGHT] * pass->in[WIDTH])};
        for (int64_t line = 0; line < pass->lines; line++)
            for (int64_t part = 0; part < pass->kernel[HEIGHT]; part++)
                kernels->product(&(Product){at(pass, lines, line * pass->pitch * outputs),
                                            outputs,
                                            pass->line_pixels,
                                            outputs,
                                            pass->run,
                                            runs_of(pass, padded, line, part),
                                            {at(pass, pass->weight, part * pass->run * outputs), outputs, 1},
                                            .accumulate = part > 0,
                                            .bias = part > 0 ? NULL : pass->bias,
                                            .ahead = part < 2 ? next[part] : NULL});
        copy_rows(pass, turned, row, lines, pass->pitch * outputs, SHAPE(pass->out[HEIGHT], row));
        kernels->transpose(at(pass, pass->output, image * outputs * pixels), turned, pixels, outputs);
    }
}

/* The runs of neighbouring outputs overlap, and so do the rows of the product that is added to the input's gradient. */
static void backward_line(const Pass *pass, int64_t line, void *sums, const void *next[3], int thread) {
    const Kernels *kernels = kernels_for(pass->dtype);
    const int64_t outputs = pass->outputs, run = pass->run;
    const Matrix arriving = {at(pass, area(pass, thread, LINES), line * pass->pitch * outputs), outputs, 1};
    for (int64_t part = 0; part < pass->kernel[HEIGHT]; part++) {
        const Matrix runs = runs_of(pass, area(pass, thread, PADDED), line, part);
        const Matrix below = runs_of(pass, area(pass, thread, PADDED_GRADIENT), line, part);
        if (sums)
            kernels->product(&(Product){at(pass, sums, part * run * outputs),
                                        outputs,
                                        run,
                                        outputs,
                                        pass->line_pixels,
                                        {runs.data, 1, runs.row_step},
                                        arriving,
                                        .accumulate = true});
        if (pass->input_gradient)
            kernels->product(&(Product){(void *)below.data,
                                        below.row_step,
                                        pass->line_pixels,
                                        run,
                                        outputs,
                                        arriving,
                                        {at(pass, pass->weight, part * outputs * run), run, 1},
                                        .accumulate = true,
                                        .ahead = part < 3 ? next[part] : NULL});
    }
}

static void backward_block(void *context, int64_t block, int thread) {
    const Pass *pass = context;
    const Kernels *kernels = kernels_for(pass->dtype);
    const int64_t inputs = pass->inputs, outputs = pass->outputs, pixels = pass->out[HEIGHT] * pass->out[WIDTH];
    const int64_t in_row = pass->in[WIDTH] * inputs, in_pixels = pass->in[HEIGHT] * pass->in[WIDTH];
    const int64_t end = smaller(pass->batch, (block + 1) * pass->block_images), row = pass->out[WIDTH] * outputs;
    void *sums = pass->sums ? at(pass, pass->sums, block * pass->sums_size) : NULL;
    void *turned = area(pass, thread, TURNED), *below = area(pass, thread, PADDED_GRADIENT);
    for (int64_t image = block * pass->block_images; image < end && !interrupt_pending(); image++) {
        if (sums)
            load_image(pass, image, thread);
        kernels->transpose(turned, at(pass, pass->gradient, image * outputs * pixels), outputs, pixels);
        copy_rows(pass, area(pass, thread, LINES), pass->pitch * outputs, turned, row, SHAPE(pass->out[HEIGHT], row));
        if (sums)
            kernels->add_rows(at(pass, sums, pass->kernel[HEIGHT] * pass->run * outputs), turned, pixels, outputs);
        memset(below, 0, bytes(pass, pass->area_at[PADDED_GRADIENT + 1] - pass->area_at[PADDED_GRADIENT]));
        const void *next[] = {image_in(pass, pass->input_gradient, image, inputs * in_pixels),
                              image_in(pass, pass->gradient, image + 1, outputs * pixels),
                              image_in(pass, pass->input, image + 1, inputs * in_pixels)};
        for (int64_t line = 0; line < pass->lines; line++)
            backward_line(pass, line, sums, next, thread);
        if (!pass->input_gradient)
            continue;
        copy_rows(pass, turned, in_row, inside(pass, below), pass->padded[WIDTH] * inputs,
                  SHAPE(pass->in[HEIGHT], in_row));
        kernels->transpose(at(pass, pass->input_gradient, image * inputs * in_pixels), turned, in_pixels, inputs);
    }
}

static bool prepare(Pass *pass, Tensor *input, const Tensor *weight, Sliding sliding) {
    const int64_t *size = input->shape.size, *of_weight = weight->shape.size;
    *pass = (Pass){weight->dtype, sliding, .batch = size[0], .inputs = size[1], .outputs = of_weight[0]};
    for (int side = HEIGHT; side <= WIDTH; side++) {
        pass->in[side] = size[2 + side];
        pass->kernel[side] = of_weight[2 + side];
        pass->padded[side] = pass->in[side] + 2 * sliding.padding[side];
        if (pass->padded[side] < pass->kernel[side])
            return fail("an input of shape %s is smaller than the kernel, with its padding", SHAPE_TEXT(input->shape));
        pass->out[side] = (pass->padded[side] - pass->kernel[side]) / sliding.stride[side] + 1;
    }
    if (!shape_check(&SHAPE(larger(pass->inputs, pass->outputs), pass->padded[HEIGHT], pass->padded[WIDTH])))
        return false;
    const bool is_one_line = sliding.stride[HEIGHT] == 1 && sliding.stride[WIDTH] == 1;
    pass->run = pass->kernel[WIDTH] * pass->inputs;
    pass->pitch = is_one_line ? pass->padded[WIDTH] : pass->out[WIDTH];
    pass->lines = is_one_line ? 1 : pass->out[HEIGHT];
    pass->line_pixels = (is_one_line ? (pass->out[HEIGHT] - 1) * pass->pitch : 0) + pass->out[WIDTH];
    pass->block_images = larger(MIN_BLOCK_IMAGES, divide_up(pass->batch, MAX_BLOCKS));
    pass->blocks = larger(1, divide_up(pass->batch, pass->block_images));
    pass->sums_size = round_up(tensor_count(weight) + pass->outputs, LINE_ELEMENTS);
    const int64_t pixels = pass->out[HEIGHT] * pass->out[WIDTH];
    pass->threads = pool_width(pass->blocks, (double)pass->batch * (double)pixels * (double)pass->sums_size);

    const int64_t padded = pass->padded[HEIGHT] * pass->padded[WIDTH] * pass->inputs;
    const int64_t sizes[AREAS] = {larger(padded, pixels * pass->outputs), padded, padded,
                                  pass->out[HEIGHT] * pass->pitch * pass->outputs};
    for (int which = 0; which < AREAS; which++)
        pass->area_at[which + 1] = pass->area_at[which] + round_up(sizes[which], LINE_ELEMENTS);
    pass->scratch = scope_allocate_zeros(pass->threads * pass->area_at[AREAS], bytes(pass, 1));
    input = tensor_packed(input, pass->dtype);
    pass->input = input ? input->data : NULL;
    return input && pass->scratch;
}

/* The weight as [kernel rows, kernel columns, inputs, outputs]. */
static Tensor *by_kernel_row(Tensor *weight) {
    return tensor_transpose(tensor_transpose(tensor_transpose(tensor_detach(weight), 0, 2), 1, 3), 2, 3);
}

/* The node's numbers are the two strides, and its integers the two paddings. */
static bool convolution_backward(const Node *node, Tensor *gradient, Tensor *gradients[]) {
    const Operation *operation = &node->operation;
    const Sliding sliding = {{(int64_t)operation->numbers[HEIGHT], (int64_t)operation->numbers[WIDTH]},
                             {operation->integers[HEIGHT], operation->integers[WIDTH]}};
    Pass pass;
    if (!prepare(&pass, node->inputs[0], node->inputs[1], sliding))
        return false;
    const DType dtype = pass.dtype;
    Tensor *forwards = by_kernel_row(node->inputs[1]);
    Tensor *weight = tensor_packed(tensor_transpose(tensor_transpose(forwards, 2, 3), 1, 2), dtype);
    const bool wants_parameters = node_needs(node, 1) || node_needs(node, 2);
    pass.sums = wants_parameters ? scope_allocate_zeros(pass.blocks * pass.sums_size, bytes(&pass, 1)) : NULL;
    gradients[0] = node_needs(node, 0) ? tensor_empty(dtype, node->inputs[0]->shape) : NULL;
    if (!(gradient = tensor_packed(gradient, dtype)) || !weight || (wants_parameters && !pass.sums) ||
        (node_needs(node, 0) && !gradients[0]))
        return false;
    pass.weight = weight->data;
    pass.gradient = gradient->data;
    pass.input_gradient = gradients[0] ? gradients[0]->data : NULL;
    pool_run(backward_block, &pass, pass.blocks, pass.threads);
    if (!wants_parameters)
        return interrupt_check();
    if (pass.blocks > 1)
        kernels_for(dtype)->add_rows(pass.sums, at(&pass, pass.sums, pass.sums_size), pass.blocks - 1, pass.sums_size);
    Tensor *sums = tensor_from(dtype, forwards->shape, pass.sums);
    gradients[1] = tensor_transpose(tensor_transpose(tensor_transpose(sums, 2, 3), 1, 3), 0, 2);
    gradients[2] = tensor_from(dtype, SHAPE(pass.outputs), at(&pass, pass.sums, tensor_count(weight)));
    return interrupt_check();
}

static bool check_shapes(const Tensor *input, const Tensor *weight, const Tensor *bias) {
    if (!tensor_check_real(weight, "the weight"))
        return false;
    if (weight->shape.rank != 4 || tensor_count(weight) == 0)
        return fail("the weight must have shape [outputs, inputs, height, width], got %s", SHAPE_TEXT(weight->shape));
    if (input->shape.rank != 4 || input->shape.size[1] != weight->shape.size[1])
        return fail("the input must have shape [batch, %" PRId64 ", height, width], got %s", weight->shape.size[1],
                    SHAPE_TEXT(input->shape));
    return !bias || tensor_check_shape(bias, "the bias", SHAPE(weight->shape.size[0]));
}

Tensor *convolution_forward(Tensor *input, Tensor *weight, Tensor *bias, Sliding sliding) {
    Pass pass;
    if (!input || !weight || !check_shapes(input, weight, bias) || !prepare(&pass, input, weight, sliding))
        return NULL;
    Tensor *turned = tensor_packed(by_kernel_row(weight), pass.dtype), *shifts = tensor_packed(bias, pass.dtype);
    Tensor *output = tensor_empty(pass.dtype, SHAPE(pass.batch, pass.outputs, pass.out[HEIGHT], pass.out[WIDTH]));
    if (!turned || !output || (bias && !shifts))
        return NULL;
    pass.weight = turned->data;
    pass.bias = shifts ? shifts->data : NULL;
    pass.output = output->data;
    pool_run(forward_block, &pass, pass.blocks, pass.threads);
    if (!interrupt_check())
        return NULL;
    return autograd_record(
        output, &(Operation){"convolution", convolution_backward, INPUTS(input, weight, bias), .reads_inputs = true,
                             .integers = {sliding.padding[HEIGHT], sliding.padding[WIDTH]},
                             .numbers = {(double)sliding.stride[HEIGHT], (double)sliding.stride[WIDTH]}});
}
