/* The sine ring: an ideal delay loop that is one node longer than a frame.
 *
 *   x[i](n) = sin(feedback_gain x[i-1](n-1) + input_gain mask[i] u(n) + bias)
 *
 * where the first node reads the last one two frames back. */
#pragma once

#include "core/block.h"
#include "core/reservoirs/reservoir.h"
#include "core/simd/isa.h"

struct ring_settings {
    uint64_t nodes;
    double feedback_gain, input_gain, bias;
};

struct reservoir *ring_new(const struct ring_settings *settings, size_t inputs, uint64_t seed);

/* The seed's mask for one input, uniform on (-1, 1). A bench's drive uses the same one. */
void ring_mask(uint64_t seed, size_t input, size_t nodes, float *mask);

struct ring_state {
    float feedback_gain, input_gain, bias;
    size_t split_frames; /* blocks this long are worth running in two halves */
    float *weights;      /* [inputs][stride]: input_gain * mask */
    float *previous;     /* [stride]: the last frame's states */
    float wrapped;       /* the last node of the frame before that */
};

struct ring_kernels {
    void (*run)(struct ring_state *ring, struct block *block);
};

SIMD_DECLARE(struct ring_kernels, ring_kernels);
