/* sojourn.envs.service.native: from the tables that model.lua makes to a simulator. */
#include <string.h>

#include "core/memory.h"
#include "core/modules_lua.h"
#include "envs/batch_lua.h"
#include "envs/service/simulator.h"
#include "tensor/operations.h"
#include "tensor/tensor_lua.h"

static const ObjectType model_type = {"sojourn.service.Model", "a model", service_model_free};

/* The numbers of an item of a list, at the top of the stack, are read by these. */
static double real_field(lua_State *L, const char *key, double low, double high) {
    const double value = check_number_field(L, lua_gettop(L), key);
    if (!(value >= low && value <= high))
        raise_error(L, "%s must be from %g to %g, got %g", key, low, high, value);
    return value;
}

static int index_field(lua_State *L, const char *key, int count) {
    return (int)check_integer_field(L, lua_gettop(L), key, 1, count) - 1;
}

static Spread spread_field(lua_State *L, const char *key) {
    static const char *const families[] = {"exponential", "deterministic",    "gamma",
                                           "lognormal",   "hyperexponential", NULL};
    const int item = lua_gettop(L), spread = push_field(L, item, key);
    const Family family = check_choice(L, push_field(L, spread, "distribution"), "the distribution", families);
    lua_settop(L, spread);
    const double cv = real_field(L, "cv", family == GAMMA ? 1e-6 : 0, family == HYPEREXPONENTIAL ? sqrt(3) : 1e6);
    lua_settop(L, item);
    const double shapes[] = {[GAMMA] = 1 / (cv * cv),
                             [LOGNORMAL] = sqrt(log1p(cv * cv)),
                             [HYPEREXPONENTIAL] = sqrt(fmax(cv * cv - 1, 0) / 2)};
    return (Spread){family, shapes[family]};
}

/* Pushes a list of the first argument, and returns its length. */
static int push_list(lua_State *L, const char *key, int least, int most) {
    const int64_t length = check_list(L, push_field(L, 1, key), key);
    if (length < least || length > most)
        raise_error(L, "there must be from %d to %d %s", least, most, key);
    return (int)length;
}

static void read_classes(lua_State *L, Model *model) {
    model->classes = push_list(L, "classes", 1, MAX_CLASSES);
    for (int number = 0; number < model->classes; number++, lua_pop(L, 1)) {
        lua_rawgeti(L, -1, number + 1);
        Class *class = &model->class[number];
        class->gaps = spread_field(L, "gaps");
        class->work = spread_field(L, "work");
        class->patience = spread_field(L, "patience");
        class->mean_patience = real_field(L, "mean_patience", 0, INFINITY);
        class->room = real_field(L, "room", 0, INFINITY);
        class->target = real_field(L, "target_wait", 0, INFINITY);
        class->holding_cost = real_field(L, "holding_cost", 0, 1e100);
        class->waiting_cost = real_field(L, "waiting_cost", 0, 1e100);
        class->abandonment_cost = real_field(L, "abandonment_cost", 0, 1e100);
        class->rank = real_field(L, "rank", 1, MAX_CLASSES);
    }
}

static void read_activities(lua_State *L, Model *model) {
    const int count = model->activity_count = push_list(L, "activities", 1, MAX_ACTIVITIES);
    model->activities = check_result(L, memory_allocate_zeros(count, sizeof(Activity)));
    model->by_class = check_result(L, memory_allocate_zeros(count, sizeof(int)));
    for (int number = 0; number < count; number++, lua_pop(L, 1)) {
        lua_rawgeti(L, -1, number + 1);
        Activity *activity = &model->activities[number];
        activity->station = index_field(L, "station", MAX_STATIONS);
        activity->class = index_field(L, "class", model->classes);
        activity->mean_time = real_field(L, "mean_time", 1e-100, 1e100);
        if (activity->station == model->stations)
            model->first_activity[model->stations++] = number;
        else if (activity->station != model->stations - 1)
            raise_error(L, "the activities must be in the order of their stations");
    }
    model->first_activity[model->stations] = count;
    for (int class = 0, listed = 0; class < model->classes; class ++) {
        model->class[class].first_activity = listed;
        for (int number = 0; number < count; number++)
            if (model->activities[number].class == class)
                model->by_class[listed++] = number;
        model->class[class].last_activity = listed;
        model->shared |= listed - model->class[class].first_activity > 1;
    }
}

static void read_routes(lua_State *L, Model *model) {
    const int count = push_list(L, "routes", 0, MAX_CLASSES * MAX_CLASSES);
    model->routes = check_result(L, memory_allocate_zeros(count + 1, sizeof(Route)));
    for (int number = 0; number < count; number++, lua_pop(L, 1)) {
        lua_rawgeti(L, -1, number + 1);
        Class *from = &model->class[index_field(L, "from", model->classes)];
        model->routes[number] = (Route){index_field(L, "to", model->classes), real_field(L, "chance", 0, 1)};
        from->first_route = from->first_route == from->last_route ? number : from->first_route;
        from->last_route = number + 1;
    }
}

/* Keeps a table with so many rows, and returns its columns. */
static int64_t read_table(lua_State *L, const char *key, Tensor **slot, int64_t rows, int64_t least_columns) {
    Tensor *table = check_result(L, tensor_packed(check_tensor(L, push_field(L, 1, key), key), FLOAT64));
    if (table->shape.rank != 2 || table->shape.size[0] != rows || table->shape.size[1] < least_columns)
        raise_error(L, "%s has the wrong shape, %s", key, SHAPE_TEXT(table->shape));
    tensor_assign(slot, table);
    return table->shape.size[1];
}

static void read_tables(lua_State *L, Model *model) {
    const int64_t count = read_table(L, "rates", &model->rate_table, model->classes + 2, 2) - 1;
    for (int class = 0; class < model->classes; class ++)
        model->class[class].rates =
            (Rates){model_row(model->rate_table, 0), model_row(model->rate_table, class + 1), count};
    model->shifts = read_table(L, "staffing", &model->staffing, model->stations + 1, 1);
    for (int64_t at = model->shifts; at < (model->stations + 1) * model->shifts; at++)
        if (!(model_row(model->staffing, 0)[at] >= 0 && model_row(model->staffing, 0)[at] <= MAX_JOBS))
            raise_error(L, "a station may have from 0 to %d servers", MAX_JOBS);
    if (lua_isnil(L, push_field(L, 1, "trace")))
        return;
    const int64_t jobs = read_table(L, "trace", &model->trace, TRACE_ROWS, 1);
    model->first_job = check_integer_field(L, 1, "first_job", 1, jobs) - 1;
    model->trace_jobs = check_integer_field(L, 1, "trace_jobs", 1, jobs - model->first_job);
    model->sections = check_integer_field(L, 1, "sections", 0, model->trace_jobs);
}

/* Each name is followed by SOJOURN_OVER, as all the metrics are ratios. */
static void read_metrics(lua_State *L, Model *model) {
    size_t length = 0;
    const char *text = check_bytes(L, push_field(L, 1, "metrics"), "the metrics' names", &length);
    model->metric_count = 2 * service_figures(model);
    model->metric_text = check_result(L, memory_copy(text, (int64_t)length + 1, 1));
    model->metrics = check_result(L, memory_allocate_zeros(model->metric_count, sizeof *model->metrics));
    size_t at = 0;
    for (int place = 0; place < model->metric_count; place += 2) {
        if (at > length)
            raise_error(L, "expected %d names of metrics, with a zero byte between them", model->metric_count / 2);
        model->metrics[place] = model->metric_text + at;
        model->metrics[place + 1] = SOJOURN_OVER;
        at += strlen(model->metric_text + at) + 1;
    }
}

static bool flag_field(lua_State *L, const char *key) { return optional_boolean(L, push_field(L, 1, key), key, false); }

/* (model) -> simulator */
static int simulator(lua_State *L) {
    lua_settop(L, 1);
    luaL_checkstack(L, 64, NULL);
    void **slot = push_owner(L, &model_type);
    Model *model = *slot = check_result(L, memory_allocate_zeros(1, sizeof *model));
    lua_pushvalue(L, 1);
    model->period = real_field(L, "period", 0, 1e100);
    model->warmup = real_field(L, "warmup", 0, 1e300);
    model->half_way = real_field(L, "half_way", 0, 1e300);
    model->horizon = real_field(L, "horizon", 0, 1e300);
    model->load = real_field(L, "load", 1e-100, 1e100);
    model->max_jobs = check_integer_field(L, 1, "max_jobs", 1, MAX_JOBS);
    model->max_events = check_integer_field(L, 1, "max_events", 1, INT64_MAX);
    model->bins = check_integer_field(L, 1, "bins", 1, model->period > 0 ? 1 << 8 : 1);
    model->preemptive = flag_field(L, "preemptive");
    model->idling = flag_field(L, "idling");
    model->counts_only = flag_field(L, "counts_only");
    model->reports_losses = flag_field(L, "reports_losses");
    model->reports_halves = flag_field(L, "reports_halves");
    read_classes(L, model);
    read_activities(L, model);
    read_routes(L, model);
    read_tables(L, model);
    read_metrics(L, model);
    push_simulator(L, &service_env, 1, (const void *)&slot);
    lua_pop(L, 1);
    return 1;
}

NATIVE_MODULE("sojourn.envs.service.native", .needs = "sojourn.envs.native", .functions = BINDINGS(BIND(simulator)),
              .types = {{&model_type}})
