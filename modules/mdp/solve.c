#include "mdp/solve.h"

#include <float.h>
#include <math.h>

#include "core/scope.h"
#include "mdp/chain.h"
#include "mdp/criteria.h"
#include "mdp/nearest.h"

/* The hub's chance of ending an episode that has no horizon, and its share of the shortest duration. With neither, a
 * round trip through the edge could earn without end. */
static const double HUB_ENDING = 1e-6, HUB_DURATION = 0.01;

/* This share of a typical reward draws the best policy to the edge where all states seem alike. */
static const double HUB_BONUS = 0.01;

/* The long run, for counting visits, is about as many steps as 1 over this. */
static const double LONG_RUN_LEAK = 1e-7;

/* A model with a choice in every state, which the criteria can solve. It has the listed states in their order, then
 * one for a new start if episodes end within an average, then the hub if there is an edge. A policy's mix of choices
 * is one choice in it, and discounting is a chance of ending. */
typedef struct {
    const Model *source;
    const Question *question;
    Model *model;
    int32_t *places; /* of the source's states, or NOWHERE */
    int32_t listed, restart;
    Neighbor *nearest; /* for each state on the edge, if the question has points */
} Closure;

static double weight_of(const Closure *closure, int32_t state, int64_t choice) {
    const double *probabilities = closure->question->probabilities;
    const Model *source = closure->source;
    return probabilities ? probabilities[(int64_t)state * source->actions + source->choices[choice].action] : 1;
}

/* The chance that the policy takes an action that is not listed. */
static double unlisted_weight(const Closure *closure, int32_t state) {
    double rest = 1;
    FOR_CHOICES (choice, closure->source, state)
        rest -= weight_of(closure, state, choice);
    return rest > 1e-12 ? rest : 0;
}

/* Keeps the listed states that the policy can reach, or all of them. Returns whether the edge can be reached. */
static bool place_states(Closure *closure, int32_t *queue, bool *ends) {
    const Model *source = closure->source;
    const bool keeps_all = !closure->question->probabilities || closure->nearest;
    int32_t queued = 0, *places = closure->places;
    for (int32_t state = 0; state < source->state_count; state++) {
        const State *seen = &source->states[state];
        places[state] = seen->start > 0 || (seen->choice_count > 0 && keeps_all) ? 0 : NOWHERE;
        if (places[state] == 0)
            queue[queued++] = state;
    }
    bool has_edge = false;
    for (int32_t next = 0; next < queued; next++) {
        const int32_t state = queue[next];
        has_edge |= !source->states[state].outside && !closure->question->cautious && !closure->nearest &&
                    unlisted_weight(closure, state) > 0;
        FOR_CHOICES (choice, source, state) {
            if (weight_of(closure, state, choice) == 0)
                continue;
            *ends |= source->choices[choice].ending > 0;
            FOR_ARCS (arc, source, choice) {
                if (places[source->targets[arc]] == NOWHERE) {
                    places[source->targets[arc]] = 0;
                    queue[queued++] = source->targets[arc];
                }
            }
        }
    }
    for (int32_t state = 0; state < source->state_count; state++)
        places[state] = places[state] == 0 && source->states[state].choice_count > 0 ? closure->listed++ : NOWHERE;
    return has_edge;
}

/* A state on the edge against the nearest listed one. It is never better, or guesses could feed on each other. */
static double rise_to(const Closure *closure, int32_t state) {
    return fmin(0, closure->question->trend[state] - closure->question->trend[closure->nearest[state].state]);
}

/* Adds `weight` times one of the source's choices to the one that is being made. */
static bool mix_in(const Closure *closure, int32_t state, int64_t choice, double weight, Choice *mixed) {
    const Model *source = closure->source;
    const Choice *made = &source->choices[choice];
    const double gamma = closure->question->gamma;
    FOR_ARCS (arc, source, choice) {
        int32_t target = source->targets[arc], place = closure->places[target];
        if (place == NOWHERE && closure->nearest && !source->states[target].outside) {
            place = closure->places[closure->nearest[target].state];
            mixed->reward += weight * source->chances[arc] *
                             (rise_to(closure, target) - closure->question->toll * closure->nearest[target].distance);
        } else if (place == NOWHERE && (source->states[target].outside || closure->question->cautious)) {
            place = closure->places[closure->question->worst == NOWHERE ? state : closure->question->worst];
        } else if (place == NOWHERE) {
            place = closure->model->hub;
        }
        if (!model_add_arc(closure->model, place, weight * gamma * source->chances[arc]))
            return false;
    }
    mixed->reward += weight * made->reward;
    mixed->duration += weight * (closure->question->average ? made->duration : 1);
    if (closure->question->average)
        return model_add_arc(closure->model, closure->restart, weight * made->ending);
    mixed->ending += weight * (1 - gamma + gamma * made->ending);
    return true;
}

static bool copy_state(const Closure *closure, int32_t state) {
    const int32_t place = closure->places[state];
    Choice mixed = {0};
    FOR_CHOICES (choice, closure->source, state) {
        double weight = weight_of(closure, state, choice);
        if (weight > 0 && !mix_in(closure, state, choice, weight, &mixed))
            return false;
        if (closure->question->probabilities)
            continue;
        mixed.action = closure->source->choices[choice].action;
        if (!model_add_choice(closure->model, place, mixed))
            return false;
        mixed = (Choice){0};
    }
    return !closure->question->probabilities ||
           (model_add_arc(closure->model, closure->model->hub, unlisted_weight(closure, state)) &&
            model_add_choice(closure->model, place, mixed));
}

static bool add_new_start(const Closure *closure, int32_t place, Choice choice) {
    Model *model = closure->model;
    for (int32_t first = 0; first < model->state_count; first++)
        if (!model_add_arc(model, first, (1 - choice.ending) * model->states[first].start))
            return false;
    return model_add_choice(model, place, choice);
}

static bool add_hub(const Closure *closure) {
    Model *model = closure->model;
    Choice passing = {0};
    if (closure->question->average) {
        double shortest = INFINITY, best_rate = -INFINITY;
        for (const Choice *choice = model->choices; choice < model->choices + model->choice_count; choice++) {
            shortest = choice->duration > 0 ? fmin(shortest, choice->duration) : shortest;
            best_rate = choice->duration > 0 ? fmax(best_rate, choice->reward / choice->duration) : best_rate;
        }
        passing.duration = isfinite(shortest) ? HUB_DURATION * shortest : 1;
        passing.reward = isfinite(shortest) ? best_rate * passing.duration : 0;
    } else if (closure->question->horizon == 0) {
        passing.ending = HUB_ENDING;
    }
    if (closure->question->probabilities)
        return add_new_start(closure, model->hub, passing);
    double size = DBL_EPSILON;
    for (int64_t choice = 0; choice < model->choice_count; choice++)
        size += fabs(model->choices[choice].reward) / (double)model->choice_count;
    passing.reward += HUB_BONUS * size;
    for (int32_t place = 0; place < closure->listed; place++)
        if (!model_add_arc(model, place, 1 - passing.ending) || !model_add_choice(model, model->hub, passing))
            return false;
    return true;
}

static bool close_model(Closure *closure) {
    const Model *source = closure->source;
    int32_t *queue = scope_allocate(source->state_count, sizeof *queue);
    if (!queue || !(closure->places = scope_allocate(source->state_count, sizeof(int32_t))))
        return false;
    bool ends = false, has_edge = place_states(closure, queue, &ends);
    int32_t count = closure->listed;
    closure->restart = ends && closure->question->average ? count++ : NOWHERE;
    Model *model = closure->model = model_in_scope(source->actions, count + has_edge);
    int64_t extra = 2 * (int64_t)count + 2;
    if (!model ||
        (!closure->question->probabilities &&
         !model_reserve(model, source->choice_count + extra, source->arc_count + source->choice_count + extra)))
        return false;
    model->hub = has_edge ? count : NOWHERE;
    for (int32_t state = 0; state < source->state_count; state++) {
        if (closure->places[state] == NOWHERE && source->states[state].start > 0)
            return fail("the first state %d has no action", state + 1);
        if (closure->places[state] == NOWHERE)
            continue;
        model->states[closure->places[state]].start = source->states[state].start;
        if (!copy_state(closure, state))
            return false;
    }
    return (count > 0 || fail("the model has no first state")) &&
           (closure->restart == NOWHERE || add_new_start(closure, closure->restart, (Choice){0})) &&
           (!has_edge || add_hub(closure));
}

/* How often a policy that ignores the clock takes each choice. */
static bool count_uses(const Model *model, const Optimum *optimum, bool average, double *uses, Work *work) {
    const int32_t count = model->state_count;
    double *starts = scope_allocate(count, sizeof *starts), *visits = scope_allocate_zeros(count, sizeof *visits);
    double time = 0;
    for (int64_t choice = 0; choice < model->choice_count; choice++)
        time += model->choices[choice].duration;
    double pull = average ? (double)model->choice_count / time : 0, leak_rate = LONG_RUN_LEAK * pull;
    Chain *chain = starts && visits ? chain_new(model, optimum->policy, leak_rate, pull, work) : NULL;
    for (int32_t state = 0; chain && state < count; state++)
        starts[state] = model->states[state].start;
    if (!chain || !chain_solve(chain, starts, visits, 1e-14, true, work))
        return false;
    for (int32_t state = 0; state < count; state++)
        if (optimum->policy[state] != NOWHERE)
            uses[optimum->policy[state]] = fmax(0, visits[state]) * (average ? pull + leak_rate : 1);
    return true;
}

static void add_spills(const Closure *closure, int32_t state, int64_t choice, double uses, double *spills) {
    const Model *source = closure->source;
    FOR_ARCS (arc, source, choice)
        if (closure->places[source->targets[arc]] == NOWHERE)
            spills[source->targets[arc]] += uses * weight_of(closure, state, choice) * source->chances[arc];
}

static bool count_visits(const Closure *closure, const Optimum *optimum, Answer *answer, Work *work) {
    const Model *source = closure->source, *model = closure->model;
    const Question *question = closure->question;
    double *uses = scope_allocate_zeros(model->choice_count, sizeof *uses);
    double *onward = question->horizon ? scope_allocate_zeros(model->choice_count, sizeof *onward) : uses;
    if (!uses || !onward || !(answer->visits = tensor_zeros(FLOAT64, SHAPE(source->state_count))) ||
        !(question->horizon ? horizon_count_uses(model, question->horizon, optimum, uses, onward, work)
                            : count_uses(model, optimum, question->average, uses, work)))
        return false;
    double *visits = answer->visits->data, *spills = answer->spills->data;
    for (int32_t state = 0; state < source->state_count; state++) {
        if (closure->places[state] == NOWHERE)
            continue;
        int64_t offset = source->states[state].first_choice - model->states[closure->places[state]].first_choice;
        FOR_CHOICES (taken, model, closure->places[state]) {
            visits[state] += uses[taken];
            if (!question->probabilities) {
                add_spills(closure, state, taken + offset, onward[taken], spills);
                continue;
            }
            spills[state] = uses[taken] * unlisted_weight(closure, state);
            FOR_CHOICES (choice, source, state)
                add_spills(closure, state, choice, onward[taken], spills);
        }
    }
    return true;
}

static Tensor *switches_by_step(const Closure *closure, const Optimum *optimum) {
    int32_t *origins = scope_allocate(closure->listed, sizeof *origins);
    int64_t count = 0;
    for (int64_t at = 0; at < optimum->switch_count; at++)
        count += optimum->switches[at].state < closure->listed;
    Tensor *switches = origins ? tensor_empty(INT64, SHAPE(count, 3)) : NULL;
    if (!switches)
        return NULL;
    for (int32_t state = 0; state < closure->source->state_count; state++)
        if (closure->places[state] != NOWHERE)
            origins[closure->places[state]] = state;
    int64_t *row = switches->data;
    for (int64_t at = optimum->switch_count - 1; at >= 0; at--) {
        const Switch *made = &optimum->switches[at];
        if (made->state >= closure->listed)
            continue;
        *row++ = closure->question->horizon - made->steps_left + 2;
        *row++ = origins[made->state] + 1;
        *row++ = closure->model->choices[made->before].action + 1;
    }
    return switches;
}

static bool write_answer(const Closure *closure, const Optimum *optimum, Answer *answer) {
    const Shape each = SHAPE(closure->source->state_count);
    *answer = (Answer){optimum->value,
                       optimum->low,
                       optimum->high,
                       tensor_full(FLOAT64, each, NAN),
                       tensor_zeros(INT64, each),
                       switches_by_step(closure, optimum),
                       .spills = tensor_zeros(FLOAT64, each)};
    if (!answer->values || !answer->actions || !answer->switches || !answer->spills)
        return false;
    double worst = INFINITY, best = -INFINITY, reward = 0;
    for (int32_t state = 0; state < closure->source->state_count; state++) {
        int32_t place = closure->places[state];
        if (place == NOWHERE && closure->nearest && !closure->source->states[state].outside)
            ((double *)answer->values->data)[state] =
                optimum->values[closure->places[closure->nearest[state].state]] + rise_to(closure, state);
        if (place == NOWHERE)
            continue;
        double value = ((double *)answer->values->data)[state] = optimum->values[place];
        if (optimum->policy[place] == NOWHERE)
            continue;
        const Choice *taken = &closure->model->choices[optimum->policy[place]];
        ((int64_t *)answer->actions->data)[state] = taken->action + 1;
        worst = fmin(worst, value);
        best = fmax(best, value);
        reward = fmax(reward, fabs(taken->reward));
    }
    answer->spread = best - worst + reward;
    return true;
}

static bool has_unlisted_states(const Model *model) {
    for (int32_t state = 0; state < model->state_count; state++)
        if (model->states[state].choice_count == 0)
            return true;
    return false;
}

bool model_solve(const Model *model, const Question *question, Answer *answer, Work *work) {
    Closure closure = {model, question};
    if (question->points && !((closure.nearest = scope_allocate(model->state_count, sizeof(Neighbor))) &&
                              model_find_nearest(model, question->points, question->width, closure.nearest, work)))
        return false;
    if (!work_spend(work, 4 * (double)model->arc_count) || !close_model(&closure))
        return false;
    Optimum optimum;
    bool solved = false;
    if (question->average)
        solved = optimise_average(closure.model, &optimum, work);
    else if (question->horizon)
        solved = optimise_horizon(closure.model, question->horizon, &optimum, work);
    else
        solved = optimise_total(closure.model, question->gamma < 1 ? 2 / (1 - question->gamma) : LONGEST_EPISODE,
                                &optimum, work);
    bool counts = question->visits || has_unlisted_states(model);
    return solved && write_answer(&closure, &optimum, answer) &&
           (!counts || count_visits(&closure, &optimum, answer, work));
}

Tensor *model_action_values(const Model *model, const double *values, double gain, double gamma, double unknown) {
    Tensor *result = tensor_full(FLOAT64, SHAPE(model->state_count, model->actions), -INFINITY);
    for (int32_t state = 0; result && state < model->state_count; state++) {
        FOR_CHOICES (choice, model, state) {
            const Choice *made = &model->choices[choice];
            double next = 0;
            FOR_ARCS (arc, model, choice) {
                int32_t target = model->targets[arc];
                next += model->chances[arc] * (isnan(values[target]) ? unknown : values[target]);
            }
            ((double *)result->data)[(int64_t)state * model->actions + made->action] =
                made->reward - gain * made->duration + gamma * next;
        }
    }
    return result;
}
