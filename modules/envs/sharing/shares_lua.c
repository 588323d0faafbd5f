/* sojourn.envs.sharing.native. Each share runs sojourn.envs.sharing.share, whose table holds what comes and goes. */
#include "envs/sharing/shares_lua.h"

#include <locale.h>

#include <lualib.h>

#include "core/clock.h"
#include "core/interrupt_lua.h"
#include "core/memory.h"
#include "core/modules_lua.h"
#include "core/pool.h"
#include "core/scope.h"
#include "envs/batch_lua.h"
#include "envs/sharing/heap.h"
#include "envs/sharing/passage_lua.h"

/* A share's stack always holds its module, and then the error of its last call if that failed. */
enum { MODULE = 1, PROBLEM };

typedef struct {
    double seconds; /* that its turns have taken */
    Ledger ledger;
    Heap heap;
} Belongings;

typedef struct {
    int count;
    lua_State *states[POOL_MAX_THREADS];
    Belongings own[];
} Shares;

static void release_shares(void *object) {
    Shares *shares = object;
    for (int i = 0; i < shares->count; i++) {
        lua_close(shares->states[i]);
        heap_clear(&shares->own[i].heap);
    }
    memory_free(shares);
}

static const ObjectType shares_type = {"sojourn.Shares", "shares", release_shares};

/* Calls `function(module, context)` in a share. */
static bool call_in(lua_State *share, lua_CFunction function, void *context) {
    Belongings *own = *(Belongings **)lua_getextraspace(share);
    const size_t mark = scope_mark();
    exchange_ledger(&own->ledger);
    lua_settop(share, MODULE);
    lua_pushcfunction(share, function);
    lua_pushvalue(share, MODULE);
    lua_pushlightuserdata(share, context);
    const bool succeeded = lua_pcall(share, 2, 0, 0) == LUA_OK;
    scope_release(mark);
    exchange_ledger(&own->ledger);
    return succeeded;
}

static bool check_call(lua_State *share) {
    if (lua_gettop(share) < PROBLEM)
        return true;
    return fail("%s", lua_type(share, PROBLEM) == LUA_TSTRING ? lua_tostring(share, PROBLEM) : "it raised an error");
}

/* One call of each share: a stretch of the batch's work, if there is one, and then a function of its module. */
typedef struct {
    Shares *shares;
    const char *function;
    Stretch *stretch;
    void *work;
    int64_t copies;
    locale_t locale;
} Round;

typedef struct {
    const Round *round;
    int64_t share;
} Turn;

static int take_turn(lua_State *L) {
    const Turn *turn = lua_touserdata(L, 2);
    const Round *round = turn->round;
    const int64_t first = turn->share * round->copies / round->shares->count;
    const int64_t end = (turn->share + 1) * round->copies / round->shares->count;
    batch_caller = L;
    if (round->stretch && !round->stretch(round->work, first, end))
        return luaL_error(L, "%s", failure_message());
    lua_getfield(L, MODULE, round->function);
    lua_call(L, 0, 0);
    return 0;
}

static void run_turn(void *context, int64_t share, int thread) {
    (void)thread;
    const Round *round = context;
    uselocale(round->locale);
    const double started = clock_wall();
    call_in(round->shares->states[share], take_turn, &(Turn){round, share});
    round->shares->own[share].seconds += clock_wall() - started;
}

static bool run_round(Round *round) {
    const Shares *shares = round->shares;
    lua_State *caller = batch_caller;
    round->locale = uselocale((locale_t)0);
    interrupt_watch_others(shares->states, shares->count);
    pool_run(run_turn, round, shares->count, shares->count);
    interrupt_watch_others(NULL, 0);
    batch_caller = caller;
    for (int i = 0; i < shares->count; i++)
        if (!check_call(shares->states[i]))
            return false;
    return true;
}

static bool divide(void *shares, Stretch *stretch, void *work, int64_t copies) {
    return run_round(&(Round){shares, "check", stretch, work, copies});
}

Division check_shares(lua_State *L, int index) {
    return (Division){divide, check_object(L, index, "the shares", &shares_type)};
}

static int open_share(lua_State *L) {
    lua_CFunction open = lua_tocfunction(L, 1);
    luaL_openlibs(L);
    luaL_requiref(L, "sojourn", open, false);
    lua_getglobal(L, "require");
    lua_pushliteral(L, "sojourn.envs.sharing.share");
    lua_call(L, 1, 1);
    return 1;
}

static int open(lua_State *L) {
    const int count = (int)check_integer(L, 1, "the number of shares", 1, POOL_MAX_THREADS);
    lua_getfield(L, LUA_REGISTRYINDEX, "sojourn.open");
    lua_CFunction open_sojourn = lua_tocfunction(L, -1);
    void **slot = push_owner(L, &shares_type);
    Shares *shares = *slot =
        check_result(L, memory_allocate_zeros(1, sizeof *shares + (size_t)count * sizeof(Belongings)));
    while (shares->count < count) {
        lua_State *share = lua_newstate(heap_reallocate, &shares->own[shares->count].heap);
        if (!share)
            raise_error(L, "out of memory");
        *(Belongings **)lua_getextraspace(share) = &shares->own[shares->count];
        shares->states[shares->count++] = share;
        lua_pushcfunction(share, open_share);
        lua_pushcfunction(share, open_sojourn);
        if (lua_pcall(share, 1, 1, 0) != LUA_OK)
            raise_error(L, "out of memory");
    }
    return 1;
}

/* (function's name) */
static int run(lua_State *L) {
    check_status(L, run_round(&(Round){check_object(L, 1, "self", &shares_type), check_string(L, 2, "the name")}));
    return 0;
}

static lua_State *check_share(lua_State *L) {
    const Shares *shares = check_object(L, 1, "self", &shares_type);
    return shares->states[check_integer(L, 2, "the share", 1, shares->count) - 1];
}

static int push_table(lua_State *L, int owner, const char *name) {
    luaL_getsubtable(L, owner, name);
    return lua_gettop(L);
}

static int take_delivery(lua_State *L) {
    lua_State *home = lua_touserdata(L, 2);
    const int common = push_table(L, MODULE, "common");
    lua_newtable(L);
    passage_copy(&(Passage){home, L, common, lua_gettop(L)}, 3);
    lua_setfield(L, MODULE, "received");
    lua_setfield(L, MODULE, "made");
    return 0;
}

/* (share, value). The share finds the copy as `received`, and in `made` what stands for each of the value's objects. */
static int send(lua_State *L) {
    lua_State *share = check_share(L);
    lua_settop(L, 3);
    call_in(share, take_delivery, L);
    check_status(L, check_call(share));
    return 0;
}

static int find_reply(lua_State *L) {
    lua_getfield(L, MODULE, "reply");
    lua_rawsetp(L, LUA_REGISTRYINDEX, &shares_type.name);
    return 0;
}

/* (share, common, twins) to a copy of its `reply`, and the drafts. The two tables are as in passage_lua.h. */
static int receive(lua_State *L) {
    lua_State *share = check_share(L);
    check_list(L, 3, "the common objects");
    const int twins = lua_isnoneornil(L, 4) ? 0 : (check_list(L, 4, "the twins"), 4);
    lua_settop(L, 4);
    lua_newtable(L);
    lua_newtable(L);
    check_status(L, call_in(share, find_reply, NULL) || check_call(share));
    lua_rawgetp(share, LUA_REGISTRYINDEX, &shares_type.name);
    passage_copy(&(Passage){share, L, .common = 3, .made = 5, .twins = twins, .drafts = 6}, -1);
    lua_insert(L, 6);
    return 2;
}

/* The seconds that all the shares have worked since it was last asked. */
static int take_seconds(lua_State *L) {
    Shares *shares = check_object(L, 1, "self", &shares_type);
    double sum = 0;
    for (int i = 0; i < shares->count; i++) {
        sum += shares->own[i].seconds;
        shares->own[i].seconds = 0;
    }
    return push_number(L, sum);
}

static int commit(lua_State *L) {
    check_list(L, 1, "the drafts");
    passage_commit(L, 1);
    return 0;
}

static int fingerprint(lua_State *L) { return push_integer(L, (int64_t)passage_fingerprint(L, 1)); }

/* What another state knows an object by. */
static int address(lua_State *L) {
    lua_pushlightuserdata(L, (void *)lua_topointer(L, 1));
    return 1;
}

NATIVE_MODULE("sojourn.envs.sharing.native", .needs = "sojourn.random",
              .functions = BINDINGS(BIND(open), BIND(commit), BIND(fingerprint), BIND(address)),
              .types = {{&shares_type, "", BINDINGS(BIND(run), BIND(send), BIND(receive), BIND(take_seconds))}})
