/* Joins libFuzzer to the Lua target that SOJOURN_FUZZ names (see init.lua). The compiler reports the coverage of the
 * C code, and a line hook that of the Lua code. */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <lauxlib.h>
#include <lualib.h>

#include "registry.h"

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t length, size_t capacity);

enum { RUN = 1, MUTATE }; /* where the two functions stay on Lua's stack */
static lua_State *state;

/* A counter for each step from one line to another, by hash. libFuzzer finds them by their section. */
enum { COUNTER_BITS = 16 };
__attribute__((used, section("__libfuzzer_extra_counters"))) static uint8_t counters[1 << COUNTER_BITS];
static uint64_t line_before;

__attribute__((no_sanitize("coverage"))) static void count_line(lua_State *L, lua_Debug *frame) {
    lua_getinfo(L, "S", frame);
    uint64_t line = ((uintptr_t)frame->source << 12 ^ (uint64_t)frame->currentline) * 0x9E3779B97F4A7C15U;
    line >>= 64 - COUNTER_BITS;
    uint8_t *counter = &counters[line ^ line_before >> 1];
    *counter += *counter < UINT8_MAX;
    line_before = line;
}

static void check(int status) {
    if (status == LUA_OK)
        return;
    fprintf(stderr, "%s\n", lua_tostring(state, -1));
    abort();
}

int LLVMFuzzerInitialize(const int *count, char ***arguments) {
    (void)count;
    (void)arguments;
    state = luaL_newstate();
    luaL_openlibs(state);
    luaL_requiref(state, "sojourn", luaopen_sojourn, false);
    lua_settop(state, 0);
    check(luaL_dostring(state, "package.path = './?.lua;./?/init.lua'\n"
                               "return require('tests.fuzz').start(os.getenv('SOJOURN_FUZZ'))"));
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    lua_pushvalue(state, RUN);
    lua_pushlstring(state, (const char *)bytes, length);
    line_before = 0;
    lua_sethook(state, count_line, LUA_MASKLINE, 0);
    check(lua_pcall(state, 1, 0, 0));
    lua_sethook(state, NULL, 0, 0);
    return 0;
}

/* Changing bytes mostly breaks a format's syntax, so every other change is of a whole value. */
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t length, size_t capacity, unsigned seed) {
    if (seed % 2 == 0)
        return LLVMFuzzerMutate(bytes, length, capacity);
    lua_pushvalue(state, MUTATE);
    lua_pushlstring(state, (const char *)bytes, length);
    lua_pushinteger(state, seed);
    check(lua_pcall(state, 2, 1, 0));
    const char *changed = lua_tolstring(state, -1, &length);
    length = length < capacity ? length : capacity;
    memcpy(bytes, changed, length);
    lua_pop(state, 1);
    return length;
}
