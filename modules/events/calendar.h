/* A calendar of events: a binary heap that also knows where each event is, so that any can be cancelled.
 *
 * It is plain 64-bit words, which start as zeros and hold no pointer, so an env can keep it in its state. Its owner
 * numbers the events from 0 to below its capacity. Events at one time come in the order in which they were set. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    double time;
    int64_t order, event;
} Entry;

typedef struct {
    int64_t count, orders;
    struct {
        Entry entry;   /* at this place of the heap */
        int64_t place; /* of the event with this number, from 1; 0 if it is not set */
    } slots[];
} Calendar;

enum { CALENDAR_WORDS = 2, WORDS_OF_AN_EVENT = 4 };

static inline bool calendar_has(const Calendar *calendar, int64_t event) { return calendar->slots[event].place != 0; }

/* Of an event that is set. */
static inline double calendar_time(const Calendar *calendar, int64_t event) {
    return calendar->slots[calendar->slots[event].place - 1].entry.time;
}

/* The earliest, of a calendar that is not empty. */
static inline Entry calendar_first(const Calendar *calendar) { return calendar->slots[0].entry; }

/* Sets an event for a time from 0 up, or moves it if it is set. */
void calendar_set(Calendar *calendar, int64_t capacity, int64_t event, double time);

/* Does nothing to an event that is not set. */
void calendar_cancel(Calendar *calendar, int64_t capacity, int64_t event);

/* Whether words from outside are a calendar. */
bool calendar_check(const Calendar *calendar, int64_t capacity);
