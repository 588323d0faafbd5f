/* The network as an environment: one step of the uniformised chain for each action. */
#include <inttypes.h>

#include "core/memory.h"
#include "envs/queueing/chain.h"

typedef struct {
    SojournStream events;
    int64_t jobs[]; /* the array that `setup` appends */
} State;

typedef struct {
    const Network *network;
    const int64_t *choices; /* of each station, from 1 */
} Action;

static bool is_chosen(void *policy, int activity) {
    const Action *action = policy;
    if (activity == OUTSIDE)
        return true;
    int station = action->network->activities[activity].station;
    return action->network->first_activity[station] + action->choices[station] - 1 == activity;
}

static void step(const SojournCopy *copy, const SojournAction *action, SojournOutcome *outcome) {
    const Network *network = copy->model;
    State *state = copy->state;
    for (int i = 0; i < network->classes; i++)
        outcome->rewards[0] -= network->holding_costs[i] * (double)state->jobs[i];
    const Event *event = chain_step(network, (Stream *)&state->events, is_chosen, &(Action){network, action->choices});
    if (event)
        event_apply(event, state->jobs, 1);
}

static void observe(const SojournCopy *copy, const SojournView *view) {
    const Network *network = copy->model;
    const State *state = copy->state;
    for (int i = 0; i < network->classes; i++)
        view->observation[i] = (float)state->jobs[i];
    for (int i = 0; i < network->activity_count; i++)
        view->mask[i] = state->jobs[network->activities[i].served] >= network->activities[i].minimum;
}

static void measure(const SojournCopy *copy, double *metrics) { metrics[0] = -copy->scored_reward / copy->scored_time; }

static const char *check(const SojournCopy *copy) {
    const Network *network = copy->model;
    const State *state = copy->state;
    for (int i = 0; i < network->classes; i++)
        if (state->jobs[i] < 0 || state->jobs[i] > MAX_JOBS)
            return sojourn_message("jobs must be from 0 to %d, got %" PRId64, MAX_JOBS, state->jobs[i]);
    return NULL;
}

static const char *setup(SojournSetup *setup) {
    if (!setup->data)
        return "it is made by envs.make alone";
    const Network *network = setup->data;
    if (!(setup->model = memory_copy(network, 1, network_size(network))))
        return "out of memory";
    sojourn_array(setup, "jobs", SOJOURN_INTEGERS, network->classes);
    setup->observation[0] = network->classes;
    setup->masked = true;
    setup->groups = network->stations;
    for (int i = 0; i < network->stations; i++)
        setup->group_sizes[i] = network->first_activity[i + 1] - network->first_activity[i];
    return NULL;
}

const SojournEnv queueing_env = {
    .name = "queueing",
    .state_size = sizeof(State),
    .fields = {SOJOURN_FIELD(State, events)},
    .metrics = {"cost"},
    .setup = setup,
    .step = step,
    .observe = observe,
    .measure = measure,
    .running_metrics = true,
    .concurrent = true,
    .check = check,
    .release = memory_free,
};
