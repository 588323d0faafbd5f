/* An environment for Sojourn, written in C11. The built-in ones use this header too. A library links against nothing:
 *
 *     cc -O2 -shared -fPIC $(pkg-config --cflags sojourn) -o my_env.so my_env.c
 *     sojourn run ppo env=./my_env.so
 *
 * Describe one copy in a SojournEnv, and name that with SOJOURN_EXPORT. Batching, resets, time limits, seeding,
 * statistics and checkpoints are Sojourn's job. Keep nothing in variables of the file: copies share them, and threads
 * may step different copies at once. Actions count from 1. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Goes up when a member moves or changes its meaning; a library built for another version is refused. Within a version
 * members are only added, at the end of a struct that is in no array, so an older library goes on working. */
#define SOJOURN_ENV_VERSION 1

enum {
    SOJOURN_MAX_OPTIONS = 64,
    SOJOURN_MAX_FIELDS = 48,
    SOJOURN_MAX_METRICS = 32,
    SOJOURN_MAX_BASELINES = 16,
    SOJOURN_MAX_GROUPS = 256,
};

/* Random numbers. A stream in the state is seeded from the run's seed, the episode's number and its own name. Draw
 * from it whatever the action is, so that all policies meet the same luck. */
typedef struct {
    uint64_t words[5];
} SojournStream;

/* Sojourn's own functions, which it hands over as it loads the library. Call them through the functions below. */
typedef struct {
    double (*uniform)(SojournStream *stream);
    double (*normal)(SojournStream *stream);
    double (*exponential)(SojournStream *stream);
    int64_t (*integer)(SojournStream *stream, int64_t count);
    int64_t (*poisson)(SojournStream *stream, double mean);
    const char *(*message)(const char *format, ...) __attribute__((format(printf, 1, 2)));
} SojournHost;

extern __attribute__((visibility("hidden"))) const SojournHost *sojourn_host;

/* On the open interval (0, 1). */
static inline double sojourn_uniform(SojournStream *stream) { return sojourn_host->uniform(stream); }

/* With mean 0 and variance 1. */
static inline double sojourn_normal(SojournStream *stream) { return sojourn_host->normal(stream); }

/* With mean 1. */
static inline double sojourn_exponential(SojournStream *stream) { return sojourn_host->exponential(stream); }

/* From 1 to `count`; 0 if `count` is below 1. */
static inline int64_t sojourn_integer(SojournStream *stream, int64_t count) {
    return sojourn_host->integer(stream, count);
}

/* -1 unless `mean` is from 0 to 1e12. */
static inline int64_t sojourn_poisson(SojournStream *stream, double mean) {
    return sojourn_host->poisson(stream, mean);
}

/* Formats a message as printf does. It lasts until this thread's next one. */
#define sojourn_message(...) (sojourn_host->message(__VA_ARGS__))

typedef struct {
    const char *name;
    const char *fallback; /* the default, as on the command line: "10", "[1,2]"; NULL for none */

    /* number, integer, Count (from 1), Natural (from 0), Positive, NonNegative or Fraction, or a list of those, as
     * "Positive[]"; boolean; string; Path, which has `sojourn resume` check that the file is unchanged; or the words to
     * choose from, as "slow|fast". */
    const char *type;
    const char *help;
} SojournOption;

/* An option's value, already checked against its type. All is zero if it has none. */
typedef struct {
    bool present;
    double number; /* 1 or 0 for a boolean; for one of several words, its position from 0 */
    const char *text;
    const double *list;
    int64_t length; /* of the list */
} SojournValue;

typedef enum { SOJOURN_INTEGERS, SOJOURN_REALS, SOJOURN_STREAM } SojournKind;

typedef struct {
    const char *name;
    SojournKind kind;
    size_t offset, size;
} SojournField;

/* A member of the state: an int64_t, a double, an array of either, or a SojournStream. */
// clang-format off
#define SOJOURN_FIELD(State, member) SOJOURN_NAMED_FIELD(#member, State, member)
#define SOJOURN_NAMED_FIELD(name, State, member) \
    {name, \
     _Generic(((State *)0)->member, \
              int64_t: SOJOURN_INTEGERS, int64_t *: SOJOURN_INTEGERS, \
              double: SOJOURN_REALS, double *: SOJOURN_REALS, \
              SojournStream: SOJOURN_STREAM), \
     offsetof(State, member), sizeof(((State *)0)->member)}
// clang-format on

/* What `setup` fills in. It comes with `options` set, one agent, and all else zero. */
typedef struct {
    const SojournValue *options; /* in the order of their declaration; they last as long as the env */
    void *model;                 /* what the copies share and never change, such as a trace */

    int64_t observation[2]; /* a vector's length and 0, or a matrix's rows and columns */
    int agents;             /* they share one policy */

    /* One of three: a choice among `actions`; a choice in each of `groups`; or `reals` numbers within bounds. */
    int64_t actions;
    int groups, reals;
    int64_t group_sizes[SOJOURN_MAX_GROUPS];
    double low[SOJOURN_MAX_GROUPS], high[SOJOURN_MAX_GROUPS];

    bool masked;  /* some choices may be illegal */
    bool timed;   /* steps differ in duration */
    bool partial; /* some agents may be absent */

    /* Where episodes are truncated, and the time that a reward rate leaves out. 0 stands for none. */
    int64_t max_steps;
    double max_time, warmup;

    const void *data; /* what a built-in env's side in Lua has prepared for it; it lasts for this call */

    /* The state: the env's fields, and then those of `sojourn_array`. */
    SojournField fields[SOJOURN_MAX_FIELDS];
    int field_count;
    size_t state_size;

    /* Optional names with commas between them, as "busy,waiting": one for each number of the observation, or each
     * column of a matrix; for each choice or real number; and for each group. They must last as long as the model. */
    const char *observation_names, *action_names, *group_names;

    /* In place of the env's list, for metrics that depend on the options. They too must last as long as the model. */
    const char *const *metrics;
    int metric_count;
} SojournSetup;

/* Appends to the state an array of integers or reals whose length depends on the options. Returns its offset. */
static inline size_t sojourn_array(SojournSetup *setup, const char *name, SojournKind kind, int64_t length) {
    size_t offset = setup->state_size, size = length > 0 && length <= INT64_C(1) << 40 ? (size_t)length * 8 : 0;
    if (setup->field_count++ < SOJOURN_MAX_FIELDS)
        setup->fields[setup->field_count - 1] = (SojournField){name, kind, offset, size};
    setup->state_size += size;
    return offset;
}

typedef struct {
    void *state;
    const SojournValue *options;
    const void *model;
    int64_t steps; /* of this episode so far */
    double time, total_reward;
    double scored_time, scored_reward; /* after the warm-up */
    int64_t input;                     /* the episode's number */
    uint64_t key;                      /* of the episode, which seeds its streams */
    int64_t index;                     /* in the batch, from 0 */
    const char *problem;
} SojournCopy;

/* The array that `sojourn_array` gave this offset. */
static inline void *sojourn_array_at(const SojournCopy *copy, size_t offset) { return (char *)copy->state + offset; }

/* For a `reset` that cannot start its episode: stops the run with this message. */
static inline void sojourn_stop(const SojournCopy *copy, const char *problem) {
    ((SojournCopy *)copy)->problem = problem;
}

/* Each has a row for each agent. They come filled with 0, true and true. */
typedef struct {
    float *observation;
    bool *mask;   /* a row holds the groups one after another */
    bool *active; /* whether the agent is present */
} SojournView;

/* The one that applies has a row for each agent. A group with nothing legal in it has the choice 0. */
typedef struct {
    int64_t *choices;
    double *reals;

    /* For a rule: its own stream, whose draws leave the inputs as they are, and its position among the baselines. */
    SojournStream *stream;
    int rule;
} SojournAction;

/* Comes as zero rewards, a duration of 1 and no ending. */
typedef struct {
    double *rewards; /* one for each agent */
    double duration;
    bool terminated, truncated;
    const char *problem; /* set it to stop the run with this message */
} SojournOutcome;

/* A rule to compare with. It may have one parameter, which is tuned on validation inputs. */
typedef struct {
    const char *name;
    void (*act)(const SojournCopy *copy, double parameter, const SojournAction *action); /* only reads the state */
    const char *parameter;
    const char *grid; /* the parameter's values: "[1,2,4]" */
} SojournBaseline;

/* In the list of metrics, the place of the count by which the one before is divided: {"late", SOJOURN_OVER}. Such a
 * ratio is pooled over episodes. */
#define SOJOURN_OVER "/"

/* Each list ends at its first entry without a name. A message is NULL if all is well, and must outlive the call. */
typedef struct {
    const char *name, *description;
    bool average;      /* scores reward per unit of time, not an episode's total */
    bool needs_memory; /* makes agents default to a recurrent policy */
    SojournOption options[SOJOURN_MAX_OPTIONS];

    size_t state_size;
    SojournField fields[SOJOURN_MAX_FIELDS]; /* every member of the state, in order */
    const char *metrics[SOJOURN_MAX_METRICS];
    SojournBaseline baselines[SOJOURN_MAX_BASELINES];

    /* Required. `step` gets legal choices, or reals within their bounds. `observe` only reads the state. */
    const char *(*setup)(SojournSetup *setup);
    void (*step)(const SojournCopy *copy, const SojournAction *action, SojournOutcome *outcome);
    void (*observe)(const SojournCopy *copy, const SojournView *view);

    /* These may be NULL. */
    void (*reset)(const SojournCopy *copy);                    /* finds the state zeroed and its streams seeded */
    void (*measure)(const SojournCopy *copy, double *metrics); /* of an episode that has ended */
    const char *(*check)(const SojournCopy *copy); /* whether a state from a checkpoint or `set_state` is safe to run */
    void (*release)(void *model);                  /* if `setup` left one, even where it failed */

    /* For `sojourn solve`. Does what `step` does, with the luck of the outcome `number` (from 1) and no draw, and
     * returns the chance of that outcome, or -1 if there are fewer. With `action` NULL it comes after `reset`, and
     * gives the first states in the same way: it sets whatever `reset` has drawn. */
    double (*transition)(const SojournCopy *copy, const SojournAction *action, int64_t number, SojournOutcome *outcome);

    /* Whether `measure` may also be asked for the figures so far in mid-episode, which lets a learner keep limits. */
    bool running_metrics;

    /* Whether its hooks write to nothing but the copy that they are given, so that several threads may step a batch. */
    bool concurrent;
} SojournEnv;

/* Write it once, after the SojournEnv, with a semicolon. */
#define SOJOURN_EXPORT(env) \
    const SojournHost *sojourn_host; \
    __attribute__((visibility("default"))) const SojournEnv *sojourn_env_open(const SojournHost *host); \
    const SojournEnv *sojourn_env_open(const SojournHost *host) { \
        if (!sojourn_host) \
            sojourn_host = host; \
        return &(env); \
    } \
    __attribute__((visibility("default"))) const size_t sojourn_env_size = sizeof(SojournEnv); \
    __attribute__((visibility("default"))) const int sojourn_env_version = SOJOURN_ENV_VERSION
