#include "envs/service/rules.h"

#include <string.h>

#include "envs/service/system.h"

/* Scores within this share of each other tie, however their sums have rounded. */
static const double TIE = 1e-12;

/* Puts a score before all ordinary ones. */
static const double ABOVE_ALL = 1e100;

static double cost_of(const Class *class) { return class->holding_cost + class->waiting_cost; }

/* The cost of a class's jobs that can be served, less that of the queues which they then join. */
static double pressure_of(const System *system, int number) {
    const Model *model = system->model;
    const Class *class = &model->class[number];
    const int64_t *jobs = model->preemptive ? system->present : system->waiting;
    double pressure = cost_of(class) * (double)jobs[number];
    for (const Route *route = model->routes + class->first_route; route < model->routes + class->last_route; route++)
        pressure -= route->chance * cost_of(&model->class[route->class]) * (double)jobs[route->class];
    return pressure;
}

static double score_of(const System *system, int rule, const Activity *activity) {
    const Class *class = &system->model->class[activity->class];
    const double urgency = cost_of(class) / activity->mean_time, jobs = (double)system->available[activity->class];
    switch (rule) {
    case FCFS:
        return system_oldest_age(system, activity->class);
    case PRIORITY:
        return -class->rank;
    case LBFS:
        return activity->class;
    case CMU_THETA:
        return urgency * (class->mean_patience < INFINITY ? class->mean_patience : ABOVE_ALL);
    case GENERALIZED_CMU:
        return urgency * system_oldest_age(system, activity->class);
    case LONGEST_QUEUE:
        return jobs;
    case MAXWEIGHT:
        return urgency * jobs;
    case MAXPRESSURE:
        return pressure_of(system, activity->class) / activity->mean_time;
    case RESERVE:
        return class->rank == 1 ? ABOVE_ALL : urgency;
    default:
        return urgency;
    }
}

/* Marks the stations that can serve the most urgent class, and returns their free servers. */
static int64_t find_reserve(const System *system, bool *is_reserved) {
    const Model *model = system->model;
    int64_t servers = 0;
    memset(is_reserved, false, (size_t)model->stations);
    for (const Activity *activity = model->activities; activity < model->activities + model->activity_count;
         activity++) {
        if (model->class[activity->class].rank == 1) {
            is_reserved[activity->station] = true;
            servers += system->free[activity->station];
        }
    }
    return servers;
}

typedef struct {
    const Activity *activity;
    double score;
} Claim;

/* A tie goes to the faster station within a class, and otherwise to the earlier row. */
static bool is_better(Claim claim, Claim other) {
    if (fabs(claim.score - other.score) > TIE * fabs(other.score))
        return claim.score > other.score;
    return claim.activity->class == other.activity->class && claim.activity->mean_time < other.activity->mean_time;
}

/* Lists the activities that can claim a job, in their order. */
static int list_claims(const System *system, int rule, Claim *claims) {
    const Model *model = system->model;
    int count = 0;
    for (int number = 0; number < model->activity_count; number++) {
        claims[count].activity = &model->activities[number];
        count += system_can_claim(system, number) ? 1 : 0;
    }
    for (int at = 0; at < count; at++)
        claims[at].score = score_of(system, rule, claims[at].activity);
    return count;
}

static int64_t choice_of(const Model *model, const Activity *activity) {
    return activity - model->activities - model->first_activity[activity->station] + 1;
}

/* Where stations share no class, each makes its own best claim. */
static void choose_apart(const Model *model, const Claim *claims, int count, int64_t *choices) {
    for (int at = 0, best = 0; at < count; at++) {
        const int station = claims[at].activity->station;
        best = station != claims[best].activity->station || is_better(claims[at], claims[best]) ? at : best;
        choices[station] = choice_of(model, claims[best].activity);
    }
}

/* Otherwise the best claims come first, and a station whose jobs have gone to others, or are kept waiting, holds. */
static void choose_together(const System *system, Claim *claims, int count, double reserved, int64_t *choices) {
    const Model *model = system->model;
    bool is_reserved[MAX_STATIONS];
    int64_t left[MAX_CLASSES], reserve = reserved > 0 ? find_reserve(system, is_reserved) : 0;
    for (int sorted = 0; sorted < count; sorted++) {
        const Claim claim = claims[sorted];
        int at = sorted;
        for (; at > 0 && is_better(claim, claims[at - 1]); at--)
            claims[at] = claims[at - 1];
        claims[at] = claim;
        left[claim.activity->class] = system->available[claim.activity->class];
    }
    for (int at = 0; at < count; at++) {
        const Activity *activity = claims[at].activity;
        const int station = activity->station;
        const bool draws_on_reserve = reserved > 0 && is_reserved[station];
        const bool is_kept_back = draws_on_reserve && model->class[activity->class].rank != 1 &&
                                  (double)reserve <= reserved && system_can_hold(system, station);
        if (choices[station] || left[activity->class] <= 0 || is_kept_back)
            continue;
        choices[station] = choice_of(model, activity);
        left[activity->class] -= model->preemptive ? system->free[station] : 1;
        reserve -= draws_on_reserve;
    }
    for (int at = 0; at < count; at++) {
        const int station = claims[at].activity->station;
        const int64_t hold = model->first_activity[station + 1] - model->first_activity[station] + 1;
        const int64_t otherwise = system_can_hold(system, station) ? hold : choice_of(model, claims[at].activity);
        choices[station] = choices[station] ? choices[station] : otherwise;
    }
}

void rule_act(const SojournCopy *copy, double parameter, const SojournAction *action) {
    const System system = system_of(copy);
    Claim claims[MAX_ACTIVITIES + 1];
    const int count = list_claims(&system, action->rule, claims);
    if (system.model->shared || action->rule == RESERVE)
        choose_together(&system, claims, count, action->rule == RESERVE ? parameter : 0, action->choices);
    else
        choose_apart(system.model, claims, count, action->choices);
}
