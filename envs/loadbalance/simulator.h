/* A cluster and its workload as an environment. */
#pragma once

#include "envs/loadbalance/cluster.h"
#include "envs/loadbalance/workload.h"
#include "envs/simulator.h"
#include "tensor/tensor.h"

typedef enum { OBSERVE_QUEUED, OBSERVE_PARK, OBSERVE_BACKLOG, OBSERVE_PER_SERVER } Observation;

typedef struct {
    Servers servers;
    Workload workload;
    Observation observation;
    bool job_reward;                  /* a job's whole cost is charged when it is sent */
    double horizon;                   /* may be infinite */
    double time_scale, size_norm;     /* the units of the observations */
    Tensor *rates, *by_speed, *trace; /* what `servers` and `workload` point into; `trace` may be NULL */
} Problem;

/* It keeps the problem's tensors. */
Simulator *loadbalance_simulator(const Problem *problem);

/* NULL if the simulator is of another kind. */
const Problem *loadbalance_problem(const Simulator *simulator);

Cluster loadbalance_cluster(const Simulator *simulator, const Copy *copy);
