/* Frames for the tests of ridge regression, and a rule to learn them. */
#pragma once

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/memory.h"
#include "core/random.h"
#include "core/ridge/ridge.h"
#include "core/rules/rule.h"
#include "tests/unit/test.h"

struct data {
    size_t count, features, targets, stride;
    float *x, *y;
};

/* Correlated features with offsets of kilovolts and gains spread over 100x. */
static inline struct data data_new(size_t count, size_t features, size_t targets, float noise)
{
    struct data d = {count, features, targets, row_stride(features)};
    d.x = NEW_ARRAY(float, (count * d.stride));
    d.y = NEW_ARRAY(float, (count * targets));
    random_normal(random_stream(count, "noise"), 0, count * targets, d.y);
    for (size_t n = 0; n < count; n++) {
        float *x = d.x + n * d.stride, *y = d.y + n * targets;
        random_normal(random_stream(count, "x"), n * features, features, x);
        for (size_t t = 0; t < targets; t++)
            y[t] = 5 + x[t % features] - 0.5F * x[features - 1] + noise * y[t];
        for (size_t i = features; i-- > 0;)
            x[i] = 1000 + (x[i] + (i ? 3 * x[i - 1] : 0)) * powf(10, (float)(i % 3) - 1);
    }
    return d;
}

static inline void data_free(struct data *d)
{
    free(d->x);
    free(d->y);
}

static inline double column_mean(const float *column, size_t stride, size_t count, size_t from,
                                 size_t to)
{
    double sum = 0;
    for (size_t n = 0; n < count; n++)
        sum += n < from || n >= to ? column[n * stride] : 0;
    return sum / (double)(count - (to - from));
}

static inline struct batch batch_of(const struct data *d, size_t first, size_t count,
                                    float *outputs)
{
    return (struct batch){first, count, d->x + first * d->stride, d->y + first * d->targets,
                          outputs + first * d->targets};
}

static inline struct rule *rule_for(const struct data *d, struct rule_settings settings,
                                    const struct host *host)
{
    struct error error;
    struct rule *rule =
        rule_new(&settings, d->features, d->targets, host ? host : &(struct host){0}, &error);
    ck_assert_ptr_nonnull(rule);
    return rule;
}

/* Learns the frames before `train` and predicts the rest, `cut` frames at a time. */
static inline float *run(struct rule *rule, const struct data *d, size_t train, size_t cut)
{
    float *outputs = NEW_ARRAY(float, (d->count * d->targets));
    for (size_t n = 0, count = 0; n < d->count; n += count) {
        count = min_count(cut, (n < train ? train : d->count) - n);
        const struct batch batch = batch_of(d, n, count, outputs);
        (n < train ? rule->ops->learn : rule->ops->predict)(rule, &batch);
        if (n + count == train)
            rule->ops->conclude(rule, train);
    }
    return outputs;
}
