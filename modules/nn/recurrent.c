#include "nn/recurrent.h"

#include <string.h>

#include "core/arithmetic.h"
#include "core/interrupt.h"
#include "core/pool.h"
#include "nn/dense.h"
#include "tensor/autograd.h"
#include "tensor/product.h"

/* Where one row's numbers are at one step. */
typedef struct {
    int64_t size;
    void *gates, *hidden_before, *cell_before, *hidden, *cell;
    const void *projected, *arriving;
    void *of_projected, *of_recalled; /* gradients of the input's and the hidden state's share of the gates */
} Row;

#define TEMPLATE "nn/recurrent_real.h"
#include "tensor/for_each_real.h"

/* Rows are independent, so a task takes a block of them through all the steps. */
enum { MIN_BLOCK_ROWS = 12, MAX_BLOCK_ROWS = 48 };

/* The saved tensor is [6, steps × rows, size]: four slices' worth of gates, then the states before each step. */
enum { SAVED_HIDDEN = 4, SAVED_CELL, SAVED_SLICES };

typedef struct {
    DType dtype;
    bool lstm, large;
    int64_t steps, rows, size, width, block_rows;
    int64_t saved_steps; /* off the tape one step's room serves them all, and stays in the cache */
    Tensor *operands[RECURRENT_OPERANDS], *saved; /* packed */
    Matrix right;
    void *output, *of_hidden, *of_cell, *of_projected, *of_recalled; /* going back, `output` is its gradient */
} Pass;

/* The start of a row in [steps, rows, width]. */
static void *at(const Pass *pass, const void *data, int64_t width, int64_t step, int64_t row) {
    return offset_by(data, pass->dtype, (step * pass->rows + row) * width);
}

static Row saved_row(const Pass *pass, int64_t step, int64_t row) {
    const void *saved = pass->saved->data;
    step = pass->saved_steps == 1 ? 0 : step;
    return (Row){.size = pass->size,
                 .gates = at(pass, saved, 4 * pass->size, step, row),
                 .hidden_before = at(pass, saved, pass->size, SAVED_HIDDEN * pass->saved_steps + step, row),
                 .cell_before = at(pass, saved, pass->size, SAVED_CELL * pass->saved_steps + step, row)};
}

static bool starts(const Pass *pass, int64_t step, int64_t row) {
    const Tensor *flags = pass->operands[RECURRENT_STARTS];
    return flags && ((const bool *)flags->data)[step * pass->rows + row];
}

static void carry(const Pass *pass, void *to, const void *from) {
    size_t bytes = (size_t)(pass->size * dtype_size(pass->dtype));
    if (from)
        memcpy(to, from, bytes);
    else
        memset(to, 0, bytes);
}

static void forward_block(void *context, int64_t block, int thread) {
    (void)thread;
    const Pass *pass = context;
    const int64_t size = pass->size, first = block * pass->block_rows,
                  end = smaller(pass->rows, first + pass->block_rows);
    void (*advance)(const Kernels *, const Row *) =
        pass->lstm ? BY_DTYPE(pass->dtype, lstm_step) : BY_DTYPE(pass->dtype, gru_step);
    const void *hidden = pass->operands[RECURRENT_HIDDEN]->data;
    const void *cell = pass->lstm ? pass->operands[RECURRENT_CELL]->data : NULL;
    for (int64_t step = 0; step < pass->steps && !interrupt_pending(); step++) {
        for (int64_t i = first; i < end; i++) {
            Row row = saved_row(pass, step, i);
            carry(pass, row.hidden_before, starts(pass, step, i) ? NULL : at(pass, hidden, size, 0, i));
            if (pass->lstm)
                carry(pass, row.cell_before, starts(pass, step, i) ? NULL : at(pass, cell, size, 0, i));
        }
        Row top = saved_row(pass, step, first);
        product_run(pass->dtype, pass->large,
                    &(Product){top.gates,
                               4 * size,
                               end - first,
                               pass->width,
                               size,
                               {top.hidden_before, size, 1},
                               pass->right,
                               .bias = pass->operands[RECURRENT_BIAS]->data});
        hidden = at(pass, pass->output, size, step, 0);
        cell = at(pass, pass->output, size, pass->steps, 0);
        for (int64_t i = first; i < end; i++) {
            Row row = saved_row(pass, step, i);
            row.projected = at(pass, pass->operands[RECURRENT_PROJECTED]->data, pass->width, step, i);
            row.hidden = at(pass, hidden, size, 0, i);
            row.cell = pass->lstm ? at(pass, cell, size, 0, i) : NULL;
            advance(kernels_for(pass->dtype), &row);
        }
    }
}

static void backward_block(void *context, int64_t block, int thread) {
    (void)thread;
    const Pass *pass = context;
    const int64_t size = pass->size, first = block * pass->block_rows,
                  end = smaller(pass->rows, first + pass->block_rows);
    void (*retreat)(const Kernels *, const Row *) =
        pass->lstm ? BY_DTYPE(pass->dtype, lstm_step_back) : BY_DTYPE(pass->dtype, gru_step_back);
    for (int64_t i = first; pass->lstm && i < end; i++)
        carry(pass, at(pass, pass->of_cell, size, 0, i), at(pass, pass->output, size, pass->steps, i));
    for (int64_t step = pass->steps - 1; step >= 0 && !interrupt_pending(); step--) {
        for (int64_t i = first; i < end; i++) {
            Row row = saved_row(pass, step, i);
            row.arriving = at(pass, pass->output, size, step, i);
            row.hidden = at(pass, pass->of_hidden, size, 0, i);
            row.cell = at(pass, pass->of_cell, size, 0, i);
            row.of_projected = at(pass, pass->of_projected, pass->width, step, i);
            row.of_recalled = at(pass, pass->of_recalled, pass->width, step, i);
            retreat(kernels_for(pass->dtype), &row);
        }
        product_run(pass->dtype, pass->large,
                    &(Product){at(pass, pass->of_hidden, size, 0, first),
                               size,
                               end - first,
                               size,
                               pass->width,
                               {at(pass, pass->of_recalled, pass->width, step, first), pass->width, 1},
                               {pass->operands[RECURRENT_WEIGHT]->data, size, 1},
                               .accumulate = true});
        for (int64_t i = first; i < end; i++) {
            if (starts(pass, step, i)) {
                carry(pass, at(pass, pass->of_hidden, size, 0, i), NULL);
                carry(pass, at(pass, pass->of_cell, size, 0, i), NULL);
            }
        }
    }
}

static bool prepare(Pass *pass, Tensor *const operands[]) {
    const Shape *shape = &operands[RECURRENT_PROJECTED]->shape;
    *pass = (Pass){.dtype = operands[RECURRENT_WEIGHT]->dtype,
                   .lstm = operands[RECURRENT_CELL] != NULL,
                   .steps = shape->size[0],
                   .saved_steps = shape->size[0],
                   .rows = shape->size[1],
                   .width = shape->size[2],
                   .size = operands[RECURRENT_WEIGHT]->shape.size[1]};
    int64_t halves = 2 * larger(1, divide_up(pass->rows, 2 * (int64_t)MAX_BLOCK_ROWS));
    pass->block_rows = pass->rows <= MIN_BLOCK_ROWS ? MIN_BLOCK_ROWS : divide_up(pass->rows, halves);
    pass->large = product_is_large(pass->dtype, smaller(pass->rows, pass->block_rows), pass->size, pass->width);
    if (!pass->large && pool_threads() == 1) /* our own kernels give a row the same bits in a block of any size */
        pass->block_rows = MAX_BLOCK_ROWS;
    for (int i = 0; i < RECURRENT_OPERANDS; i++)
        if (operands[i] &&
            !(pass->operands[i] = tensor_packed(operands[i], i == RECURRENT_STARTS ? BOOL : pass->dtype)))
            return false;
    return !pass->large || blas_load();
}

static bool run(Task *task, Pass *pass) {
    int64_t blocks = divide_up(pass->rows, pass->block_rows);
    double work = (double)(pass->steps * pass->rows) * (double)(pass->size * pass->width);
    pool_run(task, pass, blocks, pool_width(blocks, work));
    return interrupt_check();
}

static bool recurrent_backward(const Node *node, Tensor *gradient, Tensor *gradients[]) {
    Pass pass;
    if (!prepare(&pass, node->inputs))
        return false;
    Shape gates = node->inputs[RECURRENT_PROJECTED]->shape;
    Tensor *of_projected = gradients[RECURRENT_PROJECTED] = tensor_empty(pass.dtype, gates);
    Tensor *of_hidden = gradients[RECURRENT_HIDDEN] = tensor_zeros(pass.dtype, SHAPE(pass.rows, pass.size));
    Tensor *of_cell = gradients[RECURRENT_CELL] = tensor_zeros(pass.dtype, SHAPE(pass.rows, pass.size));
    Tensor *of_recalled = pass.lstm ? of_projected : tensor_empty(pass.dtype, gates);
    gradient = tensor_packed(gradient, pass.dtype);
    if (!of_projected || !of_hidden || !of_cell || !of_recalled || !gradient)
        return false;
    pass.saved = node->operation.saved;
    pass.output = gradient->data;
    pass.of_projected = of_projected->data;
    pass.of_hidden = of_hidden->data;
    pass.of_cell = of_cell->data;
    pass.of_recalled = of_recalled->data;
    return run(backward_block, &pass) &&
           dense_parameter_gradients(tensor_select(pass.saved, 0, SAVED_HIDDEN), of_recalled,
                                     &gradients[RECURRENT_WEIGHT], &gradients[RECURRENT_BIAS]);
}

static bool check_shapes(Tensor *const operands[]) {
    const Tensor *weight = operands[RECURRENT_WEIGHT], *projected = operands[RECURRENT_PROJECTED];
    const Tensor *cell = operands[RECURRENT_CELL], *flags = operands[RECURRENT_STARTS];
    if (projected->shape.rank != 3 || projected->shape.size[0] == 0)
        return fail("the input must have shape [steps, rows, features], with at least one step");
    int64_t size = larger(1, tensor_last_size(weight)), width = (cell ? 4 : 3) * size;
    int64_t steps = projected->shape.size[0], rows = projected->shape.size[1];
    return tensor_check_real(weight, "the weight") && tensor_check_shape(weight, "the weight", SHAPE(width, size)) &&
           tensor_check_shape(projected, "the projected input", SHAPE(steps, rows, width)) &&
           tensor_check_shape(operands[RECURRENT_BIAS], "the bias", SHAPE(width)) &&
           tensor_check_shape(operands[RECURRENT_HIDDEN], "the hidden state", SHAPE(rows, size)) &&
           (!cell || tensor_check_shape(cell, "the cell state", SHAPE(rows, size))) &&
           (!flags || tensor_check_shape(flags, "episode_start", SHAPE(steps, rows)));
}

Tensor *recurrent_forward(Tensor *const operands[RECURRENT_OPERANDS]) {
    Pass pass;
    if (!check_shapes(operands) || !prepare(&pass, operands))
        return NULL;
    Tensor *output = tensor_empty(pass.dtype, SHAPE(pass.steps + pass.lstm, pass.rows, pass.size));
    pass.saved_steps = autograd_tracks(operands, RECURRENT_OPERANDS) ? pass.steps : 1;
    pass.saved = tensor_empty(pass.dtype, SHAPE(SAVED_SLICES, pass.saved_steps * pass.rows, pass.size));
    pass.right = dense_right_operand(pass.operands[RECURRENT_WEIGHT], pass.steps * pass.rows, pass.large);
    if (!output || !pass.saved || !pass.right.data)
        return NULL;
    pass.output = output->data;
    if (!run(forward_block, &pass))
        return NULL;
    return autograd_record(output, &(Operation){pass.lstm ? "lstm" : "gru", recurrent_backward, operands,
                                                RECURRENT_OPERANDS, .reads_inputs = true, .saved = pass.saved});
}
