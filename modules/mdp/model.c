#include "mdp/model.h"

#include <math.h>

#include "core/arithmetic.h"
#include "core/failure.h"
#include "core/interrupt.h"
#include "core/memory.h"
#include "core/scope.h"

Model *model_new(int32_t actions) {
    Model *model = memory_allocate(1, sizeof *model);
    if (model)
        *model = (Model){.actions = actions, .hub = NOWHERE};
    return model;
}

void model_free(void *object) {
    Model *model = object;
    memory_free(model->states);
    memory_free(model->choices);
    memory_free(model->targets);
    memory_free(model->chances);
    memory_free(model);
}

Model *model_in_scope(int32_t actions, int32_t states) {
    Model *model = scope_adopt(model_new(actions), model_free);
    return model && model_reach(model, states) ? model : NULL;
}

static int64_t more_room(int64_t room, int64_t wanted) { return larger(wanted, room + room / 2 + 16); }

bool model_reach(Model *model, int64_t states) {
    if (states > MAX_STATES)
        return fail("a model may have at most %d states", MAX_STATES);
    if (states > model->state_room) {
        int64_t room = more_room(model->state_room, states);
        State *grown = memory_grow(model->states, room, sizeof *grown);
        if (!grown)
            return false;
        model->states = grown;
        model->state_room = room;
    }
    while (model->state_count < states)
        model->states[model->state_count++] = (State){.last_arc = NOWHERE};
    return true;
}

bool model_reserve(Model *model, int64_t choices, int64_t arcs) {
    if (choices > model->choice_room) {
        int64_t room = more_room(model->choice_room, choices);
        Choice *grown = memory_grow(model->choices, room, sizeof *grown);
        if (!grown)
            return false;
        model->choices = grown;
        model->choice_room = room;
    }
    if (arcs > model->arc_room) {
        int64_t room = more_room(model->arc_room, arcs);
        int32_t *targets = memory_grow(model->targets, room, sizeof *targets);
        if (!targets)
            return false;
        model->targets = targets;
        double *chances = memory_grow(model->chances, room, sizeof *chances);
        if (!chances)
            return false;
        model->chances = chances;
        model->arc_room = room;
    }
    return true;
}

bool model_add_arc(Model *model, int32_t target, double chance) {
    if (chance == 0)
        return true;
    if (target >= model->state_count && !model_reach(model, (int64_t)target + 1))
        return false;
    int64_t *last = &model->states[target].last_arc;
    if (*last >= model->closed_arcs) {
        model->chances[*last] += chance;
        return true;
    }
    if (model->arc_count == model->arc_room && !model_reserve(model, 0, model->arc_count + 1))
        return false;
    *last = model->arc_count++;
    model->targets[*last] = target;
    model->chances[*last] = chance;
    return true;
}

bool model_add_choice(Model *model, int32_t state, Choice choice) {
    if (!model_reach(model, (int64_t)state + 1) || !model_reserve(model, model->choice_count + 1, 0))
        return false;
    State *owner = &model->states[state];
    bool continues = owner->choice_count > 0 && owner->first_choice + owner->choice_count == model->choice_count &&
                     model->choices[model->choice_count - 1].action <= choice.action;
    if (!continues) {
        owner->first_choice = model->choice_count;
        owner->choice_count = 0;
    }
    owner->choice_count++;
    choice.first_arc = model->closed_arcs;
    choice.arc_count = (int32_t)(model->arc_count - model->closed_arcs);
    model->choices[model->choice_count++] = choice;
    model->closed_arcs = model->arc_count;
    return true;
}

double model_compare_arcs(Model *model, int64_t choice) {
    double largest = 0;
    FOR_ARCS (arc, model, choice) {
        int64_t twin = model->states[model->targets[arc]].last_arc;
        if (twin >= model->closed_arcs)
            model->chances[twin] -= model->chances[arc];
        else
            largest = fmax(largest, model->chances[arc]);
    }
    while (model->arc_count > model->closed_arcs) {
        int64_t arc = --model->arc_count;
        largest = fmax(largest, fabs(model->chances[arc]));
        model->states[model->targets[arc]].last_arc = NOWHERE;
    }
    return largest;
}

int64_t model_find(const Model *model, int32_t state, int32_t action) {
    FOR_CHOICES (choice, model, state)
        if (model->choices[choice].action == action)
            return choice;
    return NOWHERE;
}

double model_start_mean(const Model *model, const double *values) {
    double mean = 0;
    for (int32_t state = 0; state < model->state_count; state++)
        if (model->states[state].start > 0)
            mean += model->states[state].start * values[state];
    return mean;
}

bool work_spend(Work *work, double arcs) {
    work->left -= arcs;
    return interrupt_check() && (work->left >= 0 || fail("the values did not settle within the limit on work"));
}
