#pragma once

#include "core/random.h"

/* A symbol takes two random bits. */
#define SYMBOL_GROUP (RANDOM_GROUP * 16)

/* The channel mixes d(n - CHANNEL_PAST) .. d(n + CHANNEL_AHEAD), oldest first. */
#define CHANNEL_PAST 7
#define CHANNEL_AHEAD 2
static const float channel_taps[CHANNEL_PAST + 1 + CHANNEL_AHEAD] = {
    0.01F, 0.03F, 0.04F, -0.05F, 0.091F, -0.1F, 0.18F, 1.0F, -0.12F, 0.08F};

#define CHANNEL_DISTORT(q, gain) ((q) * ((gain) + (q) * (0.036F - 0.011F * (q))))

/* Counts are rounded up to whole vectors. */
struct channel_kernels {
    /* RANDOM_GROUP words give SYMBOL_GROUP symbols. */
    void (*unpack)(const uint32_t *words, float *symbols);
    /* gains[i] += depth sin(phase + i step) */
    void (*drift)(float *gains, size_t count, float depth, float phase, float step);
    /* `signal` arrives as the noise, before its scale. */
    void (*transmit)(const float *symbols, const float *gains, float noise_scale, size_t count,
                     float *signal);
};

SIMD_DECLARE(struct channel_kernels, channel_kernels);
