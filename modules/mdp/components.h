/* The strongly connected components of a model's graph. */
#pragma once

#include "mdp/model.h"

/* Each array has an entry for each state, and belongs to the scope. */
typedef struct {
    int32_t count;
    int32_t *of;    /* a state's component. Arcs never lead to a higher one. */
    int32_t *order; /* the states by component; within one, a state that was reached later comes earlier */
} Components;

/* The graph has the arcs of the choices that are `used`. */
bool components_find(const Model *model, const bool *used, Components *components);

/* Puts the states of each component in rising order. */
bool components_sort(const Model *model, Components *components);

/* The largest sets of states in which some policy stays for ever (de Alfaro, 1997). Sets `used` to the choices that
 * stay within theirs; a component that has none is no such set. */
bool components_find_closed(const Model *model, bool *used, Components *components, Work *work);
