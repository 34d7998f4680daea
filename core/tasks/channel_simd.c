#include "core/tasks/channel_simd.h"

#include "core/simd/maths.h"

static void unpack(const uint32_t *words, float *symbols)
{
    for (size_t part = 0; part < SYMBOL_GROUP / RANDOM_GROUP; part++)
        for (size_t i = 0; i < RANDOM_GROUP; i++)
            symbols[part * RANDOM_GROUP + i] = (float)(2 * (int)(words[i] >> 2 * part & 3) - 3);
}

static void drift(float *gains, size_t count, float depth, float phase, float step)
{
    vfloat frames;
    for (size_t lane = 0; lane < FLOAT_LANES; lane++)
        frames[lane] = (float)lane;
    for (size_t i = 0; i < count; i += FLOAT_LANES) {
        const vfloat wave = vfloat_sin(phase + step * (frames + (float)i));
        vfloat_store(gains + i, vfloat_load(gains + i) + depth * wave);
    }
}

static void transmit(const float *symbols, const float *gains, float noise_scale, size_t count,
                     float *signal)
{
    for (size_t i = 0; i < count; i += FLOAT_LANES) {
        vfloat mixed = {0};
        for (size_t tap = 0; tap < LENGTH_OF(channel_taps); tap++)
            mixed += channel_taps[tap] * vfloat_load(symbols + i + tap);
        vfloat_store(signal + i, CHANNEL_DISTORT(mixed, vfloat_load(gains + i)) +
                                     noise_scale * vfloat_load(signal + i));
    }
}

const struct channel_kernels SIMD_DEFINE(channel_kernels) = {unpack, drift, transmit};
