#pragma once

#include "envs/service/model.h"

/* Its setup's `data` is the address of a `Model **`, from which it takes the model. */
extern const SojournEnv service_env;

/* The number of metrics that `measure` gives. */
int service_figures(const Model *model);
