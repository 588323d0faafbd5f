/* Prints the float32 GFLOP/s of one core that does nothing but independent multiply-adds. */
#include <stdio.h>

#include "core/clock.h"

#if defined(__AVX512F__)
enum { LANES = 16 };
#elif defined(__AVX__)
enum { LANES = 8 };
#else
enum { LANES = 4 };
#endif

typedef float Vector __attribute__((vector_size(4 * LANES)));

enum { CHAINS = 12, ROUNDS = 10000000, TRIES = 20 };

int main(void) {
    volatile float source = 0.5F;
    double best = 0;
    for (int try = 0; try < TRIES; try++) {
        Vector factor = source - (Vector){0}, sums[CHAINS];
        for (int i = 0; i < CHAINS; i++)
            sums[i] = factor * (float)i;
        double started = clock_seconds(CLOCK_PROCESS_CPUTIME_ID);
        for (int round = 0; round < ROUNDS; round++) {
#pragma GCC unroll 12
            for (int i = 0; i < CHAINS; i++)
                sums[i] = sums[i] * factor + factor;
        }
        double rate = 2.0 * LANES * CHAINS * ROUNDS / (clock_seconds(CLOCK_PROCESS_CPUTIME_ID) - started) / 1e9;
        best = rate > best ? rate : best;
        for (int i = 0; i < CHAINS; i++)
            source = sums[i][0] / 2;
    }
    printf("%.1f\n", best);
    return 0;
}
