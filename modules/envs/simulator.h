/* What an environment written in C provides: the rules of one copy.
 *
 * Batching, resets, time limits, seeding, checks, statistics and saving are the batch's job (batch.h). A function
 * that returns false has recorded why (core/failure.h). */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "random/stream.h"

enum { MAX_FIELDS = 48, MAX_GROUPS = 256, MAX_METRICS = 32 };
enum { MAX_AGENTS = 1 << 16, MAX_SIZE = 1 << 24 }; /* the size of a group, or of a side of an observation */

typedef struct {
    int agents;             /* rows for each copy */
    int64_t observation[2]; /* a vector's length and 0, or a matrix's rows and columns */

    /* One choice among sizes[0]; or, if `grouped`, one for each group; or, with `reals`, a vector within bounds. */
    int groups, reals;
    bool grouped;
    int64_t sizes[MAX_GROUPS];
    double low[MAX_GROUPS], high[MAX_GROUPS];

    bool masked;  /* some actions may be illegal */
    bool timed;   /* steps differ in duration */
    bool partial; /* some agents may be absent */
} Spaces;

typedef enum { FIELD_INTEGERS, FIELD_REALS, FIELD_STREAM } FieldKind;

/* A named part of a copy's state: int64_t or double values, or a Stream. A count of 0 is a single value. */
typedef struct {
    const char *name;
    FieldKind kind;
    int64_t count;
    size_t offset;
} Field;

typedef struct {
    int64_t input; /* the episode's number, which keys its streams */
    int64_t steps;
    double time, total_reward;
    double scored_time, scored_reward; /* after the warm-up */
    int64_t index;                     /* in the batch, from 0 */
    uint64_t key;                      /* of the episode; a stream's key is its child by name */
    uint64_t state[];                  /* the fields, in the order of their declaration */
} Copy;

/* Each has a row for each agent. They come filled with 0, true and true. */
typedef struct {
    float *observation;
    bool *mask, *active;
} View;

/* Comes as zero rewards, a duration of 1 and no ending. */
typedef struct {
    double *rewards;
    double duration;
    bool terminated, truncated;
} Outcome;

typedef struct Simulator Simulator;
struct Simulator {
    Spaces spaces;
    Field fields[MAX_FIELDS];
    int field_count;
    size_t state_size;
    const char *metrics[MAX_METRICS + 1]; /* names, ending with NULL */

    /* Finds the state zeroed and its streams seeded. May be NULL. */
    bool (*reset)(Simulator *simulator, Copy *copy);

    /* `actions` has a row for each agent, already checked: int64_t choices from 1, or doubles within their bounds. */
    bool (*step)(Simulator *simulator, Copy *copy, const void *actions, Outcome *outcome);
    bool (*observe)(Simulator *simulator, const Copy *copy, const View *view);

    /* These may be NULL. The figures of an episode that has ended; and whether a state from outside is safe to run. */
    bool (*measure)(Simulator *simulator, const Copy *copy, double *metrics);
    bool (*check)(Simulator *simulator, const Copy *copy);

    /* Frees the simulator and all that it holds. */
    void (*release)(void *simulator);
};

/* Appends a field to the state, and returns its offset. Fields are packed, as in a struct of the same members. */
static inline size_t simulator_declare(Simulator *simulator, const char *name, FieldKind kind, int64_t count) {
    count = kind == FIELD_STREAM ? STREAM_WORDS : count;
    size_t offset = simulator->state_size;
    simulator->fields[simulator->field_count++] = (Field){name, kind, count, offset};
    simulator->state_size += sizeof(uint64_t) * (size_t)(count ? count : 1);
    return offset;
}

static inline void *copy_field(const Copy *copy, size_t offset) { return (char *)copy->state + offset; }
