#include "envs/migration/planning.h"

#include <math.h>
#include <string.h>

#include "core/interrupt.h"
#include "core/scope.h"
#include "tensor/operations.h"

enum { MEAN_IMAGE, MEAN_MOVE_COEF, MEAN_WORKLOADS };
enum { PRACTICE_EPISODES = 2 };
static const double LATENCY_NOISE = 0.1; /* the deviation that Thompson sampling assumes, in seconds */

/* In the scope's memory. */
static EpisodeKeys *list_episodes(Tensor *keys, Tensor *inputs, int64_t *count) {
    *count = tensor_count(keys);
    keys = tensor_packed(keys, INT64);
    inputs = tensor_as_indices(inputs, "the inputs", 1, INT64_MAX);
    if (!keys || !inputs || !tensor_check_shape(inputs, "the inputs", SHAPE(*count)))
        return NULL;
    EpisodeKeys *episodes = scope_allocate(*count, sizeof *episodes);
    for (int64_t i = 0; episodes && i < *count; i++)
        episodes[i] = episode_keys(((const uint64_t *)keys->data)[i], ((const int64_t *)inputs->data)[i]);
    return episodes;
}

static Slot slot_after(const World *world, const EpisodeKeys *episode, int64_t index, Slot before) {
    return index == 0 ? first_slot(world, episode) : next_slot(world, episode, before);
}

/* Room for one episode's shortest path. */
typedef struct {
    Slot *slots;
    double *least; /* [slots + 1, servers]: the least latency so far that ends on each host */
    double *workloads;
    int64_t *hops;
} Trellis;

static inline double lesser(double a, double b) { return b < a ? b : a; }

/* Lowers each value to the least of any other plus `step` for each hop: a Manhattan distance transform, which takes
 * two sweeps along each axis where trying all pairs would take servers² steps. */
static void spread(const World *world, double *values, double step) {
    const int64_t cols = world->cols, servers = world->servers;
    for (int64_t column = 1; column < cols; column++)
        for (int64_t i = column; i < servers; i += cols)
            values[i] = lesser(values[i], values[i - 1] + step);
    for (int64_t column = cols - 2; column >= 0; column--)
        for (int64_t i = column; i < servers; i += cols)
            values[i] = lesser(values[i], values[i + 1] + step);
    for (int64_t i = cols; i < servers; i++)
        values[i] = lesser(values[i], values[i - cols] + step);
    for (int64_t i = servers - cols - 1; i >= 0; i--)
        values[i] = lesser(values[i], values[i + cols] + step);
}

/* The uplink and the user's own cycles cost the same on every host, so they are left out. */
static void extend(const World *world, const Trellis *trellis, const Slot *slot, const double *workloads) {
    const double *before = trellis->least + slot->index * world->servers;
    double *after = trellis->least + (slot->index + 1) * world->servers;
    memcpy(after, before, (size_t)world->servers * sizeof *after);
    spread(world, after, slot->move_coef);
    hops_from(world, user_cell(world, slot), trellis->hops);
    const World fixed = *world; /* copies, which the stores below cannot alias */
    const Slot now = *slot;
    const double staying = migration_delay(world, slot, 0), moving = image_delay(world, slot);
    for (int64_t host = 0; host < fixed.servers; host++)
        after[host] = lesser(before[host] + staying, after[host] + moving) + workloads[host] / fixed.cpu +
                      backhaul_delay(&fixed, &now, trellis->hops[host]);
}

static int64_t lowest(const double *values, int64_t count) {
    int64_t best = 0;
    for (int64_t i = 1; i < count; i++)
        best = values[i] < values[best] ? i : best;
    return best;
}

static void trace_back(const World *world, const Trellis *trellis, int64_t *plan) {
    const int64_t servers = world->servers;
    double *arriving = trellis->workloads;
    int64_t host = lowest(trellis->least + world->slots * servers, servers);
    for (int64_t index = world->slots - 1; index >= 0; index--) {
        plan[index] = host + 1;
        hops_from(world, host, trellis->hops);
        const Slot slot = trellis->slots[index];
        for (int64_t previous = 0; previous < servers; previous++)
            arriving[previous] =
                trellis->least[index * servers + previous] + migration_delay(world, &slot, trellis->hops[previous]);
        host = lowest(arriving, servers);
    }
}

static void shortest_path(const World *world, const EpisodeKeys *episode, const double *means, const Trellis *trellis,
                          int64_t *plan) {
    Slot slot = first_slot(world, episode);
    for (int64_t host = 0, start = user_cell(world, &slot); host < world->servers; host++)
        trellis->least[host] = host == start ? 0 : INFINITY;
    for (int64_t index = 0; index < world->slots; index++) {
        slot = slot_after(world, episode, index, slot);
        if (means) {
            slot.image = means[MEAN_IMAGE];
            slot.move_coef = means[MEAN_MOVE_COEF];
        } else {
            draw_workloads(world, episode, &slot, trellis->workloads);
        }
        trellis->slots[index] = slot;
        extend(world, trellis, &slot, means ? means + MEAN_WORKLOADS : trellis->workloads);
    }
    trace_back(world, trellis, plan);
}

Tensor *plan_shortest(const World *world, Tensor *keys, Tensor *inputs, Tensor *means) {
    if (means && !(tensor_check_shape(means, "the means", SHAPE(MEAN_WORKLOADS + world->servers)) &&
                   (means = tensor_packed(means, FLOAT64))))
        return NULL;
    int64_t count = 0;
    const EpisodeKeys *episodes = list_episodes(keys, inputs, &count);
    Trellis trellis = {scope_allocate(world->slots, sizeof(Slot)),
                       scope_allocate((world->slots + 1) * world->servers, sizeof(double)),
                       scope_allocate(world->servers, sizeof(double)), scope_allocate(world->servers, sizeof(int64_t))};
    Tensor *plans = tensor_empty(INT64, SHAPE(count, world->slots));
    if (!episodes || !trellis.slots || !trellis.least || !trellis.workloads || !trellis.hops || !plans)
        return NULL;
    for (int64_t i = 0; i < count && !interrupt_pending(); i++)
        shortest_path(world, episodes + i, means ? means->data : NULL, &trellis,
                      (int64_t *)plans->data + i * world->slots);
    return interrupt_check() ? plans : NULL;
}

/* A normal belief about a server's latency. */
typedef struct {
    double mean, deviation;
} Belief;

static int64_t sample_lowest(const Belief *beliefs, int64_t servers, Stream *stream) {
    int64_t best = 0;
    double least = INFINITY;
    for (int64_t server = 0; server < servers; server++) {
        /* No draw is ten deviations below its mean, and once the beliefs are narrow that spares most draws. */
        if (beliefs[server].mean - 10 * beliefs[server].deviation > least)
            continue;
        double guess = beliefs[server].mean + beliefs[server].deviation * stream_normal(stream);
        best = guess < least ? server : best;
        least = lesser(least, guess);
    }
    return best;
}

static Belief updated(Belief belief, double latency) {
    double prior = 1 / (belief.deviation * belief.deviation), evidence = 1 / (LATENCY_NOISE * LATENCY_NOISE);
    return (Belief){(belief.mean * prior + latency * evidence) / (prior + evidence), 1 / sqrt(prior + evidence)};
}

static void play_thompson(const World *world, const EpisodeKeys *episode, Belief *beliefs, Stream *stream,
                          int64_t *plan) {
    Slot slot = first_slot(world, episode);
    int64_t previous = user_cell(world, &slot);
    for (int64_t index = 0; index < world->slots; index++) {
        slot = slot_after(world, episode, index, slot);
        int64_t host = sample_lowest(beliefs, world->servers, stream);
        Latency latency = slot_latency(world, &slot, previous, host, draw_workload(world, episode, &slot, host));
        beliefs[host] = updated(beliefs[host], latency_total(latency));
        plan[index] = host + 1;
        previous = host;
    }
}

Tensor *plan_thompson(const World *world, Tensor *keys, Tensor *inputs) {
    int64_t count = 0;
    const EpisodeKeys *episodes = list_episodes(keys, inputs, &count);
    Belief *beliefs = scope_allocate(world->servers, sizeof *beliefs);
    Tensor *plans = tensor_empty(INT64, SHAPE(count, world->slots));
    if (!episodes || !beliefs || !plans)
        return NULL;
    for (int64_t i = 0; i < count && !interrupt_pending(); i++) {
        int64_t *plan = (int64_t *)plans->data + i * world->slots;
        Stream stream = stream_from_key(key_with_text(episodes[i].draws_key, "thompson"));
        for (int64_t server = 0; server < world->servers; server++)
            beliefs[server] = (Belief){0, 1};
        for (int round = 0; round < PRACTICE_EPISODES; round++) {
            EpisodeKeys practice = episodes[i];
            practice.draws_key = stream_bits(&stream);
            play_thompson(world, &practice, beliefs, &stream, plan);
        }
        play_thompson(world, episodes + i, beliefs, &stream, plan);
    }
    return interrupt_check() ? plans : NULL;
}

Tensor *record_episodes(const World *world, Tensor *keys, Tensor *inputs) {
    int64_t count = 0, width = RECORD_WORKLOADS + world->servers;
    const EpisodeKeys *episodes = list_episodes(keys, inputs, &count);
    Tensor *records = episodes ? tensor_empty(FLOAT64, SHAPE(count, world->slots, width)) : NULL;
    for (int64_t i = 0; records && i < count && !interrupt_pending(); i++) {
        Slot slot = {0};
        for (int64_t index = 0; index < world->slots; index++) {
            slot = slot_after(world, episodes + i, index, slot);
            double *row = (double *)records->data + (i * world->slots + index) * width;
            const double draws[RECORD_WORKLOADS] = {slot.x, slot.y, slot.data, slot.cycles, slot.image, slot.move_coef};
            memcpy(row, draws, sizeof draws);
            draw_workloads(world, episodes + i, &slot, row + RECORD_WORKLOADS);
        }
    }
    return interrupt_check() ? records : NULL;
}
