/* Many copies of a simulator, stepped together, each starting its next episode by itself.
 *
 * Copy c plays the episodes numbered c, c + copies, and so on, so what it meets never depends on the policy. */
#pragma once

#include "envs/setup.h"
#include "random/stream.h"
#include "tensor/tensor.h"

typedef struct {
    int64_t copies, max_steps;
    double max_time, warmup;
    uint64_t key; /* of the seed and the purpose */
} BatchSettings;

typedef struct {
    Simulator *simulator;
    BatchSettings settings;
    char name[64];
    int64_t rows, actions; /* `actions`: the width of the mask */
    size_t copy_size;
    char *copies;        /* each is a SojournCopy, and then its state */
    bool *mask, *active; /* as last observed */
    bool started;
    double pace;  /* the seconds of work in one of its latest steps */
    char *marked; /* the copies, the mask and `active`, as `batch_mark` found them */
} Batch;

/* What the agents see. `mask` and `active` are NULL where they do not apply. */
typedef struct {
    Tensor *observation, *mask, *active;
} Sight;

typedef struct {
    SojournCopy *copy; /* its header alone, as the episode ended */
    double *metrics;
} Episode;

/* `final`, `episode_start` and `episodes` are set only if an episode has ended. `final` is what followed the step
 * in every row, before any reset. All belongs to the scope. */
typedef struct {
    Sight next, final;
    Tensor *reward, *terminated, *truncated, *duration, *episode_start;
    Episode *episodes;
    int64_t episode_count;
} Transition;

/* Work on the copies from `first` to before `end`, which touches no other. */
typedef bool Stretch(void *work, int64_t first, int64_t end);

/* A way to do some work on all the copies, in stretches. Without `run` they are one. */
typedef struct {
    bool (*run)(void *context, Stretch *stretch, void *work, int64_t copies);
    void *context;
} Division;

/* Becomes one of the simulator's owners. */
Batch *batch_new(Simulator *simulator, const char *name, BatchSettings settings);
void batch_free(void *batch);

static inline SojournCopy *batch_copy(const Batch *batch, int64_t index) {
    return (SojournCopy *)(batch->copies + (size_t)index * batch->copy_size);
}

/* Starts each copy's next episode, or the ones numbered by `inputs`. */
bool batch_reset(Batch *batch, Tensor *inputs);
bool batch_observe(Batch *batch, Sight *sight);
bool batch_step(Batch *batch, Tensor *actions, Division division, Transition *transition);

/* Packed int64 choices, or float64 values clipped to their bounds. One row needs no outer list. */
Tensor *batch_checked_actions(const Batch *batch, Tensor *actions);

/* Notes all that the batch itself holds of its copies, and goes back to that. */
bool batch_mark(Batch *batch);
bool batch_rewind(Batch *batch);

/* Zeros for the env's `measure` to fill, which belong to the scope. */
double *batch_room_for_metrics(const Batch *batch);

/* Puts the first copy through one outcome of the env's hook `transition`: of a step, or of a reset if `actions` is
 * NULL. */
bool batch_transition(Batch *batch, Tensor *actions, int64_t number, SojournOutcome *outcome, double *chance);

/* The actions of one of the env's baselines, with a row for each row of the batch. */
Tensor *batch_act(const Batch *batch, int rule, double parameter, Stream *stream);

/* The fields of the state, the batch's own first. Each is a tensor with a row for each copy. */
int batch_field_count(const Batch *batch);
const char *batch_field_name(const Batch *batch, int field);
DType batch_field_dtype(const Batch *batch, int field);
Tensor *batch_get_field(const Batch *batch, int field);

/* Sets the fields that are not NULL, with broadcasting, and observes the result. On failure nothing changes. */
bool batch_set_fields(Batch *batch, Tensor *const values[], Sight *sight);
