/* A frame's dot product is taken from weights that still lack the update of the frame before it:
 *
 *   (w + change last).z = w.z + change (last.z)
 *
 * So it need not wait for that frame's error, and one pass over the weights can serve two frames
 * with the very arithmetic that two passes would do. */
#include "core/rules/descent.h"

#include <string.h>

#include "core/rules/internal.h"
#include "core/simd/vector.h"

/* Up to so many vectors, the next frame overlaps with this one, and a row is summed in one piece.
 */
#define SHORT_ROW 12
/* Floats. The processor does not see by itself that short rows follow each other. */
#define PREFETCH_AHEAD 1024
/* With more features, the seven rows of a pass outgrow the first-level cache. */
#define CACHED_ROW 1200
/* More than a few targets go in groups, which share the loading of the frames. */
#define FEW_TARGETS 8
#define TARGETS_AT_ONCE (FLOAT_LANES / 4)

/* Known at compile time. */
struct shape {
    enum descent_mode mode;
    size_t frames, targets; /* in this pass: up to 2, and up to TARGETS_AT_ONCE */
    bool keeps;             /* it stores the frames as it saw them */
};

struct pass {
    const float *features[2], *last[2], *scale, *centre;
    float *seen[2], *weights;
    size_t stride, width;
    bool backwards;
};

struct dot_products {
    vfloat dot[TARGETS_AT_ONCE], overlap, power;
};

/* What all targets share in a frame. */
struct frame {
    float overlap, gain;
    const float *targets;
    float *outputs;
};

/* A pair of frames leaves two updates owed, and so begins with the older one of the pair before. */
ALWAYS_INLINE void take_vector(const struct pass *pass, const struct lagging *lagging,
                               struct dot_products *sums, size_t i, struct shape shape)
{
    vfloat weights[TARGETS_AT_ONCE];
    for (size_t t = 0; t < shape.targets; t++)
        weights[t] = vfloat_load(pass->weights + t * pass->stride + i);
    const vfloat newer = vfloat_load_once(pass->last[1] + i);
    const vfloat older = shape.frames == 2 ? vfloat_load(pass->last[0] + i) : newer;
    vfloat z[2], scale = {0}, centre = {0};
    if (shape.mode == DESCENT_STANDARDISED) {
        scale = vfloat_load_once(pass->scale + i);
        centre = vfloat_load_once(pass->centre + i);
    }
#pragma GCC unroll 2
    for (size_t k = 0; k < shape.frames; k++) {
        z[k] = vfloat_load_once(pass->features[k] + i);
        if (shape.mode == DESCENT_STANDARDISED)
            z[k] = (z[k] - centre) * scale;
        if (shape.keeps)
            vfloat_store(pass->seen[k] + i, z[k]);
        sums[k].overlap = vfloat_fma(k ? z[0] : newer, z[k], sums[k].overlap);
        sums[k].power = vfloat_fma(z[k], z[k], sums[k].power);
    }
#pragma GCC unroll 4
    for (size_t t = 0; t < shape.targets; t++) {
        if (shape.frames == 2)
            weights[t] = vfloat_fma(vfloat_all(lagging[t].older), older, weights[t]);
        sums[0].dot[t] = vfloat_fma(weights[t], z[0], sums[0].dot[t]);
        weights[t] = vfloat_fma(vfloat_all(lagging[t].change), newer, weights[t]);
        if (shape.frames == 2)
            sums[1].dot[t] = vfloat_fma(weights[t], z[1], sums[1].dot[t]);
        vfloat_store(pass->weights + t * pass->stride + i, weights[t]);
    }
}

/* The compiler drops whichever sums the caller does not read. */
ALWAYS_INLINE void take_span(const struct pass *pass, const struct lagging *lagging,
                             struct dot_products *sums, size_t from, size_t to, struct shape shape)
{
#pragma GCC unroll 1
    for (size_t i = from; i < to; i += FLOAT_LANES)
        take_vector(pass, lagging, sums, i, shape);
}

/* The halves of a long row are summed apart, so their order changes no bit. With few sums to make
 * they run abreast, which hides their latency. Otherwise they run in turn, and a pass begins with
 * the half that the last one left in the cache. */
ALWAYS_INLINE void take_row(const struct pass *pass, const struct lagging *lagging,
                            struct dot_products *sums, struct shape shape)
{
    const size_t end = pass->width, half = end / (2 * FLOAT_LANES) * FLOAT_LANES;
    struct dot_products others[2];
    sums[0] = sums[1] = others[0] = others[1] = (struct dot_products){0};
    if (end <= SHORT_ROW * FLOAT_LANES) {
#pragma GCC unroll 1
        for (size_t i = 0; i < end; i += FLOAT_LANES) {
            if (shape.frames == 2)
                __builtin_prefetch(pass->features[0] + 2 * i + PREFETCH_AHEAD);
            take_vector(pass, lagging, sums, i, shape);
        }
        return;
    }
    if (shape.frames == 1 || shape.mode == DESCENT_FLAT) {
        for (size_t i = 0; i < half; i += FLOAT_LANES) {
            take_vector(pass, lagging, sums, i, shape);
            take_vector(pass, lagging, others, half + i, shape);
        }
        take_span(pass, lagging, others, 2 * half, end, shape);
    } else {
        const bool back = pass->backwards;
        take_span(pass, lagging, sums, back ? half : 0, back ? end : half, shape);
        take_span(pass, lagging, others, back ? 0 : half, back ? half : end, shape);
    }
    for (size_t k = 0; k < shape.frames; k++) {
        sums[k].dot[0] += others[k].dot[0];
        sums[k].overlap += others[k].overlap;
        sums[k].power += others[k].power;
    }
}

ALWAYS_INLINE void finish_frame(const struct descent *descent, const struct frame *frame,
                                size_t target, float dot, float constant, struct lagging *lagging)
{
    const float newest = lagging->change;
    const float output = dot + (lagging->intercept + newest * frame->overlap);
    const float wanted = __builtin_expect(frame->targets != NULL, 1)
                             ? frame->targets[target]
                             : alphabet_nearest(descent->symbols, output);
    frame->outputs[target] = output;
    *lagging = (struct lagging){newest, frame->gain * (wanted - output),
                                lagging->intercept + newest * constant};
}

/* Without a branch, which would go either way at random. */
ALWAYS_INLINE float float_clamp(float value, float low, float high)
{
    float raised = value > low ? value : low;
    KEEP_IN_REGISTER(raised);
    return raised < high ? raised : high;
}

ALWAYS_INLINE float gain_for(const struct descent *descent, float power, const float *features)
{
    const struct gain_curve *curve = &descent->gain;
    if (__builtin_expect(power <= curve->outlier, 1))
        return curve->rate / float_clamp(power, curve->low, curve->high);
    if (descent->outliers->count++ == 0)
        for (size_t i = 0; i < descent->features; i += FLOAT_LANES)
            vfloat_store(descent->outliers->first + i, vfloat_load(features + i));
    return curve->rate / power;
}

/* Leaves the group's dot products where its outputs will be. Their lanes are summed together. */
ALWAYS_INLINE void take_group(const struct descent *descent, const struct frame *frames,
                              struct pass pass, size_t first, size_t count)
{
    struct lagging lagging[TARGETS_AT_ONCE];
    struct dot_products sums[2] = {0};
    for (size_t t = 0; t < TARGETS_AT_ONCE; t++)
        lagging[t] = descent->lagging[first + t];
    pass.weights += first * pass.stride;
    take_span(&pass, lagging, sums, 0, pass.width,
              (struct shape){DESCENT_FLAT, count, TARGETS_AT_ONCE});
    vfloat dots[2 * TARGETS_AT_ONCE];
#pragma GCC unroll 8
    for (size_t i = 0; i < 2 * TARGETS_AT_ONCE; i++)
        dots[i] = sums[i / TARGETS_AT_ONCE].dot[i % TARGETS_AT_ONCE];
#pragma GCC unroll 4
    for (size_t left = TARGETS_AT_ONCE; left; left /= 2)
        for (size_t i = 0; i < left; i++)
            dots[i] = vfloat_pair_sums(dots[2 * i], dots[2 * i + 1]);
    const vfloat totals = vfloat_pair_sums(dots[0], dots[0]);
    for (size_t k = 0; k < count; k++)
        for (size_t t = 0; t < TARGETS_AT_ONCE; t++)
            frames[k].outputs[first + t] = totals[k * TARGETS_AT_ONCE + t];
}

/* Takes the targets from 1 on, through `count` frames that the first has seen. */
ALWAYS_INLINE void learn_other_targets(const struct descent *descent, const struct frame *frames,
                                       struct pass pass, size_t count)
{
    const size_t targets = descent->targets;
    const float constant = descent->constant;
    struct lagging *const all = descent->lagging;
    size_t target = 1;
    for (; targets > FEW_TARGETS && target + TARGETS_AT_ONCE <= targets; target += TARGETS_AT_ONCE)
        take_group(descent, frames, pass, target, count);
#pragma GCC unroll 2
    for (size_t k = 0; k < count; k++)
        for (size_t t = 1; t < target; t++)
            finish_frame(descent, &frames[k], t, frames[k].outputs[t], constant, &all[t]);
    for (; target < targets; target++) {
        struct lagging lagging = all[target];
        struct dot_products sums[2];
        pass.weights = descent->weights + target * pass.stride;
        take_row(&pass, &lagging, sums, (struct shape){DESCENT_FLAT, count, 1});
#pragma GCC unroll 2
        for (size_t k = 0; k < count; k++)
            finish_frame(descent, &frames[k], target, vfloat_sum(sums[k].dot[0]), constant,
                         &lagging);
        all[target] = lagging;
    }
}

/* Unless it keeps the frames, `last` points into the batch for as long as that lasts. */
ALWAYS_INLINE void learn_pass(struct descent *descent, struct lagging *lagging,
                              const struct batch *batch, size_t row, struct shape shape,
                              bool several)
{
    const size_t stride = row_stride(descent->features), targets = several ? descent->targets : 1;
    /* Other targets still need the last frames. */
    float *const *seen = several ? descent->spare : descent->last + 2 - shape.frames;
    struct pass pass = {
        {batch->features + row * stride, batch->features + (row + 1) * stride},
        {descent->last[0], descent->last[1]},
        descent->scale,
        descent->centre,
        {seen[0], seen[shape.frames - 1]},
        descent->weights,
        stride,
        descent->features,
        stride > CACHED_ROW && row & 2,
    };
    struct dot_products sums[2];
    struct frame frames[2];
    take_row(&pass, lagging, sums, shape);
#pragma GCC unroll 2
    for (size_t k = 0; k < shape.frames; k++) {
        frames[k] = (struct frame){
            vfloat_sum(sums[k].overlap) + descent->constant,
            shape.mode == DESCENT_FLAT
                ? descent->gain.rate
                : gain_for(descent, vfloat_sum(sums[k].power) + descent->constant,
                           pass.features[k]),
            batch->targets ? batch->targets + (row + k) * targets : NULL,
            batch->outputs + (row + k) * targets,
        };
        finish_frame(descent, &frames[k], 0, vfloat_sum(sums[k].dot[0]), descent->constant,
                     lagging);
        float **const last = &descent->last[2 - shape.frames + k];
        if (several) {
            descent->spare[k] = *last;
            pass.features[k] = *last = pass.seen[k];
        } else if (!shape.keeps) {
            *last = (float *)pass.features[k];
        }
    }
    if (several)
        learn_other_targets(descent, frames, pass, shape.frames);
}

NEVER_INLINE void pay_older(const struct descent *descent)
{
    const size_t width = descent->features;
    const float *older = descent->last[0];
    for (size_t target = 0; target < descent->targets; target++) {
        float *weights = descent->weights + target * row_stride(width);
        const vfloat change = vfloat_all(descent->lagging[target].older);
        for (size_t i = 0; i < width; i += FLOAT_LANES)
            vfloat_store(weights + i,
                         vfloat_fma(change, vfloat_load(older + i), vfloat_load(weights + i)));
    }
}

ALWAYS_INLINE void learn_pairs(struct descent *descent, const struct batch *batch, size_t first,
                               size_t end, enum descent_mode mode, bool several)
{
    const struct shape shape = {mode, 2, 1, .keeps = mode == DESCENT_STANDARDISED};
    for (size_t target = 0; target < (several ? descent->targets : 1); target++)
        descent->lagging[target].older = 0;
    struct lagging lagging = descent->lagging[0];
    float *const own[2] = {descent->last[0], descent->last[1]};
    for (size_t row = first; row < end; row += 2)
        learn_pass(descent, &lagging, batch, row, shape, several);
    descent->lagging[0] = lagging;
    pay_older(descent);
    if (!shape.keeps) {
        descent->last[0] = own[0];
        descent->last[1] = memcpy(own[1], descent->last[1], descent->features * sizeof(float));
    }
}

ALWAYS_INLINE void learn_one(struct descent *descent, const struct batch *batch, size_t row,
                             enum descent_mode mode, bool several)
{
    struct lagging lagging = descent->lagging[0];
    learn_pass(descent, &lagging, batch, row, (struct shape){mode, 1, 1, .keeps = true}, several);
    descent->lagging[0] = lagging;
}

/* Each is a function of its own, since one that held them all takes minutes to sanitize. */
#define LEARNER(name, mode, several) \
    static void name##_pairs(struct descent *restrict descent, const struct batch *restrict batch, \
                             size_t first, size_t end) \
    { \
        learn_pairs(descent, batch, first, end, mode, several); \
    } \
    static void name##_one(struct descent *restrict descent, const struct batch *restrict batch, \
                           size_t row) \
    { \
        learn_one(descent, batch, row, mode, several); \
    }

LEARNER(flat, DESCENT_FLAT, false)
LEARNER(raw, DESCENT_RAW, false)
LEARNER(standardised, DESCENT_STANDARDISED, false)
LEARNER(general, DESCENT_STANDARDISED, true)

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

const struct descent_kernels SIMD_DEFINE(descent_kernels) = {
    {[DESCENT_FLAT] = {flat_pairs, flat_one},
     [DESCENT_RAW] = {raw_pairs, raw_one},
     [DESCENT_STANDARDISED] = {standardised_pairs, standardised_one}},
    {general_pairs, general_one},
    sample,
};
