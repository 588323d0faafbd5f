/* Heads are narrow and sets are small, so a head's scores are kept as [sources, targets], with the targets along the
 * vectors. The softmax then needs no sums across lanes. The backward pass works the scores out again, which is quicker
 * than fetching them from memory. */
#include "nn/attention.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/interrupt.h"
#include "core/pool.h"
#include "core/scope.h"
#include "tensor/autograd.h"
#include "tensor/operations.h"

#define TEMPLATE "nn/attention_real.h"
#include "tensor/for_each_real.h"

enum { QUERIES, KEYS, VALUES, BIAS, OPERANDS };

/* The multiply-adds of a task. */
enum { TASK_WORK = 200000 };

typedef struct {
    DType dtype;
    int64_t batch, heads, targets, sources, width, size; /* `size` is a head's part of the width */
    int64_t lanes;                                       /* the targets, rounded up to whole vectors */
    int64_t step;                                        /* from one row of an operand to the next */
    int64_t task_items, scratch_size;
    int threads;
    void *in[BIAS], *gradients[BIAS];
    const Tensor *bias;
    void *output, *scratch; /* in the backward pass, `output` is the gradient that arrives */
} Pass;

/* A head's part of one item's rows of an operand, or of its gradient. */
static Matrix part_of(const Pass *pass, void *const data[], int operand, int64_t item, int64_t head) {
    const int64_t rows = operand == QUERIES ? pass->targets : pass->sources;
    return (Matrix){offset_by(data[operand], pass->dtype, item * rows * pass->step + head * pass->size), pass->step, 1};
}

static Matrix turned(Matrix matrix) { return (Matrix){matrix.data, matrix.column_step, matrix.row_step}; }

static void multiply(const Pass *pass, Matrix out, Matrix left, Matrix right, Shape sizes) {
    kernels_for(pass->dtype)
        ->product(&(Product){(void *)out.data, out.row_step, sizes.size[0], sizes.size[2], sizes.size[1], left, right});
}

/* Two areas of [sources, lanes], and then one of [size, lanes]. */
static Matrix area(const Pass *pass, int thread, int which) {
    const int64_t first = thread * pass->scratch_size + which * pass->sources * pass->lanes;
    return (Matrix){offset_by(pass->scratch, pass->dtype, first), pass->lanes, 1};
}

/* Fills the thread's first area with a head's weights. */
static Matrix weigh(const Pass *pass, int64_t item, int64_t head, int thread) {
    const Matrix weights = area(pass, thread, 0), queries = area(pass, thread, 2);
    BY_DTYPE(pass->dtype, turn_in)
    ((void *)queries.data, part_of(pass, pass->in, QUERIES, item, head), pass->targets, pass->size, pass->lanes,
     1 / sqrt((double)pass->size));
    multiply(pass, weights, part_of(pass, pass->in, KEYS, item, head), queries,
             SHAPE(pass->sources, pass->size, pass->lanes));
    if (pass->bias) {
        const int64_t *stride = pass->bias->stride;
        const Matrix bias = {offset_by(pass->bias->data, pass->dtype, item * stride[0] + head * stride[1]), stride[2],
                             stride[3]};
        BY_DTYPE(pass->dtype, add_bias)((void *)weights.data, bias, pass->targets, pass->sources, pass->lanes);
    }
    kernels_for(pass->dtype)->softmax((void *)weights.data, NULL, pass->sources, pass->lanes);
    return weights;
}

static void *output_of(const Pass *pass, int64_t item, int64_t head) {
    return offset_by(pass->output, pass->dtype, item * pass->targets * pass->width + head * pass->size);
}

static void forward_head(const Pass *pass, int64_t item, int64_t head, int thread) {
    const Matrix weights = weigh(pass, item, head, thread), mixed = area(pass, thread, 2);
    multiply(pass, mixed, turned(part_of(pass, pass->in, VALUES, item, head)), weights,
             SHAPE(pass->size, pass->sources, pass->lanes));
    BY_DTYPE(pass->dtype, turn_out)
    (output_of(pass, item, head), pass->width, mixed.data, pass->targets, pass->size, pass->lanes);
}

static void backward_head(const Pass *pass, int64_t item, int64_t head, int thread) {
    const int64_t targets = pass->targets, sources = pass->sources, size = pass->size, lanes = pass->lanes;
    const Matrix weights = weigh(pass, item, head, thread), scores = area(pass, thread, 1);
    const Matrix narrow = area(pass, thread, 2), arriving = {output_of(pass, item, head), pass->width, 1};
    multiply(pass, part_of(pass, pass->gradients, VALUES, item, head), weights, arriving,
             SHAPE(sources, targets, size));

    /* The scale of the scores is taken in here, once for both the queries and the keys. */
    BY_DTYPE(pass->dtype, turn_in)((void *)narrow.data, arriving, targets, size, lanes, 1 / sqrt((double)size));
    multiply(pass, scores, part_of(pass, pass->in, VALUES, item, head), narrow, SHAPE(sources, size, lanes));
    kernels_for(pass->dtype)->softmax_back((void *)scores.data, weights.data, sources, lanes);

    multiply(pass, part_of(pass, pass->gradients, KEYS, item, head), scores,
             part_of(pass, pass->in, QUERIES, item, head), SHAPE(sources, targets, size));
    multiply(pass, narrow, turned(part_of(pass, pass->in, KEYS, item, head)), scores, SHAPE(size, sources, lanes));
    BY_DTYPE(pass->dtype, turn_out)
    ((void *)part_of(pass, pass->gradients, QUERIES, item, head).data, pass->step, narrow.data, targets, size, lanes);
}

static void run_items(void *context, int64_t task, int thread) {
    const Pass *pass = context;
    const int64_t end = smaller(pass->batch, (task + 1) * pass->task_items);
    for (int64_t item = task * pass->task_items; item < end && !interrupt_pending(); item++)
        for (int64_t head = 0; head < pass->heads; head++)
            (pass->gradients[QUERIES] ? backward_head : forward_head)(pass, item, head, thread);
}

static bool run(Pass *pass) {
    pool_run(run_items, pass, divide_up(pass->batch, pass->task_items), pass->threads);
    return interrupt_check();
}

/* Points at the three operands within their tensors, of which there is one or three. */
static bool locate(void *data[], Tensor *const tensors[], const Pass *pass) {
    const bool is_joint = pass->step != pass->width;
    for (int operand = QUERIES; operand < BIAS; operand++) {
        const Tensor *tensor = tensors[is_joint ? QUERIES : operand];
        if (!tensor)
            return false;
        data[operand] = offset_by(tensor->data, pass->dtype, is_joint ? operand * pass->width : 0);
    }
    return true;
}

static bool prepare(Pass *pass, Tensor *const operands[], int64_t heads) {
    const Shape *shape = &operands[QUERIES]->shape;
    const DType dtype = operands[QUERIES]->dtype;
    *pass = (Pass){.dtype = dtype, .batch = shape->size[0], .heads = heads, .targets = shape->size[1]};
    pass->step = shape->size[2];
    pass->width = operands[KEYS] ? pass->step : pass->step / 3;
    pass->sources = operands[KEYS] ? operands[KEYS]->shape.size[1] : pass->targets;
    pass->size = pass->width / heads;
    pass->lanes = round_up(pass->targets, kernels_for(dtype)->lanes);
    const double work = 4 * (double)pass->lanes * (double)pass->sources * (double)pass->width;
    pass->task_items = (int64_t)ceil(TASK_WORK / work);
    pass->threads = pool_width(divide_up(pass->batch, pass->task_items), work * (double)pass->batch);
    pass->scratch_size = (2 * pass->sources + pass->size) * pass->lanes;
    pass->scratch = scope_allocate(pass->threads * pass->scratch_size, (size_t)dtype_size(dtype));
    if (operands[BIAS])
        pass->bias =
            tensor_expand(tensor_to(operands[BIAS], dtype), SHAPE(pass->batch, heads, pass->targets, pass->sources));
    Tensor *packed[BIAS];
    for (int operand = QUERIES; operand < BIAS; operand++)
        packed[operand] = tensor_packed(operands[operand], dtype);
    return pass->scratch && (pass->bias || !operands[BIAS]) && locate(pass->in, packed, pass);
}

static bool attention_backward(const Node *node, Tensor *gradient, Tensor *gradients[]) {
    Pass pass;
    if (!prepare(&pass, node->inputs, node->operation.integers[0]) || !(gradient = tensor_packed(gradient, pass.dtype)))
        return false;
    for (int operand = QUERIES; operand < BIAS && node->inputs[operand]; operand++)
        gradients[operand] = tensor_empty(pass.dtype, node->inputs[operand]->shape);
    pass.output = gradient->data;
    return locate(pass.gradients, gradients, &pass) && run(&pass);
}

static bool check_shapes(const Tensor *queries, const Tensor *keys, const Tensor *values, int64_t heads) {
    const int64_t parts = keys ? heads : 3 * heads;
    if (!tensor_check_real(queries, "the queries"))
        return false;
    const Shape *shape = &queries->shape;
    if (shape->rank != 3 || shape->size[1] == 0 || shape->size[2] == 0 || shape->size[2] % parts != 0)
        return fail("the queries must have shape [batch, rows, a multiple of %" PRId64 "], got %s", parts,
                    SHAPE_TEXT(*shape));
    if (!keys || !values)
        return (!keys && !values) || fail("give both the keys and the values, or neither");
    const Shape expected = shape_with_size(*shape, 1, keys->shape.rank == 3 ? larger(1, keys->shape.size[1]) : 1);
    return tensor_check_shape(keys, "the keys", expected) && tensor_check_shape(values, "the values", expected);
}

Tensor *attention_forward(Tensor *queries, Tensor *keys, Tensor *values, int64_t heads, Tensor *bias) {
    if (!queries || !check_shapes(queries, keys, values, heads))
        return NULL;
    Tensor *operands[OPERANDS] = {queries, keys, values, tensor_detach(bias)};
    Pass pass;
    if ((bias && !operands[BIAS]) || !prepare(&pass, operands, heads))
        return NULL;
    Tensor *output = tensor_empty(pass.dtype, SHAPE(pass.batch, pass.targets, pass.width));
    if (!output)
        return NULL;
    pass.output = output->data;
    const Operation operation = {"attention", attention_backward,   operands,
                                 OPERANDS,    .reads_inputs = true, .integers = {heads}};
    return run(&pass) ? autograd_record(output, &operation) : NULL;
}
