#include "envs/queueing/simulator.h"

#include <inttypes.h>
#include <string.h>

#include "core/memory.h"

typedef struct {
    Simulator base;
    Network *network;
} Queueing;

typedef struct {
    Stream events;
    int64_t jobs[];
} State;

static const Network *network_of(const Simulator *simulator) { return ((const Queueing *)simulator)->network; }

static bool step(Simulator *simulator, Copy *copy, const void *actions, Outcome *outcome) {
    const Network *network = network_of(simulator);
    State *state = copy_field(copy, 0);
    for (int i = 0; i < network->classes; i++)
        outcome->rewards[0] -= network->holding_costs[i] * (double)state->jobs[i];
    const Event *event = network_draw(network, &state->events);
    if (event->activity != OUTSIDE) {
        int station = network->activities[event->activity].station;
        if (network->first_activity[station] + ((const int64_t *)actions)[station] - 1 != event->activity)
            return true;
        state->jobs[event->from]--;
    }
    if (event->to != OUTSIDE)
        state->jobs[event->to]++;
    return true;
}

static bool observe(Simulator *simulator, const Copy *copy, const View *view) {
    const Network *network = network_of(simulator);
    const State *state = copy_field(copy, 0);
    for (int i = 0; i < network->classes; i++)
        view->observation[i] = (float)state->jobs[i];
    for (int i = 0; i < network->activity_count; i++)
        view->mask[i] = state->jobs[network->activities[i].served] >= network->activities[i].minimum;
    return true;
}

static bool measure(Simulator *simulator, const Copy *copy, double *metrics) {
    (void)simulator;
    metrics[0] = -copy->scored_reward / copy->scored_time;
    return true;
}

static bool check(Simulator *simulator, const Copy *copy) {
    const State *state = copy_field(copy, 0);
    for (int i = 0; i < network_of(simulator)->classes; i++)
        if (state->jobs[i] < 0 || state->jobs[i] > MAX_JOBS)
            return fail("jobs must be from 0 to %d, got %" PRId64, MAX_JOBS, state->jobs[i]);
    return true;
}

static void release(void *simulator) {
    memory_free(((Queueing *)simulator)->network);
    memory_free(simulator);
}

Simulator *queueing_simulator(const Network *network) {
    Queueing *queueing = memory_allocate(1, sizeof *queueing);
    Network *copy = queueing ? memory_allocate(1, network_size(network)) : NULL;
    if (!copy) {
        memory_free(queueing);
        return NULL;
    }
    queueing->network = memcpy(copy, network, network_size(network));
    Simulator *simulator = &queueing->base;
    *simulator = (Simulator){
        .spaces = {.agents = 1,
                   .observation = {network->classes},
                   .groups = network->stations,
                   .grouped = true,
                   .masked = true},
        .metrics = {"cost"},
        .step = step,
        .observe = observe,
        .measure = measure,
        .check = check,
        .release = release,
    };
    for (int i = 0; i < network->stations; i++)
        simulator->spaces.sizes[i] = network->first_activity[i + 1] - network->first_activity[i];
    simulator_declare(simulator, "events", FIELD_STREAM, 0);
    simulator_declare(simulator, "jobs", FIELD_INTEGERS, network->classes);
    return simulator;
}
