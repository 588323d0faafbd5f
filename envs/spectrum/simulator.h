#pragma once

#include "envs/simulator.h"

enum { SPECTRUM_MAX_USERS = 10000, SPECTRUM_MAX_CHANNELS = 10000 };

typedef enum { REWARD_SUM, REWARD_COMPETITIVE, REWARD_FAIR } SpectrumReward;

typedef struct {
    int64_t min_users, max_users, channels;
    bool sensing; /* users learn which channels carried a packet */
    SpectrumReward reward;
    double collision_penalty; /* of the sum reward, for each collided channel */
    double collision_cost;    /* of the competitive reward, to each user in a collision */
} SpectrumSettings;

/* Copies the capacities, one for each channel. */
Simulator *spectrum_simulator(SpectrumSettings settings, const double *capacities);
