#include "envs/queueing/state_set.h"

#include <string.h>

#include "core/memory.h"
#include "core/scope.h"

enum { MIN_CAPACITY = 1 << 10, MAX_CAPACITY = 1 << 29 };

static void release_set(void *object) {
    StateSet *set = object;
    memory_free(set->jobs);
    memory_free(set->slots);
    memory_free(set);
}

static bool reserve(StateSet *set, int64_t wanted) {
    int64_t capacity = MIN_CAPACITY, old_slots = 2 * (int64_t)set->capacity;
    while (capacity < wanted)
        capacity *= 2;
    if (capacity > MAX_CAPACITY)
        return fail("too many distinct states: the limit is 2^29");
    int32_t *jobs = memory_grow(set->jobs, capacity * set->network->classes, sizeof *jobs);
    if (!jobs)
        return false;
    set->jobs = jobs;
    Slot *old = set->slots, *slots = memory_allocate_zeros(2 * capacity, sizeof *slots);
    if (!slots)
        return false;
    set->slots = slots;
    set->capacity = (int32_t)capacity;
    set->shift = __builtin_clzll((uint64_t)capacity);
    for (int64_t i = 0; i < old_slots; i++)
        if (old[i].number)
            *state_set_slot(set, old[i].fingerprint) = old[i];
    memory_free(old);
    return true;
}

StateSet *state_set_new(const Network *network, int64_t expected) {
    StateSet *set = scope_adopt(memory_allocate_zeros(1, sizeof *set), release_set);
    if (!set)
        return NULL;
    set->network = network;
    return reserve(set, expected) ? set : NULL;
}

void state_set_clear(StateSet *set) {
    memset(set->slots, 0, 2 * (size_t)set->capacity * sizeof(Slot));
    set->count = 0;
}

uint64_t state_fingerprint(const Network *network, const int32_t *jobs) {
    uint64_t fingerprint = 0;
    for (int i = 0; i < network->classes; i++)
        fingerprint += (uint64_t)jobs[i] * network->multipliers[i];
    return fingerprint;
}

int32_t state_set_add(StateSet *set, const int32_t *jobs, uint64_t fingerprint) {
    if (set->count == set->capacity && !reserve(set, set->count + 1))
        return UNKNOWN_STATE;
    Slot *slot = state_set_slot(set, fingerprint);
    if (slot->number == 0) {
        memcpy(state_set_jobs(set, set->count), jobs, (size_t)set->network->classes * sizeof *jobs);
        *slot = (Slot){fingerprint, ++set->count};
    }
    return slot->number - 1;
}

bool state_set_add_neighbours(StateSet *set, int32_t number, int64_t *after) {
    const Network *network = set->network;
    int32_t jobs[MAX_CLASSES]; /* a copy, since adding may move the set's own */
    memcpy(jobs, state_set_jobs(set, number), (size_t)network->classes * sizeof *jobs);
    uint64_t fingerprint = state_fingerprint(network, jobs);
    for (int i = 0; i < network->event_count; i++) {
        const Event *event = &network->events[i];
        int32_t next =
            event_is_possible(network, event, jobs) ? state_set_find(set, fingerprint + event->shift) : number;
        if (next == UNKNOWN_STATE) {
            event_apply(event, jobs, 1);
            next = state_set_add(set, jobs, fingerprint + event->shift);
            event_apply(event, jobs, -1);
        }
        if (next == UNKNOWN_STATE)
            return false;
        if (after)
            after[i] = next;
    }
    return true;
}

bool states_with_neighbours(const Network *network, Tensor *states, Tensor *results[2]) {
    const int32_t *jobs = network_read_states(network, states);
    if (!jobs)
        return false;
    int64_t rows = states->shape.size[0], width = 1 + network->event_count;
    StateSet *set = state_set_new(network, 2 * rows);
    if (!set || !(results[1] = tensor_empty(INT64, SHAPE(rows, width))))
        return false;
    int64_t *numbers = results[1]->data;
    for (int64_t row = 0; row < rows; row++, jobs += network->classes) {
        int32_t number = state_set_add(set, jobs, state_fingerprint(network, jobs));
        if (number == UNKNOWN_STATE || !state_set_add_neighbours(set, number, &numbers[row * width + 1]))
            return false;
        numbers[row * width] = number;
    }
    for (int64_t i = 0; i < rows * width; i++)
        numbers[i]++;
    results[0] = network_observations(network, set->jobs, set->count);
    return results[0] != NULL;
}
