/* The pole on a cart of Barto, Sutton and Anderson (1983), with the constants of Gymnasium's CartPole-v1. */
#include <math.h>

#include "envs/library.h"

static const double GRAVITY = 9.8, POLE_MASS = 0.1, PER_TOTAL_MASS = 1 / 1.1, HALF_LENGTH = 0.5, FORCE = 10,
                    TIME_STEP = 0.02;
static const double TRACK_LIMIT = 2.4, ANGLE_LIMIT = M_PI / 15;

typedef struct {
    SojournStream start;
    double position, velocity, angle, angular_velocity;
} State;

static void reset(const SojournCopy *copy) {
    State *state = copy->state;
    double *values[] = {&state->position, &state->velocity, &state->angle, &state->angular_velocity};
    for (int i = 0; i < 4; i++)
        *values[i] = 0.1 * sojourn_uniform(&state->start) - 0.05;
}

static void step(const SojournCopy *copy, const SojournAction *action, SojournOutcome *outcome) {
    State *state = copy->state;
    double sine = sin(state->angle), cosine = cos(state->angle), moment = POLE_MASS * HALF_LENGTH;
    double force = (double)(2 * action->choices[0] - 3) * FORCE;
    double push = (force + moment * state->angular_velocity * state->angular_velocity * sine) * PER_TOTAL_MASS;
    double turning =
        (GRAVITY * sine - push * cosine) / (HALF_LENGTH * (4.0 / 3 - POLE_MASS * cosine * cosine * PER_TOTAL_MASS));

    /* Explicit Euler: positions advance with the old velocities. */
    state->position += TIME_STEP * state->velocity;
    state->velocity += TIME_STEP * (push - moment * turning * cosine * PER_TOTAL_MASS);
    state->angle += TIME_STEP * state->angular_velocity;
    state->angular_velocity += TIME_STEP * turning;
    outcome->rewards[0] = 1;
    outcome->terminated = fabs(state->position) > TRACK_LIMIT || fabs(state->angle) > ANGLE_LIMIT;
}

static void observe(const SojournCopy *copy, const SojournView *view) {
    const State *state = copy->state;
    view->observation[0] = (float)state->position;
    view->observation[1] = (float)state->velocity;
    view->observation[2] = (float)state->angle;
    view->observation[3] = (float)state->angular_velocity;
}

static const char *setup(SojournSetup *setup) {
    setup->observation[0] = 4;
    setup->actions = 2;
    setup->observation_names = "position,velocity,angle,angular_velocity";
    setup->action_names = "push left,push right";
    setup->max_steps = 500;
    return NULL;
}

static const SojournEnv cartpole = {
    .name = "cartpole",
    .concurrent = true,
    .description = "balance a pole on a cart by pushing left (1) or right (2)",
    .state_size = sizeof(State),
    .fields = {SOJOURN_FIELD(State, start), SOJOURN_FIELD(State, position), SOJOURN_FIELD(State, velocity),
               SOJOURN_FIELD(State, angle), SOJOURN_FIELD(State, angular_velocity)},
    .setup = setup,
    .reset = reset,
    .step = step,
    .observe = observe,
};

BUILT_IN_ENV(cartpole)
