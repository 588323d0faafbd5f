/* sojourn.events.native: a calendar in a tensor of integers, and rates in one of [2, count + 1] reals. */
#include "core/modules_lua.h"
#include "events/calendar.h"
#include "events/rates.h"
#include "tensor/tensor_lua.h"

static Calendar *check_calendar(lua_State *L, int64_t *capacity) {
    const Tensor *words = check_tensor(L, 1, "the calendar");
    const bool is_plain = words->dtype == INT64 && words->shape.rank == 1 && words->stride[0] == 1;
    *capacity = is_plain ? (words->shape.size[0] - CALENDAR_WORDS) / WORDS_OF_AN_EVENT : 0;
    Calendar *calendar = words->data;
    if (*capacity < 1 || calendar->count < 0 || calendar->count > *capacity)
        raise_error(L, "the calendar is damaged");
    return calendar;
}

/* (words, event, time) */
static int set(lua_State *L) {
    int64_t capacity = 0;
    Calendar *calendar = check_calendar(L, &capacity);
    calendar_set(calendar, capacity, check_integer(L, 2, "the event", 1, capacity) - 1, check_number(L, 3, "the time"));
    return 0;
}

/* (words, event) */
static int cancel(lua_State *L) {
    int64_t capacity = 0;
    Calendar *calendar = check_calendar(L, &capacity);
    calendar_cancel(calendar, capacity, check_integer(L, 2, "the event", 1, capacity) - 1);
    return 0;
}

/* (words) -> the earliest event, if there is one */
static int first(lua_State *L) {
    int64_t capacity = 0;
    const Calendar *calendar = check_calendar(L, &capacity);
    return calendar->count > 0 ? push_integer(L, (int64_t)((uint64_t)calendar_first(calendar).event + 1)) : 0;
}

static Rates check_rates(lua_State *L) {
    const Tensor *rows = check_tensor(L, 1, "the rates");
    if (rows->dtype != FLOAT64 || rows->shape.rank != 2 || rows->shape.size[0] != 2 || rows->shape.size[1] < 2 ||
        rows->stride[1] != 1)
        raise_error(L, "the rates are damaged");
    return (Rates){rows->data, (const double *)rows->data + rows->stride[0], rows->shape.size[1] - 1};
}

/* (rates, time, amount) -> the time by which the integral has grown by so much */
static int time_after(lua_State *L) {
    const Rates rates = check_rates(L);
    const double time = check_number(L, 2, "the time");
    return push_number(L, fmax(time, rates_time(rates, rates_total(rates, time) + check_number(L, 3, "the amount"))));
}

/* (rates, time) */
static int rate_at(lua_State *L) {
    double ends = 0;
    return push_number(L, rates_at(check_rates(L), check_number(L, 2, "the time"), &ends));
}

NATIVE_MODULE("sojourn.events.native", .needs = "sojourn.tensor",
              .functions = BINDINGS(BIND(set), BIND(cancel), BIND(first), BIND(time_after), BIND(rate_at)))
