#include "core/reservoirs/ring_simd.h"

#include <string.h>

#include "core/simd/maths.h"

/* The last lane of `before`, then all but the last of `after`. An unaligned load would do the same,
 * but must wait for the two stores under it to reach the cache. */
ALWAYS_INLINE vfloat shift_in(vfloat before, vfloat after)
{
#if FLOAT_LANES == 16
    return __builtin_shufflevector(before, after, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26,
                                   27, 28, 29, 30);
#elif FLOAT_LANES == 8
    return __builtin_shufflevector(before, after, 7, 8, 9, 10, 11, 12, 13, 14);
#else
    return __builtin_shufflevector(before, after, 3, 4, 5, 6);
#endif
}

static void run(struct ring_state *ring, struct block *block)
{
    const size_t nodes = block->shape.nodes, inputs = block->shape.inputs, stride = block->stride;
    const size_t last = (nodes - 1) / FLOAT_LANES * FLOAT_LANES;
    vint in_use;
    for (size_t lane = 0; lane < FLOAT_LANES; lane++)
        in_use[lane] = last + lane < nodes ? -1 : 0;

    const float *previous = ring->previous;
    for (size_t row = 0; row < block->count; row++) {
        const float *input = block->inputs + row * inputs;
        float *states = block->states + row * stride;
        vfloat before = vfloat_all(ring->wrapped);
        ring->wrapped = previous[nodes - 1];
        for (size_t i = 0; i <= last; i += FLOAT_LANES) {
            vfloat phase = vfloat_all(ring->bias);
            for (size_t k = 0; k < inputs; k++)
                phase = vfloat_fma(vfloat_load(ring->weights + k * stride + i),
                                   vfloat_all(input[k]), phase);
            const vfloat here = vfloat_load(previous + i);
            vfloat state = vfloat_sin(
                vfloat_fma(vfloat_all(ring->feedback_gain), shift_in(before, here), phase));
            if (i == last)
                state = (vfloat)((vint)state & in_use);
            vfloat_store(states + i, state);
            before = here;
        }
        previous = states;
    }
    memmove(ring->previous, previous, stride * sizeof *previous);
}

const struct ring_kernels SIMD_DEFINE(ring_kernels) = {run};
