/* The network as an environment: one step of the uniformised chain for each action. */
#pragma once

#include "envs/queueing/network.h"
#include "envs/simulator.h"

Simulator *queueing_simulator(const Network *network);
