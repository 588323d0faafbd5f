/* A service system as its files describe it. All the copies share it, and none changes it. Indices count from 0. */
#pragma once

#include "envs/sojourn_env.h"
#include "events/rates.h"
#include "random/stream.h"
#include "tensor/tensor.h"

enum { MAX_CLASSES = 256, MAX_STATIONS = SOJOURN_MAX_GROUPS, MAX_ACTIVITIES = 4096, MAX_JOBS = 1 << 24 };

typedef enum { EXPONENTIAL, DETERMINISTIC, GAMMA, LOGNORMAL, HYPEREXPONENTIAL } Family;

/* A distribution with mean 1. `shape` is gamma's, the logarithm's deviation, or how far each phase's mean is from 1. */
typedef struct {
    Family family;
    double shape;
} Spread;

typedef struct {
    Spread gaps, work, patience;
    double mean_patience, room, target; /* each infinite if there is none */
    double holding_cost, waiting_cost, abandonment_cost;
    double rank; /* for the rule priority, the lowest first */
    Rates rates;
    int first_route, last_route;       /* among the model's, the last not included */
    int first_activity, last_activity; /* among `by_class` */
} Class;

/* A station serving a class. A station's activities are next to each other. */
typedef struct {
    int station, class;
    double mean_time;
} Activity;

typedef struct {
    int class;
    double chance;
} Route;

/* The rows of a trace. Work has the mean 1 in the class's first activity; patience is NaN where it is not known. */
enum { TRACE_ARRIVAL, TRACE_CLASS, TRACE_WORK, TRACE_PATIENCE, TRACE_ROWS };

/* Where each array of a copy's state is. */
typedef struct {
    size_t waiting, present, available, servers, busy, free, assigned, planned, lines, jobs, calendar, streams, clocks,
        tallies;
} Offsets;

typedef struct {
    int classes, stations, activity_count;
    Class class[MAX_CLASSES];
    int first_activity[MAX_STATIONS + 1];
    Activity *activities;
    int *by_class;
    Route *routes;

    bool preemptive, idling;
    bool shared;      /* some class has several stations */
    bool counts_only; /* the observation leaves out who is being served, which follows from the jobs */
    int64_t max_jobs, max_events;
    double warmup, half_way, horizon; /* from the start of an episode */

    double period;                 /* 0 if nothing depends on the time of day */
    Tensor *rate_table;            /* [classes + 2, count + 1]: the times, each class's integral, and that of all */
    Tensor *staffing;              /* [stations + 1, shifts]: the times from 0, and each station's servers */
    int64_t shifts, bins;          /* `bins`: the parts of a period that are tallied apart */
    Tensor *trace;                 /* [TRACE_ROWS, jobs], or NULL */
    int64_t first_job, trace_jobs; /* the part of it that is played */
    int64_t sections;              /* of that part, of which each episode scores one; 0 to start anywhere */
    double load;                   /* divides the trace's times */

    bool reports_losses, reports_halves;
    char *metric_text;
    const char **metrics;
    int metric_count;

    Offsets offsets;
} Model;

/* Whether a station's group of choices ends with one that holds its servers back. */
static inline bool model_can_hold(const Model *model) { return model->idling || model->shared; }

static inline const double *model_row(const Tensor *table, int64_t row) {
    return (const double *)table->data + row * table->stride[0];
}

void service_model_free(void *model);
