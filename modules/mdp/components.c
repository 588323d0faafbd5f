/* Tarjan (1972), with a stack of its own, since a path may pass through millions of states. */
#include "mdp/components.h"

#include "core/arithmetic.h"
#include "core/scope.h"

/* A state on the search's path, and how far it has got through its arcs. */
typedef struct {
    int32_t state, lowest;
    int64_t choice, arc;
} Frame;

static int32_t next_target(const Model *model, const bool *used, Frame *frame) {
    const State *state = &model->states[frame->state];
    for (; frame->choice < state->first_choice + state->choice_count; frame->choice++, frame->arc = 0) {
        const Choice *choice = &model->choices[frame->choice];
        if (used[frame->choice] && frame->arc < choice->arc_count)
            return model->targets[choice->first_arc + frame->arc++];
    }
    return NOWHERE;
}

bool components_find(const Model *model, const bool *used, Components *components) {
    const int32_t count = model->state_count;
    int32_t *of = scope_allocate(count, sizeof *of), *order = scope_allocate(count, sizeof *order);
    size_t mark = scope_mark();
    int32_t *number = scope_allocate_zeros(count, sizeof *number), *open = scope_allocate(count, sizeof *open);
    Frame *path = scope_allocate(count, sizeof *path);
    if (!of || !order || !number || !open || !path)
        return false;
    *components = (Components){0, of, order};
    int32_t numbered = 0, open_count = 0, placed = 0, depth = 0;
    for (int32_t root = 0; root < count; root++) {
        for (int32_t state = number[root] ? NOWHERE : root; state != NOWHERE || depth > 0;) {
            if (state != NOWHERE && !number[state]) {
                number[state] = ++numbered;
                open[open_count++] = state;
                path[depth++] = (Frame){state, numbered, model->states[state].first_choice, 0};
            } else if (state != NOWHERE) {
                path[depth - 1].lowest = (int32_t)smaller(path[depth - 1].lowest, number[state]);
            }
            Frame *frame = &path[depth - 1];
            if ((state = next_target(model, used, frame)) != NOWHERE)
                continue;
            if (--depth > 0)
                frame[-1].lowest = (int32_t)smaller(frame[-1].lowest, frame->lowest);
            if (frame->lowest < number[frame->state])
                continue;
            for (int32_t member = NOWHERE; member != frame->state && open_count > 0;) {
                member = order[placed++] = open[--open_count];
                of[member] = components->count;
                number[member] = INT32_MAX;
            }
            components->count++;
        }
    }
    scope_release(mark);
    return true;
}

bool components_sort(const Model *model, Components *components) {
    int32_t *next = scope_allocate(components->count, sizeof *next);
    if (!next)
        return false;
    for (int32_t place = model->state_count - 1; place >= 0; place--)
        next[components->of[components->order[place]]] = place;
    for (int32_t state = 0; state < model->state_count; state++)
        components->order[next[components->of[state]]++] = state;
    return true;
}

static bool drop_leaving_choices(const Model *model, const Components *components, bool *used) {
    bool dropped = false;
    for (int32_t state = 0; state < model->state_count; state++) {
        FOR_CHOICES (choice, model, state) {
            FOR_ARCS (arc, model, choice) {
                if (used[choice] && components->of[model->targets[arc]] != components->of[state]) {
                    used[choice] = false;
                    dropped = true;
                }
            }
        }
    }
    return dropped;
}

bool components_find_closed(const Model *model, bool *used, Components *components, Work *work) {
    for (int64_t choice = 0; choice < model->choice_count; choice++)
        used[choice] = true;
    for (size_t mark = scope_mark();; scope_release(mark)) {
        if (!work_spend(work, 8 * (double)(model->arc_count + model->choice_count)) ||
            !components_find(model, used, components))
            return false;
        if (!drop_leaving_choices(model, components, used))
            return components_sort(model, components);
    }
}
