#include "core/ridge/standard_simd.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/block.h"
#include "core/ridge/packed.h"

#define JOB_FEATURES 512
#define JOB_ROWS 64
#define ROWS_AHEAD 8

/* Some of the features of every frame, and what is wanted of them. */
struct span {
    const struct standard *z;
    size_t first, width;
    bool paired;
    double *panel;   /* [MATRIX_DEPTH][stride]: rows of Z' */
    const double *a; /* [count][stride] */
    size_t stride;
    struct linear_map *map;
};

static struct span span_at(const void *context, size_t index, size_t width)
{
    struct span span = *(const struct span *)context;
    span.first = index * width;
    span.width = min_count(width, span.z->shape->features - span.first);
    return span;
}

static void read_span(const struct span *span, size_t frame, float *values)
{
    const struct standard *z = span->z;
    const struct packed_row *ahead = z->rows[min_count(frame + ROWS_AHEAD, z->count - 1)]->features;
    for (size_t at = 0; at < span->width * ahead->width; at += CACHE_LINE)
        __builtin_prefetch(ahead->bytes + span->first * ahead->width + at);
    SIMD_DEFINE(packed_kernels).read(z->rows[frame]->features, span->first, span->width, values);
}

static void run_spans(struct span *span, void (*job)(void *context, size_t index))
{
    const struct sums_shape *shape = span->z->shape;
    if (span->z->count)
        jobs_run(shape->jobs, jobs_for(shape->features, JOB_FEATURES), job, span);
}

static void survey_span(void *context, size_t index)
{
    const struct span span = span_at(context, index, JOB_FEATURES);
    const struct standard *z = span.z;
    /* About the first frame, so that a constant feature comes out as exactly zero. */
    _Alignas(CACHE_LINE) float origin[JOB_FEATURES] = {0}, values[JOB_FEATURES];
    _Alignas(CACHE_LINE) double sums[JOB_FEATURES] = {0}, squares[JOB_FEATURES] = {0};
    if (z->shape->centred)
        read_span(&span, 0, origin);
    for (size_t n = 0; n < z->count; n++) {
        read_span(&span, n, values);
        for (size_t i = 0; i < span.width; i++) {
            const double value = (double)values[i] - origin[i];
            sums[i] += value;
            squares[i] += value * value;
        }
    }
    for (size_t i = 0; i < span.width; i++) {
        const double count = (double)z->count, mean = z->shape->centred ? sums[i] / count : 0;
        const double spread = squares[i] - mean * sums[i];
        z->mean[span.first + i] = origin[i] + mean;
        z->scale[span.first + i] = !z->scaled ? 1 : spread > 0 ? sqrt(count / spread) : 0;
        z->spread[span.first + i] = spread;
    }
}

static void survey(const struct standard *z)
{
    run_spans(&(struct span){z}, survey_span);
}

static void fill_panel(void *context, size_t index)
{
    const struct span span = *(struct span *)context;
    const double *mean = span.z->mean + span.first, *scale = span.z->scale + span.first;
    const size_t end = min_count((index + 1) * JOB_ROWS, span.z->count);
    _Alignas(CACHE_LINE) float values[2 * MATRIX_DEPTH];
    _Alignas(CACHE_LINE) union {
        double whole[MATRIX_DEPTH];
        float halves[2 * MATRIX_DEPTH];
    } tile[MATRIX_TILE] = {0};
    for (size_t top = index * JOB_ROWS; top < end; top += MATRIX_TILE) {
        if (top + MATRIX_TILE > end)
            memset(tile, 0, sizeof tile);
        for (size_t n = 0; n < min_count(MATRIX_TILE, end - top); n++) {
            read_span(&span, top + n, values);
            for (size_t i = 0; span.paired && i < span.width; i++)
                tile[n].halves[i] = (float)((values[i] - mean[i]) * scale[i]);
            for (size_t i = 0; !span.paired && i < span.width; i++)
                tile[n].whole[i] = (values[i] - mean[i]) * scale[i];
        }
        for (size_t i = 0; i < jobs_for(span.width, 1 + span.paired); i++)
            for (size_t n = 0; n < MATRIX_TILE; n++)
                span.panel[i * span.stride + top + n] = tile[n].whole[i];
    }
}

static void add_products(const struct standard *z, const struct augmented *sum, bool paired)
{
    const size_t stride = sum->stride, each = 1 + paired, width = each * MATRIX_DEPTH;
    double *panel = NEW_ARRAY(double, (MATRIX_DEPTH * stride));
    const struct span all = {z, .paired = paired, .panel = panel, .stride = stride};
    for (size_t i = 0; i < jobs_for(z->shape->features, width); i++) {
        struct span span = span_at(&all, i, width);
        jobs_run(sum->jobs, jobs_for(z->count, JOB_ROWS), fill_panel, &span);
        SIMD_DEFINE(product_kernels)
            .multiply(&(struct product){sum->size, sum->size, jobs_for(span.width, each), true, 1,
                                        panel, 1, stride, panel, stride, sum->values, stride,
                                        paired},
                      sum->jobs);
    }
    free(panel);
}

static void weigh_span(void *context, size_t index)
{
    const struct span span = span_at(context, index, JOB_FEATURES);
    const double *mean = span.z->mean + span.first, *scale = span.z->scale + span.first;
    _Alignas(CACHE_LINE) float values[JOB_FEATURES];
    _Alignas(CACHE_LINE) double row[JOB_FEATURES];
    for (size_t n = 0; n < span.z->count; n++) {
        read_span(&span, n, values);
        for (size_t i = 0; i < span.width; i++)
            row[i] = (values[i] - mean[i]) * scale[i] * scale[i];
        for (size_t t = 0; t < span.map->targets; t++) {
            double *weights = span.map->weights + t * row_stride(span.map->features) + span.first;
            const double share = span.a[n * span.stride + t];
            for (size_t i = 0; i < span.width; i++)
                weights[i] += share * row[i];
        }
    }
}

static void weigh(const struct standard *z, const double *a, size_t sides, struct linear_map *map)
{
    const size_t stride = row_stride(map->features);
    memset(map->weights, 0, map->targets * stride * sizeof *map->weights);
    run_spans(&(struct span){z, .a = a, .stride = sides, .map = map}, weigh_span);
    for (size_t t = 0; t < map->targets; t++)
        for (size_t i = 0; i < map->features; i++)
            map->intercepts[t] -= map->weights[t * stride + i] * z->mean[i];
}

const struct standard_kernels SIMD_DEFINE(standard_kernels) = {survey, add_products, weigh};
