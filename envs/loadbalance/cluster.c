#include "envs/loadbalance/cluster.h"

#include <inttypes.h>

#include "core/arithmetic.h"
#include "core/failure.h"

void cluster_start(const Cluster *cluster) {
    for (int64_t server = 0; server < cluster->servers->servers; server++)
        cluster->departure[server] = INFINITY;
}

/* Which servers are idle, and which are due, cannot be predicted. So this file selects where it could branch. */
double cluster_send(const Cluster *cluster, int64_t server) {
    int64_t job = (*cluster->offered)++, waits = cluster->count[server]++ > 0;
    double arrival = cluster->arrival[job], size = cluster->size[job], departure = cluster->departure[server];
    double start = cluster->free_at[server] > arrival ? cluster->free_at[server] : arrival;
    double finish = start + service_time(cluster->servers, server, size);
    cluster->finish[job] = cluster->free_at[server] = finish;
    cluster->departure[server] = departure < finish ? departure : finish;
    cluster->queued[server] += (double)waits * size;
    cluster->first[server] += (1 - waits) * (job - cluster->first[server]);
    cluster->successor[job + waits * (cluster->last[server] - job)] = job; /* if it does not wait, its own is unused */
    cluster->last[server] = job;
    return start;
}

/* Removes the jobs that have left a server by the time `to`, and returns the time that they spent after `from`. */
static inline double depart(const Cluster *cluster, int64_t server, double from, double to) {
    int64_t job = cluster->first[server], count = cluster->count[server];
    double spent = 0, queued = cluster->queued[server], departure = cluster->departure[server];
    while (departure <= to && count > 0) {
        if (departure == to && cluster->servers->arrival_first && cluster->arrival[cluster->last[server]] != to)
            break;
        spent += departure - from;
        count--;
        job = cluster->successor[job] * (count > 0);
        departure = (double[]){INFINITY, cluster->finish[job]}[count > 0];
        queued -= cluster->size[job];
    }
    cluster->first[server] = job;
    cluster->count[server] = count;
    cluster->departure[server] = departure;
    cluster->queued[server] = (double[]){0, queued}[count > 1]; /* so that rounding errors never outlast a queue */
    return spent;
}

double cluster_advance(const Cluster *cluster, double from, double to) {
    const int64_t servers = cluster->servers->servers;
    double spent = 0;
    int64_t staying = 0;
    for (int64_t block = 0; block < servers; block += 64) {
        uint64_t due = 0; /* a bit for each server of the block */
        for (int64_t server = smaller(servers, block + 64) - 1; server >= block; server--) {
            due = 2 * due + (cluster->departure[server] <= to);
            staying += cluster->count[server];
        }
        for (; due; due &= due - 1) {
            int64_t server = block + __builtin_ctzll(due);
            staying -= cluster->count[server];
            spent += depart(cluster, server, from, to);
            staying += cluster->count[server];
        }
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
