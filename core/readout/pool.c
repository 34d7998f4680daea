#include "core/readout/pool.h"

#include <inttypes.h>
#include <string.h>

#include "core/owner.h"

#define MAX_KEPT_BYTES (1 << 30)
#define UNKNOWN_LENGTH_BYTES (32 << 20)

struct pool *pool_new(const struct feature_layout *layout, uint64_t longest, struct error *error)
{
    const size_t width = frame_features(layout), stride = row_stride(width);
    const bool votes = layout->pooling == POOL_VOTE, parted = layout->parts > 1;
    const size_t frame_bytes = stride * (votes ? sizeof(float) : sizeof(double));
    const size_t kept = longest ?: UNKNOWN_LENGTH_BYTES / frame_bytes;
    if ((votes || parted) && kept > MAX_KEPT_BYTES / frame_bytes) {
        error_input(error,
                    "%s: it keeps a whole trial, and one of %" PRIu64
                    " frames takes more than %d MB; use the plain mean, or shorter trials",
                    votes ? "pool" : "parts", longest, MAX_KEPT_BYTES >> 20);
        return NULL;
    }
    struct pool *pool = NEW_OWNER(struct pool);
    *pool = (struct pool){
        .pooling = layout->pooling,
        .width = width,
        .parts = layout->parts,
        .capacity = votes || parted ? kept : SIZE_MAX,
    };
    pool->sums = OWNED_ARRAY(pool, double, (parted ? kept + 1 : 1) * width);
    pool->frames = OWNED_ARRAY(pool, float, (votes ? kept : 1) * stride);
    return pool;
}

void pool_clear(struct pool *pool)
{
    pool->count = 0;
    memset(pool->sums, 0, pool->width * sizeof *pool->sums);
}

static double *sum_before(const struct pool *pool, size_t frame)
{
    return pool->sums + (pool->parts > 1 ? frame * pool->width : 0);
}

void pool_add(struct pool *pool, const float *frame)
{
    const size_t width = pool->width, row = pool->count++;
    if (pool->pooling != POOL_MEAN)
        memcpy(pool->frames + (pool->pooling == POOL_VOTE ? row * row_stride(width) : 0), frame,
               width * sizeof *frame);
    const double *before = sum_before(pool, row);
    double *after = sum_before(pool, row + 1);
    for (size_t i = 0; i < width; i++)
        after[i] = before[i] + frame[i];
}

/* Frame t of n is in part floor(parts t / n). A part that gets none takes the nearest frame. */
static void mean_of_part(const struct pool *pool, size_t part, float *mean)
{
    const size_t count = pool->count, parts = pool->parts;
    const size_t first = min_count((part * count + parts - 1) / parts, count - 1);
    const size_t end = max_count(((part + 1) * count + parts - 1) / parts, first + 1);
    const double *before = sum_before(pool, first), *after = sum_before(pool, end);
    const double share = 1 / (double)(end - first);
    for (size_t i = 0; i < pool->width; i++)
        mean[i] = (float)((after[i] - before[i]) * share);
}

void pool_features(const struct pool *pool, float *features)
{
    const double share = 1 / (double)pool->count;
    if (pool->pooling == POOL_LAST)
        memcpy(features, pool->frames, pool->width * sizeof *features);
    else if (pool->parts == 1)
        for (size_t i = 0; i < pool->width; i++)
            features[i] = (float)(pool->sums[i] * share);
    else
        for (size_t part = 0; part < pool->parts; part++)
            mean_of_part(pool, part, features + part * pool->width);
}
