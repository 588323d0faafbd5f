#include "envs/setup.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/failure.h"
#include "core/memory.h"
#include "envs/library.h"

void simulator_release(void *object) {
    Simulator *simulator = object;
    if (--simulator->owners > 0)
        return;
    if (simulator->setup.model && simulator->env.release)
        simulator->env.release(simulator->setup.model);
    for (int i = 0; i < SOJOURN_MAX_OPTIONS; i++) {
        memory_free((void *)simulator->options[i].text);
        memory_free((void *)simulator->options[i].list);
    }
    memory_free(simulator);
}

static bool keep_options(Simulator *simulator, const SojournValue *options) {
    for (int i = 0; i < COUNT_NAMED(simulator->env.options); i++) {
        const SojournValue *given = &options[i];
        SojournValue *kept = &simulator->options[i];
        *kept = (SojournValue){given->present, given->number, .length = given->length};
        if (given->text && !(kept->text = memory_copy(given->text, (int64_t)strlen(given->text) + 1, 1)))
            return false;
        if (given->length && !(kept->list = memory_copy(given->list, given->length, sizeof(double))))
            return false;
    }
    return true;
}

static bool check_range(const SojournEnv *env, const char *name, int64_t value, int64_t low, int64_t high) {
    return (value >= low && value <= high) ||
           fail("%s: setup must set %s from %" PRId64 " to %" PRId64 ", got %" PRId64, env->name, name, low, high,
                value);
}

static bool check_spaces(const SojournEnv *env, const SojournSetup *setup) {
    if (!(check_range(env, "observation[0]", setup->observation[0], 1, MAX_SIZE) &&
          check_range(env, "observation[1]", setup->observation[1], 0, MAX_SIZE) &&
          check_range(env, "agents", setup->agents, 1, MAX_AGENTS) &&
          check_range(env, "actions", setup->actions, 0, MAX_SIZE) &&
          check_range(env, "groups", setup->groups, 0, SOJOURN_MAX_GROUPS) &&
          check_range(env, "reals", setup->reals, 0, SOJOURN_MAX_GROUPS)))
        return false;
    if ((setup->actions > 0) + (setup->groups > 0) + (setup->reals > 0) != 1)
        return fail("%s: setup must set exactly one of actions, groups and reals", env->name);
    if (setup->reals && setup->masked)
        return fail("%s: real actions cannot have a mask", env->name);
    for (int i = 0; i < setup->groups; i++)
        if (!check_range(env, "each of group_sizes", setup->group_sizes[i], 1, MAX_SIZE))
            return false;
    for (int i = 0; i < setup->reals; i++)
        if (!(setup->low[i] < setup->high[i] && isfinite(setup->high[i] - setup->low[i])))
            return fail("%s: setup must set low[%d] finite and below high[%d], got %g and %g", env->name, i, i,
                        setup->low[i], setup->high[i]);
    return true;
}

/* These stand beside the fields in `env:get_state()`. */
static bool is_reserved(const char *name) {
    static const char *const reserved[] = {"batch",        "input",       "key",           "steps",
                                           "total_reward", "scored_time", "scored_reward", "time"};
    for (int i = 0; i < COUNT_OF(reserved); i++)
        if (strcmp(name, reserved[i]) == 0)
            return true;
    return false;
}

static bool check_state(const SojournEnv *env, const SojournSetup *setup) {
    if (setup->field_count > SOJOURN_MAX_FIELDS)
        return fail("%s: the state may have at most %d fields and arrays", env->name, SOJOURN_MAX_FIELDS);
    for (int i = 0; i < setup->field_count; i++) {
        const SojournField *field = &setup->fields[i];
        if (i >= COUNT_NAMED(env->fields) && (!field->name || !field->size || (unsigned)field->kind > SOJOURN_REALS))
            return fail("%s: sojourn_array takes a name, integers or reals, and a length from 1 to 2^40", env->name);
        if (is_reserved(field->name))
            return fail("%s: Sojourn keeps a field named %s itself; pick another name", env->name, field->name);
        for (const SojournField *earlier = setup->fields; earlier < field; earlier++)
            if (strcmp(earlier->name, field->name) == 0)
                return fail("%s: the state has two fields named %s", env->name, field->name);
    }
    return true;
}

static bool set_up(Simulator *simulator, const void *data) {
    const SojournEnv *env = &simulator->env;
    SojournSetup *setup = &simulator->setup;
    *setup = (SojournSetup){.options = simulator->options,
                            .agents = 1,
                            .data = data,
                            .field_count = COUNT_NAMED(env->fields),
                            .state_size = env->state_size};
    memcpy(setup->fields, env->fields, sizeof env->fields);
    const char *problem = env->setup(setup);
    if (problem)
        return fail("%s: %s", env->name, problem);
    if (!check_spaces(env, setup) || !check_state(env, setup))
        return false;
    if (!setup->metrics) {
        setup->metrics = env->metrics;
        setup->metric_count = COUNT_NAMED(env->metrics);
    }
    if (!check_range(env, "metric_count", setup->metric_count, 0, env->measure ? MAX_SIZE : 0))
        return false;
    if (setup->actions) {
        setup->groups = 1;
        setup->group_sizes[0] = setup->actions;
    }
    return true;
}

Simulator *simulator_new(const SojournEnv *env, const SojournValue *options, const void *data) {
    Simulator *simulator = memory_allocate_zeros(1, sizeof *simulator);
    if (!simulator)
        return NULL;
    simulator->env = *env;
    simulator->owners = 1;
    if (keep_options(simulator, options) && set_up(simulator, data))
        return simulator;
    simulator_release(simulator);
    return NULL;
}
