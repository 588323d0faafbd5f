/* Whether a state that has come from a file or a script is one that the system could have reached. */
#include "core/arithmetic.h"
#include "envs/service/system.h"

static bool is_within(int64_t value, int64_t low, int64_t high) { return value >= low && value <= high; }

/* Whether a line is linked both ways, and holds just `count` jobs of one class and activity. */
static bool check_line(const System *system, Line line, int class, int activity, int64_t count) {
    int64_t previous = 0;
    for (int64_t number = line.head; number; previous = number, number = system->jobs[number].next) {
        if (!is_within(number, 1, system->state->jobs_made) || count-- <= 0)
            return false;
        const Job *job = &system->jobs[number];
        const bool has_event = calendar_has(system->calendar, event_of_job(system->model, number));
        if (job->previous != previous || job->class != class || job->activity != activity ||
            !(job->work >= 0 && job->entered <= system->state->now) || (activity != WAITING && !has_event))
            return false;
    }
    return count == 0 && line.tail == previous;
}

static bool check_classes(const System *system) {
    const Model *model = system->model;
    for (int number = 0; number < model->classes; number++) {
        const Class *class = &model->class[number];
        if (!check_line(system, system->queues[number], number, WAITING, system->waiting[number]))
            return false;
        int64_t present = system->waiting[number], claimed = 0;
        for (int at = class->first_activity; at < class->last_activity; at++) {
            const int activity = model->by_class[at];
            if (!check_line(system, system->services[activity], number, activity, system->assigned[activity]) ||
                !is_within(system->planned[activity], 0, model->max_jobs))
                return false;
            present += system->assigned[activity];
            claimed += system->planned[activity];
        }
        const int64_t unclaimed = model->preemptive ? present - claimed : system->waiting[number];
        if (system->present[number] != present || system->available[number] != unclaimed || unclaimed < 0 ||
            !(system->clocks[number] >= 0))
            return false;
    }
    return true;
}

static bool check_stations(const System *system) {
    const Model *model = system->model;
    for (int station = 0; station < model->stations; station++) {
        int64_t busy = 0;
        for (int activity = model->first_activity[station]; activity < model->first_activity[station + 1]; activity++)
            busy += system->assigned[activity];
        if (system->busy[station] != busy || !is_within(system->servers[station], 0, MAX_JOBS) ||
            !is_within(system->free[station], 0, larger(system->servers[station], busy)))
            return false;
    }
    return true;
}

static bool is_in_a_line(const System *system, int64_t job) {
    for (int class = 0; class < system->model->classes; class ++)
        if (system->queues[class].tail == job)
            return true;
    for (int activity = 0; activity < system->model->activity_count; activity++)
        if (system->services[activity].tail == job)
            return true;
    return false;
}

/* Each slot must hold a job or be spare, and only a job may have an event. A spare one that were in a line too would
 * lead along that line to its tail. */
static bool check_slots(const System *system) {
    const Model *model = system->model;
    const State *state = system->state;
    int64_t spare = state->jobs_made, last = 0;
    for (int class = 0; class < model->classes; class ++)
        spare -= system->present[class];
    for (int64_t job = state->spare_job; job; last = job, job = system->jobs[job].next)
        if (!is_within(job, 1, state->jobs_made) || spare-- <= 0 || job == state->newcomer ||
            calendar_has(system->calendar, event_of_job(model, job)))
            return false;
    for (int64_t job = state->jobs_made + 1; job <= model->max_jobs; job++)
        if (calendar_has(system->calendar, event_of_job(model, job)))
            return false;
    if (spare != 0 || system->jobs[0].entered != 0 || (last && is_in_a_line(system, last)) ||
        !is_within(state->newcomer, 0, state->jobs_made))
        return false;
    const Job *newcomer = &system->jobs[state->newcomer];
    return !state->newcomer || newcomer->has_started || newcomer->activity == WAITING;
}

static bool check_clocks(const System *system) {
    const Model *model = system->model;
    const State *state = system->state;
    const Calendar *calendar = system->calendar;
    const int64_t end_of_trace = model->first_job + model->trace_jobs, far = INT64_C(1) << 60;
    return state->now >= 0 && state->now < INFINITY && state->accounted <= state->now &&
           (!calendar->count || calendar_first(calendar).time >= state->now) &&
           is_within(state->phase, WARMING, OVER) && is_within(state->events, 0, far) &&
           is_within(state->shift, 0, far) && is_within(state->bin, 0, far) && state->last_job == end_of_trace &&
           is_within(state->next_job, 0, end_of_trace - calendar_has(calendar, TRACE_EVENT));
}

const char *system_check(const System *system) {
    for (int stream = 0; stream < STREAMS_OF_A_CLASS * system->model->classes; stream++)
        if (!stream_check(&system->streams[stream]))
            return "a random stream's state must not be all zeros";
    if (!is_within(system->state->jobs_made, 0, system->model->max_jobs) ||
        !calendar_check(system->calendar, event_capacity(system->model)) || !check_clocks(system))
        return "the calendar and the clocks do not agree; only a whole state from get_state can be set";
    if (!check_classes(system) || !check_stations(system) || !check_slots(system))
        return "the counts and the jobs do not agree; only a whole state from get_state can be set";
    return NULL;
}
