#include "tensor/iterate.h"

typedef struct {
    int64_t size, step[MAX_OPERANDS];
} Axis;

/* The axes from innermost to outermost, with those merged that every operand crosses as one. */
static int merge_axes(Axis axes[], const Shape *shape, int count, Tensor *const operands[]) {
    int rank = 0;
    for (int back = 1; back <= shape->rank; back++) {
        Axis axis = {.size = shape->size[shape->rank - back]};
        if (axis.size == 1)
            continue;
        bool merges = rank > 0;
        for (int i = 0; i < count; i++) {
            int dimension = operands[i]->shape.rank - back;
            if (dimension >= 0 && operands[i]->shape.size[dimension] != 1)
                axis.step[i] = operands[i]->stride[dimension];
            merges = merges && axis.step[i] == axes[rank - 1].step[i] * axes[rank - 1].size;
        }
        if (merges)
            axes[rank - 1].size *= axis.size;
        else
            axes[rank++] = axis;
    }
    return rank;
}

Tensor *iterate(Loop *loop, const double *numbers, const Shape *shape, int count, Tensor *const operands[]) {
    for (int i = 0; i < count; i++)
        if (!operands[i])
            return NULL;
    if (shape_count(shape) == 0)
        return operands[0];
    Axis axes[MAX_RANK] = {0};
    axes[0] = (Axis){.size = 1};
    int rank = merge_axes(axes, shape, count, operands);

    /* Batches are tall and narrow, and a call for every row of two would cost more than the strides do. */
    enum { SHORT_RUN = 8 };
    if (rank > 1 && axes[0].size < SHORT_RUN && axes[1].size > axes[0].size) {
        Axis inner = axes[0];
        axes[0] = axes[1];
        axes[1] = inner;
    }

    Run run = {.count = axes[0].size, .numbers = numbers};
    int64_t position[MAX_RANK] = {0}, offset[MAX_OPERANDS] = {0};
    for (int i = 0; i < count; i++)
        run.step[i] = axes[0].step[i];
    for (;;) {
        for (int i = 0; i < count; i++)
            run.data[i] = offset_by(operands[i]->data, operands[i]->dtype, offset[i]);
        loop(&run);
        int axis = 1;
        for (; axis < rank && ++position[axis] == axes[axis].size; axis++) {
            position[axis] = 0;
            for (int i = 0; i < count; i++)
                offset[i] -= (axes[axis].size - 1) * axes[axis].step[i];
        }
        if (axis >= rank)
            return operands[0];
        for (int i = 0; i < count; i++)
            offset[i] += axes[axis].step[i];
    }
}
