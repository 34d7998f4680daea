#pragma once

#include "core/block.h"
#include "core/simd/isa.h"

struct ring_state {
    float feedback_gain, bias;
    size_t split_frames; /* blocks this long are worth running in two halves */
    float *weights;      /* [inputs][stride]: input_gain * mask */
    float *previous;     /* [stride]: the last frame's states */
    float wrapped;       /* the last node of the frame before that */
};

struct ring_kernels {
    void (*run)(struct ring_state *ring, struct block *block);
};

SIMD_DECLARE(struct ring_kernels, ring_kernels);
