/* Elementary functions on vectors, each within a few units in the last place of float32. */
#pragma once

#include <math.h>

#include "tensor/kernels/vector.h"

/* x P(x²) / Q(x²), a minimax fit on [0, 8.3]. Past 9, tanh rounds to 1, which the last bounds see to. */
INLINE Vector vector_tanh(Vector x) {
    Vector z = at_most(x * x, 81);
    Vector p = (((0.0176791815F * z + 25.9038978F) * z + 4268.70598F) * z + 161375.109F) * z + 1201749.6F;
    Vector q = (((z + 406.029218F) * z + 31354.964F) * z + 561958.24F) * z + 1201749.6F;
    return at_least(at_most(p / q * x, 1), -1);
}

/* 2^n e^r with |r| ≤ ln(2) / 2, and Taylor's series for e^r. */
INLINE Vector vector_exp(Vector x) {
    const float rounder = 0x1.8p23F; /* adding it leaves the nearest integer in the low bits */
    Integers vanishes = x < -87;     /* gives 0, since subnormal results are very slow */
    x = at_least(at_most(x, 89), -87);
    Vector shifted = x * 1.44269504F + rounder, n = shifted - rounder;
    Vector r = x - n * 0.693359375F + n * 2.12194440e-4F; /* ln 2 in two parts; the first product is exact */
    Vector series = splat(1.0F / 5040);
    series = (((((series * r + 1.0F / 720) * r + 1.0F / 120) * r + 1.0F / 24) * r + 1.0F / 6) * r + 0.5F) * r + 1;
    series = series * r + 1;
    /* Two factors, so that results overflow to infinity by themselves. */
    Integers power = (Integers)((Bits)shifted - (Bits)splat(rounder)), half = power >> 1;
    Vector y = series * (Vector)((Bits)(half + 127) << 23) * (Vector)((Bits)(power - half + 127) << 23);
    return choose(vanishes, splat(0), y);
}

/* n ln 2 + ln m with m in [√½, √2), and ln m = 2 atanh((m - 1) / (m + 1)). */
INLINE Vector vector_log(Vector x) {
    Integers tiny = x < 0x1p-126F;
    Bits bits = (Bits)choose(tiny, x * 0x1p24F, x);
    Integers power = (Integers)(bits - (Bits)splat(0.70710678F)) >> 23;
    Vector m = (Vector)(bits - ((Bits)power << 23));
    Vector n = __builtin_convertvector(power - (tiny & 24), Vector);
    Vector s = (m - 1) / (m + 1), z = s * s;
    Vector y = n * 0.69314718F + s * ((((2.0F / 9 * z + 2.0F / 7) * z + 2.0F / 5) * z + 2.0F / 3) * z + 2);
    y = choose(x < INFINITY, y, x);
    return choose(x > 0, y, choose(x == 0, splat(-INFINITY), splat(NAN)));
}

INLINE Vector vector_sigmoid(Vector x) { return 1 / (1 + vector_exp(at_most(-x, 87))); }

INLINE Vector vector_gate(Vector x) { return 0.5F * vector_tanh(0.5F * x) + 0.5F; }

/* Formula 26.2.17 of Abramowitz and Stegun, whose error is below 10⁻⁷. */
INLINE Vector vector_ndtr(Vector x) {
    Vector t = 1 / (1 + 0.2316419F * choose(x < 0, -x, x));
    Vector series = ((((1.330274429F * t - 1.821255978F) * t + 1.781477937F) * t - 0.356563782F) * t + 0.31938153F) * t;
    Vector tail = 0.39894228F * vector_exp(-0.5F * x * x) * series;
    return choose(x < 0, tail, 1 - tail);
}
