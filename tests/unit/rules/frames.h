/* Frames to feed rules with, and measures of what comes out. */
#pragma once

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/memory.h"
#include "core/random.h"
#include "core/reservoirs/ring.h"
#include "core/rules/rule.h"
#include "core/tasks/task.h"
#include "tests/unit/test.h"

struct frames {
    size_t count, features, targets, stride;
    float *x, *wanted, *outputs;
};

typedef void (*frames_op)(struct rule *rule, const struct batch *batch);

static inline struct frames frames_new(size_t count, size_t features, size_t targets)
{
    const size_t stride = row_stride(features);
    return (struct frames){count,
                           features,
                           targets,
                           stride,
                           NEW_ARRAY(float, (count * stride)),
                           NEW_ARRAY(float, (count * targets)),
                           NEW_ARRAY(float, (count * targets))};
}

static inline void frames_free(struct frames *frames)
{
    free(frames->x);
    free(frames->wanted);
    free(frames->outputs);
}

/* Uniform features; each target is linear in them, plus 0.5, plus uniform noise. */
static inline struct frames linear_frames(size_t count, size_t features, size_t targets,
                                          float noise)
{
    struct frames frames = frames_new(count, features, targets);
    float *weights = NEW_ARRAY(float, (targets * features));
    random_uniform(random_stream(1, "weights"), 0, targets * features, weights);
    random_uniform(random_stream(1, "features"), 0, count * frames.stride, frames.x);
    random_uniform(random_stream(1, "noise"), 0, count * targets, frames.wanted);
    for (size_t row = 0; row < count; row++) {
        float *x = frames.x + row * frames.stride, *wanted = frames.wanted + row * targets;
        memset(x + features, 0, (frames.stride - features) * sizeof *x);
        for (size_t t = 0; t < targets; t++) {
            wanted[t] = noise * wanted[t] + 0.5F;
            for (size_t i = 0; i < features; i++)
                wanted[t] += weights[t * features + i] * x[i];
        }
    }
    free(weights);
    return frames;
}

static const struct ring_settings paper_ring = {18, 0.5, 0.1, 0};
static const struct ring_settings best_ring = {50, 0.45, 0.06, 0.1};

static inline struct frames ring_frames(size_t count, const struct ring_settings *ring,
                                        double noise_amplitude, uint64_t delay, uint64_t seed)
{
    const struct task_settings settings = {
        TASK_CHANNEL, COUNT_UNSET, .channel = {.noise_amplitude = noise_amplitude, .delay = delay}};
    struct error error;
    struct task *task = task_new(&settings, seed, &error);
    struct reservoir *reservoir = ring_new(ring, 1, seed);
    struct block *block = block_new(&(struct frame_shape){ring->nodes, 1, 1}, 1000, 0);
    struct frames frames = frames_new(count, ring->nodes, 1);
    for (size_t row = 0; row < count; row += block->count) {
        block->count = min_count(block->capacity, count - row);
        task_fill(task, row, block->count, block->inputs, frames.wanted + row, block->flags);
        reservoir->ops->run(reservoir, block);
        memcpy(frames.x + row * frames.stride, block->states,
               block->count * frames.stride * sizeof(float));
    }
    block_free(block);
    reservoir_free(reservoir);
    task_free(task);
    return frames;
}

/* Gives each feature a gain between `gain` and a hundredth of it, and an offset within `offset`. */
static inline void distort(struct frames *frames, double gain, double offset)
{
    for (size_t i = 0; i < frames->features; i++) {
        float draws[2];
        random_uniform(random_stream(1, "distortion"), 2 * i, 2, draws);
        const double own_gain = gain * pow(10, draws[0] - 1);
        for (float *x = frames->x + i; x < frames->x + frames->count * frames->stride;
             x += frames->stride)
            *x = (float)(*x * own_gain + offset * draws[1]);
    }
}

static inline struct rule *rule_for(const struct rule_settings *settings,
                                    const struct frames *frames)
{
    struct error error = {0};
    struct rule *rule =
        rule_new(settings, frames->features, frames->targets, &(struct host){0}, &error);
    ck_assert_msg(rule, "%s", error.text);
    return rule;
}

static inline struct rule_settings bare(enum rule_kind kind)
{
    struct rule_settings settings = rule_defaults(kind);
    settings.intercept = settings.standardise = false;
    return settings;
}

static inline void feed(struct rule *rule, frames_op op, const struct frames *frames, size_t from,
                        size_t to)
{
    op(rule, &(struct batch){from, to - from, frames->x + from * frames->stride,
                             frames->wanted + from * frames->targets,
                             frames->outputs + from * frames->targets});
}

/* Learns from the first `train` frames, and predicts the rest. */
static inline void train_and_test(const struct rule_settings *settings, const struct frames *frames,
                                  size_t train)
{
    struct rule *rule = rule_for(settings, frames);
    feed(rule, rule->ops->learn, frames, 0, train);
    feed(rule, rule->ops->predict, frames, train, frames->count);
    rule->ops->free(rule);
}

static inline double rms_error(const struct frames *frames, size_t from, size_t to)
{
    double sum = 0;
    for (size_t i = from * frames->targets; i < to * frames->targets; i++)
        sum += pow((double)frames->outputs[i] - frames->wanted[i], 2);
    return sqrt(sum / (double)((to - from) * frames->targets));
}

static inline double symbol_error_rate(const struct frames *frames, size_t from, size_t to)
{
    size_t errors = 0;
    for (size_t i = from; i < to; i++)
        errors += !isfinite(frames->outputs[i]) ||
                  fabsf(fmaxf(-3, fminf(3, frames->outputs[i])) - frames->wanted[i]) > 1;
    return (double)errors / (double)(to - from);
}

/* Infinite if any output is not finite. */
static inline double largest_gap(const struct frames *frames, const double *expected, size_t from)
{
    double gap = 0;
    for (size_t i = from * frames->targets; i < frames->count * frames->targets; i++)
        gap = isfinite(frames->outputs[i]) ? fmax(gap, fabs(frames->outputs[i] - expected[i]))
                                           : INFINITY;
    return gap;
}
