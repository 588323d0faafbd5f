/* sojourn.mdp.native: models. States and actions count from 1 here. */
#include <inttypes.h>
#include <math.h>

#include "core/modules_lua.h"
#include "core/scope.h"
#include "mdp/solve.h"
#include "tensor/operations.h"
#include "tensor/tensor_lua.h"

static const ObjectType model_type = {"sojourn.mdp.Arcs", "a model's arcs", model_free};

/* Two results of one step count as the same within this share of their size. */
static const double SAME = 1e-9;

static Model *check_self(lua_State *L) { return check_object(L, 1, "self", &model_type); }

static int32_t check_state(lua_State *L, Model *model, int index) {
    int64_t state = check_integer(L, index, "a state", 1, MAX_STATES);
    check_status(L, model_reach(model, state));
    return (int32_t)state - 1;
}

static const void *check_values(lua_State *L, int index, const char *name, DType dtype, Shape shape) {
    Tensor *values = check_result(L, tensor_packed(to_tensor(L, index, name, dtype), dtype));
    check_status(L, tensor_check_shape(values, name, shape));
    return values->data;
}

static void set_number_field(lua_State *L, const char *key, double value) {
    lua_pushnumber(L, value);
    lua_setfield(L, -2, key);
}

static int new_model(lua_State *L) {
    int32_t actions = (int32_t)check_integer(L, 1, "the number of actions", 1, 1 << 24);
    void **slot = push_owner(L, &model_type);
    check_status(L, (*slot = model_new(actions)) != NULL);
    return 1;
}

static int set_start(lua_State *L) {
    Model *model = check_self(L);
    int32_t state = check_state(L, model, 2);
    model->states[state].start = check_number(L, 3, "the chance");
    return 0;
}

static int set_outside(lua_State *L) {
    Model *model = check_self(L);
    int32_t state = check_state(L, model, 2);
    model->states[state].outside = true;
    return 0;
}

/* Reads { reward, duration, ending, count, targets, chances } at index 4, and adds its arcs. */
static Choice read_row(lua_State *L, Model *model) {
    Choice choice = {check_number_field(L, 4, "reward"), check_number_field(L, 4, "duration"),
                     check_number_field(L, 4, "ending"),
                     .action = (int32_t)check_integer(L, 3, "an action", 1, model->actions) - 1};
    int64_t count = check_integer_field(L, 4, "count", 0, INT32_MAX);
    int targets = push_field(L, 4, "targets"), chances = push_field(L, 4, "chances");
    check_list(L, targets, "the targets");
    check_list(L, chances, "the chances");
    for (int64_t at = 1; at <= count; at++, lua_pop(L, 2)) {
        lua_rawgeti(L, targets, at);
        lua_rawgeti(L, chances, at);
        check_status(L, model_add_arc(model, check_state(L, model, -2), check_number(L, -1, "a chance")));
    }
    return choice;
}

/* (state, action, row) */
static int add(lua_State *L) {
    Model *model = check_self(L);
    int32_t state = check_state(L, model, 2);
    check_status(L, model_add_choice(model, state, read_row(L, model)));
    return 0;
}

/* (state, action, row, size of a reward). Returns what differs from the listed choice: "reward", "duration", "next
 * state" or nothing. */
static int difference(lua_State *L) {
    Model *model = check_self(L);
    int32_t state = check_state(L, model, 2), action = (int32_t)check_integer(L, 3, "an action", 1, model->actions);
    double size = check_number(L, 5, "the size");
    int64_t choice = model_find(model, state, action - 1);
    if (choice == NOWHERE)
        return 0;
    const Choice given = read_row(L, model), *listed = &model->choices[choice];
    double moved = fmax(model_compare_arcs(model, choice), fabs(given.ending - listed->ending));
    if (fabs(given.reward - listed->reward) > SAME * (size + fabs(listed->reward)))
        lua_pushliteral(L, "reward");
    else if (fabs(given.duration - listed->duration) > SAME * (1 + listed->duration))
        lua_pushliteral(L, "duration");
    else if (moved > SAME)
        lua_pushliteral(L, "next state");
    else
        lua_pushnil(L);
    return 1;
}

/* (states, actions, next states, chances, rewards, durations), sorted by state and then by action. */
static int add_columns(lua_State *L) {
    Model *model = check_self(L);
    const Shape shape = SHAPE(tensor_count(check_tensor(L, 2, "state")));
    const int64_t count = shape.size[0], *states = check_values(L, 2, "state", INT64, shape),
                  *actions = check_values(L, 3, "action", INT64, shape),
                  *next = check_values(L, 4, "next_state", INT64, shape);
    const double *chances = check_values(L, 5, "chance", FLOAT64, shape),
                 *rewards = check_values(L, 6, "reward", FLOAT64, shape),
                 *durations = check_values(L, 7, "duration", FLOAT64, shape);
    check_status(L, model_reserve(model, 0, model->arc_count + count));
    Choice choice = {0};
    double total = 0;
    for (int64_t row = 0; row < count; row++) {
        if (states[row] < 1 || states[row] > MAX_STATES || next[row] < 0 || next[row] > MAX_STATES ||
            actions[row] < 1 || actions[row] > model->actions)
            raise_error(L,
                        "state %" PRId64 ", action %" PRId64 ", next state %" PRId64
                        ": states and actions count from 1, and a next state of 0 is an ending",
                        states[row], actions[row], next[row]);
        if (!(chances[row] >= 0 && isfinite(rewards[row]) && durations[row] >= 0 && isfinite(durations[row])))
            raise_error(L,
                        "state %" PRId64 ", action %" PRId64 ": a chance and a duration must not be negative, and all "
                        "must be finite; got the chance %g, the reward %g and the duration %g",
                        states[row], actions[row], chances[row], rewards[row], durations[row]);
        total += chances[row];
        choice.reward += chances[row] * rewards[row];
        choice.duration += chances[row] * durations[row];
        choice.ending += next[row] == 0 ? chances[row] : 0;
        check_status(L, next[row] == 0 || model_add_arc(model, (int32_t)next[row] - 1, chances[row]));
        if (row + 1 < count && states[row + 1] == states[row] && actions[row + 1] == actions[row])
            continue;
        if (!(fabs(total - 1) <= 1e-6))
            raise_error(L, "state %" PRId64 ", action %" PRId64 ": the chances must add up to 1, got %.9g", states[row],
                        actions[row], total);
        for (int64_t arc = model->closed_arcs; arc < model->arc_count; arc++)
            model->chances[arc] /= total;
        choice = (Choice){choice.reward / total, choice.duration / total, choice.ending / total,
                          .action = (int32_t)actions[row] - 1};
        check_status(L, model_add_choice(model, (int32_t)states[row] - 1, choice));
        choice = (Choice){0};
        total = 0;
    }
    return 0;
}

/* The numbers of states and of arcs. */
static int size(lua_State *L) {
    const Model *model = check_self(L);
    lua_pushinteger(L, model->state_count);
    lua_pushinteger(L, model->arc_count);
    return 2;
}

/* (state, action?). The states that one or all of its choices lead to, some of them more than once. */
static int successors(lua_State *L) {
    Model *model = check_self(L);
    int32_t state = check_state(L, model, 2);
    lua_Integer count = 0, action = lua_tointeger(L, 3);
    lua_newtable(L);
    FOR_CHOICES (choice, model, state) {
        if (action > 0 && model->choices[choice].action != action - 1)
            continue;
        FOR_ARCS (arc, model, choice) {
            lua_pushinteger(L, model->targets[arc] + 1);
            lua_rawseti(L, -2, ++count);
        }
    }
    return 1;
}

/* ({ average, horizon, gamma, visits, cautious, worst, points, trend, toll, work }, probabilities or nil) */
static int solve(lua_State *L) {
    const Model *model = check_self(L);
    Question question = {0};
    if (!lua_isnoneornil(L, 3))
        question.probabilities =
            check_values(L, 3, "the probabilities", FLOAT64, SHAPE(model->state_count, model->actions));
    question.average = lua_toboolean(L, push_field(L, 2, "average"));
    question.visits = lua_toboolean(L, push_field(L, 2, "visits"));
    question.cautious = lua_toboolean(L, push_field(L, 2, "cautious"));
    question.worst = (int32_t)lua_tointeger(L, push_field(L, 2, "worst")) - 1;
    const int points = push_field(L, 2, "points");
    if (!lua_isnil(L, points)) {
        question.width = check_tensor(L, points, "the points")->shape.size[1];
        question.trend = check_values(L, push_field(L, 2, "trend"), "the trend", FLOAT64, SHAPE(model->state_count));
        question.toll = check_number_field(L, 2, "toll");
        question.points = check_values(L, points, "the points", FLOAT32, SHAPE(model->state_count, question.width));
    }
    question.horizon = check_integer_field(L, 2, "horizon", 0, INT64_MAX / 2);
    question.gamma = check_number_field(L, 2, "gamma");
    const double allowed = check_number_field(L, 2, "work");
    Work work = {allowed};
    Answer answer;
    check_status(L, model_solve(model, &question, &answer, &work));
    lua_newtable(L);
    set_number_field(L, "value", answer.value);
    set_number_field(L, "low", answer.low);
    set_number_field(L, "high", answer.high);
    set_number_field(L, "spread", answer.spread);
    set_number_field(L, "work", allowed - work.left);
    set_tensor_field(L, "values", answer.values);
    set_tensor_field(L, "actions", answer.actions);
    set_tensor_field(L, "switches", answer.switches);
    set_tensor_field(L, "spills", answer.spills);
    if (answer.visits)
        set_tensor_field(L, "visits", answer.visits);
    return 1;
}

/* (values, gain, gamma, the value of a state that has none) */
static int action_values(lua_State *L) {
    const Model *model = check_self(L);
    const double *values = check_values(L, 2, "the values", FLOAT64, SHAPE(model->state_count));
    return push_tensor(L, model_action_values(model, values, check_number(L, 3, "the gain"),
                                              check_number(L, 4, "gamma"), check_number(L, 5, "the value")));
}

static int open_mdp(lua_State *L) {
    static const luaL_Reg functions[] = {{"arcs", new_model}, {NULL, NULL}};
    static const luaL_Reg methods[] = {
        {"set_start", set_start},
        {"set_outside", set_outside},
        {"add", add},
        {"add_columns", add_columns},
        {"difference", difference},
        {"size", size},
        {"successors", successors},
        {"solve", solve},
        {"action_values", action_values},

        {NULL, NULL},
    };
    require_tensor(L);
    define_type(L, &model_type, NULL, methods, NULL);
    return bind_module(L, NULL, functions);
}

NATIVE_MODULE("sojourn.mdp.native", open_mdp)
