/* All that least squares needs to know of a set of frames: their means, and the sums of products
 * about those means. Nothing uncentred is ever summed, so offsets cost no precision. */
#pragma once

#include "core/ridge/matrix_simd.h"

struct gram {
    size_t features, targets;
    bool centred; /* if not, the means stay 0: a fit without an intercept */
    uint64_t count;
    struct augmented products; /* [X'X | X'Y], each part padded with zeros */
    double *mean;              /* laid out as a row of `products` */
    double *squares;           /* the diagonal of Y'Y */
};

struct gram *gram_new(size_t features, size_t targets, bool centred);
void gram_free(struct gram *gram);
/* A new one with only `count` of the targets, from `first` on. */
struct gram *gram_select(const struct gram *from, size_t first, size_t count);

REALTIME void gram_clear(struct gram *gram);
REALTIME void gram_copy(struct gram *gram, const struct gram *from);

/* These set `out`, which may be `whole`, to `whole` with and without the frames of `part`. */
void gram_join(struct gram *out, const struct gram *whole, const struct gram *part);
void gram_remove(struct gram *out, const struct gram *whole, const struct gram *part);

/* Frames on their way into a gram. Adding many at once is what makes it fast, and adding always
 * the same number is what makes the sums independent of how the frames arrived. */
struct panel;

struct panel *panel_new(const struct gram *like);
void panel_free(struct panel *panel);

/* Features are [count][row_stride(features)], and targets [count][targets]. Flush the panel before
 * reading the gram, and before turning to another. */
REALTIME void panel_add(struct panel *panel, struct gram *gram, const float *features,
                        const float *targets, size_t count);
REALTIME void panel_flush(struct panel *panel, struct gram *gram);
REALTIME void panel_clear(struct panel *panel);
REALTIME void panel_copy(struct panel *panel, const struct panel *from);
