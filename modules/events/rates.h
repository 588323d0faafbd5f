/* A rate that is constant between some times, and repeats. An arrival comes each time that its integral has grown by
 * a draw with mean 1, so a stream of such draws gives the same jobs at any rate. */
#pragma once

#include <math.h>
#include <stdint.h>

/* Each array has `count` + 1 rising numbers: from 0 to the period, and from 0 to the integral over a period. */
typedef struct {
    const double *times, *totals;
    int64_t count;
} Rates;

/* `floor` for a number from 0 up, which is a call unless the compiler may use SSE4. */
static inline double whole_part(double value) { return fabs(value) < 0x1p52 ? (double)(int64_t)value : value; }

/* The last of the first `count` values that is at most `value`, or the first. */
static inline int64_t last_at_most(const double *values, int64_t count, double value) {
    int64_t low = 0;
    while (count > 1) {
        const int64_t half = count / 2;
        low += values[low + half] <= value ? half : 0;
        count -= half;
    }
    return low;
}

/* Follows a piecewise linear, repeating function from `from` to `to`. Where `from` is flat, it takes the far end. */
static inline double rates_convert(const double *from, const double *to, int64_t count, double value) {
    const double periods = whole_part(value / from[count]), rest = value - periods * from[count];
    const int64_t at = last_at_most(from, count, rest);
    const double width = from[at + 1] - from[at];
    return periods * to[count] + to[at] + (width > 0 ? (rest - from[at]) * (to[at + 1] - to[at]) / width : 0);
}

/* The integral up to a time. */
static inline double rates_total(Rates rates, double time) {
    return rates_convert(rates.times, rates.totals, rates.count, time);
}

/* The time at which the integral reaches a total; never, if the rate is always 0. */
static inline double rates_time(Rates rates, double total) {
    return rates.totals[rates.count] > 0 ? rates_convert(rates.totals, rates.times, rates.count, total) : INFINITY;
}

/* The rate at a time, which holds until `*ends`. */
static inline double rates_at(Rates rates, double time, double *ends) {
    const double period = rates.times[rates.count], began = whole_part(time / period) * period;
    const int64_t at = last_at_most(rates.times, rates.count, time - began);
    *ends = began + rates.times[at + 1];
    return (rates.totals[at + 1] - rates.totals[at]) / (rates.times[at + 1] - rates.times[at]);
}
