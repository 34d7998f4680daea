#include "core/rules/descent.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/memory.h"

#define YOUNG 64
#define RUN_OF_OUTLIERS 32
/* At the oldest age, a sample has a weight of about 1/170, and one is taken every 127 frames: a
 * prime, so that it does not keep hitting the same phase of a periodic input. */
#define WIDEST_SPACING 127
#define FADE_EXPONENT 3

/* A sample counts as no further than this many deviations from the mean. */
#define REACH 16
/* Below these, a feature is constant but for rounding, and keeps the scale that it had. */
#define LEAST_RELATIVE_DEVIATION 1e-7
#define LEAST_DEVIATION 1e-30

void scaler_init(struct scaler *scaler, const struct rule_settings *settings, size_t features)
{
    const size_t stride = row_stride(features);
    double *doubles = NEW_ARRAY(double, (3 * stride));
    float *floats = NEW_ARRAY(float, (3 * stride));
    *scaler = (struct scaler){
        .kernels = SIMD_PICK(descent_kernels),
        .standardise = settings->standardise,
        .centred = settings->standardise && settings->intercept,
        .moments = {features, doubles, doubles + stride, doubles + 2 * stride},
        .scale = floats,
        .centre = floats + stride,
        .outliers.first = floats + 2 * stride,
    };
    scaler_reset(scaler);
}

void scaler_release(struct scaler *scaler)
{
    free(scaler->moments.mean);
    free(scaler->scale);
}

void scaler_reset(struct scaler *scaler)
{
    scaler->progress = (struct scaler_progress){0};
    scaler->outliers.count = 0;
    for (size_t i = 0; i < scaler->moments.features; i++) {
        scaler->moments.mean[i] = scaler->moments.variance[i] = 0;
        scaler->moments.reach[i] = INFINITY;
        scaler->scale[i] = 1;
        scaler->centre[i] = 0;
    }
}

void scaler_copy(struct scaler *scaler, const struct scaler *from)
{
    const size_t stride = row_stride(from->moments.features);
    memcpy(scaler->moments.mean, from->moments.mean, 3 * stride * sizeof(double));
    memcpy(scaler->scale, from->scale, 3 * stride * sizeof(float));
    scaler->outliers.count = from->outliers.count;
    scaler->progress = from->progress;
}

static uint64_t spacing_at(uint64_t age)
{
    return min_count(age / YOUNG + 1, WIDEST_SPACING);
}

static void take_sample(struct scaler *scaler, const float *features)
{
    const uint64_t age = scaler->progress.age;
    scaler->kernels->sample(&scaler->moments, features,
                            FADE_EXPONENT * (double)spacing_at(age) /
                                (double)(age + FADE_EXPONENT));
}

static void take_outliers(struct scaler *scaler)
{
    struct scaler_progress *progress = &scaler->progress;
    const uint64_t count = scaler->outliers.count;
    scaler->outliers.count = 0;
    progress->unrest += 2 * count;
    progress->unrest -= min_count(progress->unrest, spacing_at(progress->age));
    if (progress->unrest > RUN_OF_OUTLIERS) {
        *progress = (struct scaler_progress){.age = 1};
        for (size_t i = 0; i < scaler->moments.features; i++)
            scaler->moments.reach[i] = INFINITY;
    } else if (count && !progress->unrest) {
        take_sample(scaler, scaler->outliers.first);
        progress->to_scale = 0;
    }
}

bool scaler_sample(struct scaler *scaler, const float *features)
{
    take_outliers(scaler);
    take_sample(scaler, features);
    scaler->progress.to_sample = spacing_at(scaler->progress.age);
    return scaler->progress.to_scale == 0;
}

void scaler_rescale(struct scaler *scaler)
{
    struct moving_moments *moments = &scaler->moments;
    double power = 0;
    for (size_t i = 0; i < moments->features; i++) {
        const double mean = moments->mean[i];
        const double square = moments->variance[i] + (scaler->centred ? 0 : mean * mean);
        const double deviation = sqrt(square);
        const bool moves = deviation > LEAST_RELATIVE_DEVIATION * fabs(mean) + LEAST_DEVIATION;
        moments->reach[i] = moves ? REACH * deviation : INFINITY;
        power += scaler->standardise ? moves : square;
        if (scaler->standardise && moves)
            scaler->scale[i] = (float)(1 / deviation);
        if (scaler->centred)
            scaler->centre[i] = (float)mean;
    }
    scaler->progress.power = power;
    scaler->progress.to_scale = scaler->progress.age / 8;
}

bool scaler_is_young(const struct scaler *scaler)
{
    return scaler->progress.age < YOUNG;
}
