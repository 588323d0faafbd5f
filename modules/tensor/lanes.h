/* A packed tensor seen as [outer, length, inner] around one of its dimensions. */
#pragma once

#include "tensor/tensor.h"

typedef struct {
    int64_t outer, length, inner;
} Lanes;

static inline Lanes lanes_along(const Shape *shape, int dimension) {
    Lanes lanes = {1, shape->size[dimension], 1};
    for (int i = 0; i < dimension; i++)
        lanes.outer *= shape->size[i];
    for (int i = dimension + 1; i < shape->rank; i++)
        lanes.inner *= shape->size[i];
    return lanes;
}
