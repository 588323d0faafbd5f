/* A pendulum to swing up and hold, with the constants of Gymnasium's Pendulum-v1. An angle of 0 is upright. */
#include <math.h>

#include "envs/library.h"

static const double TIME_STEP = 0.05, MAX_SPEED = 8, MAX_TORQUE = 2;

typedef struct {
    SojournStream start;
    double angle, angular_velocity;
} State;

static void reset(const SojournCopy *copy) {
    State *state = copy->state;
    state->angle = M_PI * (2 * sojourn_uniform(&state->start) - 1);
    state->angular_velocity = 2 * sojourn_uniform(&state->start) - 1;
}

static void step(const SojournCopy *copy, const SojournAction *action, SojournOutcome *outcome) {
    State *state = copy->state;
    double torque = action->reals[0], speed = state->angular_velocity, tilt = remainder(state->angle, 2 * M_PI);
    outcome->rewards[0] = -(tilt * tilt + 0.1 * speed * speed + 0.001 * torque * torque);
    speed += TIME_STEP * (15 * sin(state->angle) + 3 * torque);
    state->angular_velocity = fmin(fmax(speed, -MAX_SPEED), MAX_SPEED);
    state->angle += TIME_STEP * state->angular_velocity;
}

static void observe(const SojournCopy *copy, const SojournView *view) {
    const State *state = copy->state;
    view->observation[0] = (float)cos(state->angle);
    view->observation[1] = (float)sin(state->angle);
    view->observation[2] = (float)state->angular_velocity;
}

static const char *setup(SojournSetup *setup) {
    setup->observation[0] = 3;
    setup->reals = 1;
    setup->low[0] = -MAX_TORQUE;
    setup->high[0] = MAX_TORQUE;
    setup->observation_names = "cos_angle,sin_angle,angular_velocity";
    setup->action_names = "torque";
    setup->max_steps = 200;
    return NULL;
}

static const SojournEnv pendulum = {
    .name = "pendulum",
    .concurrent = true,
    .description = "swing a pendulum up and hold it, with a torque from -2 to 2",
    .state_size = sizeof(State),
    .fields = {SOJOURN_FIELD(State, start), SOJOURN_FIELD(State, angle), SOJOURN_FIELD(State, angular_velocity)},
    .setup = setup,
    .reset = reset,
    .step = step,
    .observe = observe,
};

BUILT_IN_ENV(pendulum)
