/* The classical rules. Each gives every activity a score, and the best claims are made first. */
#pragma once

#include "envs/sojourn_env.h"

/* In the order of the env's baselines. */
enum { FCFS, PRIORITY, LBFS, CMU, CMU_THETA, GENERALIZED_CMU, LONGEST_QUEUE, MAXWEIGHT, MAXPRESSURE, RESERVE };

/* `parameter` is the number of servers that RESERVE keeps free. */
void rule_act(const SojournCopy *copy, double parameter, const SojournAction *action);
