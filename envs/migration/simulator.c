#include "envs/migration/simulator.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/memory.h"

enum { PARTIAL_OBSERVATION = 10 };

typedef struct {
    Simulator simulator;
    World *world;
} Migration;

/* As users see it, with `slot.index` and `host` counted from 1. */
typedef struct {
    Slot slot;
    int64_t host;
    Latency so_far;
    int64_t moves;
} State;

static const World *world_of(const Simulator *simulator) { return ((const Migration *)simulator)->world; }

static Slot present_slot(const State *state) {
    Slot slot = state->slot;
    slot.index--;
    return slot;
}

static void enter_slot(State *state, Slot slot) {
    state->slot = slot;
    state->slot.index++;
}

static bool reset(Simulator *simulator, Copy *copy) {
    State *state = copy_field(copy, 0);
    EpisodeKeys episode = episode_keys(copy->key, copy->input);
    enter_slot(state, first_slot(world_of(simulator), &episode));
    state->host = user_cell(world_of(simulator), &state->slot) + 1;
    return true;
}

static bool step(Simulator *simulator, Copy *copy, const void *actions, Outcome *outcome) {
    const World *world = world_of(simulator);
    State *state = copy_field(copy, 0);
    EpisodeKeys episode = episode_keys(copy->key, copy->input);
    Slot slot = present_slot(state);
    int64_t host = *(const int64_t *)actions - 1, previous = state->host - 1;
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
    return true;
}

static void write_floats(float *out, const double *values, int count) {
    for (int i = 0; i < count; i++)
        out[i] = (float)values[i];
}

/* The columns, rows and time left add no knowledge, but a plain network can make little of a server's number. */
static bool observe_partly(Simulator *simulator, const Copy *copy, const View *view) {
    const World *world = world_of(simulator);
    const State *state = copy_field(copy, 0);
    const Slot slot = present_slot(state);
    const int64_t cell = user_cell(world, &slot), host = state->host - 1;
    const int64_t places[] = {host, cell % world->cols, cell / world->cols, host % world->cols, host / world->cols};
    const double seen[] = {(double)(cell + 1), wireless_rate(world, &slot), slot.data, slot.cycles};
    write_floats(view->observation, seen, COUNT_OF(seen));
    for (int i = 0; i < COUNT_OF(places); i++)
        view->observation[COUNT_OF(seen) + i] = (float)(places[i] + 1);
    view->observation[PARTIAL_OBSERVATION - 1] = 1 / (float)(world->slots - slot.index); /* the last few matter */
    return true;
}

static bool observe_fully(Simulator *simulator, const Copy *copy, const View *view) {
    const World *world = world_of(simulator);
    const State *state = copy_field(copy, 0);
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
    return true;
}

static bool measure(Simulator *simulator, const Copy *copy, double *metrics) {
    (void)simulator;
    const State *state = copy_field(copy, 0);
    const Latency sum = state->so_far;
    const double figures[] = {latency_total(sum), sum.uplink,    sum.backhaul,
                              sum.compute,        sum.migration, (double)state->moves};
    memcpy(metrics, figures, sizeof figures);
    return true;
}

static bool check(Simulator *simulator, const Copy *copy) {
    const World *world = world_of(simulator);
    const State *state = copy_field(copy, 0);
    const Slot *slot = &state->slot;
    if (slot->index < 1 || slot->index > world->slots)
        return fail("slot must be from 1 to %" PRId64 ", got %" PRId64, world->slots, slot->index);
    if (state->host < 1 || state->host > world->servers)
        return fail("host must be from 1 to %" PRId64 ", got %" PRId64, world->servers, state->host);
    if (state->moves < 0 || state->moves > MAX_SLOTS)
        return fail("moves must be from 0 to %d, got %" PRId64, MAX_SLOTS, state->moves);
    return isfinite(slot->x + slot->y + slot->goal_x + slot->goal_y + slot->data + slot->cycles + slot->image +
                    slot->move_coef) ||
           fail("positions, sizes and move_coef must be finite");
}

static void release(void *object) {
    world_free(((Migration *)object)->world);
    memory_free(object);
}

static void declare_state(Simulator *simulator) {
    static const struct {
        const char *name;
        FieldKind kind;
    } fields[] = {
        {"slot", FIELD_INTEGERS},  {"x", FIELD_REALS},         {"y", FIELD_REALS},         {"data_mb", FIELD_REALS},
        {"cycles_g", FIELD_REALS}, {"image_mb", FIELD_REALS},  {"move_coef", FIELD_REALS}, {"goal_x", FIELD_REALS},
        {"goal_y", FIELD_REALS},   {"paused", FIELD_INTEGERS}, {"host", FIELD_INTEGERS},   {"uplink", FIELD_REALS},
        {"backhaul", FIELD_REALS}, {"compute", FIELD_REALS},   {"migration", FIELD_REALS}, {"moves", FIELD_INTEGERS},
    };
    _Static_assert(COUNT_OF(fields) * sizeof(int64_t) == sizeof(State), "a field for each member of the state");
    for (int i = 0; i < COUNT_OF(fields); i++)
        simulator_declare(simulator, fields[i].name, fields[i].kind, 0);
}

Simulator *migration_simulator(const World *world, bool full) {
    World *own = world_new(world);
    Migration *migration = own ? memory_allocate(1, sizeof *migration) : NULL;
    if (!migration) {
        if (own)
            world_free(own);
        return NULL;
    }
    migration->world = own;
    migration->simulator = (Simulator){
        .spaces = {.agents = 1,
                   .observation = {full ? 3 * world->servers + 5 : PARTIAL_OBSERVATION},
                   .groups = 1,
                   .sizes = {world->servers}},
        .metrics = {"latency", "uplink", "backhaul", "compute", "migration", "moves"},
        .reset = reset,
        .step = step,
        .observe = full ? observe_fully : observe_partly,
        .measure = measure,
        .check = check,
        .release = release,
    };
    declare_state(&migration->simulator);
    return &migration->simulator;
}
