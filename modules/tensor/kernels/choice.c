#include <stdatomic.h>

#include "tensor/kernels/kernels.h"

static _Atomic(const Kernels *) chosen;

int kernels_supported(const Kernels *sets[MAX_KERNEL_SETS]) {
    int count = 0;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq"))
        sets[count++] = &kernels_avx512;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        sets[count++] = &kernels_avx2;
#elif defined __aarch64__
    sets[count++] = &kernels_neon;
#endif
    sets[count++] = &kernels_portable;
    sets[count++] = &kernels_plain_float32;
    return count;
}

void kernels_choose(const Kernels *set) { chosen = set; }

const Kernels *kernels_float32(void) {
    if (!chosen) {
        const Kernels *sets[MAX_KERNEL_SETS];
        kernels_supported(sets);
        chosen = sets[0];
    }
    return chosen;
}
