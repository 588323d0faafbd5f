#include "envs/loadbalance/rules.h"

static int64_t at_random(const Cluster *cluster, Stream *stream) {
    return (int64_t)stream_below(stream, (uint64_t)cluster->servers->servers);
}

static int64_t in_turn(const Cluster *cluster, Stream *stream) {
    (void)stream;
    return *cluster->offered % cluster->servers->servers;
}

static int64_t in_proportion_to_rates(const Cluster *cluster, Stream *stream) {
    const Servers *servers = cluster->servers;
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

/* Defines the rule that sends a job to the `server` with the least score at the time `now`. Equal scores go to the
 * fastest server, and then to the first. */
#define LEAST(name, score_of_server) \
    static int64_t name(const Cluster *cluster, Stream *stream) { \
        const Servers *servers = cluster->servers; \
        double now = cluster_now(cluster), least = INFINITY; \
        int64_t best = servers->by_speed[0] - 1; \
        (void)stream, (void)now; \
        for (int64_t rank = 0; rank < servers->servers; rank++) { \
            int64_t server = servers->by_speed[rank] - 1; \
            double score = score_of_server; \
            best += (score < least) * (server - best); \
            least = score < least ? score : least; \
        } \
        return best; \
    }

LEAST(least_work, cluster_backlog(cluster, server, now))
LEAST(least_mixed, cluster_mixed(cluster, server, now))
LEAST(shortest_queue, (double)cluster->count[server])
LEAST(soonest_completion,
      cluster_backlog(cluster, server, now) + service_time(servers, server, cluster->size[*cluster->offered]))
LEAST(shortest_expected_delay, (double)(cluster->count[server] + 1) / servers->rates[server])
LEAST(least_queued, cluster->queued[server])
LEAST(least_queued_time, cluster->queued[server] / servers->rates[server])

const Rule rules[] = {
    {"least_work", least_work},
    {"least_mixed", least_mixed, .reads_queues = true},
    {"jsq", shortest_queue, .reads_queues = true},
    {"sect", soonest_completion},
    {"sed", shortest_expected_delay, .reads_queues = true},
    {"least_queued", least_queued, .reads_queues = true},
    {"least_queued_time", least_queued_time, .reads_queues = true},
    {"power_of_two", shorter_of_two, .reads_queues = true},
    {"random_weighted", in_proportion_to_rates},
    {"round_robin", in_turn},
    {"random", at_random},
    {0},
};
