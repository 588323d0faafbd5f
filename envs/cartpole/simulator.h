#pragma once

#include "envs/simulator.h"

Simulator *cartpole_simulator(void);
