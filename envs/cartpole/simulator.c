/* The pole on a cart of Barto, Sutton and Anderson (1983), with the constants of Gymnasium's CartPole-v1. */
#include "envs/cartpole/simulator.h"

#include <math.h>

#include "core/memory.h"

static const double GRAVITY = 9.8, POLE_MASS = 0.1, PER_TOTAL_MASS = 1 / 1.1, HALF_LENGTH = 0.5, FORCE = 10,
                    TIME_STEP = 0.02;
static const double TRACK_LIMIT = 2.4, ANGLE_LIMIT = M_PI / 15;

typedef struct {
    Stream start;
    double position, velocity, angle, angular_velocity;
} State;

static bool reset(Simulator *simulator, Copy *copy) {
    (void)simulator;
    State *state = copy_field(copy, 0);
    double *values[] = {&state->position, &state->velocity, &state->angle, &state->angular_velocity};
    for (int i = 0; i < 4; i++)
        *values[i] = 0.1 * stream_uniform(&state->start) - 0.05;
    return true;
}

static bool step(Simulator *simulator, Copy *copy, const void *actions, Outcome *outcome) {
    (void)simulator;
    State *state = copy_field(copy, 0);
    double sine = sin(state->angle), cosine = cos(state->angle), moment = POLE_MASS * HALF_LENGTH;
    double force = (double)(2 * *(const int64_t *)actions - 3) * FORCE;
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
    return true;
}

static bool observe(Simulator *simulator, const Copy *copy, const View *view) {
    (void)simulator;
    const State *state = copy_field(copy, 0);
    view->observation[0] = (float)state->position;
    view->observation[1] = (float)state->velocity;
    view->observation[2] = (float)state->angle;
    view->observation[3] = (float)state->angular_velocity;
    return true;
}

Simulator *cartpole_simulator(void) {
    Simulator *simulator = memory_allocate(1, sizeof *simulator);
    if (!simulator)
        return NULL;
    *simulator = (Simulator){
        .spaces = {.agents = 1, .observation = {4}, .groups = 1, .sizes = {2}},
        .reset = reset,
        .step = step,
        .observe = observe,
        .release = memory_free,
    };
    simulator_declare(simulator, "start", FIELD_STREAM, 0);
    simulator_declare(simulator, "position", FIELD_REALS, 0);
    simulator_declare(simulator, "velocity", FIELD_REALS, 0);
    simulator_declare(simulator, "angle", FIELD_REALS, 0);
    simulator_declare(simulator, "angular_velocity", FIELD_REALS, 0);
    return simulator;
}
