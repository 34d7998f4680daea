/* All that least squares needs to know of a set of frames: their means, and the sums of products
 * about those means. Nothing uncentred is ever summed, so offsets cost no precision. */
#pragma once

#include "core/basics.h"
#include "core/ridge/matrix_simd.h"
#include "core/simd/isa.h"

/* Weights on raw features. They are float64, since large offsets make their terms cancel. */

struct linear_map {
    size_t features, targets;
    double *weights;    /* [targets][row_stride(features)], zero-padded */
    double *intercepts; /* [targets] */
};

struct linear_map *linear_map_new(size_t features, size_t targets);
void linear_map_free(struct linear_map *map);

REALTIME void linear_map_clear(struct linear_map *map);
/* Fills `count` targets of `map` from `first` on, with those of `from` from `from_first` on. */
REALTIME void linear_map_copy(struct linear_map *map, size_t first, const struct linear_map *from,
                              size_t from_first, size_t count);

/* Rows are [targets][features + 1], each ending with its intercept. */
REALTIME void linear_map_get(const struct linear_map *map, double *rows);
REALTIME void linear_map_set(struct linear_map *map, const double *rows);

/* Features are [count][row_stride(features)], and outputs [count][targets]. */
REALTIME void linear_map_apply(const struct linear_map *map, const float *features, size_t count,
                               float *outputs);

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

REALTIME void gram_clear(struct gram *gram);
REALTIME void gram_copy(struct gram *gram, const struct gram *from);

/* These set `out`, which may be `whole`, to `whole` with and without the frames of `part`. The
 * second takes NULL for no frames. */
void gram_join(struct gram *out, const struct gram *whole, const struct gram *part);
void gram_remove(struct gram *out, const struct gram *whole, const struct gram *part);

/* Frames on their way into a gram. Adding many at once is what makes it fast, and adding always
 * the same number is what makes the sums independent of how the frames arrived. */
struct panel;

struct panel *panel_new(const struct gram *like);
void panel_free(struct panel *panel);

/* Features are [count][row_stride(features)], and targets [count][targets]. Flush the panel before
 * reading the gram. */
REALTIME void panel_add(struct panel *panel, struct gram *gram, const float *features,
                        const float *targets, size_t count);
REALTIME void panel_flush(struct panel *panel, struct gram *gram);
REALTIME void panel_clear(struct panel *panel);
REALTIME void panel_copy(struct panel *panel, const struct panel *from);

/* The parts of ridge regression that touch every frame. */

struct frames_kernels {
    /* Widens `count` frames into rows of [features | targets], laid out as those of `gram`. */
    void (*widen)(const struct gram *gram, const float *features, const float *targets,
                  size_t count, double *rows);
    /* Takes the rows' own mean from each, moves gram->mean, and appends the row whose outer product
     * accounts for that move. */
    void (*centre)(struct gram *gram, double *rows, size_t count);
    void (*add_target_squares)(struct gram *gram, const double *rows, size_t count);
    void (*apply)(const struct linear_map *map, const float *features, size_t count,
                  float *outputs);
};

SIMD_DECLARE(struct frames_kernels, frames_kernels);
