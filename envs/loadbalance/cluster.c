#include "envs/loadbalance/cluster.h"

#include <inttypes.h>

#include "core/failure.h"

double cluster_send(const Cluster *cluster, int64_t server) {
    int64_t job = (*cluster->offered)++;
    double arrival = cluster->arrival[job], size = cluster->size[job];
    double start = cluster->free_at[server] > arrival ? cluster->free_at[server] : arrival;
    cluster->finish[job] = cluster->free_at[server] = start + service_time(cluster->servers, server, size);
    if (cluster->count[server]++ == 0) {
        cluster->first[server] = job;
    } else {
        cluster->successor[cluster->last[server]] = job;
        cluster->queued[server] += size;
    }
    cluster->last[server] = job;
    return start;
}

/* Removes the jobs that have left a server by the time `to`, and returns the time that they spent after `from`. */
static double depart(const Cluster *cluster, int64_t server, double from, double to) {
    bool ties_stay = cluster->servers->arrival_first && cluster->arrival[cluster->last[server]] != to;
    int64_t job = cluster->first[server], count = cluster->count[server];
    double spent = 0, queued = cluster->queued[server];
    while (count > 0 && (ties_stay ? cluster->finish[job] < to : cluster->finish[job] <= to)) {
        spent += cluster->finish[job] - from;
        job = cluster->successor[job] * (--count > 0);
        queued -= cluster->size[job];
    }
    cluster->first[server] = job;
    cluster->count[server] = count;
    cluster->queued[server] = count > 1 ? queued : 0; /* so that rounding errors never outlast a queue */
    return spent;
}

double cluster_advance(const Cluster *cluster, double from, double to) {
    const int64_t servers = cluster->servers->servers;
    double spent = 0;
    int64_t staying = 0;
    for (int64_t server = 0; server < servers; server++) {
        /* One branch, and not two: which servers are idle is hard to predict. */
        if ((cluster->count[server] > 0) & (cluster->finish[cluster->first[server]] <= to))
            spent += depart(cluster, server, from, to);
        staying += cluster->count[server];
    }
    return spent + (double)staying * (to - from);
}

static bool is_queue(const Cluster *cluster, int64_t server) {
    int64_t job = cluster->first[server], last = cluster->last[server], count = cluster->count[server];
    if (job < 0 || last < 0 || count < 0 || job > *cluster->offered || last > *cluster->offered)
        return false;
    for (int64_t left = count; left > 1; left--) {
        int64_t next = cluster->successor[job];
        if (next <= job || next > last)
            return false;
        job = next;
    }
    return count == 0 || (job == last && last < *cluster->offered);
}

bool cluster_check(const Cluster *cluster) {
    for (int64_t server = 0; server < cluster->servers->servers; server++)
        if (!is_queue(cluster, server))
            return fail("count, first, last and successor do not make a queue of sent jobs at server %" PRId64,
                        server + 1);
    return true;
}
