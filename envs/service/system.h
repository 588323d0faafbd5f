/* One copy of a service system: its jobs, its calendar, and how it runs on from one decision to the next.
 *
 * Between two events the stations claim jobs, in rounds that take no time. Without preemption a claim starts one job.
 * With it all servers are free again after each event, a claim takes as many of a class's jobs as it can, and the jobs
 * in service are then made to match the claims. */
#pragma once

#include "envs/service/model.h"
#include "events/calendar.h"

typedef struct {
    double now, accounted;                   /* `accounted`: the time up to which the steps so far have lasted */
    double scored_from, half_way, scored_to; /* the times that the metrics cover */
    double day_began, rate, rate_ends;       /* the present period's start, and the rate of all arrivals */
    int64_t phase;                           /* how many of those have passed */
    int64_t events;                          /* arrivals and ends of service */
    int64_t shift, bin;                      /* counted over all periods */
    int64_t next_job, last_job;              /* of the trace, the last not included */
    int64_t jobs_made, spare_job;            /* the slots that have been used, and the first of those that are free */
    int64_t newcomer;                        /* the job that has just come, and is lost if there is no room for it */
    double deadline; /* when it gives up. Most start at once, so that goes on the calendar only if it must wait. */
    int64_t overflowed;
    double cost; /* since then */
} State;

enum { WARMING, FIRST_HALF, SECOND_HALF, OVER };

/* Jobs count from 1, and 0 is none. */
typedef struct {
    double entered, work;
    int32_t previous, next;
    int16_t class, activity; /* WAITING if it is in none */
    int32_t has_started;
} Job;

enum { WAITING = -1 };

/* Jobs from the oldest on: those of a class that wait, or those in an activity. */
typedef struct {
    int64_t head, tail;
} Line;

/* The numbers of events on the calendar. Each class's next arrival follows, and then each job's one event. */
enum { PHASE_EVENT, SHIFT_EVENT, BIN_EVENT, TRACE_EVENT, FIRST_ARRIVAL_EVENT };

enum { GAP_STREAM, JOB_STREAM, ROUTE_STREAM, STREAMS_OF_A_CLASS };

/* A bin's tallies: the whole system's, each class's and each station's. */
enum { TIME, COST, EARLY_TIME, EARLY_COST, EARLY_JOBS, OWN_TALLIES };
enum { JOB_TIME, QUEUE_TIME, ARRIVED, WAITED, LEFT_QUEUE, GAVE_UP, LOST, LATE, CLASS_TALLIES };
enum { BUSY_TIME, DUTY_TIME, STATION_TALLIES };

/* Pointers into a copy's state. */
typedef struct {
    const Model *model;
    State *state;
    int64_t *waiting, *present, *available; /* by class; `available` jobs may still be claimed */
    int64_t *servers, *busy, *free;         /* by station; `free` servers may still claim */
    int64_t *assigned, *planned;            /* by activity: the jobs in service, and with preemption those claimed */
    Line *queues, *services;
    Job *jobs;
    Calendar *calendar;
    Stream *streams;
    double *clocks; /* by class: the integral of its rate at its next arrival */
    double *tallies;
} System;

static inline int64_t tallies_of_a_bin(const Model *model) {
    return OWN_TALLIES + CLASS_TALLIES * (int64_t)model->classes + STATION_TALLIES * (int64_t)model->stations;
}
static inline int64_t class_tallies(int64_t class) { return OWN_TALLIES + CLASS_TALLIES * class; }
static inline int64_t station_tallies(const Model *model, int64_t station) {
    return class_tallies(model->classes) + STATION_TALLIES * station;
}

static inline int64_t event_of_job(const Model *model, int64_t job) {
    return FIRST_ARRIVAL_EVENT + model->classes + job - 1;
}
static inline int64_t event_capacity(const Model *model) { return event_of_job(model, model->max_jobs) + 1; }

static inline System system_of(const SojournCopy *copy) {
    const Model *model = copy->model;
    const Offsets *at = &model->offsets;
    Line *lines = sojourn_array_at(copy, at->lines);
    return (System){model,
                    copy->state,
                    sojourn_array_at(copy, at->waiting),
                    sojourn_array_at(copy, at->present),
                    sojourn_array_at(copy, at->available),
                    sojourn_array_at(copy, at->servers),
                    sojourn_array_at(copy, at->busy),
                    sojourn_array_at(copy, at->free),
                    sojourn_array_at(copy, at->assigned),
                    sojourn_array_at(copy, at->planned),
                    lines,
                    lines + model->classes,
                    sojourn_array_at(copy, at->jobs),
                    sojourn_array_at(copy, at->calendar),
                    sojourn_array_at(copy, at->streams),
                    sojourn_array_at(copy, at->clocks),
                    sojourn_array_at(copy, at->tallies)};
}

/* With no branch, as the processor could not foresee it. */
static inline bool system_can_claim(const System *system, int activity) {
    const Activity *own = &system->model->activities[activity];
    return (system->free[own->station] > 0) & (system->available[own->class] > 0);
}

static inline bool system_has_trace_ended(const System *system) {
    return system->model->trace && system->state->next_job == system->state->last_job;
}

static inline bool system_is_over(const System *system) {
    return system->state->phase == OVER || system->state->overflowed;
}

/* Whether servers may be held back for no other reason. Once a trace has run out, nothing would come to end a wait. */
static inline bool system_may_idle(const System *system) {
    return system->model->idling && !system_has_trace_ended(system);
}

/* Whether each job that a station could claim is one that another station would then go without. */
bool system_can_yield(const System *system, int station);

/* Whether a station that could claim a job may leave it. */
static inline bool system_can_hold(const System *system, int station) {
    return system_may_idle(system) || (system->model->shared && system_can_yield(system, station));
}

/* How long ago the oldest job of a class came: of those that wait or, with preemption, of all. 0 if there is none. */
static inline double system_oldest_age(const System *system, int number) {
    const Model *model = system->model;
    const Class *class = &model->class[number];
    const double now = system->state->now;
    const int64_t head = system->queues[number].head;
    double age = (now - system->jobs[head].entered) * (head != 0);
    for (int at = class->first_activity; model->preemptive && at < class->last_activity; at++) {
        const int64_t served = system->services[model->by_class[at]].head;
        const double own = (now - system->jobs[served].entered) * (served != 0);
        age = own > age ? own : age;
    }
    return age;
}

/* Starts an episode in a state of zeros, and runs on to its first decision. */
void system_start(const System *system, uint64_t key, int64_t input);

/* Takes each station's choice, from 1, and runs on to the next decision. False on an interrupt. */
bool system_decide(const System *system, const int64_t *choices);

/* Why a state from outside is not safe to run, or NULL. */
const char *system_check(const System *system);
