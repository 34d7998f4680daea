/* SLEEF's functions at the width of vfloat, each within 3.5 units of the last place, and an inline
 * sine, within 1.3e-7 as SLEEF's is: calling that costs a ring more than the arithmetic does. */
#pragma once

#include <math.h>
#include <sleef.h>

#include "core/simd/vector.h"

#if defined(__AVX512F__)
#define SLEEF_FLOAT(function) Sleef_##function##f16_u35avx512f
#elif defined(__AVX2__)
#define SLEEF_FLOAT(function) Sleef_##function##f8_u35avx2
#elif defined(__aarch64__)
#define SLEEF_FLOAT(function) Sleef_##function##f4_u35advsimd
#else
#define SLEEF_FLOAT(function) Sleef_##function##f4_u35sse2
#endif

#define vfloat_cos SLEEF_FLOAT(cos)
#define vfloat_tanh SLEEF_FLOAT(tanh)
#define vfloat_log SLEEF_FLOAT(log)
#define vfloat_sqrt SLEEF_FLOAT(sqrt)

/* Just short of a quarter turn. */
#define SMALL_ANGLE 1.57F

/* The odd polynomial of degree 9 with the least relative error over a quarter turn, lowered just so
 * far that it never rounds to more than 1. Up to SMALL_ANGLE it gives the bits of vfloat_sin(). */
ALWAYS_INLINE vfloat vfloat_small_sin(vfloat angle)
{
    const vfloat square = angle * angle;
    vfloat series = vfloat_fma(square, vfloat_all(2.6055768e-6F), vfloat_all(-1.98096648e-4F));
    series = vfloat_fma(square, series, vfloat_all(8.33306834e-3F));
    series = vfloat_fma(square, series, vfloat_all(-0.166666597F));
    return vfloat_fma(square * angle, series, angle);
}

/* Pi is taken off in three parts. Up to this angle, multiples of the first two are exact. */
#define LARGE_ANGLE 1e4F

/* Lane by lane, so that no result depends on its neighbours. */
__attribute__((noinline, cold, unused)) static vfloat mend_large_sines(vfloat angle, vint large,
                                                                       vfloat sine)
{
    return (vfloat)(((vint)SLEEF_FLOAT(sin)(angle) & large) | ((vint)sine & ~large));
}

ALWAYS_INLINE vfloat vfloat_sin(vfloat angle)
{
    /* Adding this leaves the nearest whole number in the lowest bits. */
    const vfloat rounder = vfloat_all(0x1.8p23F);
    const vfloat rounded = vfloat_fma(angle, vfloat_all((float)M_1_PI), rounder);
    const vfloat half_turns = rounded - rounder;
    vfloat rest = vfloat_fma(half_turns, vfloat_all(-0x1.92p1F), angle);
    rest = vfloat_fma(half_turns, vfloat_all(-0x1.fb4p-11F), rest);
    rest = vfloat_fma(half_turns, vfloat_all((float)(0x1.92p1 + 0x1.fb4p-11 - M_PI)), rest);
    const vfloat sine = (vfloat)((vuint)vfloat_small_sin(rest) ^ (vuint)rounded << 31);
    const vint large = (vfloat)((vint)angle & INT32_MAX) > LARGE_ANGLE;
    return vint_any(large) ? mend_large_sines(angle, large, sine) : sine;
}
