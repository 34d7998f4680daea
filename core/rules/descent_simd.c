/* A frame's dot product is taken from weights that still lack the update of the frame before it:
 *
 *   (w + change last).z = w.z + change (last.z)
 *
 * So it need not wait for that frame's error, and one pass over the weights can serve two frames
 * with the very arithmetic that two passes would do. */
#include "core/rules/descent.h"

#include "core/rules/internal.h"
#include "core/simd/vector.h"

/* Each sum is made in this many parts, to hide its latency. A long row with more sums to make has
 * enough other work for that, and too few registers. */
#define CHAINS 2
#define SHORT_ROW 4 /* vectors */
/* More than a few targets go in groups, which share the loading of the frames. */
#define FEW_TARGETS 8
#define TARGETS_AT_ONCE (FLOAT_LANES / 4)

/* All but `vectors` are known at compile time. */
struct shape {
    enum descent_mode mode;
    size_t vectors, chains;
    size_t frames, targets; /* in this pass: up to 2, and up to TARGETS_AT_ONCE */
};

struct pass {
    const float *features[2], *last[2], *scale, *centre;
    float *seen[2], *weights;
    size_t stride;
};

struct dot_products {
    vfloat dot[TARGETS_AT_ONCE][CHAINS], overlap[CHAINS], power[CHAINS];
};

/* What all targets share in a frame. */
struct frame {
    float overlap, gain;
    const float *targets;
    float *outputs;
};

ALWAYS_INLINE void take_vector(const struct pass *pass, const struct lagging *lagging,
                               struct dot_products *sums, size_t i, size_t chain,
                               struct shape shape)
{
    vfloat weights[TARGETS_AT_ONCE], scale = {0}, centre = {0};
    for (size_t t = 0; t < shape.targets; t++)
        weights[t] = vfloat_load(pass->weights + t * pass->stride + i);
    const vfloat last[2] = {vfloat_load(pass->last[0] + i), vfloat_load_once(pass->last[1] + i)};
    if (shape.mode == DESCENT_STANDARDISED) {
        scale = vfloat_load_once(pass->scale + i);
        centre = vfloat_load_once(pass->centre + i);
    }
    vfloat before = last[1];
#pragma GCC unroll 2
    for (size_t k = 0; k < shape.frames; k++) {
        vfloat z = vfloat_load_once(pass->features[k] + i);
        if (shape.mode == DESCENT_STANDARDISED) {
            z = (z - centre) * scale;
            vfloat_store(pass->seen[k] + i, z);
        }
#pragma GCC unroll 4
        for (size_t t = 0; t < shape.targets; t++) {
            weights[t] = vfloat_fma(vfloat_all(lagging[t].changes[k]), last[k], weights[t]);
            sums[k].dot[t][chain] = vfloat_fma(weights[t], z, sums[k].dot[t][chain]);
        }
        sums[k].overlap[chain] = vfloat_fma(before, z, sums[k].overlap[chain]);
        sums[k].power[chain] = vfloat_fma(z, z, sums[k].power[chain]);
        before = z;
    }
    for (size_t t = 0; t < shape.targets; t++)
        vfloat_store(pass->weights + t * pass->stride + i, weights[t]);
}

/* The compiler drops whichever sums the caller does not read. */
ALWAYS_INLINE void take_row(const struct pass *pass, const struct lagging *lagging,
                            struct dot_products *sums, struct shape shape)
{
    const size_t end = shape.vectors * FLOAT_LANES;
    size_t i = 0;
    sums[0] = sums[1] = (struct dot_products){0};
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

ALWAYS_INLINE void finish_frame(const struct descent *descent, const struct frame *frame,
                                size_t target, float dot, float constant, struct lagging *lagging)
{
    const float newest = lagging->changes[1];
    const float output = dot + (lagging->intercept + newest * frame->overlap);
    const float wanted = __builtin_expect(frame->targets != NULL, 1)
                             ? frame->targets[target]
                             : alphabet_nearest(descent->symbols, output);
    frame->outputs[target] = output;
    *lagging = (struct lagging){{newest, frame->gain * (wanted - output)},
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
                              struct pass pass, size_t first, struct shape shape)
{
    struct lagging lagging[TARGETS_AT_ONCE];
    struct dot_products sums[2];
    for (size_t t = 0; t < TARGETS_AT_ONCE; t++)
        lagging[t] = descent->lagging[first + t];
    pass.weights += first * pass.stride;
    take_row(&pass, lagging, sums,
             (struct shape){DESCENT_FLAT, shape.vectors, 1, shape.frames, TARGETS_AT_ONCE});
    vfloat dots[2 * TARGETS_AT_ONCE];
#pragma GCC unroll 8
    for (size_t i = 0; i < 2 * TARGETS_AT_ONCE; i++)
        dots[i] = sums[i / TARGETS_AT_ONCE].dot[i % TARGETS_AT_ONCE][0];
#pragma GCC unroll 4
    for (size_t left = TARGETS_AT_ONCE; left; left /= 2)
        for (size_t i = 0; i < left; i++)
            dots[i] = vfloat_pair_sums(dots[2 * i], dots[2 * i + 1]);
    const vfloat totals = vfloat_pair_sums(dots[0], dots[0]);
    for (size_t k = 0; k < shape.frames; k++)
        for (size_t t = 0; t < TARGETS_AT_ONCE; t++)
            frames[k].outputs[first + t] = totals[k * TARGETS_AT_ONCE + t];
}

/* Takes the targets from 1 on, in whole groups. Returns the first one that is left. */
ALWAYS_INLINE size_t learn_groups(const struct descent *descent, const struct frame *frames,
                                  struct pass pass, struct shape shape)
{
    struct lagging *lagging = descent->lagging;
    const float constant = descent->constant;
    size_t end = 1;
    for (; end + TARGETS_AT_ONCE <= descent->targets; end += TARGETS_AT_ONCE)
        take_group(descent, frames, pass, end, shape);
    for (size_t k = 0; k < shape.frames; k++) {
        const struct frame frame = frames[k];
        for (size_t target = 1; target < end; target++)
            finish_frame(descent, &frame, target, frame.outputs[target], constant,
                         &lagging[target]);
    }
    return end;
}

/* Kept out of line, or it would be compiled for each mode. It takes copies, so that the caller's
 * values can stay in registers. */
__attribute__((noinline)) static size_t learn_many(struct descent descent, struct frame first,
                                                   struct frame second, struct pass pass,
                                                   struct shape shape)
{
    const struct frame frames[] = {first, second};
    if (shape.frames == 2)
        return learn_groups(&descent, frames, pass,
                            (struct shape){.vectors = shape.vectors, .frames = 2});
    return learn_groups(&descent, frames, pass,
                        (struct shape){.vectors = shape.vectors, .frames = 1});
}

ALWAYS_INLINE void learn_other_targets(const struct descent *descent, const struct frame *frames,
                                       struct pass pass, struct shape shape)
{
    size_t target = 1;
    if (descent->targets > FEW_TARGETS)
        target = learn_many(*descent, frames[0], frames[shape.frames - 1], pass, shape);
    shape.mode = DESCENT_FLAT;
    shape.chains = CHAINS;
    for (; target < descent->targets; target++) {
        struct lagging lagging = descent->lagging[target];
        struct dot_products sums[2];
        pass.weights = descent->weights + target * pass.stride;
        take_row(&pass, &lagging, sums, shape);
#pragma GCC unroll 2
        for (size_t k = 0; k < shape.frames; k++)
            finish_frame(descent, &frames[k], target, total(sums[k].dot[0], shape),
                         descent->constant, &lagging);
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
        stride,
    };
    struct dot_products sums[2];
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
        finish_frame(descent, &frames[k], 0, total(sums[k].dot[0], shape), descent->constant,
                     lagging);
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

ALWAYS_INLINE void keep_raw_frame(struct descent *descent, const float *features, size_t vectors)
{
    float *oldest = descent->last[0];
    for (size_t i = 0; i < vectors * FLOAT_LANES; i += FLOAT_LANES)
        vfloat_store(oldest + i, vfloat_load_once(features + i));
    descent->last[0] = descent->last[1];
    descent->last[1] = oldest;
}

ALWAYS_INLINE void learn_rows(struct descent *restrict descent, const struct batch *restrict batch,
                              size_t first, size_t end, struct shape shape)
{
    struct lagging lagging = descent->lagging[0];
    float *const own[2] = {descent->last[0], descent->last[1]};
    size_t row = first;
    shape.targets = 1;
    for (shape.frames = 2; row + 2 <= end; row += 2)
        learn_pass(descent, &lagging, batch, row, shape);
    shape.frames = 1;
    if (row < end)
        learn_pass(descent, &lagging, batch, row, shape);
    descent->lagging[0] = lagging;
    if (shape.mode == DESCENT_STANDARDISED)
        return;
    descent->last[0] = own[0];
    descent->last[1] = own[1];
    for (row = end - min_count(end - first, 2); row < end; row++)
        keep_raw_frame(descent, batch->features + row * row_stride(descent->features),
                       shape.vectors);
}

ALWAYS_INLINE void learn_in_mode(struct descent *descent, const struct batch *batch, size_t first,
                                 size_t end, enum descent_mode mode)
{
    const size_t vectors = (descent->features + FLOAT_LANES - 1) / FLOAT_LANES;
    const bool light = mode == DESCENT_FLAT || (mode == DESCENT_RAW && VECTOR_REGISTERS > 16);
    if (vectors > SHORT_ROW)
        learn_rows(descent, batch, first, end, (struct shape){mode, vectors, light ? CHAINS : 1});
    else
        learn_rows(descent, batch, first, end, (struct shape){mode, vectors, CHAINS});
}

static void learn(struct descent *restrict descent, const struct batch *restrict batch,
                  size_t first, size_t end)
{
    if (descent->mode == DESCENT_FLAT)
        learn_in_mode(descent, batch, first, end, DESCENT_FLAT);
    else if (descent->mode == DESCENT_RAW)
        learn_in_mode(descent, batch, first, end, DESCENT_RAW);
    else
        learn_in_mode(descent, batch, first, end, DESCENT_STANDARDISED);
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
