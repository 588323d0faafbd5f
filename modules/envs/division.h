/* Stepping the copies of an env in C on the pool's threads, where that pays. */
#pragma once

#include "envs/batch.h"

/* The seconds that a batch's step must take, in all, for it to be divided. Below this, passing the copies' states
 * between the cores' caches costs what the second core saves. Tests set it to 0. */
#define DIVISION_THRESHOLD 60e-6
void division_set_threshold(double seconds);

Division division_on_pool(Batch *batch);
