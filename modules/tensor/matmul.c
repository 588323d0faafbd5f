/* The matrix product of two tensors. */

#include "core/arithmetic.h"
#include "core/interrupt.h"
#include "core/pool.h"
#include "tensor/autograd.h"
#include "tensor/product.h"

typedef struct {
    Product whole;
    DType dtype;
    bool large;
    int64_t task_rows;
} Job;

static void multiply_rows(void *context, int64_t task, int thread) {
    (void)thread;
    const Job *job = context;
    Product part = job->whole;
    int64_t first = task * job->task_rows;
    part.rows = smaller(job->task_rows, part.rows - first);
    part.out = offset_by(part.out, job->dtype, first * part.out_step);
    part.left.data = offset_by(part.left.data, job->dtype, first * part.left.row_step);
    if (!interrupt_pending())
        product_run(job->dtype, job->large, &part);
}

/* Row-major or, if allowed and already so, column-major. */
static bool as_matrix(Matrix *matrix, Tensor *tensor, bool may_be_transposed) {
    int64_t rows = tensor->shape.size[0], columns = tensor->shape.size[1];
    if (may_be_transposed && tensor->stride[0] == 1 && tensor->stride[1] == rows) {
        *matrix = (Matrix){tensor->data, 1, rows};
        return true;
    }
    tensor = tensor_packed(tensor, tensor->dtype);
    *matrix = (Matrix){tensor ? tensor->data : NULL, columns, 1};
    return tensor != NULL;
}

static bool matrices_backward(const Node *node, Tensor *gradient, Tensor *gradients[]) {
    if (node_needs(node, 0))
        gradients[0] = tensor_matmul(gradient, tensor_transpose(node->inputs[1], 0, 1));
    if (node_needs(node, 1))
        gradients[1] = tensor_matmul(tensor_transpose(node->inputs[0], 0, 1), gradient);
    return true;
}

static Tensor *multiply_matrices(Tensor *left, Tensor *right) {
    if (!left || !right)
        return NULL;
    int64_t rows = left->shape.size[0], depth = left->shape.size[1], columns = right->shape.size[1];
    Tensor *result = tensor_empty(left->dtype, SHAPE(rows, columns));
    if (!result)
        return NULL;
    Job job = {.whole = {.out = result->data, .out_step = columns, .rows = rows, .columns = columns, .depth = depth},
               .dtype = result->dtype,
               .large = product_is_large(result->dtype, rows, depth, columns)};
    job.task_rows = job.large ? 256 : 96;
    if ((job.large && !blas_load()) || !as_matrix(&job.whole.left, left, true) ||
        !as_matrix(&job.whole.right, right, job.large))
        return NULL;
    int64_t tasks = divide_up(rows, job.task_rows);
    pool_run(multiply_rows, &job, tasks, pool_width(tasks, (double)(rows * depth) * (double)columns));
    if (!interrupt_check())
        return NULL;
    return autograd_record(result,
                           &(Operation){"matmul", matrices_backward, INPUTS(left, right), .reads_inputs = true});
}

Tensor *tensor_matmul(Tensor *left, Tensor *right) {
    if (!left || !right)
        return NULL;
    if (left->shape.rank < 1 || right->shape.rank < 1 || right->shape.rank > 2 ||
        tensor_last_size(left) != right->shape.size[0])
        return fail_null("expected shapes [..., n] and [n, m] or [n], got %s and %s", SHAPE_TEXT(left->shape),
                         SHAPE_TEXT(right->shape));
    DType dtype = left->dtype == FLOAT64 || right->dtype == FLOAT64 ? FLOAT64 : FLOAT32;
    if (left->shape.rank == 2 && right->shape.rank == 2)
        return multiply_matrices(tensor_to(left, dtype), tensor_to(right, dtype));

    Shape shape = shape_without(left->shape, left->shape.rank - 1);
    left = tensor_reshape(left, SHAPE(shape_count(&shape), tensor_last_size(left)));
    if (right->shape.rank == 2)
        shape.size[shape.rank++] = right->shape.size[1];
    else
        right = tensor_unsqueeze(right, 1);
    return tensor_reshape(tensor_matmul(left, right), shape);
}
