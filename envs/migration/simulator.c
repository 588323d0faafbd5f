/* The world as an environment. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/failure.h"
#include "envs/migration/world.h"

enum { PARTIAL_OBSERVATION = 10 };

/* As users see it, with `slot.index` and `host` counted from 1. */
typedef struct {
    Slot slot;
    int64_t host;
    Latency so_far;
    int64_t moves;
} State;

static Slot present_slot(const State *state) {
    Slot slot = state->slot;
    slot.index--;
    return slot;
}

static void enter_slot(State *state, Slot slot) {
    state->slot = slot;
    state->slot.index++;
}

static void reset(const SojournCopy *copy) {
    State *state = copy->state;
    EpisodeKeys episode = episode_keys(copy->key, copy->input);
    enter_slot(state, first_slot(copy->model, &episode));
    state->host = user_cell(copy->model, &state->slot) + 1;
}

static void step(const SojournCopy *copy, const SojournAction *action, SojournOutcome *outcome) {
    const World *world = copy->model;
    State *state = copy->state;
    EpisodeKeys episode = episode_keys(copy->key, copy->input);
    Slot slot = present_slot(state);
    int64_t host = action->choices[0] - 1, previous = state->host - 1;
    Latency latency = slot_latency(world, &slot, previous, host, draw_workload(world, &episode, &slot, host));

    state->so_far.uplink += latency.uplink;
    state->so_far.backhaul += latency.backhaul;
    state->so_far.compute += latency.compute;
    state->so_far.migration += latency.migration;
    state->moves += host != previous;
    state->host = host + 1;
    outcome->rewards[0] = -latency_total(latency);
    outcome->terminated = slot.index + 1 == world->slots;
    if (!outcome->terminated)
        enter_slot(state, next_slot(world, &episode, slot));
}

static void write_floats(float *out, const double *values, int count) {
    for (int i = 0; i < count; i++)
        out[i] = (float)values[i];
}

/* The columns, rows and time left add no knowledge, but a plain network can make little of a server's number. */
static void observe_partly(const SojournCopy *copy, const SojournView *view) {
    const World *world = copy->model;
    const State *state = copy->state;
    const Slot slot = present_slot(state);
    const int64_t cell = user_cell(world, &slot), host = state->host - 1;
    const int64_t places[] = {host, cell % world->cols, cell / world->cols, host % world->cols, host / world->cols};
    const double seen[] = {(double)(cell + 1), wireless_rate(world, &slot), slot.data, slot.cycles};
    write_floats(view->observation, seen, COUNT_OF(seen));
    for (int i = 0; i < COUNT_OF(places); i++)
        view->observation[COUNT_OF(seen) + i] = (float)(places[i] + 1);
    view->observation[PARTIAL_OBSERVATION - 1] = 1 / (float)(world->slots - slot.index); /* the last few matter */
}

static void observe_fully(const SojournCopy *copy, const SojournView *view) {
    const World *world = copy->model;
    const State *state = copy->state;
    const Slot slot = present_slot(state);
    const EpisodeKeys episode = episode_keys(copy->key, copy->input);
    const int64_t servers = world->servers, cell = user_cell(world, &slot);
    const double own[] = {wireless_rate(world, &slot), slot.cycles, slot.data}, uplink = slot.data / own[0];
    double workloads[MAX_SERVERS];
    int64_t to_user[MAX_SERVERS], to_host[MAX_SERVERS];
    draw_workloads(world, &episode, &slot, workloads);
    hops_from(world, cell, to_user);
    hops_from(world, state->host - 1, to_host);

    float *compute = view->observation + 2, *others = compute + servers;
    view->observation[0] = (float)(cell + 1);
    view->observation[1] = (float)state->host;
    for (int64_t host = 0; host < servers; host++) {
        compute[host] = (float)((slot.cycles + workloads[host]) / world->cpu);
        others[host] = (float)(uplink + backhaul_delay(world, &slot, to_user[host]) +
                               migration_delay(world, &slot, to_host[host]));
    }
    write_floats(others + servers, own, COUNT_OF(own));
    write_floats(others + servers + COUNT_OF(own), workloads, (int)servers);
}

static void measure(const SojournCopy *copy, double *metrics) {
    const State *state = copy->state;
    const Latency sum = state->so_far;
    const double figures[] = {latency_total(sum), sum.uplink,    sum.backhaul,
                              sum.compute,        sum.migration, (double)state->moves};
    memcpy(metrics, figures, sizeof figures);
}

static const char *check(const SojournCopy *copy) {
    const World *world = copy->model;
    const State *state = copy->state;
    const Slot *slot = &state->slot;
    if (slot->index < 1 || slot->index > world->slots)
        return sojourn_message("slot must be from 1 to %" PRId64 ", got %" PRId64, world->slots, slot->index);
    if (state->host < 1 || state->host > world->servers)
        return sojourn_message("host must be from 1 to %" PRId64 ", got %" PRId64, world->servers, state->host);
    if (state->moves < 0 || state->moves > MAX_SLOTS)
        return sojourn_message("moves must be from 0 to %d, got %" PRId64, MAX_SLOTS, state->moves);
    double sum = slot->x + slot->y + slot->goal_x + slot->goal_y + slot->data + slot->cycles + slot->image;
    return isfinite(sum + slot->move_coef) ? NULL : "positions, sizes and move_coef must be finite";
}

static void observe(const SojournCopy *copy, const SojournView *view) {
    const World *world = copy->model;
    if (world->fully_observed)
        observe_fully(copy, view);
    else
        observe_partly(copy, view);
}

static const char *setup(SojournSetup *setup) {
    if (!setup->data)
        return "it is made by envs.make alone";
    const World *world = setup->model = world_new(setup->data);
    if (!world)
        return failure_message();
    setup->observation[0] = world->fully_observed ? 3 * world->servers + 5 : PARTIAL_OBSERVATION;
    setup->actions = world->servers;
    return NULL;
}

#define FIELD(name, member) SOJOURN_NAMED_FIELD(name, State, member)

const SojournEnv migration_env = {
    .name = "migration",
    .state_size = sizeof(State),
    .fields = {FIELD("slot", slot.index), FIELD("x", slot.x), FIELD("y", slot.y), FIELD("data_mb", slot.data),
               FIELD("cycles_g", slot.cycles), FIELD("image_mb", slot.image), FIELD("move_coef", slot.move_coef),
               FIELD("goal_x", slot.goal_x), FIELD("goal_y", slot.goal_y), FIELD("paused", slot.paused),
               FIELD("host", host), FIELD("uplink", so_far.uplink), FIELD("backhaul", so_far.backhaul),
               FIELD("compute", so_far.compute), FIELD("migration", so_far.migration), FIELD("moves", moves)},
    .metrics = {"latency", "uplink", "backhaul", "compute", "migration", "moves"},
    .setup = setup,
    .reset = reset,
    .step = step,
    .observe = observe,
    .measure = measure,
    .running_metrics = true,
    .concurrent = true,
    .check = check,
    .release = world_free,
};
