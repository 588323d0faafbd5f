/* A cluster and its workload as an environment. */
#pragma once

#include "envs/loadbalance/cluster.h"
#include "envs/loadbalance/workload.h"
#include "envs/sojourn_env.h"
#include "tensor/tensor.h"

/* The env's data: the part of a trace that it plays. */
typedef struct {
    Tensor *jobs; /* packed [2, length]: arrivals, then sizes; NULL if there is no trace */
    int64_t first, count;
    double origin;
    bool disjoint;
} TracePart;

/* The env's model. */
typedef struct {
    Servers servers;
    Workload workload;
    double horizon;           /* may be infinite */
    Tensor *by_speed, *trace; /* what `servers` and `workload` point into */
    size_t count, first, last, queued, free_at, departure, arrival, size, finish, successor; /* offsets in the state */
    double mean_rate;
    float speeds[]; /* ln(rate / mean rate) of each server */
} Balancer;

extern SojournEnv loadbalance_env;

Cluster loadbalance_cluster(const SojournCopy *copy);
