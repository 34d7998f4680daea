/* A frame's dot product is taken from weights that still lack the update of the frame before it:
 *
 *   (w + change last).z = w.z + change (last.z)
 *
 * So it need not wait for that frame's error, and one pass over the weights can serve two frames
 * with the very arithmetic that two passes would do. */
#include "core/rules/descent.h"

#include "core/rules/internal.h"
#include "core/simd/vector.h"

/* Rows of up to this many vectors get straight-line code. */
#define SHORT_ROW 4
/* Each sum is made in this many parts, unless other sums already hide its latency. */
#define CHAINS 2

/* Known at compile time, but for the `vectors` of a long row. */
struct shape {
    enum descent_mode mode;
    size_t vectors, chains;
    size_t frames; /* in this pass: 1 or 2 */
};

struct pass {
    const float *features[2], *last[2], *scale, *centre;
    float *seen[2], *weights;
};

struct sums {
    vfloat dot[CHAINS], overlap[CHAINS], power[CHAINS];
};

/* What all targets share in a frame. */
struct frame {
    float overlap, gain;
    const float *targets;
    float *outputs;
};

/* Left to itself, the compiler loads a vector again for each use, and loads are the bound. */
ALWAYS_INLINE vfloat load_once(const float *from)
{
    vfloat value = vfloat_load(from);
    KEEP_IN_REGISTER(value);
    return value;
}

ALWAYS_INLINE void take_vector(const struct pass *pass, const struct lagging *lagging,
                               struct sums *sums, size_t i, size_t chain, struct shape shape)
{
    vfloat weights = vfloat_load(pass->weights + i), scale = {0}, centre = {0};
    const vfloat last[2] = {vfloat_load(pass->last[0] + i), load_once(pass->last[1] + i)};
    if (shape.mode == DESCENT_STANDARDISED) {
        scale = load_once(pass->scale + i);
        centre = load_once(pass->centre + i);
    }
    vfloat before = last[1];
#pragma GCC unroll 2
    for (size_t k = 0; k < shape.frames; k++) {
        vfloat z = load_once(pass->features[k] + i);
        if (shape.mode == DESCENT_STANDARDISED) {
            z = (z - centre) * scale;
            vfloat_store(pass->seen[k] + i, z);
        }
        weights = vfloat_fma(vfloat_all(lagging->changes[k]), last[k], weights);
        sums[k].dot[chain] = vfloat_fma(weights, z, sums[k].dot[chain]);
        sums[k].overlap[chain] = vfloat_fma(before, z, sums[k].overlap[chain]);
        sums[k].power[chain] = vfloat_fma(z, z, sums[k].power[chain]);
        before = z;
    }
    vfloat_store(pass->weights + i, weights);
}

/* The compiler drops whichever sums the caller does not read. */
ALWAYS_INLINE void take_row(const struct pass *pass, const struct lagging *lagging,
                            struct sums *sums, struct shape shape)
{
    const size_t end = shape.vectors * FLOAT_LANES;
    size_t i = 0;
    sums[0] = sums[1] = (struct sums){0};
    for (; i + shape.chains * FLOAT_LANES <= end; i += shape.chains * FLOAT_LANES) {
        take_vector(pass, lagging, sums, i, 0, shape);
        if (shape.chains > 1)
            take_vector(pass, lagging, sums, i + FLOAT_LANES, 1, shape);
    }
    if (shape.chains > 1 && i < end)
        take_vector(pass, lagging, sums, i, 0, shape);
}

ALWAYS_INLINE float total(const vfloat chains[CHAINS], struct shape shape)
{
    return vfloat_sum(shape.chains > 1 ? chains[0] + chains[1] : chains[0]);
}

ALWAYS_INLINE void finish_frame(const struct frame *frame, size_t target, float dot, float constant,
                                struct lagging *lagging)
{
    const float newest = lagging->changes[1];
    const float output = dot + (lagging->intercept + newest * frame->overlap);
    const float wanted = frame->targets ? frame->targets[target] : nearest_symbol(output);
    frame->outputs[target] = output;
    *lagging = (struct lagging){{newest, frame->gain * (wanted - output)},
                                lagging->intercept + newest * constant};
}

ALWAYS_INLINE float gain_for(const struct descent *descent, float power, const float *features)
{
    if (__builtin_expect(power > descent->gain.outlier, 0) && descent->outliers->count++ == 0)
        for (size_t i = 0; i < descent->features; i += FLOAT_LANES)
            vfloat_store(descent->outliers->first + i, vfloat_load(features + i));
    return descent->gain.rate / (power > descent->gain.knee ? power : descent->gain.below);
}

ALWAYS_INLINE void learn_other_targets(const struct descent *descent, const struct frame *frames,
                                       struct pass pass, struct shape shape)
{
    shape.mode = DESCENT_FLAT;
    shape.chains = CHAINS;
    for (size_t target = 1; target < descent->targets; target++) {
        struct lagging lagging = descent->lagging[target];
        struct sums sums[2];
        pass.weights += row_stride(descent->features);
        take_row(&pass, &lagging, sums, shape);
#pragma GCC unroll 2
        for (size_t k = 0; k < shape.frames; k++)
            finish_frame(&frames[k], target, total(sums[k].dot, shape), descent->constant,
                         &lagging);
        descent->lagging[target] = lagging;
    }
}

/* Raw frames are not copied: `last` points into the batch for as long as that lasts. */
ALWAYS_INLINE void learn_pass(struct descent *descent, struct lagging *lagging,
                              const struct batch *batch, size_t row, struct shape shape)
{
    const size_t stride = row_stride(descent->features), targets = descent->targets;
    const bool standardised = shape.mode == DESCENT_STANDARDISED;
    float *const *seen = targets > 1 ? descent->spare : descent->last;
    struct pass pass = {
        {batch->features + row * stride, batch->features + (row + 1) * stride},
        {descent->last[0], descent->last[1]},
        descent->scale,
        descent->centre,
        {seen[0], seen[1]},
        descent->weights,
    };
    struct sums sums[2];
    struct frame frames[2];
    take_row(&pass, lagging, sums, shape);
#pragma GCC unroll 2
    for (size_t k = 0; k < shape.frames; k++) {
        frames[k] = (struct frame){
            total(sums[k].overlap, shape) + descent->constant,
            shape.mode == DESCENT_FLAT
                ? descent->gain.rate
                : gain_for(descent, total(sums[k].power, shape) + descent->constant,
                           pass.features[k]),
            batch->targets ? batch->targets + (row + k) * targets : NULL,
            batch->outputs + (row + k) * targets,
        };
        finish_frame(&frames[k], 0, total(sums[k].dot, shape), descent->constant, lagging);
        if (standardised) {
            pass.features[k] = pass.seen[k];
            descent->spare[k] = descent->last[0];
        }
        descent->last[0] = descent->last[1];
        descent->last[1] = (float *)pass.features[k];
    }
    if (targets > 1)
        learn_other_targets(descent, frames, pass, shape);
}

ALWAYS_INLINE void keep_raw_frames(struct descent *descent, const struct batch *batch,
                                   size_t vectors)
{
    for (size_t row = batch->count - min_count(batch->count, 2); row < batch->count; row++) {
        const float *features = batch->features + row * row_stride(descent->features);
        float *oldest = descent->last[0];
        for (size_t i = 0; i < vectors * FLOAT_LANES; i += FLOAT_LANES)
            vfloat_store(oldest + i, load_once(features + i));
        descent->last[0] = descent->last[1];
        descent->last[1] = oldest;
    }
}

/* It works on copies, which the compiler knows that no store of a weight can change. */
ALWAYS_INLINE void learn_rows(struct descent *shared, const struct batch *given,
                              enum descent_mode mode, size_t vectors, size_t chains)
{
    const struct batch batch = *given;
    struct descent descent = *shared;
    struct lagging lagging = descent.lagging[0];
    size_t row = 0;
    for (; row + 2 <= batch.count; row += 2)
        learn_pass(&descent, &lagging, &batch, row, (struct shape){mode, vectors, chains, 2});
    if (row < batch.count)
        learn_pass(&descent, &lagging, &batch, row, (struct shape){mode, vectors, chains, 1});

    descent.lagging[0] = lagging;
    if (mode != DESCENT_STANDARDISED)
        keep_raw_frames(shared, &batch, vectors);
    for (size_t k = 0; k < 2 && mode == DESCENT_STANDARDISED; k++) {
        shared->last[k] = descent.last[k];
        shared->spare[k] = descent.spare[k];
    }
}

ALWAYS_INLINE void learn_in_mode(struct descent *descent, const struct batch *batch,
                                 enum descent_mode mode)
{
    const size_t vectors = (descent->features + FLOAT_LANES - 1) / FLOAT_LANES;
    if (vectors > SHORT_ROW)
        learn_rows(descent, batch, mode, vectors, mode == DESCENT_STANDARDISED ? 1 : CHAINS);
    else
        learn_rows(descent, batch, mode, vectors, CHAINS);
}

static void learn(struct descent *descent, const struct batch *batch)
{
    if (descent->mode == DESCENT_FLAT)
        learn_in_mode(descent, batch, DESCENT_FLAT);
    else if (descent->mode == DESCENT_RAW)
        learn_in_mode(descent, batch, DESCENT_RAW);
    else
        learn_in_mode(descent, batch, DESCENT_STANDARDISED);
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
