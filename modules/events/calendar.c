#include "events/calendar.h"

#include <string.h>

/* Times from 0 up are in the order of their bits, so time and order are compared as one number, with no branch. */
static inline __uint128_t key_of(const Entry *entry) {
    uint64_t bits = 0;
    memcpy(&bits, &entry->time, sizeof bits);
    return (__uint128_t)bits << 64 | (uint64_t)entry->order;
}

static inline bool is_before(const Entry *a, const Entry *b) { return key_of(a) < key_of(b); }

/* A script can write to its calendar's words, so an event's number is never trusted as an index. */
static inline void put(Calendar *calendar, int64_t capacity, int64_t at, Entry entry) {
    calendar->slots[at].entry = entry;
    if ((uint64_t)entry.event < (uint64_t)capacity)
        calendar->slots[entry.event].place = at + 1;
}

/* Puts an entry into the hole at `at`, or as far above or below it as it belongs. */
static void settle(Calendar *calendar, int64_t capacity, int64_t at, Entry entry) {
    while (at > 0 && is_before(&entry, &calendar->slots[(at - 1) / 2].entry)) {
        put(calendar, capacity, at, calendar->slots[(at - 1) / 2].entry);
        at = (at - 1) / 2;
    }
    for (int64_t child = 2 * at + 1; child < calendar->count; at = child, child = 2 * at + 1) {
        if (child + 1 < calendar->count)
            child += is_before(&calendar->slots[child + 1].entry, &calendar->slots[child].entry);
        if (!is_before(&calendar->slots[child].entry, &entry))
            break;
        put(calendar, capacity, at, calendar->slots[child].entry);
    }
    put(calendar, capacity, at, entry);
}

void calendar_set(Calendar *calendar, int64_t capacity, int64_t event, double time) {
    const int64_t place = calendar->slots[event].place;
    const Entry entry = {time + 0.0 /* which is never -0 */, calendar->orders, event};
    calendar->orders = (int64_t)((uint64_t)calendar->orders + 1);
    if (place > 0 && place <= calendar->count)
        settle(calendar, capacity, place - 1, entry);
    else if (calendar->count < capacity)
        settle(calendar, capacity, calendar->count++, entry);
}

void calendar_cancel(Calendar *calendar, int64_t capacity, int64_t event) {
    const int64_t place = calendar->slots[event].place;
    calendar->slots[event].place = 0;
    if (place > 0 && place <= calendar->count && place <= --calendar->count)
        settle(calendar, capacity, place - 1, calendar->slots[calendar->count].entry);
}

bool calendar_check(const Calendar *calendar, int64_t capacity) {
    int64_t set = 0;
    for (int64_t event = 0; event < capacity; event++) {
        const int64_t place = calendar->slots[event].place;
        if (place == 0)
            continue;
        if (place < 0 || place > calendar->count || place > capacity || calendar->slots[place - 1].entry.event != event)
            return false;
        const Entry *entry = &calendar->slots[place - 1].entry;
        if (!(entry->time >= 0) || (place > 1 && is_before(entry, &calendar->slots[(place - 2) / 2].entry)))
            return false;
        set++;
    }
    return set == calendar->count;
}
