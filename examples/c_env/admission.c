/* A queue that may turn jobs away, as an env written in C.
 *
 *     make
 *     sojourn run ppo env=./admission.so iterations=20 */
#include <sojourn_env.h>

enum { CAPACITY, FEE, SERVICE }; /* the options */
enum { TURN_AWAY = 1, ADMIT = 2 };

typedef struct {
    SojournStream service;
    int64_t jobs, admitted;
} State;

static bool has_room(const SojournCopy *copy) {
    const State *state = copy->state;
    return (double)state->jobs < copy->options[CAPACITY].number;
}

static const char *setup(SojournSetup *setup) {
    setup->observation[0] = 1;
    setup->actions = 2;
    setup->observation_names = "jobs";
    setup->action_names = "turn away,admit";
    setup->masked = true;
    setup->max_steps = 200;
    return NULL;
}

static void observe(const SojournCopy *copy, const SojournView *view) {
    const State *state = copy->state;
    view->observation[0] = (float)state->jobs;
    view->mask[ADMIT - 1] = has_room(copy);
}

static void move(const SojournCopy *copy, const SojournAction *action, bool served, SojournOutcome *outcome) {
    State *state = copy->state;
    bool admitted = action->choices[0] == ADMIT;
    state->jobs += admitted;
    state->admitted += admitted;
    if (served && state->jobs > 0)
        state->jobs--;
    outcome->rewards[0] = (admitted ? copy->options[FEE].number : 0) - (double)state->jobs;
}

/* It draws on every step, so that all policies meet the same luck. */
static void step(const SojournCopy *copy, const SojournAction *action, SojournOutcome *outcome) {
    State *state = copy->state;
    move(copy, action, sojourn_uniform(&state->service) < copy->options[SERVICE].number, outcome);
}

/* For the exact optimum: there is one first state, and a step has two outcomes. */
static double transition(const SojournCopy *copy, const SojournAction *action, int64_t number,
                         SojournOutcome *outcome) {
    if (!action)
        return number == 1 ? 1 : -1;
    if (number > 2)
        return -1;
    move(copy, action, number == 1, outcome);
    return number == 1 ? copy->options[SERVICE].number : 1 - copy->options[SERVICE].number;
}

static void measure(const SojournCopy *copy, double *metrics) {
    const State *state = copy->state;
    metrics[0] = (double)state->admitted / (double)copy->steps;
}

/* A rule to beat. */
static void threshold(const SojournCopy *copy, double level, const SojournAction *action) {
    const State *state = copy->state;
    action->choices[0] = (double)state->jobs < level && has_room(copy) ? ADMIT : TURN_AWAY;
}

static const SojournEnv admission = {
    .name = "admission",
    .description = "admit a job for a fee, or turn it away",
    .options =
        {
            [CAPACITY] = {"capacity", "10", "Count", "The most jobs that the queue can hold."},
            [FEE] = {"fee", "3", "number", "What admitting a job earns. Holding one costs 1 for each step."},
            [SERVICE] = {"service", "0.6", "Fraction", "The chance that a job leaves in a step."},
        },
    .state_size = sizeof(State),
    .fields = {SOJOURN_FIELD(State, service), SOJOURN_FIELD(State, jobs), SOJOURN_FIELD(State, admitted)},
    .metrics = {"share_admitted"},
    .baselines = {{"threshold", threshold, "level", "[1,2,3,4,5]"}},
    .setup = setup,
    .step = step,
    .observe = observe,
    .measure = measure,
    .transition = transition,
};

SOJOURN_EXPORT(admission);
