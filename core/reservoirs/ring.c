#include "core/reservoirs/ring.h"

#include <math.h>
#include <string.h>

#include "core/random.h"

struct ring {
    struct reservoir reservoir;
    const struct ring_kernels *kernels;
    struct ring_state state;
};

static struct ring *ring_of(const struct reservoir *reservoir)
{
    return CONTAINER_OF(reservoir, struct ring, reservoir);
}

static void ring_run(struct reservoir *reservoir, struct block *block)
{
    struct ring *ring = ring_of(reservoir);
    ring->kernels->run(&ring->state, block);
}

static void ring_take_over(struct reservoir *reservoir, const struct reservoir *old)
{
    struct ring_state *state = &ring_of(reservoir)->state;
    const struct ring_state *from = &ring_of(old)->state;
    memcpy(state->previous, from->previous, reservoir->nodes * sizeof *state->previous);
    state->wrapped = from->wrapped;
}

static void ring_rest(struct reservoir *reservoir)
{
    struct ring_state *state = &ring_of(reservoir)->state;
    memset(state->previous, 0, reservoir->nodes * sizeof *state->previous);
    state->wrapped = 0;
}

void ring_mask(uint64_t seed, size_t input, size_t nodes, float *mask)
{
    random_uniform(random_fork(random_stream(seed, "mask"), input), 0, nodes, mask);
}

/* Several times the frames in which a difference in the states shrinks below rounding. */
static size_t frames_worth_splitting(double feedback_gain)
{
    const double bits_a_frame = -log2(fabs(feedback_gain));
    return bits_a_frame > 0.01 ? (size_t)(16 + 4 * 32 / bits_a_frame) : SIZE_MAX;
}

struct reservoir *ring_new(const struct ring_settings *settings, size_t inputs, uint64_t seed)
{
    static const struct reservoir_ops ops = {ring_run, ring_take_over, ring_rest};
    const size_t stride = row_stride(settings->nodes);
    struct ring *ring = NEW_OWNER(struct ring);
    ring->reservoir = (struct reservoir){&ops, settings->nodes};
    ring->kernels = SIMD_PICK(ring_kernels);
    ring->state = (struct ring_state){
        .feedback_gain = (float)settings->feedback_gain,
        .input_gain = (float)settings->input_gain,
        .bias = (float)settings->bias,
        .split_frames = frames_worth_splitting(settings->feedback_gain),
        .weights = OWNED_ARRAY(ring, float, (inputs * stride)),
        .previous = OWNED_ARRAY(ring, float, stride),
    };
    for (size_t input = 0; input < inputs; input++) {
        float *weights = ring->state.weights + input * stride;
        ring_mask(seed, input, settings->nodes, weights);
        for (size_t node = 0; node < settings->nodes; node++)
            weights[node] *= (float)settings->input_gain;
    }
    return &ring->reservoir;
}
