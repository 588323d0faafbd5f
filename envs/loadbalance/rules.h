/* The classical ways to choose a server. */
#pragma once

#include "envs/loadbalance/cluster.h"
#include "random/stream.h"

typedef struct {
    const char *name;
    int64_t (*choose)(const Cluster *cluster, Stream *stream); /* the server for the job on offer */
    bool reads_queues; /* the others need only `free_at`, so no clock has to move for them */
} Rule;

/* Ends with an entry that has no name. */
extern const Rule rules[];
