/* The softmax along a dimension, and its logarithm. */
#include <math.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/pool.h"
#include "core/scope.h"
#include "tensor/autograd.h"
#include "tensor/lanes.h"
#include "tensor/operations.h"

/* The kernels work down the columns of a matrix, so rows are turned into columns first, so many at a time. */
enum { TILE_ROWS = 64 };

typedef struct {
    DType dtype;
    Lanes lanes;
    const void *in;
    void *out, *log_sums, *scratch;
} Job;

static void soften_columns(void *context, int64_t outer, int thread) {
    (void)thread;
    const Job *job = context;
    const int64_t length = job->lanes.length, inner = job->lanes.inner, first = outer * length * inner;
    void *out = offset_by(job->out, job->dtype, first);
    memcpy(out, offset_by(job->in, job->dtype, first), (size_t)(length * inner * dtype_size(job->dtype)));
    kernels_for(job->dtype)->softmax(out, offset_by(job->log_sums, job->dtype, outer * inner), length, inner);
}

static void soften_rows(void *context, int64_t tile, int thread) {
    const Job *job = context;
    const Kernels *kernels = kernels_for(job->dtype);
    const int64_t length = job->lanes.length, first = tile * TILE_ROWS;
    const int64_t rows = smaller(TILE_ROWS, job->lanes.outer - first);
    void *turned = offset_by(job->scratch, job->dtype, thread * smaller(TILE_ROWS, job->lanes.outer) * length);
    kernels->transpose(turned, offset_by(job->in, job->dtype, first * length), rows, length);
    kernels->softmax(turned, offset_by(job->log_sums, job->dtype, first), length, rows);
    kernels->transpose(offset_by(job->out, job->dtype, first * length), turned, length, rows);
}

static Tensor *sum_along(Tensor *tensor, int dimension) {
    return tensor ? tensor_sum_to(tensor, shape_with_size(tensor->shape, dimension, 1)) : NULL;
}

static bool softmax_backward(const Node *node, Tensor *gradient, Tensor *gradients[]) {
    Tensor *chances = node->output;
    Tensor *mean = sum_along(tensor_multiply(gradient, chances), (int)node->operation.integers[0]);
    gradients[0] = tensor_multiply(tensor_binary(SUBTRACT, gradient, mean), chances);
    return true;
}

/* What arrives at an element of minus infinity is dropped: it is often the NaN of 0 × inf. */
static bool log_softmax_backward(const Node *node, Tensor *gradient, Tensor *gradients[]) {
    Tensor *is_out = tensor_binary(EQUAL, node->output, tensor_scalar_like(node->output, -INFINITY));
    Tensor *kept = tensor_where(is_out, tensor_scalar_like(gradient, 0), gradient);
    Tensor *total = sum_along(kept, (int)node->operation.integers[0]);
    gradients[0] = tensor_binary(SUBTRACT, kept, tensor_multiply(node->operation.saved, total));
    return true;
}

Tensor *tensor_softmax(Tensor *tensor, int dimension, bool logarithm) {
    if (!tensor)
        return NULL;
    const DType dtype = tensor->dtype == FLOAT64 ? FLOAT64 : FLOAT32;
    Tensor *packed = tensor_detach(tensor_packed(tensor, dtype)), *chances = tensor_empty(dtype, tensor->shape);
    Tensor *log_sums = tensor_zeros(dtype, shape_with_size(tensor->shape, dimension, 1));
    if (!packed || !chances || !log_sums)
        return NULL;
    Job job = {dtype, lanes_along(&tensor->shape, dimension), packed->data, chances->data, log_sums->data};
    const bool by_rows = job.lanes.inner == 1;
    const int64_t tasks = tensor_count(tensor) == 0 ? 0 : divide_up(job.lanes.outer, by_rows ? TILE_ROWS : 1);
    const int threads = pool_width(tasks, 30 * (double)tensor_count(tensor));
    const int64_t tile = by_rows ? smaller(TILE_ROWS, job.lanes.outer) * job.lanes.length : 0;
    if (!(job.scratch = scope_allocate(threads * tile, (size_t)dtype_size(dtype))))
        return NULL;
    pool_run(by_rows ? soften_rows : soften_columns, &job, tasks, threads);

    Operation operation = {"softmax", softmax_backward, INPUTS(tensor), .reads_output = true, .integers = {dimension}};
    if (!logarithm)
        return autograd_record(chances, &operation);
    operation.backward = log_softmax_backward;
    operation.saved = chances;
    return autograd_record(tensor_binary(SUBTRACT, packed, log_sums), &operation);
}
