#include "envs/service/system.h"

#include "core/arithmetic.h"
#include "core/interrupt.h"

enum { EVENTS_BETWEEN_INTERRUPTS = 1 << 16 };

static double draw(Stream *stream, Spread spread) {
    switch (spread.family) {
    case DETERMINISTIC:
        return 1;
    case GAMMA:
        return stream_gamma(stream, spread.shape) / spread.shape;
    case LOGNORMAL:
        return stream_lognormal(stream, -spread.shape * spread.shape / 2, spread.shape);
    case HYPEREXPONENTIAL: {
        const double mean = stream_uniform(stream) < 0.5 ? 1 + spread.shape : 1 - spread.shape;
        return mean * stream_exponential(stream);
    }
    default:
        return stream_exponential(stream);
    }
}

static Stream *stream_of(const System *system, int64_t class, int purpose) {
    return &system->streams[STREAMS_OF_A_CLASS * class + purpose];
}

static void schedule(const System *system, int64_t event, double time) {
    const double now = system->state->now;
    if (time < INFINITY)
        calendar_set(system->calendar, event_capacity(system->model), event, time > now ? time : now);
    else
        calendar_cancel(system->calendar, event_capacity(system->model), event);
}

/* Those of the present bin. */
static double *tallies_of(const System *system) {
    const Model *model = system->model;
    return system->tallies + (model->bins > 1 ? system->state->bin % model->bins * tallies_of_a_bin(model) : 0);
}

static void count(const System *system, int class, int tally, double amount) {
    if (system->state->phase != WARMING)
        tallies_of(system)[class_tallies(class) + tally] += amount;
}

static void charge(const System *system, double cost) {
    system->state->cost += cost;
    if (system->state->phase == WARMING)
        return;
    double *tallies = tallies_of(system);
    tallies[COST] += cost;
    tallies[EARLY_COST] += system->state->phase == FIRST_HALF ? cost : 0;
}

/* Puts a job after another, or first if that is 0. */
static void link_job(const System *system, Line *line, int64_t job, int64_t previous) {
    Job *jobs = system->jobs;
    const int64_t next = previous ? jobs[previous].next : line->head;
    jobs[job].previous = (int32_t)previous;
    jobs[job].next = (int32_t)next;
    if (previous)
        jobs[previous].next = (int32_t)job;
    else
        line->head = job;
    if (next)
        jobs[next].previous = (int32_t)job;
    else
        line->tail = job;
}

static void unlink_job(const System *system, Line *line, int64_t job) {
    Job *jobs = system->jobs;
    const int32_t previous = jobs[job].previous, next = jobs[job].next;
    if (previous)
        jobs[previous].next = next;
    else
        line->head = next;
    if (next)
        jobs[next].previous = previous;
    else
        line->tail = previous;
}

/* A job joins its class's queue. It draws what it brings now, so that the n-th job of a class is the same under every
 * policy. `work` and `patience` are NaN unless a trace gives them. */
static void enter(const System *system, int number, double work, double patience) {
    const Class *class = &system->model->class[number];
    State *state = system->state;
    if (!state->spare_job && state->jobs_made == system->model->max_jobs) {
        state->overflowed = true;
        return;
    }
    const int64_t job = state->spare_job ? state->spare_job : ++state->jobs_made;
    state->spare_job = state->spare_job ? system->jobs[job].next : 0;
    Stream *stream = stream_of(system, number, JOB_STREAM);
    system->jobs[job] = (Job){state->now, isnan(work) ? draw(stream, class->work) : work, .class = (int16_t)number,
                              .activity = WAITING};
    if (isnan(patience) && class->mean_patience < INFINITY)
        patience = class->mean_patience * draw(stream, class->patience);
    state->deadline = state->now + patience;
    link_job(system, &system->queues[number], job, system->queues[number].tail);
    system->waiting[number]++;
    system->present[number]++;
    state->newcomer = job;
    count(system, number, ARRIVED, 1);
}

static void release(const System *system, int64_t job) {
    schedule(system, event_of_job(system->model, job), INFINITY);
    system->present[system->jobs[job].class]--;
    system->jobs[job].next = (int32_t)system->state->spare_job;
    system->state->spare_job = job;
}

static void leave_queue(const System *system, int64_t job) {
    unlink_job(system, &system->queues[system->jobs[job].class], job);
    system->waiting[system->jobs[job].class]--;
}

static void leave_service(const System *system, int64_t job) {
    const int activity = system->jobs[job].activity;
    unlink_job(system, &system->services[activity], job);
    system->assigned[activity]--;
    system->busy[system->model->activities[activity].station]--;
}

static void count_wait(const System *system, const Job *job, bool is_served) {
    const double wait = system->state->now - job->entered;
    count(system, job->class, WAITED, wait);
    count(system, job->class, LEFT_QUEUE, 1);
    count(system, job->class, LATE, !is_served || wait > system->model->class[job->class].target);
}

/* A job that waits goes unserved: it gives up, or is lost for want of room. */
static void abandon(const System *system, int64_t job, int tally) {
    const int class = system->jobs[job].class;
    if (tally == GAVE_UP)
        count_wait(system, &system->jobs[job], false);
    count(system, class, tally, 1);
    charge(system, system->model->class[class].abandonment_cost);
    leave_queue(system, job);
    release(system, job);
}

/* Serves the oldest job that waits. */
static void start(const System *system, int activity) {
    const Activity *own = &system->model->activities[activity];
    const int64_t number = system->queues[own->class].head;
    Job *job = &system->jobs[number];
    if (!job->has_started)
        count_wait(system, job, true);
    leave_queue(system, number);
    link_job(system, &system->services[activity], number, system->services[activity].tail);
    job->activity = (int16_t)activity;
    job->has_started = true;
    system->assigned[activity]++;
    system->busy[own->station]++;
    calendar_set(system->calendar, event_capacity(system->model), event_of_job(system->model, number),
                 system->state->now + job->work * own->mean_time);
}

/* The last job to have started goes back to its place in the queue, with the work that it has left. */
static void interrupt(const System *system, int activity) {
    const int64_t number = system->services[activity].tail, event = event_of_job(system->model, number);
    Job *job = &system->jobs[number];
    job->work =
        (calendar_time(system->calendar, event) - system->state->now) / system->model->activities[activity].mean_time;
    schedule(system, event, INFINITY);
    leave_service(system, number);
    Line *queue = &system->queues[job->class];
    int64_t previous = 0;
    for (int64_t other = queue->head; other && system->jobs[other].entered < job->entered;
         other = system->jobs[other].next)
        previous = other;
    link_job(system, queue, number, previous);
    job->activity = WAITING;
    system->waiting[job->class]++;
}

static void finish(const System *system, int64_t job) {
    const int number = system->jobs[job].class;
    const Class *class = &system->model->class[number];
    leave_service(system, job);
    release(system, job);
    system->state->events++;
    if (class->first_route == class->last_route)
        return;
    const Route *route = &system->model->routes[class->first_route];
    double rest = route->chance < 1 ? stream_uniform(stream_of(system, number, ROUTE_STREAM)) : 0;
    for (; route < system->model->routes + class->last_route; route++) {
        rest -= route->chance;
        if (rest < 0) {
            enter(system, route->class, NAN, NAN);
            return;
        }
    }
}

static void schedule_arrival(const System *system, int number) {
    const Class *class = &system->model->class[number];
    system->clocks[number] += draw(stream_of(system, number, GAP_STREAM), class->gaps);
    schedule(system, FIRST_ARRIVAL_EVENT + number, rates_time(class->rates, system->clocks[number]));
}

static double trace_time(const Model *model, int64_t job) {
    return model_row(model->trace, TRACE_ARRIVAL)[job] / model->load;
}

static void schedule_trace(const System *system) {
    const State *state = system->state;
    schedule(system, TRACE_EVENT,
             state->next_job < state->last_job ? trace_time(system->model, state->next_job) : INFINITY);
}

static void take_from_trace(const System *system) {
    const Model *model = system->model;
    const int64_t job = system->state->next_job++;
    const double class = model_row(model->trace, TRACE_CLASS)[job], work = model_row(model->trace, TRACE_WORK)[job];
    if (class >= 1 && class <= model->classes && work >= 0)
        enter(system, (int)class - 1, work, model_row(model->trace, TRACE_PATIENCE)[job]);
    schedule_trace(system);
}

/* Puts the servers of the present shift on duty, and schedules the next. */
static void begin_shift(const System *system) {
    const Model *model = system->model;
    const int64_t shift = system->state->shift, next = shift + 1, periods = next / model->shifts;
    for (int station = 0; station < model->stations; station++)
        system->servers[station] = (int64_t)model_row(model->staffing, 1 + station)[shift % model->shifts];
    const double time = (double)periods * model->period + model_row(model->staffing, 0)[next % model->shifts];
    schedule(system, SHIFT_EVENT, model->shifts > 1 ? time : INFINITY);
}

static void schedule_bin(const System *system) {
    const Model *model = system->model;
    const double time = (double)(system->state->bin + 1) * model->period / (double)model->bins;
    schedule(system, BIN_EVENT, model->bins > 1 ? time : INFINITY);
}

/* Goes on to the phase of the present time, and schedules its end. */
static void begin_phase(const System *system) {
    State *state = system->state;
    const double ends[] = {state->scored_from, state->half_way, state->scored_to, INFINITY};
    while (state->phase < OVER && ends[state->phase] <= state->now)
        state->phase++;
    schedule(system, PHASE_EVENT, ends[state->phase]);
}

static void pass_time(const System *system, double until) {
    const Model *model = system->model;
    State *state = system->state;
    const double span = until - state->now, counted = state->phase == WARMING ? 0 : span;
    double *tallies = tallies_of(system), rate = 0, jobs = 0;
    for (int class = 0; class < model->classes; class ++) {
        const double present = (double)system->present[class], waiting = (double)system->waiting[class];
        rate += model->class[class].holding_cost * present + model->class[class].waiting_cost * waiting;
        jobs += present;
        tallies[class_tallies(class) + JOB_TIME] += present * counted;
        tallies[class_tallies(class) + QUEUE_TIME] += waiting * counted;
    }
    for (int station = 0; station < model->stations; station++) {
        double *own = tallies + station_tallies(model, station);
        own[BUSY_TIME] += (double)system->busy[station] * counted;
        own[DUTY_TIME] += (double)larger(system->servers[station], system->busy[station]) * counted;
    }
    tallies[TIME] += counted;
    if (state->phase == FIRST_HALF) {
        tallies[EARLY_TIME] += span;
        tallies[EARLY_JOBS] += jobs * span;
    }
    charge(system, rate * span);
    state->now = until;
}

static void handle(const System *system, int64_t event) {
    const Model *model = system->model;
    State *state = system->state;
    const int64_t job = event - event_of_job(model, 0);
    if (job > 0) {
        if (system->jobs[job].activity == WAITING)
            abandon(system, job, GAVE_UP);
        else
            finish(system, job);
    } else if (event >= FIRST_ARRIVAL_EVENT) {
        enter(system, (int)(event - FIRST_ARRIVAL_EVENT), NAN, NAN);
        schedule_arrival(system, (int)(event - FIRST_ARRIVAL_EVENT));
        state->events++;
    } else if (event == TRACE_EVENT && model->trace) {
        take_from_trace(system);
        state->events++;
    } else if (event == SHIFT_EVENT) {
        state->shift++;
        begin_shift(system);
    } else if (event == BIN_EVENT) {
        state->bin++;
        schedule_bin(system);
    } else {
        begin_phase(system);
    }
}

/* Opens a round of claims. */
static void open_claims(const System *system) {
    const Model *model = system->model;
    for (int class = 0; class < model->classes; class ++)
        system->available[class] = model->preemptive ? system->present[class] : system->waiting[class];
    for (int station = 0; station < model->stations; station++) {
        const int64_t busy = system->busy[station], on_duty = larger(system->servers[station], busy);
        system->free[station] = model->preemptive ? on_duty : on_duty - busy;
    }
    for (int activity = 0; model->preemptive && activity < model->activity_count; activity++)
        system->planned[activity] = 0;
}

static void claim(const System *system, int activity) {
    const Activity *own = &system->model->activities[activity];
    int64_t jobs = 1;
    if (system->model->preemptive) {
        jobs = smaller(system->free[own->station], system->available[own->class]);
        system->planned[activity] += jobs;
    } else {
        start(system, activity);
    }
    system->free[own->station] -= jobs;
    system->available[own->class] -= jobs;
}

/* Makes the jobs in service those that were claimed, and turns a newcomer away if it is one too many. */
static void close_claims(const System *system) {
    const Model *model = system->model;
    for (int activity = 0; model->preemptive && activity < model->activity_count; activity++)
        while (system->assigned[activity] > system->planned[activity])
            interrupt(system, activity);
    for (int activity = 0; model->preemptive && activity < model->activity_count; activity++)
        while (system->assigned[activity] < system->planned[activity])
            start(system, activity);
    const int64_t newcomer = system->state->newcomer;
    const Job *job = &system->jobs[newcomer];
    if (newcomer && !job->has_started) {
        if ((double)system->waiting[job->class] > model->class[job->class].room)
            abandon(system, newcomer, LOST);
        else if (system->state->deadline < INFINITY)
            schedule(system, event_of_job(model, newcomer), system->state->deadline);
    }
    system->state->newcomer = 0;
}

static bool is_empty(const System *system) {
    for (int class = 0; class < system->model->classes; class ++)
        if (system->present[class])
            return false;
    return true;
}

/* Goes to the next event that can change a choice, unless the episode ends first. */
static void pass_event(const System *system) {
    State *state = system->state;
    close_claims(system);
    for (bool matters = false; !matters && !system_is_over(system);) {
        const bool is_drained = system_has_trace_ended(system) && is_empty(system);
        if (is_drained || system->calendar->count == 0 || state->events >= system->model->max_events) {
            state->phase = OVER;
            break;
        }
        const Entry next = calendar_first(system->calendar);
        pass_time(system, next.time);
        handle(system, next.event);
        matters = next.event != PHASE_EVENT && next.event != BIN_EVENT;
    }
    open_claims(system);
}

/* Whether another station would be left without a job of this class. */
static bool is_contested(const System *system, const Activity *activity) {
    const Model *model = system->model;
    const Class *class = &model->class[activity->class];
    int64_t others = 0;
    for (int at = class->first_activity; at < class->last_activity; at++) {
        const int station = model->activities[model->by_class[at]].station;
        others += station == activity->station ? 0 : system->free[station];
    }
    return others > 0 && others + system->free[activity->station] > system->available[activity->class];
}

bool system_can_yield(const System *system, int station) {
    const Model *model = system->model;
    for (int activity = model->first_activity[station]; activity < model->first_activity[station + 1]; activity++)
        if (system_can_claim(system, activity) && !is_contested(system, &model->activities[activity]))
            return false;
    return true;
}

/* Makes the claims in which a station has no choice. Returns whether any station is left with one. */
static bool make_forced_claims(const System *system) {
    const Model *model = system->model;
    bool has_choice = false, has_claimed = false;
    if (system_may_idle(system)) {
        for (int activity = 0; activity < model->activity_count; activity++)
            has_choice |= system_can_claim(system, activity);
        return has_choice;
    }
    do {
        has_choice = has_claimed = false;
        for (int station = 0; station < model->stations; station++) {
            const int last = system->free[station] > 0 ? model->first_activity[station + 1] : 0;
            int options = 0, only = 0;
            for (int activity = model->first_activity[station]; activity < last; activity++) {
                const bool is_open = system->available[model->activities[activity].class] > 0;
                options += is_open;
                only = is_open ? activity : only;
            }
            if (options > 1 || (options == 1 && system_can_hold(system, station))) {
                has_choice = true;
            } else if (options == 1) {
                claim(system, only);
                has_claimed |= model->shared || system->free[station] > 0;
            }
        }
    } while (has_claimed);
    return has_choice;
}

static void read_clock(const System *system) {
    const Model *model = system->model;
    State *state = system->state;
    if (model->period == 0 || state->now < state->rate_ends)
        return;
    const Rates all = {model->class[0].rates.times, model_row(model->rate_table, model->classes + 1),
                       model->class[0].rates.count};
    state->rate = rates_at(all, state->now, &state->rate_ends);
    state->day_began = whole_part(state->now / model->period) * model->period;
}

static bool run_to_decision(const System *system) {
    for (int64_t events = 1; !system_is_over(system) && !make_forced_claims(system); events++) {
        if (events % EVENTS_BETWEEN_INTERRUPTS == 0 && interrupt_pending())
            return false;
        pass_event(system);
    }
    read_clock(system);
    return true;
}

bool system_decide(const System *system, const int64_t *choices) {
    const Model *model = system->model;
    if (system_is_over(system))
        return true;
    int first_open = -1;
    bool has_moved = false;
    for (int station = 0; station < model->stations; station++) {
        const int first = model->first_activity[station], count = model->first_activity[station + 1] - first;
        const int chosen = choices[station] >= 1 && choices[station] <= count ? first + (int)choices[station] - 1 : -1;
        if (chosen >= 0 && system_can_claim(system, chosen)) {
            claim(system, chosen);
            has_moved = true;
        } else if (choices[station] > count && system_may_idle(system)) {
            system->free[station] = 0;
            has_moved = true;
        }
        for (int activity = first; !has_moved && first_open < 0 && activity < first + count; activity++)
            first_open = system_can_claim(system, activity) ? activity : -1;
    }
    if (!has_moved && first_open >= 0) /* each has left the job to another */
        claim(system, first_open);
    return run_to_decision(system);
}

/* An episode that scores a section of the trace plays all that comes before it as its warm-up, so the sections together
 * are one replay. Any other episode starts anywhere. */
static void place_in_trace(const System *system, uint64_t key, int64_t input) {
    const Model *model = system->model;
    State *state = system->state;
    Stream stream = stream_from_key(key_with_text(key, "start"));
    const int64_t first = model->first_job, jobs = model->trace_jobs;
    state->next_job = first + (model->sections ? 0 : (int64_t)stream_below(&stream, (uint64_t)(jobs + 1) / 2));
    state->last_job = first + jobs;
    state->now = trace_time(model, larger(state->next_job - 1, 0));
    state->scored_from = state->now + model->warmup;
    state->scored_to = state->now + model->horizon;
    if (!model->sections)
        return;
    const int64_t section = (input - 1) % model->sections;
    state->scored_from = section ? trace_time(model, first + section * jobs / model->sections) : state->now;
    state->scored_to =
        section + 1 < model->sections ? trace_time(model, first + (section + 1) * jobs / model->sections) : INFINITY;
}

void system_start(const System *system, uint64_t key, int64_t input) {
    const Model *model = system->model;
    State *state = system->state;
    state->scored_from = model->warmup;
    state->scored_to = model->horizon;
    if (model->trace)
        place_in_trace(system, key, input);
    state->accounted = state->now;
    state->half_way = fmin(fmax(state->now + model->half_way, state->scored_from), state->scored_to);
    begin_phase(system);
    if (model->period > 0) {
        const double periods = floor(state->now / model->period), time_of_day = state->now - periods * model->period;
        state->shift =
            (int64_t)periods * model->shifts + last_at_most(model_row(model->staffing, 0), model->shifts, time_of_day);
        state->bin = (int64_t)(state->now / model->period * (double)model->bins);
    }
    begin_shift(system);
    schedule_bin(system);
    for (int stream = 0; stream < STREAMS_OF_A_CLASS * model->classes; stream++)
        system->streams[stream] = stream_from_key(key_with_integer(key, stream));
    for (int class = 0; !model->trace && class < model->classes; class ++)
        schedule_arrival(system, class);
    if (model->trace)
        schedule_trace(system);
    open_claims(system);
    run_to_decision(system); /* after an interrupt, the first step goes on from where this stopped */
}
