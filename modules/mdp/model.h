/* A finite decision problem: states, the choices in each, and the arcs of each choice. All count from 0. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { NOWHERE = -1, MAX_STATES = 1 << 27 };

/* An action in a state. `reward` and `duration` are means, and `ending` is the chance that the episode ends. */
typedef struct {
    double reward, duration, ending;
    int64_t first_arc;
    int32_t arc_count, action;
} Choice;

/* One without choices has been seen but not listed: it lies on the edge. One that is `outside` the problem's own
 * bounds never will be. */
typedef struct {
    int64_t first_choice;
    int32_t choice_count;
    bool outside;
    double start;     /* the chance of starting here */
    int64_t last_arc; /* the latest that leads here, by which a choice's arcs to one state are merged */
} State;

typedef struct {
    int32_t state_count, actions;
    int64_t choice_count, arc_count;
    int64_t closed_arcs; /* the arcs after these belong to the choice that is being made */
    State *states;
    Choice *choices;
    int32_t *targets;
    double *chances;
    int64_t state_room, choice_room, arc_room;
    int32_t hub; /* the state that stands for all those on the edge, or NOWHERE. It is last, and takes no step. */
} Model;

#define FOR_CHOICES(choice, model, state) \
    for (int64_t choice = (model)->states[state].first_choice, \
                 choice##_end = (choice) + (model)->states[state].choice_count; \
         (choice) < choice##_end; (choice)++)

#define FOR_ARCS(arc, model, choice) \
    for (int64_t arc = (model)->choices[choice].first_arc, arc##_end = (arc) + (model)->choices[choice].arc_count; \
         (arc) < arc##_end; (arc)++)

Model *model_new(int32_t actions);
void model_free(void *model);

/* Belongs to the scope, and has `states` states with no choices yet. */
Model *model_in_scope(int32_t actions, int32_t states);

/* Makes sure of at least so many states. */
bool model_reach(Model *model, int64_t states);

/* Makes room for so many in all, to spare the copying as the model grows. */
bool model_reserve(Model *model, int64_t choices, int64_t arcs);

/* A choice is made of the arcs added since the last one. A state's choices come together; if others came between,
 * the new ones replace the old. */
bool model_add_arc(Model *model, int32_t target, double chance);
bool model_add_choice(Model *model, int32_t state, Choice choice);

/* Drops the arcs added since the last choice, and returns the largest difference of their chances from `choice`'s. */
double model_compare_arcs(Model *model, int64_t choice);

/* The choice of `action` in `state`, or NOWHERE. */
int64_t model_find(const Model *model, int32_t state, int32_t action);

/* The mean of `values` over the first states. */
double model_start_mean(const Model *model, const double *values);

/* The mean change of `values` by a choice, where an ending is worth 0. Differences keep digits that sums would lose. */
static inline double model_drift(const Model *model, int32_t state, int64_t choice, const double *values) {
    double here = values[state], sum = -model->choices[choice].ending * here;
    FOR_ARCS (arc, model, choice)
        sum += model->chances[arc] * (values[model->targets[arc]] - here);
    return sum;
}

/* A visit of an arc takes about as long as so many multiply-adds of a product. */
enum { ARC_WORK = 16 };

/* What a solve may still do, in visits of an arc. */
typedef struct {
    double left;
} Work;

/* False if the work has run out, or on an interrupt. */
bool work_spend(Work *work, double arcs);

/* A pass over the whole model. */
static inline bool work_sweep(Work *work, const Model *model) {
    return work_spend(work, (double)(model->arc_count + 2 * model->choice_count + 16));
}
