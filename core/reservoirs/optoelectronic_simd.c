#include <math.h>

#include "core/reservoirs/optoelectronic.h"
#include "core/simd/maths.h"

static void sine(float *values, size_t count)
{
    for (size_t i = 0; i < count; i += FLOAT_LANES)
        vfloat_store(values + i, vfloat_sin(vfloat_load(values + i)));
}

static void quantise(float *values, size_t count, float quantum, float range)
{
    for (size_t i = 0; quantum > 0 && i < count; i++)
        values[i] = rintf(values[i] / quantum) * quantum;
    for (size_t i = 0; i < count; i++) {
        const float below = values[i] < range ? values[i] : range;
        values[i] = below > -range ? below : -range;
    }
}

const struct optoelectronic_kernels SIMD_DEFINE(optoelectronic_kernels) = {sine, quantise};
