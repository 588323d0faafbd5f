/* A service system as an environment: a group of choices for each station, and a step for each decision. */
#include "envs/service/simulator.h"

#include "core/memory.h"
#include "envs/library.h"
#include "envs/service/rules.h"
#include "envs/service/system.h"

void service_model_free(void *object) {
    Model *model = object;
    Tensor **tables[] = {&model->rate_table, &model->staffing, &model->trace};
    for (int i = 0; i < 3; i++)
        tensor_assign(tables[i], NULL);
    memory_free(model->activities);
    memory_free(model->by_class);
    memory_free(model->routes);
    memory_free(model->metric_text);
    memory_free((void *)model->metrics);
    memory_free(model);
}

static void reset(const SojournCopy *copy) {
    const System system = system_of(copy);
    system_start(&system, copy->key, copy->input);
}

/* What passed before the first decision goes with the first step. */
static void step(const SojournCopy *copy, const SojournAction *action, SojournOutcome *outcome) {
    const System system = system_of(copy);
    State *state = system.state;
    if (!system_decide(&system, action->choices))
        outcome->problem = "interrupted";
    outcome->rewards[0] = -state->cost;
    outcome->duration = state->now - state->accounted;
    outcome->truncated = system_is_over(&system);
    state->cost = 0;
    state->accounted = state->now;
}

static void observe(const SojournCopy *copy, const SojournView *view) {
    const System system = system_of(copy);
    const Model *model = system.model;
    float *seen = view->observation;
    for (int class = 0; class < model->classes; class ++)
        *seen++ = (float)(model->counts_only ? system.present[class] : system.available[class]);
    for (int class = 0; !model->counts_only && class < model->classes; class ++)
        *seen++ = (float)(system.present[class] - system.available[class]);
    for (int station = 0; !model->counts_only && station < model->stations; station++)
        *seen++ = (float)system.free[station];
    for (int class = 0; class < model->classes; class ++)
        *seen++ = (float)system_oldest_age(&system, class);
    if (model->period > 0) {
        seen[0] = (float)(system.state->now - system.state->day_began);
        seen[1] = (float)system.state->rate;
    }

    bool *mask = view->mask;
    for (int station = 0; station < model->stations; station++) {
        bool can_claim = false;
        for (int activity = model->first_activity[station]; activity < model->first_activity[station + 1]; activity++)
            can_claim |= *mask++ = system_can_claim(&system, activity);
        if (model_can_hold(model))
            *mask++ = can_claim & system_can_hold(&system, station);
    }
}

static double tally_of(const System *system, int64_t index) {
    double sum = 0;
    for (int64_t bin = 0; bin < system->model->bins; bin++)
        sum += system->tallies[bin * tallies_of_a_bin(system->model) + index];
    return sum;
}

/* Jobs that still wait, and are late already. A learner is then charged as they become late, and a class that is never
 * served cannot pass for punctual. The next section of a trace counts them itself. */
static double overdue_jobs(const System *system, int class) {
    const double latest = system->state->now - system->model->class[class].target;
    double overdue = 0;
    if (system->model->sections || system->state->phase == WARMING)
        return 0;
    for (int64_t job = system->queues[class].head; job && system->jobs[job].entered < latest;
         job = system->jobs[job].next)
        overdue += !system->jobs[job].has_started;
    return overdue;
}

/* With several bins, each of their tallies is a metric too. */
static int64_t tallies_by_bin(const Model *model) {
    return model->bins > 1 ? model->bins * tallies_of_a_bin(model) : 0;
}

/* Each metric is a total and a count, in the order in which metrics.lua names them. */
static void measure(const SojournCopy *copy, double *metrics) {
    enum { FIGURES = 4 };
    const System system = system_of(copy);
    const Model *model = system.model;
    const double time = tally_of(&system, TIME), cost = tally_of(&system, COST);
    const bool is_pooled = model->max_events == INT64_MAX || time == 0;
    double(*pair)[2] = (double(*)[2])metrics, (*overall)[2] = pair + 1;
    pair[0][0] = is_pooled ? cost : cost / time;
    pair[0][1] = is_pooled ? time : 1;
    pair += 1 + FIGURES;
    for (int class = 0; class < model->classes; class ++) {
        double own[CLASS_TALLIES];
        for (int tally = 0; tally < CLASS_TALLIES; tally++)
            own[tally] = tally_of(&system, class_tallies(class) + tally);
        const double settled = own[LEFT_QUEUE] + own[LOST], overdue = overdue_jobs(&system, class);
        const double figures[FIGURES][2] = {{own[JOB_TIME], time},
                                            {own[WAITED], own[LEFT_QUEUE]},
                                            {own[GAVE_UP] + own[LOST], settled},
                                            {own[LATE] + own[LOST] + overdue, settled + overdue}};
        for (int figure = 0; figure < FIGURES; figure++) {
            overall[figure][0] += figures[figure][0];
            overall[figure][1] = figure == 0 ? time : overall[figure][1] + figures[figure][1];
            if (figure >= 2 && !model->reports_losses)
                continue;
            (*pair)[0] = figures[figure][0];
            (*pair++)[1] = figures[figure][1];
        }
    }
    for (int station = 0; station < model->stations; station++) {
        (*pair)[0] = tally_of(&system, station_tallies(model, station) + BUSY_TIME);
        (*pair++)[1] = tally_of(&system, station_tallies(model, station) + DUTY_TIME);
    }
    const double early = tally_of(&system, EARLY_TIME);
    const double halves[][2] = {{tally_of(&system, EARLY_COST), early},
                                {tally_of(&system, EARLY_JOBS), early},
                                {(double)system.state->overflowed, 1}};
    for (int figure = 0; model->reports_halves && figure < 3; figure++) {
        (*pair)[0] = halves[figure][0];
        (*pair++)[1] = halves[figure][1];
    }
    for (int64_t tally = 0; tally < tallies_by_bin(model); tally++) {
        (*pair)[0] = system.tallies[tally];
        (*pair++)[1] = 1;
    }
}

int service_figures(const Model *model) {
    return 5 + (model->reports_losses ? 4 : 2) * model->classes + model->stations + (model->reports_halves ? 3 : 0) +
           (int)tallies_by_bin(model);
}

static const char *check(const SojournCopy *copy) {
    const System system = system_of(copy);
    return system_check(&system);
}

static void lay_out(SojournSetup *setup, Model *model) {
    const int64_t classes = model->classes, stations = model->stations, activities = model->activity_count;
    Offsets *at = &model->offsets;
    at->waiting = sojourn_array(setup, "waiting", SOJOURN_INTEGERS, classes);
    at->present = sojourn_array(setup, "present", SOJOURN_INTEGERS, classes);
    at->available = sojourn_array(setup, "available", SOJOURN_INTEGERS, classes);
    at->servers = sojourn_array(setup, "servers", SOJOURN_INTEGERS, stations);
    at->busy = sojourn_array(setup, "busy", SOJOURN_INTEGERS, stations);
    at->free = sojourn_array(setup, "free", SOJOURN_INTEGERS, stations);
    at->assigned = sojourn_array(setup, "assigned", SOJOURN_INTEGERS, activities);
    at->planned = sojourn_array(setup, "planned", SOJOURN_INTEGERS, activities);
    at->lines = sojourn_array(setup, "lines", SOJOURN_INTEGERS, 2 * (classes + activities));
    at->streams = sojourn_array(setup, "streams", SOJOURN_INTEGERS, classes * STREAMS_OF_A_CLASS * STREAM_WORDS);
    at->clocks = sojourn_array(setup, "clocks", SOJOURN_REALS, classes);
    at->tallies = sojourn_array(setup, "tallies", SOJOURN_REALS, model->bins * tallies_of_a_bin(model));
    at->jobs = sojourn_array(setup, "jobs", SOJOURN_INTEGERS, (model->max_jobs + 1) * (int64_t)(sizeof(Job) / 8));
    at->calendar =
        sojourn_array(setup, "calendar", SOJOURN_INTEGERS, CALENDAR_WORDS + WORDS_OF_AN_EVENT * event_capacity(model));
}

static const char *setup(SojournSetup *setup) {
    if (!setup->data)
        return "it is made by envs.make alone";
    Model **given = *(Model * *const *)setup->data, *model = setup->model = *given;
    *given = NULL; /* it is the simulator's now */
    lay_out(setup, model);
    setup->observation[0] =
        (model->counts_only ? 2 * model->classes : 3 * model->classes + model->stations) + (model->period > 0 ? 2 : 0);
    setup->groups = model->stations;
    for (int station = 0; station < model->stations; station++)
        setup->group_sizes[station] =
            model->first_activity[station + 1] - model->first_activity[station] + model_can_hold(model);
    setup->masked = setup->timed = true;
    setup->metrics = model->metrics;
    setup->metric_count = model->metric_count;
    return NULL;
}

const SojournEnv service_env = {
    .name = "service",
    .description = "pick the job that each free server of a call centre, ward or shop takes next",
    .average = true,
    .state_size = sizeof(State),
    .fields = {SOJOURN_FIELD(State, now),        SOJOURN_FIELD(State, accounted), SOJOURN_FIELD(State, scored_from),
               SOJOURN_FIELD(State, half_way),   SOJOURN_FIELD(State, scored_to), SOJOURN_FIELD(State, day_began),
               SOJOURN_FIELD(State, rate),       SOJOURN_FIELD(State, rate_ends), SOJOURN_FIELD(State, phase),
               SOJOURN_FIELD(State, events),     SOJOURN_FIELD(State, shift),     SOJOURN_FIELD(State, bin),
               SOJOURN_FIELD(State, next_job),   SOJOURN_FIELD(State, last_job),  SOJOURN_FIELD(State, jobs_made),
               SOJOURN_FIELD(State, spare_job),  SOJOURN_FIELD(State, newcomer),  SOJOURN_FIELD(State, deadline),
               SOJOURN_FIELD(State, overflowed), SOJOURN_FIELD(State, cost)},
    .baselines = {[FCFS] = {"fcfs", rule_act},
                  [PRIORITY] = {"priority", rule_act},
                  [LBFS] = {"lbfs", rule_act},
                  [CMU] = {"cmu", rule_act},
                  [CMU_THETA] = {"cmu_theta", rule_act},
                  [GENERALIZED_CMU] = {"generalized_cmu", rule_act},
                  [LONGEST_QUEUE] = {"longest_queue", rule_act},
                  [MAXWEIGHT] = {"maxweight", rule_act},
                  [MAXPRESSURE] = {"maxpressure", rule_act},
                  [RESERVE] = {"reserve", rule_act, "servers", "[1]"}},
    .setup = setup,
    .reset = reset,
    .step = step,
    .observe = observe,
    .measure = measure,
    .running_metrics = true,
    .concurrent = true,
    .check = check,
    .release = service_model_free,
};

BUILT_IN_ENV(service_env)
