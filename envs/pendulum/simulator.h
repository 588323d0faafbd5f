#pragma once

#include "envs/simulator.h"

Simulator *pendulum_simulator(void);
