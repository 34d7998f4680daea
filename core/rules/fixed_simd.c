/* Integer sums are exact in any order, so the compiler may vectorise these loops as it likes. */
#include "core/rules/fixed.h"
#include "core/rules/internal.h"
#include "core/simd/vector.h"

ALWAYS_INLINE int32_t product(int16_t a, int16_t b)
{
    return (a * b + FIXED_ONE / 2) >> FIXED_POINT_BITS;
}

ALWAYS_INLINE int16_t saturate(int32_t value)
{
    const int32_t low = value > INT16_MIN ? value : INT16_MIN;
    return (int16_t)(low < INT16_MAX ? low : INT16_MAX);
}

/* A product has 20 bits, so this many of them fit 32. */
#define SAFE_TERMS 2048

static int16_t output_of(const int16_t *weights, const int16_t *frame, size_t count, int64_t sum)
{
    for (size_t first = 0; first < count; first += SAFE_TERMS) {
        const size_t end = min_count(count, first + SAFE_TERMS);
        int32_t part = 0;
        for (size_t i = first; i < end; i++)
            part += product(weights[i], frame[i]);
        sum += part;
    }
    return (int16_t)(sum < INT16_MIN ? INT16_MIN : sum > INT16_MAX ? INT16_MAX : sum);
}

static void run(const struct fixed_state *state, const struct batch *batch, int16_t step)
{
    const size_t stride = row_stride(state->features);
    int16_t *restrict frame = state->frame;
    for (size_t row = 0, at = 0; row < batch->count; row++) {
        for (size_t i = 0; i < stride; i++)
            frame[i] = fixed_from_real(batch->features[row * stride + i]);
        for (size_t target = 0; target < state->targets; target++, at++) {
            int16_t *restrict weights = state->weights + target * stride;
            int16_t *intercept = &state->intercepts[target];
            const int16_t output = output_of(weights, frame, stride, *intercept);
            batch->outputs[at] = (float)output / FIXED_ONE;
            if (!step)
                continue;
            const float wanted = batch->targets
                                     ? batch->targets[at]
                                     : alphabet_nearest(batch->symbols, batch->outputs[at]);
            const int16_t error = saturate(fixed_from_real(wanted) - output);
            const int16_t change = saturate(product(step, error));
            for (size_t i = 0; i < stride; i++)
                weights[i] = saturate(weights[i] + product(change, frame[i]));
            *intercept = saturate(*intercept + product(change, state->constant));
        }
    }
}

const struct fixed_kernels SIMD_DEFINE(fixed_kernels) = {run};
