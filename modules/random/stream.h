/* Random streams: xoshiro256++ (Blackman and Vigna, 2021), seeded from a 64-bit key by SplitMix64.
 *
 * A child's key is a hash of its parent's key and a label. It does not depend on what the parent has drawn. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint64_t key, state[4];
} Stream;

enum { STREAM_WORDS = sizeof(Stream) / sizeof(uint64_t) };

/* SplitMix64's finaliser: a bijection in which every input bit moves every output bit. */
static inline uint64_t scramble(uint64_t x) {
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9U;
    x = (x ^ (x >> 27)) * 0x94D049BB133111EBU;
    return x ^ (x >> 31);
}

uint64_t key_with_integer(uint64_t key, int64_t label);
uint64_t key_with_text(uint64_t key, const char *label);
Stream stream_from_key(uint64_t key);

/* For a state from outside: all zeros would stay zero, and rejection sampling would never end. */
bool stream_check(const Stream *stream);

static inline uint64_t rotate_left(uint64_t x, int bits) { return (x << bits) | (x >> (64 - bits)); }

static inline uint64_t stream_bits(Stream *stream) {
    uint64_t *s = stream->state, result = rotate_left(s[0] + s[3], 23) + s[0], shifted = s[1] << 17;
    s[2] ^= s[0];
    s[3] ^= s[1];
    s[1] ^= s[2];
    s[0] ^= s[3];
    s[2] ^= shifted;
    s[3] = rotate_left(s[3], 45);
    return result;
}

/* On the open interval (0, 1), so that its logarithm is always finite. */
static inline double stream_uniform(Stream *stream) {
    return ((double)(int64_t)(stream_bits(stream) >> 12) + 0.5) * 0x1p-52;
}

/* From 0 to bound - 1, without bias. A bound of 0 stands for 2^64. */
uint64_t stream_below(Stream *stream, uint64_t bound);
double stream_normal(Stream *stream);
double stream_exponential(Stream *stream);
double stream_gamma(Stream *stream, double shape);                      /* with scale 1 */
double stream_lognormal(Stream *stream, double mean, double deviation); /* both of its logarithm */
int64_t stream_poisson(Stream *stream, double mean);
int64_t stream_binomial(Stream *stream, int64_t trials, double probability);
void stream_shuffle(Stream *stream, int64_t *items, int64_t count);
