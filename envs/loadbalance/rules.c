#include "envs/loadbalance/rules.h"

#include <stddef.h>

const char *const rule_names[RULE_COUNT + 1] = {
    "random", "random_weighted", "round_robin",       "power_of_two", "jsq", "sed", "least_work",
    "sect",   "least_queued",    "least_queued_time", "least_mixed",  NULL,
};

static int64_t in_proportion_to_rates(const Servers *servers, Stream *stream) {
    double total = 0;
    for (int64_t server = 0; server < servers->servers; server++)
        total += servers->rates[server];
    double rest = total * stream_uniform(stream);
    int64_t server = 0;
    while (server + 1 < servers->servers && rest >= servers->rates[server])
        rest -= servers->rates[server++];
    return server;
}

static int64_t shorter_of_two(const Cluster *cluster, Stream *stream) {
    uint64_t servers = (uint64_t)cluster->servers->servers;
    if (servers == 1)
        return 0;
    int64_t first = (int64_t)stream_below(stream, servers), second = (int64_t)stream_below(stream, servers - 1);
    second += second >= first;
    return cluster->count[second] < cluster->count[first] ? second : first;
}

static inline double score_of(Rule rule, const Cluster *cluster, int64_t server, double now) {
    switch (rule) {
    case RULE_JSQ:
        return (double)cluster->count[server];
    case RULE_SED:
        return (double)(cluster->count[server] + 1) / cluster->servers->rates[server];
    case RULE_SECT:
        return cluster_backlog(cluster, server, now) +
               service_time(cluster->servers, server, cluster->size[*cluster->offered]);
    case RULE_LEAST_QUEUED:
        return cluster->queued[server];
    case RULE_LEAST_QUEUED_TIME:
        return cluster->queued[server] / cluster->servers->rates[server];
    case RULE_LEAST_MIXED:
        return cluster_mixed(cluster, server, now);
    default:
        return cluster_backlog(cluster, server, now);
    }
}

/* Equal scores go to the fastest server, and then to the first. */
static inline int64_t least_score(Rule rule, const Cluster *cluster) {
    const int64_t *by_speed = cluster->servers->by_speed;
    double now = cluster_now(cluster), least = INFINITY;
    int64_t best = by_speed[0] - 1;
    for (int64_t rank = 0; rank < cluster->servers->servers; rank++) {
        int64_t server = by_speed[rank] - 1;
        double score = score_of(rule, cluster, server, now);
        best += (score < least) * (server - best);
        least = score < least ? score : least;
    }
    return best;
}

int64_t rule_choose(Rule rule, const Cluster *cluster, Stream *stream) {
    switch (rule) {
    case RULE_RANDOM:
        return (int64_t)stream_below(stream, (uint64_t)cluster->servers->servers);
    case RULE_RANDOM_WEIGHTED:
        return in_proportion_to_rates(cluster->servers, stream);
    case RULE_ROUND_ROBIN:
        return *cluster->offered % cluster->servers->servers;
    case RULE_POWER_OF_TWO:
        return shorter_of_two(cluster, stream);
    case RULE_LEAST_WORK: /* the usual ones get loops of their own */
        return least_score(RULE_LEAST_WORK, cluster);
    case RULE_JSQ:
        return least_score(RULE_JSQ, cluster);
    default:
        return least_score(rule, cluster);
    }
}
