/* A pendulum to swing up and hold, with the constants of Gymnasium's Pendulum-v1. An angle of 0 is upright. */
#include "envs/pendulum/simulator.h"

#include <math.h>

#include "core/memory.h"

static const double TIME_STEP = 0.05, MAX_SPEED = 8, MAX_TORQUE = 2;

typedef struct {
    Stream start;
    double angle, angular_velocity;
} State;

static bool reset(Simulator *simulator, Copy *copy) {
    (void)simulator;
    State *state = copy_field(copy, 0);
    state->angle = M_PI * (2 * stream_uniform(&state->start) - 1);
    state->angular_velocity = 2 * stream_uniform(&state->start) - 1;
    return true;
}

static bool step(Simulator *simulator, Copy *copy, const void *actions, Outcome *outcome) {
    (void)simulator;
    State *state = copy_field(copy, 0);
    double torque = *(const double *)actions, speed = state->angular_velocity, tilt = remainder(state->angle, 2 * M_PI);
    outcome->rewards[0] = -(tilt * tilt + 0.1 * speed * speed + 0.001 * torque * torque);
    speed += TIME_STEP * (15 * sin(state->angle) + 3 * torque);
    state->angular_velocity = fmin(fmax(speed, -MAX_SPEED), MAX_SPEED);
    state->angle += TIME_STEP * state->angular_velocity;
    return true;
}

static bool observe(Simulator *simulator, const Copy *copy, const View *view) {
    (void)simulator;
    const State *state = copy_field(copy, 0);
    view->observation[0] = (float)cos(state->angle);
    view->observation[1] = (float)sin(state->angle);
    view->observation[2] = (float)state->angular_velocity;
    return true;
}

Simulator *pendulum_simulator(void) {
    Simulator *simulator = memory_allocate(1, sizeof *simulator);
    if (!simulator)
        return NULL;
    *simulator = (Simulator){
        .spaces = {.agents = 1, .observation = {3}, .reals = 1, .low = {-MAX_TORQUE}, .high = {MAX_TORQUE}},
        .reset = reset,
        .step = step,
        .observe = observe,
        .release = memory_free,
    };
    simulator_declare(simulator, "start", FIELD_STREAM, 0);
    simulator_declare(simulator, "angle", FIELD_REALS, 0);
    simulator_declare(simulator, "angular_velocity", FIELD_REALS, 0);
    return simulator;
}
