#include "parallel/team.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <time.h>

#include "core/failure.h"
#include "core/interrupt.h"
#include "core/memory.h"
#include "core/scope.h"

/* Ignored by default and hardly ever used, so a host that is not ours loses nothing. */
#define ABORT_SIGNAL SIGURG

enum { NOBODY = -1, STACK_BYTES = 8 << 20 };

/* A signal does not end a wait on a condition, so the owner wakes this often to look for one. */
enum { POLL_NANOSECONDS = 20000000, POLLS_BETWEEN_ABORTS = 5 };

typedef struct {
    Team *team;
    int index;
    pthread_t thread;
    bool working;
    atomic_bool interrupted;
} Member;

struct Team {
    Duties duties;
    pthread_mutex_t mutex;  /* guards all below, and each member's `working` */
    pthread_cond_t changed; /* members wait on it, whatever for */
    pthread_cond_t finished;
    int size, working, waiting, holder, culprit;
    unsigned barriers; /* those passed so far */
    bool aborted, closing;
    atomic_bool stopped;
    Member members[];
};

static void interrupt_members(Team *team) {
    team->aborted = true;
    team->stopped = true;
    for (int i = 0; i < team->size; i++) {
        if (team->members[i].working) {
            team->members[i].interrupted = true;
            pthread_kill(team->members[i].thread, ABORT_SIGNAL);
        }
    }
    pthread_cond_broadcast(&team->changed);
}

static void open_barrier_if_full(Team *team) {
    if (team->waiting < team->working)
        return;
    team->waiting = 0;
    team->barriers++;
    pthread_cond_broadcast(&team->changed);
}

static void release_lock(Team *team, int member) {
    if (team->holder != member)
        return;
    team->holder = NOBODY;
    pthread_cond_broadcast(&team->changed);
}

static void finish_round(Member *member, bool succeeded) {
    Team *team = member->team;
    member->working = false;
    member->interrupted = false;
    if (!succeeded && !team->aborted) {
        team->culprit = member->index;
        interrupt_members(team);
    }
    release_lock(team, member->index);
    if (--team->working == 0)
        pthread_cond_signal(&team->finished);
    open_barrier_if_full(team);
}

static void *serve(void *argument) {
    Member *member = argument;
    Team *team = member->team;
    interrupt_listen_to(&member->interrupted);
    pthread_mutex_lock(&team->mutex);
    while (!team->closing) {
        if (!member->working) {
            pthread_cond_wait(&team->changed, &team->mutex);
            continue;
        }
        pthread_mutex_unlock(&team->mutex);
        bool succeeded = team->duties.work(team->duties.context, member->index);
        scope_release(0);
        pthread_mutex_lock(&team->mutex);
        finish_round(member, succeeded);
    }
    pthread_mutex_unlock(&team->mutex);
    team->duties.leave(team->duties.context, member->index);
    scope_finish();
    return NULL;
}

/* Returns 0 or an error number. The signals that ask the process to stop are left to the owner. */
static int start_members(Team *team, int size) {
    sigset_t blocked, before;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGINT);
    sigaddset(&blocked, SIGTERM);
    sigaddset(&blocked, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    int problem = 0;
    while (team->size < size && !problem) {
        Member *member = &team->members[team->size];
        member->team = team;
        member->index = team->size;
        problem = pthread_create(&member->thread, &attributes, serve, member);
        team->size += !problem;
    }
    pthread_attr_destroy(&attributes);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return problem;
}

Team *team_new(int size, Duties duties) {
    Team *team = memory_allocate_zeros(1, sizeof *team + (size_t)size * sizeof(Member));
    if (!team)
        return NULL;
    team->duties = duties;
    team->holder = NOBODY;
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_mutex_init(&team->mutex, NULL);
    pthread_cond_init(&team->changed, NULL);
    pthread_cond_init(&team->finished, &monotonic);
    pthread_condattr_destroy(&monotonic);
    sigaction(ABORT_SIGNAL, &(struct sigaction){.sa_handler = duties.on_abort}, NULL);

    int problem = start_members(team, size);
    if (!problem)
        return team;
    team_free(team);
    return fail_null("cannot start %d threads, for lack of memory or by a limit on processes: %s", size,
                     strerror(problem));
}

void team_free(Team *team) {
    if (!team)
        return;
    pthread_mutex_lock(&team->mutex);
    team->closing = true;
    pthread_cond_broadcast(&team->changed);
    pthread_mutex_unlock(&team->mutex);
    for (int i = 0; i < team->size; i++)
        pthread_join(team->members[i].thread, NULL);
    pthread_cond_destroy(&team->finished);
    pthread_cond_destroy(&team->changed);
    pthread_mutex_destroy(&team->mutex);
    memory_free(team);
}

static void wait_briefly(Team *team) {
    enum { SECOND = 1000000000 };
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    until.tv_sec += (until.tv_nsec + POLL_NANOSECONDS) / SECOND;
    until.tv_nsec = (until.tv_nsec + POLL_NANOSECONDS) % SECOND;
    pthread_cond_timedwait(&team->finished, &team->mutex, &until);
}

bool team_run(Team *team, int *culprit) {
    pthread_mutex_lock(&team->mutex);
    team->aborted = false;
    team->stopped = false;
    team->culprit = NOBODY;
    team->working = team->size;
    team->waiting = 0;
    for (int i = 0; i < team->size; i++)
        team->members[i].working = true;
    pthread_cond_broadcast(&team->changed);

    for (unsigned polls = 1; team->working > 0; polls++) {
        wait_briefly(team);
        /* Again and again, since a member may swallow the error. */
        if (team->aborted ? polls % POLLS_BETWEEN_ABORTS == 0 : interrupt_pending())
            interrupt_members(team);
    }
    bool completed = !team->aborted;
    *culprit = team->culprit;
    pthread_mutex_unlock(&team->mutex);
    return completed || fail("interrupted");
}

/* Unlocks the mutex, and returns the status of a wait. */
static bool end_wait(Team *team, int member) {
    bool aborted = team->aborted;
    pthread_mutex_unlock(&team->mutex);
    if (aborted)
        team->members[member].interrupted = true;
    return interrupt_check();
}

bool team_barrier(Team *team, int member) {
    pthread_mutex_lock(&team->mutex);
    if (team->holder == member) {
        pthread_mutex_unlock(&team->mutex);
        return fail("a worker that holds the lock cannot wait for the others, who may be waiting for the lock");
    }
    unsigned barrier = team->barriers;
    team->waiting++;
    open_barrier_if_full(team);
    while (team->barriers == barrier && !team->stopped)
        pthread_cond_wait(&team->changed, &team->mutex);
    return end_wait(team, member);
}

void team_stop(Team *team) {
    pthread_mutex_lock(&team->mutex);
    team->stopped = true;
    pthread_cond_broadcast(&team->changed);
    pthread_mutex_unlock(&team->mutex);
}

bool team_stopped(Team *team) { return team->stopped; }

bool team_lock(Team *team, int member) {
    pthread_mutex_lock(&team->mutex);
    if (team->holder == member) {
        pthread_mutex_unlock(&team->mutex);
        return fail("this worker holds the lock already");
    }
    while (team->holder != NOBODY && !team->aborted)
        pthread_cond_wait(&team->changed, &team->mutex);
    if (!team->aborted)
        team->holder = member;
    return end_wait(team, member);
}

void team_unlock(Team *team, int member) {
    pthread_mutex_lock(&team->mutex);
    release_lock(team, member);
    pthread_mutex_unlock(&team->mutex);
}
