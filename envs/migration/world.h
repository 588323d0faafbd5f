/* A user who drives across a grid of edge servers, and what each choice of a host costs: the model of Wang, Hu, Min,
 * Ni and El-Ghazawi (2022). Cells, servers and slots count from 0 here.
 *
 * Every draw is a function of the episode's key, the slot and the server. So a step draws only the workloads that it
 * needs, and a planner that draws them all finds the same values. */
#pragma once

#include "envs/sojourn_env.h"
#include "random/stream.h"
#include "tensor/tensor.h"

enum { MAX_SERVERS = 4096, MAX_SLOTS = 1 << 20, MAX_MEAN_TASKS = 100000 };

typedef struct {
    double low, high;
} Range;

typedef struct {
    Range bits, density; /* density is in cycles per bit */
} TaskSizes;

/* The columns of a recorded episode. The workload of each server follows. */
enum { RECORD_X, RECORD_Y, RECORD_DATA, RECORD_CYCLES, RECORD_IMAGE, RECORD_MOVE_COEF, RECORD_WORKLOADS };

/* The tensors are packed float64. */
typedef struct {
    int64_t cols, rows, servers, slots;
    double width, height, cpu, fibre, hop_delay, user_rate, p_go, p_stop;
    bool image_every_slot;
    bool fully_observed; /* the observation shows what each host would cost */
    TaskSizes user, background;
    Range image_mb, move_coef;
    Tensor *wireless_rates;  /* [rings] */
    Tensor *background_load; /* [servers] */
    Tensor *paths;           /* [traces, slots, 2], or NULL for synthetic mobility */
    Tensor *record;          /* [slots, RECORD_WORKLOADS + servers], or NULL; it takes the place of every draw */
    Tensor *task_counts;     /* each server's distribution of them, as a table */
} World;

typedef struct {
    int64_t input;                /* its number, from 1, which picks the trace */
    uint64_t path_key, draws_key; /* apart, so that a path can be driven again with new draws */
} EpisodeKeys;

/* All that a slot holds but the workloads. */
typedef struct {
    int64_t index;
    double x, y;             /* metres */
    double data, cycles;     /* the user's tasks, in Mb and Gcycles */
    double image, move_coef; /* MB, and seconds for each hop of a move */
    double goal_x, goal_y;   /* of synthetic mobility */
    int64_t paused;
} Slot;

/* In seconds. */
typedef struct {
    double uplink, backhaul, compute, migration;
} Latency;

/* Its data is a World. */
extern const SojournEnv migration_env;

/* A checked world that holds its own references to the tensors of `settings`. */
World *world_new(const World *settings);
void world_free(void *object);

EpisodeKeys episode_keys(uint64_t key, int64_t input);
Slot first_slot(const World *world, const EpisodeKeys *episode);
Slot next_slot(const World *world, const EpisodeKeys *episode, Slot slot);

/* The background work of one server, or of each, in Gcycles. */
double draw_workload(const World *world, const EpisodeKeys *episode, const Slot *slot, int64_t server);
void draw_workloads(const World *world, const EpisodeKeys *episode, const Slot *slot, double *workloads);

/* A position off the map belongs to the nearest cell. */
int64_t user_cell(const World *world, const Slot *slot);
double wireless_rate(const World *world, const Slot *slot);
Latency slot_latency(const World *world, const Slot *slot, int64_t previous, int64_t host, double workload);

static inline double latency_total(Latency terms) {
    return terms.uplink + terms.backhaul + terms.compute + terms.migration;
}

static inline double backhaul_delay(const World *world, const Slot *slot, int64_t hops) {
    return (hops > 0 ? slot->data / world->fibre : 0) + world->hop_delay * (double)hops;
}

static inline double image_delay(const World *world, const Slot *slot) { return 8 * slot->image / world->fibre; }

static inline double migration_delay(const World *world, const Slot *slot, int64_t hops) {
    return (hops > 0 || world->image_every_slot ? image_delay(world, slot) : 0) + slot->move_coef * (double)hops;
}

/* From one cell to each. */
void hops_from(const World *world, int64_t cell, int64_t *hops);
