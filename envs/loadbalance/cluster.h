/* Servers with FIFO queues, and a dispatcher that sends each job to one of them as it arrives.
 *
 * A job's finish is known when it is sent, so there is no event queue. Each server's jobs are a list linked through
 * the episode's jobs, which bounds the state however long one queue grows. Jobs and servers count from 0 here. */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    int64_t servers;
    const double *rates;
    const int64_t *by_speed; /* the servers from the fastest on, counted from 1; equals keep their order */
    bool integer_time;       /* durations are rounded down */
    bool arrival_first;      /* a job that finishes at the instant of an arrival is still seen */
} Servers;

/* Pointers into a copy's state, or into scratch memory. */
typedef struct {
    const Servers *servers;
    const double *arrival, *size;  /* of each job */
    int64_t *offered;              /* the jobs sent so far, and so the index of the one on offer */
    double *finish;                /* of each job that has been sent */
    int64_t *successor;            /* of each job, at its server */
    int64_t *count, *first, *last; /* each server's jobs that are present; the first is in service */
    double *queued, *free_at;      /* the total size of its waiting jobs, and when it will be idle */
    double *departure;             /* when its job in service finishes; infinite if it has none */
} Cluster;

/* Makes an empty cluster of one whose arrays from `offered` on are zeroed. */
void cluster_start(const Cluster *cluster);

/* For values that are not negative. Unless the build assumes SSE4.1, `floor` is a call. */
static inline double round_down(double value) { return value < 0x1p52 ? (double)(int64_t)value : value; }

/* One division: multiplying by the inverse of the rate rounds differently. */
static inline double service_time(const Servers *servers, int64_t server, double size) {
    double duration = size / servers->rates[server];
    return servers->integer_time ? round_down(duration) : duration;
}

static inline double cluster_now(const Cluster *cluster) { return cluster->arrival[*cluster->offered]; }

/* The time until the server is idle. */
static inline double cluster_backlog(const Cluster *cluster, int64_t server, double now) {
    double backlog = cluster->free_at[server] - now;
    return backlog > 0 ? backlog : 0;
}

/* The size of the waiting jobs plus the time left to the one in service, which is how Park measures load. */
static inline double cluster_mixed(const Cluster *cluster, int64_t server, double now) {
    double departure = cluster->departure[server];
    return cluster->queued[server] + (departure < INFINITY ? departure - now : 0);
}

/* Sends the job on offer to a server, and returns when it starts. */
double cluster_send(const Cluster *cluster, int64_t server);

/* Moves the clock, and returns the integral of the number of jobs present. */
double cluster_advance(const Cluster *cluster, double from, double to);

/* Whether every link stays within the jobs that have been sent, for a state from outside. */
bool cluster_check(const Cluster *cluster);
