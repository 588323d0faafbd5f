/* The matrix product of two tensors, or of two batches of matrices. */

#include "core/arithmetic.h"
#include "core/interrupt.h"
#include "core/pool.h"
#include "core/scope.h"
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

static Tensor *turned(Tensor *matrices) {
    return tensor_transpose(matrices, matrices->shape.rank - 2, matrices->shape.rank - 1);
}

static bool matrices_backward(const Node *node, Tensor *gradient, Tensor *gradients[]) {
    if (node_needs(node, 0))
        gradients[0] = tensor_matmul(gradient, turned(node->inputs[1]));
    if (node_needs(node, 1))
        gradients[1] = tensor_matmul(turned(node->inputs[0]), gradient);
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

/* The multiply-adds of a task, which takes whole matrices of a batch. */
enum { TASK_WORK = 200000 };

typedef struct {
    Tensor *left, *right, *result; /* with the same leading dimensions */
    int64_t count, task_matrices, rows, depth, columns;
    bool large;
    void *scratch; /* for each thread a right operand, if those are stored by column */
} Batch;

static Matrix matrix_of(const Tensor *tensor, int64_t index) {
    const int rank = tensor->shape.rank;
    int64_t offset = 0;
    for (int dimension = rank - 3; dimension >= 0; index /= tensor->shape.size[dimension--])
        offset += index % tensor->shape.size[dimension] * tensor->stride[dimension];
    return (Matrix){offset_by(tensor->data, tensor->dtype, offset), tensor->stride[rank - 2], tensor->stride[rank - 1]};
}

static void multiply_some(void *context, int64_t task, int thread) {
    const Batch *batch = context;
    const DType dtype = batch->result->dtype;
    const int64_t end = smaller(batch->count, (task + 1) * batch->task_matrices), columns = batch->columns;
    for (int64_t index = task * batch->task_matrices; index < end && !interrupt_pending(); index++) {
        Matrix right = matrix_of(batch->right, index);
        if (batch->scratch) {
            void *by_row = offset_by(batch->scratch, dtype, thread * batch->depth * columns);
            kernels_for(dtype)->transpose(by_row, right.data, columns, batch->depth);
            right.data = by_row;
            right.row_step = columns;
        }
        right.column_step = 1;
        void *out = offset_by(batch->result->data, dtype, index * batch->rows * columns);
        product_run(dtype, batch->large,
                    &(Product){out, columns, batch->rows, columns, batch->depth, matrix_of(batch->left, index), right});
    }
}

/* Matrices repeated over the leading dimensions of `shape`, off the tape. */
static Tensor *spread(Tensor *matrices, Shape shape) {
    for (int back = 1; matrices && back <= 2; back++)
        shape.size[shape.rank - back] = matrices->shape.size[matrices->shape.rank - back];
    return tensor_expand(tensor_detach(matrices), shape);
}

static Tensor *multiply_batches(Tensor *left, Tensor *right) {
    if (!left || !right)
        return NULL;
    const DType dtype = left->dtype;
    const int64_t *right_stride = right->stride + right->shape.rank - 2;
    Shape of_left = left->shape, of_right = right->shape, shape;
    of_left.rank -= 2;
    of_right.rank -= 2;
    if (!shape_broadcast(&shape, &of_left, &of_right))
        return fail_null("the leading dimensions of %s and %s do not broadcast", SHAPE_TEXT(left->shape),
                         SHAPE_TEXT(right->shape));
    Batch batch = {
        .rows = of_left.size[of_left.rank], .depth = tensor_last_size(left), .columns = tensor_last_size(right)};
    shape.size[shape.rank++] = batch.rows;
    shape.size[shape.rank++] = batch.columns;
    batch.result = batch.depth == 0 ? tensor_zeros(dtype, shape) : tensor_empty(dtype, shape);
    const Operation operation = {"matmul", matrices_backward, INPUTS(left, right), .reads_inputs = true};
    if (!batch.result || tensor_count(batch.result) == 0 || batch.depth == 0)
        return autograd_record(batch.result, &operation);

    const double work = (double)batch.rows * (double)batch.depth * (double)batch.columns;
    batch.count = tensor_count(batch.result) / (batch.rows * batch.columns);
    batch.task_matrices = 1 + (int64_t)(TASK_WORK / (work + 1000));
    batch.large = product_is_large(dtype, batch.rows, batch.depth, batch.columns);
    const int64_t tasks = divide_up(batch.count, batch.task_matrices);
    const int threads = pool_width(tasks, work * (double)batch.count);
    /* Our kernels take any left operand, and a right one whose rows are runs. BLAS is given packed ones. */
    const bool is_by_row = right_stride[1] == 1;
    const bool is_by_column = !batch.large && !is_by_row && right_stride[0] == 1 && right_stride[1] == batch.depth;
    Tensor *lefts = batch.large ? tensor_packed(left, dtype) : left;
    batch.left = spread(lefts, shape);
    batch.right = spread(!batch.large && (is_by_row || is_by_column) ? right : tensor_packed(right, dtype), shape);
    if (is_by_column &&
        !(batch.scratch = scope_allocate(threads * batch.depth * batch.columns, (size_t)dtype_size(dtype))))
        return NULL;
    if (!batch.left || !batch.right || (batch.large && !blas_load()))
        return NULL;
    for (int side = 0; batch.large && side < 2; side++) { /* a dimension of size 1 may have had any stride */
        Tensor *operand = side ? batch.right : batch.left;
        operand->stride[shape.rank - 2] = tensor_last_size(operand);
        operand->stride[shape.rank - 1] = 1;
    }
    pool_run(multiply_some, &batch, tasks, threads);
    return interrupt_check() ? autograd_record(batch.result, &operation) : NULL;
}

Tensor *tensor_matmul(Tensor *left, Tensor *right) {
    if (!left || !right)
        return NULL;
    if (left->shape.rank < 1 || right->shape.rank < 1 ||
        tensor_last_size(left) != right->shape.size[larger(0, right->shape.rank - 2)])
        return fail_null("expected shapes [..., n] and [..., n, m] or [n], got %s and %s", SHAPE_TEXT(left->shape),
                         SHAPE_TEXT(right->shape));
    DType dtype = left->dtype == FLOAT64 || right->dtype == FLOAT64 ? FLOAT64 : FLOAT32;
    if (left->shape.rank == 1 && right->shape.rank > 2) {
        Tensor *rows = tensor_matmul(tensor_unsqueeze(left, 0), right);
        return rows ? tensor_reshape(rows, shape_without(rows->shape, rows->shape.rank - 2)) : NULL;
    }
    if (right->shape.rank > 2)
        return multiply_batches(tensor_to(left, dtype), tensor_to(right, dtype));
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
