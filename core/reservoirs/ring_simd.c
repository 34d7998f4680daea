#include "core/reservoirs/ring.h"

#include <string.h>

#include "core/simd/maths.h"

/* Wider rings keep the processor busy by themselves. */
#define MAX_SPLIT_NODES (6 * FLOAT_LANES)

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

/* Where a run through the frames has got to. */
struct cursor {
    float *previous; /* a row of its own */
    float wrapped;
};

struct geometry {
    size_t nodes, inputs, stride;
    size_t last; /* where the last vector of a row begins, */
    vint in_use; /* and which of its lanes are nodes */
    vfloat feedback_gain, bias;
    const float *weights;
    bool small; /* no phase exceeds SMALL_ANGLE */
};

/* Writes the frame after the cursor to `states`. Whether that changed anything there. */
ALWAYS_INLINE bool advance(const struct geometry *ring, struct cursor *cursor, const float *input,
                           float *states)
{
    float *previous = cursor->previous;
    vfloat before = vfloat_all(cursor->wrapped);
    cursor->wrapped = previous[ring->nodes - 1];
    vint changes = {0};
    for (size_t i = 0; i <= ring->last; i += FLOAT_LANES) {
        vfloat phase = ring->bias;
        for (size_t k = 0; k < ring->inputs; k++)
            phase = vfloat_fma(vfloat_load(ring->weights + k * ring->stride + i),
                               vfloat_all(input[k]), phase);
        const vfloat here = vfloat_load(previous + i);
        phase = vfloat_fma(ring->feedback_gain, shift_in(before, here), phase);
        vint state = (vint)(ring->small ? vfloat_small_sin(phase) : vfloat_sin(phase));
        if (i == ring->last)
            state &= ring->in_use;
        changes |= state ^ (vint)vfloat_load(states + i);
        vfloat_store(previous + i, (vfloat)state);
        vfloat_store(states + i, (vfloat)state);
        before = here;
    }
    return vint_any(changes);
}

/* A small ring leaves the processor waiting for each frame's sines. But a ring forgets, down to the
 * last bit, so the second half of a block can run beside the first from a wrong start. The first
 * then runs on into the second, mending it until the two agree. Gives the frames that are done. */
ALWAYS_INLINE size_t run_halves(const struct geometry *ring, struct cursor *cursor,
                                struct block *block)
{
    const size_t half = block->count / 2, inputs = ring->inputs, stride = ring->stride;
    _Alignas(vfloat) float guessed[MAX_SPLIT_NODES] = {0};
    struct cursor guess = {guessed};
    for (size_t row = 0; row < half; row++) {
        advance(ring, cursor, block->inputs + row * inputs, block->states + row * stride);
        advance(ring, &guess, block->inputs + (half + row) * inputs,
                block->states + (half + row) * stride);
    }
    /* Two frames in a row, since the first node reads two frames back. */
    for (size_t row = half, agreed = 0; row < 2 * half; row++) {
        const bool mended =
            advance(ring, cursor, block->inputs + row * inputs, block->states + row * stride);
        agreed = mended ? 0 : agreed + 1;
        if (agreed == 2) {
            memcpy(cursor->previous, guessed, ring->nodes * sizeof *guessed);
            cursor->wrapped = guess.wrapped;
            break;
        }
    }
    return 2 * half;
}

ALWAYS_INLINE void run_with(struct ring_state *state, struct block *block, size_t inputs,
                            bool small)
{
    const size_t nodes = block->shape.nodes;
    struct geometry ring = {nodes,
                            inputs,
                            block->stride,
                            (nodes - 1) / FLOAT_LANES * FLOAT_LANES,
                            .feedback_gain = vfloat_all(state->feedback_gain),
                            vfloat_all(state->bias),
                            state->weights,
                            small};
    vint lanes;
    for (int32_t lane = 0; lane < FLOAT_LANES; lane++)
        lanes[lane] = lane;
    ring.in_use = lanes < (int32_t)(nodes - ring.last);

    struct cursor cursor = {state->previous, state->wrapped};
    const bool split = nodes <= MAX_SPLIT_NODES && block->count >= state->split_frames;
    for (size_t row = split ? run_halves(&ring, &cursor, block) : 0; row < block->count; row++)
        advance(&ring, &cursor, block->inputs + row * inputs, block->states + row * ring.stride);
    state->wrapped = cursor.wrapped;
}

/* A ring is mostly run within a quarter turn, where a sine is half the work. */
static bool stays_small(const struct ring_state *state, const struct block *block)
{
    const float room = SMALL_ANGLE - fabsf(state->feedback_gain) - fabsf(state->bias);
    int beyond = 0; /* no early exit, so that the loop vectorises */
    for (size_t row = 0; row < block->count; row++)
        beyond |= !(fabsf(state->input_gain * block->inputs[row]) <= room);
    return !beyond;
}

static void run(struct ring_state *state, struct block *block)
{
    if (block->shape.inputs != 1)
        run_with(state, block, block->shape.inputs, false);
    else if (stays_small(state, block))
        run_with(state, block, 1, true);
    else
        run_with(state, block, 1, false);
}

const struct ring_kernels SIMD_DEFINE(ring_kernels) = {run};
