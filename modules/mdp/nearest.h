/* The listed state that is most like each one on the edge, by a k-d tree (Bentley, 1975). */
#pragma once

#include "mdp/model.h"

typedef struct {
    int32_t state;
    double distance;
} Neighbor;

/* `points` has `width` numbers for each state. Sets `nearest` for the states on the edge, and leaves it for the others.
 */
bool model_find_nearest(const Model *model, const float *points, int64_t width, Neighbor *nearest, Work *work);
