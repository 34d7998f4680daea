/* Makes one row of features out of the frames of a trial, at any point of that. */
#pragma once

#include "core/readout/weights.h"

struct pool {
    enum pooling pooling;
    size_t width, parts;    /* features in a frame, and how many such make a row */
    size_t count, capacity; /* frames so far, and at most */
    double *sums;           /* [width]; with parts, [count + 1][width] of the frames before each */
    float *frames;          /* the last frame, or for a vote [count][row_stride(width)] */
};

/* `longest` is in frames, or 0 if unknown. An error starts with the key at fault. Free the pool
 * with owner_free(). */
struct pool *pool_new(const struct feature_layout *layout, uint64_t longest, struct error *error);

REALTIME void pool_clear(struct pool *pool);
/* There must be room. */
REALTIME void pool_add(struct pool *pool, const float *frame);
/* Of at least one frame. A readout is linear, so its frames' votes add up to its output for their
 * mean, and that is what a vote gives here. */
REALTIME void pool_features(const struct pool *pool, float *features);
