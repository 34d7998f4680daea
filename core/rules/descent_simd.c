/* One pass over the weights serves two frames: it adds the last frame's update, and takes this
 * frame's dot product from the weights before that, since
 *
 *   (w + change last).z = w.z + change (last.z)
 *
 * So a frame's sums need not wait for the error of the frame before it. */
#include "core/rules/descent.h"

#include "core/rules/internal.h"
#include "core/simd/vector.h"

/* Independent partial sums, enough to hide the latency of a fused multiply-add. */
#define CHAINS 4
/* Rows of up to this many vectors get straight-line code. */
#define SHORT_ROW 4

struct sums {
    vfloat dot[CHAINS], overlap[CHAINS], power[CHAINS];
};

struct pass {
    const float *features, *last, *scale, *centre;
    float *seen, *weights;
    vfloat change;
};

ALWAYS_INLINE void take_vector(const struct pass *pass, struct sums *sums, size_t i, size_t chain,
                               enum descent_mode mode)
{
    const vfloat last = vfloat_load(pass->last + i), weights = vfloat_load(pass->weights + i);
    vfloat z = vfloat_load(pass->features + i);
    if (mode == DESCENT_STANDARDISED) {
        z = (z - vfloat_load(pass->centre + i)) * vfloat_load(pass->scale + i);
        vfloat_store(pass->seen + i, z);
    }
    sums->dot[chain] = vfloat_fma(weights, z, sums->dot[chain]);
    sums->overlap[chain] = vfloat_fma(last, z, sums->overlap[chain]);
    sums->power[chain] = vfloat_fma(z, z, sums->power[chain]);
    vfloat_store(pass->weights + i, vfloat_fma(pass->change, last, weights));
}

/* The compiler drops whichever sums the caller does not read. */
ALWAYS_INLINE struct sums take_row(const struct pass *pass, size_t vectors, enum descent_mode mode)
{
    struct sums sums = {0};
    size_t vector = 0;
    for (; vector + CHAINS <= vectors; vector += CHAINS)
#pragma GCC unroll 4
        for (size_t chain = 0; chain < CHAINS; chain++)
            take_vector(pass, &sums, (vector + chain) * FLOAT_LANES, chain, mode);
#pragma GCC unroll 4
    for (size_t chain = 0; chain + 1 < CHAINS; chain++)
        if (vector + chain < vectors)
            take_vector(pass, &sums, (vector + chain) * FLOAT_LANES, chain, mode);
    return sums;
}

ALWAYS_INLINE float total(const vfloat chains[CHAINS], size_t vectors)
{
    if (vectors <= 2)
        return vfloat_sum(vectors == 1 ? chains[0] : chains[0] + chains[1]);
    return vfloat_sum((chains[0] + chains[1]) + (chains[2] + chains[3]));
}

/* What all targets share in a frame. */
struct frame {
    float overlap, gain, constant;
    const float *targets;
    float *outputs;
};

ALWAYS_INLINE void finish_target(const struct frame *frame, size_t target, float dot,
                                 float *intercept, float *change)
{
    const float output = (dot + *intercept) + *change * frame->overlap;
    *intercept += *change * frame->constant;
    frame->outputs[target] = output;
    *change =
        frame->gain * ((frame->targets ? frame->targets[target] : nearest_symbol(output)) - output);
}

ALWAYS_INLINE void learn_other_targets(const struct descent *descent, const struct frame *frame,
                                       struct pass pass, size_t vectors)
{
    for (size_t target = 1; target < descent->targets; target++) {
        pass.weights += row_stride(descent->features);
        pass.change = vfloat_all(descent->changes[target]);
        const struct sums sums = take_row(&pass, vectors, DESCENT_FLAT);
        finish_target(frame, target, total(sums.dot, vectors), &descent->intercepts[target],
                      &descent->changes[target]);
    }
}

ALWAYS_INLINE size_t learn_rows(struct descent *shared, const struct batch *batch, size_t vectors,
                                enum descent_mode mode)
{
    const struct descent descent = *shared;
    const size_t count = batch->count;
    struct pass pass = {batch->features, descent.last,  descent.scale,
                        descent.centre,  descent.spare, descent.weights};
    struct frame frame = {0, descent.gain.flat, descent.constant, batch->targets, batch->outputs};
    float intercept = descent.intercepts[0], change = descent.changes[0], power = 0;
    size_t row = 0;
    for (; row < count && (mode == DESCENT_FLAT || power <= descent.gain.outlier); row++) {
        pass.change = vfloat_all(change);
        const struct sums sums = take_row(&pass, vectors, mode);
        frame.overlap = total(sums.overlap, vectors) + descent.constant;
        if (mode != DESCENT_FLAT) {
            power = total(sums.power, vectors) + descent.constant;
            frame.gain = power > descent.gain.knee ? descent.gain.rate / power : descent.gain.flat;
        }
        finish_target(&frame, 0, total(sums.dot, vectors), &intercept, &change);

        const float *z = mode == DESCENT_STANDARDISED ? pass.seen : pass.features;
        if (__builtin_expect(descent.targets > 1, 0))
            learn_other_targets(&descent, &frame,
                                (struct pass){z, pass.last, .weights = descent.weights}, vectors);
        pass.seen = (float *)pass.last;
        pass.last = z;
        pass.features += row_stride(descent.features);
        frame.outputs += descent.targets;
        frame.targets = frame.targets ? frame.targets + descent.targets : NULL;
    }

    descent.intercepts[0] = intercept;
    descent.changes[0] = change;
    shared->last_power = power;
    for (size_t i = 0; pass.last != descent.last && i < vectors * FLOAT_LANES; i += FLOAT_LANES)
        vfloat_store(descent.last + i, vfloat_load(pass.last + i));
    return row;
}

ALWAYS_INLINE size_t learn_in_mode(struct descent *descent, const struct batch *batch,
                                   enum descent_mode mode)
{
    const size_t vectors = (descent->features + FLOAT_LANES - 1) / FLOAT_LANES;
    if (vectors > SHORT_ROW)
        return learn_rows(descent, batch, vectors, mode);
    switch (vectors) {
    case 4:
        return learn_rows(descent, batch, 4, mode);
    case 3:
        return learn_rows(descent, batch, 3, mode);
    case 2:
        return learn_rows(descent, batch, 2, mode);
    default:
        return learn_rows(descent, batch, 1, mode);
    }
}

static size_t learn(struct descent *descent, const struct batch *batch)
{
    switch (descent->mode) {
    case DESCENT_FLAT:
        return learn_in_mode(descent, batch, DESCENT_FLAT);
    case DESCENT_RAW:
        return learn_in_mode(descent, batch, DESCENT_RAW);
    default:
        return learn_in_mode(descent, batch, DESCENT_STANDARDISED);
    }
}

static void sample(struct moving_moments *moments, const float *features, double weight)
{
    const struct moving_moments m = *moments;
    for (size_t i = 0; i < m.features; i += DOUBLE_LANES) {
        const vdouble mean = vdouble_load(m.mean + i), reach = vdouble_load(m.reach + i);
        const vdouble distance =
            -vdouble_min(reach, -vdouble_min(reach, vdouble_widen(features + i) - mean));
        const vdouble move = distance * weight;
        vdouble_store(m.mean + i, mean + move);
        vdouble_store(m.variance + i,
                      vdouble_fma(distance, move, vdouble_load(m.variance + i)) * (1 - weight));
    }
}

const struct descent_kernels SIMD_DEFINE(descent_kernels) = {learn, sample};
