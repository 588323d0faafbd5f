/* sojourn.parallel.native: a team whose members each have a Lua state, in which sojourn.parallel.worker runs. */

#include "core/interrupt_lua.h"
#include "core/memory.h"
#include "core/modules_lua.h"
#include "core/standard_lua.h"
#include "parallel/sharing.h"
#include "parallel/team.h"
#include "tensor/tensor_lua.h"

typedef struct Workers Workers;

typedef struct {
    Workers *workers;
    int index;
    lua_State *state;
    Message reply; /* the results, or the text of an error */
} Worker;

struct Workers {
    Team *team;
    lua_CFunction open; /* luaopen_sojourn */
    Message job;
    int count;
    Worker each[];
};

static _Thread_local Worker *this_worker;

static int push_message(lua_State *L, const Message *message) {
    lua_pushlstring(L, message->bytes, message->length);
    lua_createtable(L, message->count, 0);
    for (int i = 0; i < message->count; i++) {
        push_tensor(L, tensor_detach(message->tensors[i]));
        lua_rawseti(L, -2, i + 1);
    }
    return 2;
}

/* From the bytes at `index` and the list of tensors after them. */
static void check_message(lua_State *L, int index, Message *message) {
    size_t length = 0;
    int count = 0;
    const char *bytes = check_bytes(L, index, "the message", &length);
    Tensor **tensors = check_tensors(L, index + 1, "the tensors", &count);
    check_status(L, message_set(message, bytes, length, tensors, count));
}

/* In a worker's thread. */

static int open_state(lua_State *L) {
    standard_open(L);
    luaL_requiref(L, "sojourn", this_worker->workers->open, false);
    interrupt_watch(L);
    return 0;
}

static int add_traceback(lua_State *L) {
    luaL_traceback(L, L, luaL_tolstring(L, 1, NULL), 1);
    return 1;
}

static int run_job(lua_State *L) {
    lua_getglobal(L, "require");
    lua_pushliteral(L, "sojourn.parallel.worker");
    lua_call(L, 1, 1);
    lua_getfield(L, -1, "serve");
    lua_pushinteger(L, this_worker->index + 1);
    lua_pushinteger(L, this_worker->workers->count);
    lua_call(L, 2, 0);
    return 0;
}

static bool call_protected(Worker *worker, lua_CFunction function) {
    lua_State *L = worker->state;
    lua_pushcfunction(L, add_traceback);
    lua_pushcfunction(L, function);
    bool succeeded = lua_pcall(L, 0, 0, 1) == LUA_OK;
    if (!succeeded) {
        size_t length = 0;
        const char *problem = lua_tolstring(L, -1, &length);
        message_set(&worker->reply, problem ? problem : "", length, NULL, 0);
    }
    lua_settop(L, 0);
    return succeeded;
}

static void leave(void *context, int member) {
    Worker *worker = &((Workers *)context)->each[member];
    interrupt_unwatch();
    if (worker->state)
        lua_close(worker->state);
    worker->state = NULL;
}

static bool work(void *context, int member) {
    Worker *worker = this_worker = &((Workers *)context)->each[member];
    if (!worker->state) {
        worker->state = luaL_newstate();
        if (!worker->state || !call_protected(worker, open_state)) {
            leave(context, member);
            return false;
        }
    }
    return call_protected(worker, run_job);
}

static void on_abort(int signal) {
    (void)signal;
    interrupt_hook();
}

static Worker *check_worker(lua_State *L) {
    if (!this_worker || !this_worker->workers->team)
        raise_error(L, "only a worker can do this");
    return this_worker;
}

static int receive(lua_State *L) { return push_message(L, &check_worker(L)->workers->job); }

static int reply(lua_State *L) {
    check_message(L, 1, &check_worker(L)->reply);
    return 0;
}

static int stopped(lua_State *L) { return push_boolean(L, team_stopped(check_worker(L)->workers->team)); }

static int stop(lua_State *L) {
    team_stop(check_worker(L)->workers->team);
    return 0;
}

static int barrier(lua_State *L) {
    Worker *worker = check_worker(L);
    check_status(L, team_barrier(worker->workers->team, worker->index));
    return 0;
}

static int lock(lua_State *L) {
    Worker *worker = check_worker(L);
    check_status(L, team_lock(worker->workers->team, worker->index));
    return 0;
}

static int unlock(lua_State *L) {
    Worker *worker = check_worker(L);
    team_unlock(worker->workers->team, worker->index);
    return 0;
}

/* In the owner's thread. */

static void clear_messages(Workers *workers) {
    message_clear(&workers->job);
    for (int i = 0; i < workers->count; i++)
        message_clear(&workers->each[i].reply);
}

static void release_workers(void *object) {
    Workers *workers = object;
    Team *team = workers->team;
    workers->team = NULL; /* so that a finalizer in a worker cannot wait for the others */
    team_free(team);
    clear_messages(workers);
    memory_free(workers);
}

static const ObjectType workers_type = {"sojourn.Workers", "workers", release_workers, .can_close = true};

static int start(lua_State *L) {
    int count = (int)check_integer(L, 1, "the number of workers", 1, TEAM_MAX_MEMBERS);
    lua_getfield(L, LUA_REGISTRYINDEX, "sojourn.open");
    lua_CFunction open = lua_tocfunction(L, -1);
    void **slot = push_owner(L, &workers_type);
    Workers *workers = *slot =
        check_result(L, memory_allocate_zeros(1, sizeof *workers + (size_t)count * sizeof(Worker)));
    workers->open = open;
    workers->count = count;
    for (int i = 0; i < count; i++)
        workers->each[i] = (Worker){.workers = workers, .index = i};
    workers->team = check_result(L, team_new(count, (Duties){workers, work, leave, on_abort}));
    return 1;
}

/* (bytes, tensors) to a list of { bytes, tensors }; or to nil, the worker that failed and its error. */
static int run(lua_State *L) {
    Workers *workers = check_object(L, 1, "self", &workers_type);
    clear_messages(workers);
    check_message(L, 2, &workers->job);
    int culprit = -1;
    if (!team_run(workers->team, &culprit)) {
        check_status(L, culprit >= 0);
        lua_pushnil(L);
        lua_pushinteger(L, culprit + 1);
        return 2 + push_message(L, &workers->each[culprit].reply);
    }
    lua_createtable(L, workers->count, 0);
    for (int i = 0; i < workers->count; i++) {
        lua_createtable(L, 2, 0);
        push_message(L, &workers->each[i].reply);
        lua_rawseti(L, -3, 2);
        lua_rawseti(L, -2, 1);
        lua_rawseti(L, -2, i + 1);
    }
    clear_messages(workers);
    return 1;
}

static int increment(lua_State *L) {
    Tensor *counter = check_tensor(L, 1, "the counter");
    int64_t sum = 0, amount = lua_isnoneornil(L, 2) ? 1 : check_integer(L, 2, "the amount", INT64_MIN, INT64_MAX);
    check_status(L, counter_add(counter, amount, &sum));
    return push_integer(L, sum);
}

static int lock_free(lua_State *L) {
    allow_races(check_tensor(L, 1, "the tensor"));
    return 0;
}

NATIVE_MODULE("sojourn.parallel.native", .needs = "sojourn.tensor", .prefix = "parallel.",
              .functions = BINDINGS(BIND(start), BIND(receive), BIND(reply), BIND(barrier), BIND(stop), BIND(stopped),
                                    BIND(lock), BIND(unlock), BIND(increment), BIND(lock_free)),
              .types = {{&workers_type, "", BINDINGS(BIND(run))}})
