#include "nn/dense.h"

#include <inttypes.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/interrupt.h"
#include "core/pool.h"
#include "core/scope.h"
#include "tensor/autograd.h"
#include "tensor/product.h"

enum { TILE_ROWS = 64, LARGE_TILE_ROWS = 256, MIN_BLOCK_ROWS = 256, MAX_BLOCKS = 16, LINE_ELEMENTS = 16 };

typedef struct {
    int64_t inputs, outputs;
    int64_t kept_at; /* where a row's outputs start, among those of all hidden layers */
    int64_t sums_at; /* where the weight's gradient starts in a block's sums; the bias's follows */
    const void *weight, *bias;
    Matrix right;
    Activation activation;
    bool large;
    bool flipped; /* the weight's gradient is summed transposed, since few inputs would not fill a vector */
} Layer;

/* One pass. A block is one task's rows. Blocks depend on shapes alone, and each has its own sums. */
typedef struct {
    DType dtype;
    int count, threads;
    Layer layer[MAX_LAYERS];
    int64_t rows, tile_rows, block_rows, blocks, widest, kept_width, sums_size;
    const void *input, *gradient;
    void *output, *kept, *scratch, *sums, *input_gradient;
    bool wants_parameters;
} Pass;

Matrix dense_right_operand(Tensor *weight, int64_t rows, bool large) {
    const Kernels *kernels = kernels_for(weight->dtype);
    int64_t outputs = weight->shape.size[0], inputs = weight->shape.size[1];
    bool by_dots = inputs >= kernels->lanes && (rows <= 4 || 4 * outputs <= kernels->lanes);
    if (large || by_dots)
        return (Matrix){weight->data, 1, inputs};
    void *transposed = scope_allocate(inputs * outputs, (size_t)dtype_size(weight->dtype));
    if (transposed)
        kernels->transpose(transposed, weight->data, outputs, inputs);
    return (Matrix){transposed, outputs, 1};
}

/* Needs the sizes of the layers. */
static bool plan(Pass *pass) {
    bool any_large = false;
    for (int i = 0; i < pass->count; i++) {
        Layer *layer = &pass->layer[i];
        layer->large = product_is_large(pass->dtype, pass->rows, layer->inputs, layer->outputs);
        layer->flipped = layer->inputs < kernels_for(pass->dtype)->lanes && layer->outputs > layer->inputs;
        layer->kept_at = pass->kept_width;
        layer->sums_at = pass->sums_size;
        pass->kept_width += i + 1 < pass->count ? layer->outputs : 0;
        pass->sums_size += round_up((layer->inputs + 1) * layer->outputs, LINE_ELEMENTS);
        pass->widest = larger(pass->widest, layer->outputs);
        any_large |= layer->large;
    }
    pass->tile_rows = smaller(any_large ? LARGE_TILE_ROWS : TILE_ROWS, larger(1, pass->rows));
    pass->block_rows = larger(MIN_BLOCK_ROWS, divide_up(pass->rows, MAX_BLOCKS));
    pass->blocks = larger(1, divide_up(pass->rows, pass->block_rows));
    pass->threads = pool_width(pass->blocks, (double)pass->rows * (double)pass->sums_size);
    pass->scratch = scope_allocate(2 * pass->tile_rows * pass->widest * pass->threads, (size_t)dtype_size(pass->dtype));
    return pass->scratch && (!any_large || blas_load());
}

/* One of a thread's two buffers, which successive layers take in turn. */
static void *buffer(const Pass *pass, int thread, int layer) {
    return offset_by(pass->scratch, pass->dtype, (2 * thread + layer % 2) * pass->tile_rows * pass->widest);
}

/* A layer's outputs for the tile of `rows` that starts at `row`. A tile's hidden layers lie together. */
static void *outputs_of(const Pass *pass, int layer, int64_t row, int64_t rows) {
    if (layer < 0)
        return offset_by(pass->input, pass->dtype, row * pass->layer[0].inputs);
    if (layer == pass->count - 1)
        return offset_by(pass->output, pass->dtype, row * pass->layer[layer].outputs);
    return offset_by(pass->kept, pass->dtype, row * pass->kept_width + rows * pass->layer[layer].kept_at);
}

/* The same for the tile after, if that is whole. What is kept outgrows the nearer caches. */
static const void *outputs_ahead(const Pass *pass, int layer, int64_t row) {
    bool is_kept = pass->kept && layer >= 0 && layer < pass->count - 1 && row + 2 * pass->tile_rows <= pass->rows;
    return is_kept ? outputs_of(pass, layer, row + pass->tile_rows, pass->tile_rows) : NULL;
}

static void forward_block(void *context, int64_t block, int thread) {
    const Pass *pass = context;
    int64_t end = smaller(pass->rows, (block + 1) * pass->block_rows);
    for (int64_t row = block * pass->block_rows; row < end && !interrupt_pending(); row += pass->tile_rows) {
        int64_t rows = smaller(pass->tile_rows, end - row);
        const void *in = outputs_of(pass, -1, row, rows);
        for (int i = 0; i < pass->count; i++) {
            const Layer *layer = &pass->layer[i];
            void *out = pass->kept || i == pass->count - 1 ? outputs_of(pass, i, row, rows) : buffer(pass, thread, i);
            product_run(pass->dtype, layer->large,
                        &(Product){out,
                                   layer->outputs,
                                   rows,
                                   layer->outputs,
                                   layer->inputs,
                                   {in, layer->inputs, 1},
                                   layer->right,
                                   .bias = layer->bias,
                                   .activation = layer->activation,
                                   .ahead = outputs_ahead(pass, i, row)});
            in = out;
        }
    }
}

static void sum_parameter_gradients(DType dtype, const Layer *layer, void *sums, const void *in, const void *gradient,
                                    int64_t rows) {
    int64_t inputs = layer->inputs, outputs = layer->outputs;
    Product straight = {sums, inputs, outputs, inputs, rows, {gradient, 1, outputs}, {in, inputs, 1}, true};
    Product flipped = {sums, outputs, inputs, outputs, rows, {in, 1, inputs}, {gradient, outputs, 1}, true};
    product_run(dtype, layer->large, layer->flipped ? &flipped : &straight);
    kernels_for(dtype)->add_rows(offset_by(sums, dtype, inputs * outputs), gradient, rows, outputs);
}

static void backward_tile(const Pass *pass, int64_t row, int64_t rows, void *sums, int thread) {
    const DType dtype = pass->dtype;
    const Layer *last = &pass->layer[pass->count - 1];
    void *gradient = offset_by(pass->gradient, dtype, row * last->outputs);
    if (last->activation.kind != ACTIVATION_NONE) {
        gradient = memcpy(buffer(pass, thread, pass->count), gradient, rows * last->outputs * dtype_size(dtype));
        kernels_for(dtype)->finish(&(Product){gradient, last->outputs, rows, last->outputs,
                                              .activation = last->activation,
                                              .outputs = outputs_of(pass, pass->count - 1, row, rows)});
    }
    for (int i = pass->count - 1; i >= 0; i--) {
        const Layer *layer = &pass->layer[i];
        const void *in = outputs_of(pass, i - 1, row, rows);
        if (pass->wants_parameters)
            sum_parameter_gradients(dtype, layer, offset_by(sums, dtype, layer->sums_at), in, gradient, rows);
        if (i == 0 && !pass->input_gradient)
            return;
        void *below = i > 0 ? buffer(pass, thread, i) : offset_by(pass->input_gradient, dtype, row * layer->inputs);
        product_run(dtype, layer->large,
                    &(Product){below,
                               layer->inputs,
                               rows,
                               layer->inputs,
                               layer->outputs,
                               {gradient, layer->outputs, 1},
                               {layer->weight, layer->inputs, 1},
                               .activation = i > 0 ? pass->layer[i - 1].activation : (Activation){ACTIVATION_NONE},
                               .outputs = in,
                               .ahead = outputs_ahead(pass, i - 1, row)});
        gradient = below;
    }
}

static void backward_block(void *context, int64_t block, int thread) {
    const Pass *pass = context;
    void *sums = offset_by(pass->sums, pass->dtype, block * pass->sums_size);
    memset(sums, 0, (size_t)(pass->sums_size * dtype_size(pass->dtype)));
    int64_t end = smaller(pass->rows, (block + 1) * pass->block_rows);
    for (int64_t row = block * pass->block_rows; row < end && !interrupt_pending(); row += pass->tile_rows)
        backward_tile(pass, row, smaller(pass->tile_rows, end - row), sums, thread);
}

/* Sets the gradients of each layer's weight and bias, in turn. */
static bool run_backward(Pass *pass, Tensor *gradients[]) {
    const DType dtype = pass->dtype;
    pass->sums = scope_allocate(pass->blocks * pass->sums_size, (size_t)dtype_size(dtype));
    if (!pass->sums)
        return false;
    pool_run(backward_block, pass, pass->blocks, pass->threads);
    if (!interrupt_check())
        return false;
    if (pass->blocks > 1)
        kernels_for(dtype)->add_rows(pass->sums, offset_by(pass->sums, dtype, pass->sums_size), pass->blocks - 1,
                                     pass->sums_size);
    for (int i = 0; i < pass->count; i++, gradients += 2) {
        const Layer *layer = &pass->layer[i];
        const void *sums = offset_by(pass->sums, dtype, layer->sums_at);
        gradients[0] = tensor_from(dtype, SHAPE(layer->outputs, layer->inputs), sums);
        gradients[1] =
            tensor_from(dtype, SHAPE(layer->outputs), offset_by(sums, dtype, layer->inputs * layer->outputs));
        if (!gradients[0] || !gradients[1])
            return false;
        if (layer->flipped)
            kernels_for(dtype)->transpose(gradients[0]->data, sums, layer->inputs, layer->outputs);
    }
    return true;
}

bool dense_parameter_gradients(Tensor *input, Tensor *gradient, Tensor **of_weight, Tensor **of_bias) {
    if (!input || !gradient)
        return false;
    Pass pass = {.dtype = input->dtype,
                 .count = 1,
                 .layer = {{.inputs = tensor_last_size(input), .outputs = tensor_last_size(gradient)}},
                 .rows = tensor_count(input) / tensor_last_size(input),
                 .input = input->data,
                 .gradient = gradient->data,
                 .wants_parameters = true};
    Tensor *gradients[2] = {0};
    if (!plan(&pass) || !run_backward(&pass, gradients))
        return false;
    *of_weight = gradients[0];
    *of_bias = gradients[1];
    return true;
}

/* `operands` are the input, then each layer's weight and bias. Sets `weights` to the packed weights. */
static bool prepare(Pass *pass, const Operation *operation, Tensor *weights[]) {
    Tensor *const *operands = operation->inputs;
    DType dtype = operands[1]->dtype;
    Tensor *input = tensor_packed(operands[0], dtype);
    if (!input)
        return false;
    *pass = (Pass){.dtype = dtype,
                   .count = operation->input_count / 2,
                   .rows = tensor_count(input) / tensor_last_size(input),
                   .input = input->data};
    for (int i = 0; i < pass->count; i++) {
        Tensor *bias = tensor_packed(operands[2 + 2 * i], dtype);
        weights[i] = tensor_packed(operands[1 + 2 * i], dtype);
        if (!weights[i] || (operands[2 + 2 * i] && !bias))
            return false;
        int which = i == pass->count - 1;
        pass->layer[i] = (Layer){
            .inputs = weights[i]->shape.size[1],
            .outputs = weights[i]->shape.size[0],
            .weight = weights[i]->data,
            .bias = bias ? bias->data : NULL,
            .activation = {(ActivationKind)operation->integers[which], (float)operation->numbers[which]},
        };
    }
    return plan(pass);
}

static bool dense_backward(const Node *node, Tensor *gradient, Tensor *gradients[]) {
    Pass pass;
    Tensor *weights[MAX_LAYERS];
    if (!prepare(&pass, &node->operation, weights) || !(gradient = tensor_packed(gradient, pass.dtype)))
        return false;
    if (node_needs(node, 0) && !(gradients[0] = tensor_empty(pass.dtype, node->inputs[0]->shape)))
        return false;
    pass.gradient = gradient->data;
    pass.input_gradient = gradients[0] ? gradients[0]->data : NULL;
    pass.kept = node->operation.saved->data;
    pass.output = node->output ? node->output->data : NULL;
    for (int i = 1; i < node->operation.input_count; i++)
        pass.wants_parameters |= node_needs(node, i);
    return run_backward(&pass, gradients + 1);
}

static bool check_shapes(const Tensor *input, const Layers *layers) {
    int64_t width = 0;
    for (int i = 0; i < layers->count; i++) {
        const Tensor *weight = layers->weights[i];
        if (!tensor_check_real(weight, "a weight"))
            return false;
        if (weight->shape.rank != 2 || tensor_count(weight) == 0 || (i > 0 && weight->shape.size[1] != width))
            return fail("the weight of layer %d must have shape [outputs, inputs] and fit the layer before, got %s",
                        i + 1, SHAPE_TEXT(weight->shape));
        width = weight->shape.size[0];
        if (layers->biases[i] && !tensor_check_shape(layers->biases[i], "the bias", SHAPE(width)))
            return false;
    }
    int64_t inputs = layers->weights[0]->shape.size[1];
    return (input->shape.rank > 0 && tensor_last_size(input) == inputs) ||
           fail("the input must have shape [..., %" PRId64 "], got %s", inputs, SHAPE_TEXT(input->shape));
}

Tensor *dense_forward(Tensor *input, const Layers *layers) {
    if (!input || layers->count < 1 || !check_shapes(input, layers))
        return NULL;
    Tensor *operands[1 + 2 * MAX_LAYERS] = {input}, *weights[MAX_LAYERS];
    for (int i = 0; i < layers->count; i++) {
        operands[1 + 2 * i] = layers->weights[i];
        operands[2 + 2 * i] = layers->biases[i];
    }
    Operation operation = {"linear",
                           dense_backward,
                           operands,
                           1 + 2 * layers->count,
                           .reads_inputs = true,
                           .reads_output = layers->last.kind != ACTIVATION_NONE,
                           .integers = {layers->hidden.kind, layers->last.kind},
                           .numbers = {layers->hidden.negative_slope, layers->last.negative_slope}};
    Pass pass;
    if (!prepare(&pass, &operation, weights))
        return NULL;
    for (int i = 0; i < pass.count; i++) {
        pass.layer[i].right = dense_right_operand(weights[i], pass.rows, pass.layer[i].large);
        if (!pass.layer[i].right.data)
            return NULL;
    }
    if (autograd_tracks(operands, operation.input_count)) {
        if (!(operation.saved = tensor_empty(pass.dtype, SHAPE(pass.rows, pass.kept_width))))
            return NULL;
        pass.kept = operation.saved->data;
    }
    Tensor *output = tensor_empty(
        pass.dtype, shape_with_size(input->shape, input->shape.rank - 1, pass.layer[pass.count - 1].outputs));
    if (!output)
        return NULL;
    pass.output = output->data;
    pool_run(forward_block, &pass, pass.blocks, pass.threads);
    return interrupt_check() ? autograd_record(output, &operation) : NULL;
}
