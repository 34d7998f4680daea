#include "core/random.h"

#include <math.h>
#define R123_USE_SSE 0 /* only the plain C generator is needed */
#include <Random123/philox.h>

#include "core/simd/maths.h"

#define COUNTERS (RANDOM_GROUP / 4)

static void words(struct random stream, uint64_t group, void *out)
{
    uint32_t *word = out;
    const philox4x32_key_t key = {{(uint32_t)stream.seed, (uint32_t)(stream.seed >> 32)}};
    const uint64_t first = group * COUNTERS;
    for (uint32_t i = 0; i < COUNTERS; i++) {
        const philox4x32_ctr_t counter = {{(uint32_t)first + i, (uint32_t)(first >> 32),
                                           (uint32_t)stream.stream,
                                           (uint32_t)(stream.stream >> 32)}};
        const philox4x32_ctr_t drawn = philox4x32(counter, key);
        for (size_t part = 0; part < 4; part++)
            word[part * COUNTERS + i] = drawn.v[part];
    }
}

static void uniform(struct random stream, uint64_t group, void *out)
{
    uint32_t word[RANDOM_GROUP];
    words(stream, group, word);
    float *value = out;
    /* Odd multiples of 2^-24: exact in a float, symmetric, and never 1. */
    for (size_t i = 0; i < RANDOM_GROUP; i++)
        value[i] = (float)(((int32_t)word[i] >> 7) | 1) * 0x1p-24F;
}

/* Box-Muller. The radius takes 31 bits, so the tails reach 6.6 deviations. */
static void normal(struct random stream, uint64_t group, void *out)
{
    enum {
        HALF = RANDOM_GROUP / 2
    };
    uint32_t word[RANDOM_GROUP];
    words(stream, group, word);
    float *value = out;
    for (size_t i = 0; i < HALF; i++) {
        value[i] = ((float)(int32_t)(word[i] >> 1) + 0.5F) * 0x1p-31F;
        value[HALF + i] = (float)(int32_t)word[HALF + i] * (float)(M_PI * 0x1p-31);
    }
    for (size_t i = 0; i < HALF; i += FLOAT_LANES) {
        const vfloat radius = vfloat_sqrt(-2.0F * vfloat_log(vfloat_load(value + i)));
        const vfloat angle = vfloat_load(value + HALF + i);
        vfloat_store(value + i, radius * vfloat_cos(angle));
        vfloat_store(value + HALF + i, radius * vfloat_sin(angle));
    }
}

const struct random_kernels SIMD_DEFINE(random_kernels) = {words, uniform, normal};
