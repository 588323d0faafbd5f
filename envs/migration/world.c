#include "envs/migration/world.h"

#include <math.h>
#include <stdlib.h>

#include "core/arithmetic.h"
#include "core/memory.h"
#include "tensor/operations.h"

/* The paper's code gives sizes in powers of ten, and divides them by powers of two. */
static const double MEGA = 0x1p20, GIGA = 0x1p30;

/* Synthetic mobility, fitted to San Francisco's moving taxis: where goals lie as shares of the map, and metres a slot.
 */
static const double GOAL_X = 0.72, GOAL_Y = 0.58, GOAL_SPREAD = 0.25;
static const Range STEP = {200, 1700};

/* Up to this mean, a Poisson count passes the end of the table with a chance below the table's resolution of 2^-31. */
enum { TABLE_COUNTS = 64, TABLE_MEAN = 24 };

static const double *values_of(const Tensor *tensor) { return tensor->data; }
static int32_t *table_of(const World *world, int64_t server) {
    return (int32_t *)world->task_counts->data + server * TABLE_COUNTS;
}

static void tabulate_poisson(int32_t *table, double mean) {
    double chance = exp(-mean), total = 0;
    for (int count = 0; count < TABLE_COUNTS; count++) {
        total += chance;
        table[count] = (int32_t)fmin(total * 0x1p31, INT32_MAX);
        chance *= mean / (count + 1);
    }
}

static bool check_settings(const World *world) {
    if (!tensor_check_shape(world->background_load, "background_load", SHAPE(world->servers)) ||
        !tensor_check_shape(world->wireless_rates, "wireless_rates",
                            SHAPE(larger(1, tensor_count(world->wireless_rates)))) ||
        (world->paths && !tensor_check_shape(world->paths, "the paths",
                                             SHAPE(larger(1, world->paths->shape.size[0]), world->slots, 2))) ||
        (world->record &&
         !tensor_check_shape(world->record, "the record", SHAPE(world->slots, RECORD_WORKLOADS + world->servers))))
        return false;
    for (int64_t server = 0; server < world->servers; server++) {
        double load = values_of(world->background_load)[server];
        if (!(load >= 0 && load <= MAX_MEAN_TASKS))
            return fail("background_load must be from 0 to %d, got %g", MAX_MEAN_TASKS, load);
    }
    if (!(world->user_rate >= 0 && world->user_rate <= MAX_MEAN_TASKS))
        return fail("user_rate must be from 0 to %d, got %g", MAX_MEAN_TASKS, world->user_rate);
    return true;
}

static void for_each_tensor(World *world, void (*visit)(void *)) {
    Tensor *tensors[] = {world->wireless_rates, world->background_load, world->paths, world->record,
                         world->task_counts};
    for (int i = 0; i < COUNT_OF(tensors); i++)
        if (tensors[i])
            visit(tensors[i]);
}

static void keep(void *tensor) { tensor_keep(tensor); }

World *world_new(const World *settings) {
    Tensor *tables = check_settings(settings) ? tensor_empty(INT64, SHAPE(settings->servers, TABLE_COUNTS / 2)) : NULL;
    World *world = tables ? memory_copy(settings, 1, sizeof *world) : NULL;
    if (!world)
        return NULL;
    world->task_counts = tables;
    for (int64_t server = 0; server < world->servers; server++)
        tabulate_poisson(table_of(world, server), values_of(world->background_load)[server]);
    for_each_tensor(world, keep);
    return world;
}

void world_free(void *object) {
    for_each_tensor(object, tensor_release);
    memory_free(object);
}

EpisodeKeys episode_keys(uint64_t key, int64_t input) {
    return (EpisodeKeys){input, key_with_integer(key, 1), key_with_integer(key, 2)};
}

static double within(Range range, double share) { return range.low + (range.high - range.low) * share; }

static void draw_waypoint(const World *world, Stream *stream, double *x, double *y) {
    do {
        *x = GOAL_X + GOAL_SPREAD * stream_normal(stream);
        *y = GOAL_Y + GOAL_SPREAD * stream_normal(stream);
    } while (*x < 0 || *x >= 1 || *y < 0 || *y >= 1);
    *x *= world->width;
    *y *= world->height;
}

static void drive(const World *world, Stream *stream, Slot *slot) {
    if (slot->index == 0) {
        draw_waypoint(world, stream, &slot->x, &slot->y);
        draw_waypoint(world, stream, &slot->goal_x, &slot->goal_y);
        return;
    }
    slot->paused = slot->paused && stream_uniform(stream) >= world->p_go;
    if (slot->paused)
        return;
    double step = within(STEP, stream_uniform(stream));
    double east = slot->goal_x - slot->x, north = slot->goal_y - slot->y, distance = sqrt(east * east + north * north);
    if (distance > step) {
        slot->x += east * step / distance;
        slot->y += north * step / distance;
        return;
    }
    slot->x = slot->goal_x;
    slot->y = slot->goal_y;
    draw_waypoint(world, stream, &slot->goal_x, &slot->goal_y);
    slot->paused = stream_uniform(stream) < world->p_stop;
}

static void locate_user(const World *world, const EpisodeKeys *episode, Slot *slot) {
    if (world->paths) {
        int64_t trace = (episode->input - 1) % world->paths->shape.size[0];
        const double *position = values_of(world->paths) + 2 * (trace * world->slots + slot->index);
        slot->x = position[0];
        slot->y = position[1];
    } else {
        Stream stream = stream_from_key(key_with_integer(episode->path_key, slot->index));
        drive(world, &stream, slot);
    }
}

static uint64_t slot_key(const EpisodeKeys *episode, const Slot *slot) {
    return key_with_integer(episode->draws_key, slot->index);
}

static const double *recorded(const World *world, const Slot *slot) {
    return values_of(world->record) + slot->index * (RECORD_WORKLOADS + world->servers);
}

static Slot filled(const World *world, const EpisodeKeys *episode, Slot slot) {
    if (world->record) {
        const double *row = recorded(world, &slot);
        return (Slot){slot.index,
                      row[RECORD_X],
                      row[RECORD_Y],
                      row[RECORD_DATA],
                      row[RECORD_CYCLES],
                      row[RECORD_IMAGE],
                      .move_coef = row[RECORD_MOVE_COEF]};
    }
    locate_user(world, episode, &slot);
    Stream stream = stream_from_key(key_with_integer(slot_key(episode, &slot), -1));
    slot.image = within(world->image_mb, stream_uniform(&stream));
    slot.move_coef = within(world->move_coef, stream_uniform(&stream));
    slot.data = slot.cycles = 0;
    for (int64_t tasks = larger(1, stream_poisson(&stream, world->user_rate)); tasks > 0; tasks--) {
        double bits = within(world->user.bits, stream_uniform(&stream));
        slot.data += bits / MEGA;
        slot.cycles += bits * within(world->user.density, stream_uniform(&stream)) / GIGA;
    }
    return slot;
}

Slot first_slot(const World *world, const EpisodeKeys *episode) { return filled(world, episode, (Slot){0}); }

Slot next_slot(const World *world, const EpisodeKeys *episode, Slot slot) {
    slot.index++;
    return filled(world, episode, slot);
}

/* SplitMix64, which unlike a Stream costs nothing to start. */
static inline uint64_t next_bits(uint64_t *state) { return scramble(*state += 0x9E3779B97F4A7C15U); }

static inline int64_t count_tasks(const World *world, int64_t server, uint64_t bits) {
    double mean = values_of(world->background_load)[server];
    if (mean > TABLE_MEAN) {
        Stream stream = stream_from_key(bits);
        return stream_poisson(&stream, mean);
    }
    const int32_t *table = table_of(world, server);
    int32_t level = (int32_t)(bits >> 33), count = 0;
    for (int i = 0; i < TABLE_COUNTS; i++) /* no early exit, so that it is vectorised */
        count += level > table[i];
    return count;
}

/* A slot has about 800 tasks at the defaults, so each takes both its size and its density from one draw. */
static inline double background_work(const World *world, uint64_t key, int64_t server) {
    uint64_t state = scramble(key + (uint64_t)server);
    const TaskSizes sizes = world->background;
    double cycles = 0;
    for (int64_t tasks = count_tasks(world, server, next_bits(&state)); tasks > 0; tasks--) {
        uint64_t bits = next_bits(&state);
        cycles +=
            within(sizes.bits, (uint32_t)bits * 0x1p-32) * within(sizes.density, (uint32_t)(bits >> 32) * 0x1p-32);
    }
    return cycles / GIGA;
}

double draw_workload(const World *world, const EpisodeKeys *episode, const Slot *slot, int64_t server) {
    return world->record ? recorded(world, slot)[RECORD_WORKLOADS + server]
                         : background_work(world, slot_key(episode, slot), server);
}

void draw_workloads(const World *world, const EpisodeKeys *episode, const Slot *slot, double *workloads) {
    uint64_t key = slot_key(episode, slot);
    for (int64_t server = 0; server < world->servers; server++)
        workloads[server] =
            world->record ? recorded(world, slot)[RECORD_WORKLOADS + server] : background_work(world, key, server);
}

/* The whole part of a value, kept within 0 to count - 1. NaN gives 0. */
static int64_t bin_of(double value, int64_t count) {
    return value >= (double)count ? count - 1 : value > 0 ? (int64_t)value : 0;
}

int64_t user_cell(const World *world, const Slot *slot) {
    return bin_of(slot->y / (world->height / (double)world->rows), world->rows) * world->cols +
           bin_of(slot->x / (world->width / (double)world->cols), world->cols);
}

static int64_t ring_along(double position, double length, int64_t cells, int64_t rings) {
    double side = length / (double)cells, centre = ((double)bin_of(position / side, cells) + 0.5) * side;
    return bin_of(fabs(position - centre) / (side / 2 / (double)rings), rings);
}

double wireless_rate(const World *world, const Slot *slot) {
    int64_t rings = world->wireless_rates->shape.size[0];
    return values_of(world->wireless_rates)[larger(ring_along(slot->x, world->width, world->cols, rings),
                                                   ring_along(slot->y, world->height, world->rows, rings))];
}

static int64_t hops_between(const World *world, int64_t a, int64_t b) {
    return llabs(a % world->cols - b % world->cols) + llabs(a / world->cols - b / world->cols);
}

void hops_from(const World *world, int64_t cell, int64_t *hops) {
    const int64_t cols = world->cols, rows = world->rows, own_column = cell % cols, own_row = cell / cols;
    for (int64_t row = 0; row < rows; row++)
        for (int64_t column = 0; column < cols; column++)
            *hops++ = llabs(column - own_column) + llabs(row - own_row);
}

Latency slot_latency(const World *world, const Slot *slot, int64_t previous, int64_t host, double workload) {
    return (Latency){.uplink = slot->data / wireless_rate(world, slot),
                     .backhaul = backhaul_delay(world, slot, hops_between(world, user_cell(world, slot), host)),
                     .compute = (slot->cycles + workload) / world->cpu,
                     .migration = migration_delay(world, slot, hops_between(world, previous, host))};
}
