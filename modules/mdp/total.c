/* Episodes that end, and discounting, which is a chance of ending at every step. */
#include <math.h>

#include "core/failure.h"
#include "core/scope.h"
#include "mdp/criteria.h"
#include "mdp/iteration.h"

/* Shares of the size of the values. */
static const double TOLERANCE = 1e-10, WIDEST_BRACKET = 1e-5;

/* The first policy that is sure to end may take an age to, so that its values cannot be computed. These leaks, for
 * each unit of time, lead to a sensible one first. */
static const double LEAKS[] = {1e-2, 1e-4};

static double typical_reward(const Model *model) {
    double sum = 0;
    for (int64_t choice = 0; choice < model->choice_count; choice++)
        sum += fabs(model->choices[choice].reward);
    return sum / (double)model->choice_count;
}

/* A policy's value differs from the start's by the sum of its residuals along the way. */
static void bracket(const Iteration *iteration, double longest, Optimum *optimum) {
    const Model *model = iteration->model;
    double least = 0, most = 0;
    for (int32_t state = 0; state < model->state_count; state++) {
        FOR_CHOICES (choice, model, state) {
            if (!iteration->usable[choice] || iteration->policy[state] == NOWHERE)
                continue;
            double residual = model->choices[choice].reward + model_drift(model, state, choice, iteration->values);
            most = fmax(most, residual);
            least = choice == iteration->policy[state] ? fmin(least, residual) : least;
        }
    }
    double value = model_start_mean(model, iteration->values);
    *optimum = (Optimum){value, value + longest * least, value + longest * most, iteration->values, iteration->policy};
}

bool optimise_total(const Model *model, double longest, Optimum *optimum, Work *work) {
    Iteration iteration;
    if (!iteration_begin(&iteration, model, false, work))
        return false;
    for (int32_t state = 0; state < model->state_count; state++)
        if (model->states[state].start > 0 && iteration.policy[state] == NOWHERE)
            return fail("an episode may go on for ever, so it needs a limit on its steps");
    const double reward = typical_reward(model);
    const bool has_options = model->choice_count > model->state_count;
    for (size_t stage = 0; has_options && iteration.first_inward && stage < sizeof LEAKS / sizeof *LEAKS; stage++) {
        iteration.leak_rate = LEAKS[stage];
        if (!iteration_settle(&iteration, reward * LEAKS[stage], false))
            return false;
    }
    iteration.leak_rate = 0;
    const double goal = reward * TOLERANCE / longest;
    if (!iteration_warm_up(&iteration, goal / 2) || !iteration_make_stop(&iteration) ||
        !iteration_settle(&iteration, goal, true))
        return false;
    bracket(&iteration, longest, optimum);
    double size = reward;
    for (int32_t state = 0; state < model->state_count; state++) {
        size = fmax(size, fabs(iteration.values[state]));
        if (iteration.policy[state] == NOWHERE)
            iteration.values[state] = -INFINITY;
    }
    if (optimum->value - optimum->low > WIDEST_BRACKET * size || !isfinite(optimum->value))
        return fail("the values did not settle: episodes last too long");
    return optimum->high - optimum->value <= WIDEST_BRACKET * size ||
           fail("a policy can earn without end, so an episode needs a limit on its steps");
}
