/* The classical ways to choose a server. */
#pragma once

#include "envs/loadbalance/cluster.h"
#include "random/stream.h"

typedef enum {
    RULE_RANDOM,
    RULE_RANDOM_WEIGHTED,
    RULE_ROUND_ROBIN,
    RULE_POWER_OF_TWO,
    RULE_JSQ,
    RULE_SED,
    RULE_LEAST_WORK,
    RULE_SECT,
    RULE_LEAST_QUEUED,
    RULE_LEAST_QUEUED_TIME,
    RULE_LEAST_MIXED,
    RULE_COUNT,
} Rule;
extern const char *const rule_names[RULE_COUNT + 1];

/* Whether the rule looks at the jobs present. The others need only `free_at`, so no clock has to move for them. */
static inline bool rule_reads_queues(Rule rule) {
    return rule != RULE_RANDOM && rule != RULE_RANDOM_WEIGHTED && rule != RULE_ROUND_ROBIN && rule != RULE_LEAST_WORK &&
           rule != RULE_SECT;
}

/* The server for the job on offer. */
int64_t rule_choose(Rule rule, const Cluster *cluster, Stream *stream);
