#include "random/stream.h"

#include <math.h>

#include "core/failure.h"

#define GOLDEN_RATIO 0x9E3779B97F4A7C15U

uint64_t key_with_integer(uint64_t key, int64_t label) {
    return scramble(scramble(key + GOLDEN_RATIO) + (uint64_t)label * GOLDEN_RATIO);
}

uint64_t key_with_text(uint64_t key, const char *label) {
    key = scramble(~key); /* apart from integer labels */
    for (; *label; label++)
        key = key_with_integer(key, (unsigned char)*label);
    return key;
}

Stream stream_from_key(uint64_t key) {
    Stream stream = {.key = key};
    for (int i = 0; i < 4; i++)
        stream.state[i] = scramble(key += GOLDEN_RATIO);
    return stream;
}

bool stream_check(const Stream *stream) {
    const uint64_t *s = stream->state;
    return (s[0] | s[1] | s[2] | s[3]) != 0 || fail("a random stream's state must not be all zeros");
}

/* Lemire (2019): the high half of a product, redrawn in the rare case that would favour some results. */
uint64_t stream_below(Stream *stream, uint64_t bound) {
    if (bound == 0)
        return stream_bits(stream);
    for (;;) {
        __uint128_t product = (__uint128_t)stream_bits(stream) * bound;
        if ((uint64_t)product >= bound || (uint64_t)product >= -bound % bound)
            return (uint64_t)(product >> 64);
    }
}

/* Marsaglia's polar method. Its second value is dropped, so that a stream has no state beyond the generator's. */
double stream_normal(Stream *stream) {
    for (;;) {
        double x = 2 * stream_uniform(stream) - 1, y = 2 * stream_uniform(stream) - 1, square = x * x + y * y;
        if (square < 1)
            return x * sqrt(-2 * log(square) / square);
    }
}

double stream_exponential(Stream *stream) { return -log(stream_uniform(stream)); }

/* Transformed rejection with squeeze: Hörmann (1993), "The transformed rejection method for generating Poisson
 * random variables", whose letters and constants these are. */
static int64_t poisson_by_rejection(Stream *stream, double mean) {
    double b = 0.931 + 2.53 * sqrt(mean), a = -0.059 + 0.02483 * b;
    double inverse_alpha = 1.1239 + 1.1328 / (b - 3.4), squeeze = 0.9277 - 3.6224 / (b - 2);
    for (;;) {
        double u = stream_uniform(stream) - 0.5, v = stream_uniform(stream), margin = 0.5 - fabs(u);
        double k = floor((2 * a / margin + b) * u + mean + 0.43);
        if (margin >= 0.07 && v <= squeeze)
            return (int64_t)k;
        if (k < 0 || (margin < 0.013 && v > margin))
            continue;
        int sign = 0;
        if (log(v * inverse_alpha / (a / (margin * margin) + b)) <= k * log(mean) - mean - lgamma_r(k + 1, &sign))
            return (int64_t)k;
    }
}

int64_t stream_poisson(Stream *stream, double mean) {
    if (mean >= 10)
        return poisson_by_rejection(stream, mean);
    int64_t count = 0;
    double term = exp(-mean), rest = stream_uniform(stream);
    while (rest > term && term > 0) {
        rest -= term;
        term *= mean / (double)++count;
    }
    return count;
}

/* For a shape of at least 1: Marsaglia and Tsang (2000), whose letters these are. */
static double draw_gamma(Stream *stream, double shape) {
    double d = shape - 1.0 / 3, c = 1 / sqrt(9 * d);
    for (;;) {
        double x = stream_normal(stream), root = 1 + c * x, v = root * root * root;
        if (root > 0 && log(stream_uniform(stream)) < x * x / 2 + d * (1 - v + log(v)))
            return d * v;
    }
}

double stream_gamma(Stream *stream, double shape) {
    if (shape >= 1)
        return draw_gamma(stream, shape);
    const double boosted = draw_gamma(stream, shape + 1);
    return boosted * pow(stream_uniform(stream), 1 / shape);
}

double stream_lognormal(Stream *stream, double mean, double deviation) {
    return exp(mean + deviation * stream_normal(stream));
}

/* The middle one of many uniform numbers has a beta distribution, and settles half of the trials at once (Devroye,
 * 1986, X.4). Up to FEW_TRIALS take one uniform number whatever the parameters are, so policies meet the same luck. */
int64_t stream_binomial(Stream *stream, int64_t trials, double probability) {
    enum { FEW_TRIALS = 500 };
    int64_t successes = 0;
    while (trials > FEW_TRIALS) {
        int64_t rank = trials / 2 + 1;
        double below = draw_gamma(stream, (double)rank);
        double middle = below / (below + draw_gamma(stream, (double)(trials + 1 - rank)));
        bool succeeds = middle < probability;
        successes += succeeds ? rank : 0;
        trials = succeeds ? trials - rank : rank - 1;
        probability = succeeds ? (probability - middle) / (1 - middle) : probability / middle;
    }
    bool counts_failures = probability > 0.5;
    double rare = counts_failures ? 1 - probability : probability, rest = stream_uniform(stream);
    double term = pow(1 - rare, (double)trials);
    rest = counts_failures ? 1 - rest : rest;
    int64_t count = 0;
    for (; rest > term && count < trials; count++) {
        rest -= term;
        term *= rare / (1 - rare) * (double)(trials - count) / (double)(count + 1);
    }
    return successes + (counts_failures ? trials - count : count);
}

void stream_shuffle(Stream *stream, int64_t *items, int64_t count) {
    Stream local = *stream; /* stays in registers, which `items` might otherwise alias */
    for (int64_t i = count - 1; i > 0; i--) {
        int64_t other = (int64_t)stream_below(&local, (uint64_t)i + 1), item = items[i];
        items[i] = items[other];
        items[other] = item;
    }
    *stream = local;
}
