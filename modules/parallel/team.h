/* A team of threads that work in rounds: the owner starts a round, and it ends when every member has returned.
 *
 * A member that fails, or a request to stop that reaches the owner, aborts the round. Every member is then
 * interrupted, and no wait in here outlasts that. */
#pragma once

#include <stdbool.h>

enum { TEAM_MAX_MEMBERS = 256 };

typedef struct Team Team;

/* `work` and `leave` run in the thread of the member, which counts from 0. */
typedef struct {
    void *context;
    bool (*work)(void *context, int member); /* once a round */
    void (*leave)(void *context, int member);
    void (*on_abort)(int signal); /* a signal handler, for code that never looks at `interrupt_pending` */
} Duties;

Team *team_new(int size, Duties duties);
void team_free(Team *team);

/* Runs a round. If it was aborted the result is false, and `culprit` is the first member that failed, or -1. */
bool team_run(Team *team, int *culprit);

/* The rest is for members. A function that waits returns false, with a reason, if the round is aborted. */

/* Waits for all members that have not returned yet, or for `team_stop`. */
bool team_barrier(Team *team, int member);

void team_stop(Team *team);
bool team_stopped(Team *team);

/* The team's one lock. A member that returns gives it up. */
bool team_lock(Team *team, int member);
void team_unlock(Team *team, int member);
