#pragma once

#include "envs/migration/world.h"
#include "envs/simulator.h"

/* With `full`, the observation shows what each host would cost. */
Simulator *migration_simulator(const World *world, bool full);
