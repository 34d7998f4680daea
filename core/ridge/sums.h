/* What ridge regression keeps of the frames that it learns from, in folds: a Gram matrix for each,
 * or offline the frames themselves, for as long as they are the smaller. */
#pragma once

#include "core/ridge/gram.h"

#define RIDGE_FOLDS 5
/* Cross-validation keeps up to a dozen matrices of this size squared: 2.4 GB. */
#define RIDGE_MAX_FEATURES 5000
/* With more features than that it keeps two of this size squared, 1.6 GB, and so many values. */
#define RIDGE_MAX_FRAMES 10000
#define RIDGE_MAX_VALUES 2000000000

struct sums_shape {
    size_t features, targets;
    bool centred; /* if not, a fit without an intercept */
    size_t folds;
    bool offline;            /* then no call is real-time */
    const struct jobs *jobs; /* optional */
};

struct kept_row {
    size_t fold, holders;
    struct packed_row *features;
    float targets[];
};

struct ridge_sums {
    struct sums_shape shape;
    uint64_t count;
    struct kept_row **rows; /* NULL once there are `folds`; those past the limit are not kept */
    struct gram *folds[RIDGE_FOLDS];
    struct panel *panels[RIDGE_FOLDS];
    size_t fold; /* that was last added to */
};

/* That can be solved for offline. */
static inline uint64_t ridge_most_frames(size_t features)
{
    return features > RIDGE_MAX_FEATURES ? min_count(RIDGE_MAX_FRAMES, RIDGE_MAX_VALUES / features)
                                         : COUNT_UNSET;
}

struct ridge_sums *sums_new(const struct sums_shape *shape);
void sums_free(struct ridge_sums *sums);

/* Features are [count][row_stride(features)], and targets [count][targets]. */
REALTIME void sums_add(struct ridge_sums *sums, size_t fold, const float *features,
                       const float *targets, size_t count);
/* Before they are read. */
REALTIME void sums_flush(struct ridge_sums *sums);
REALTIME void sums_clear(struct ridge_sums *sums);
REALTIME void sums_copy(struct ridge_sums *sums, const struct ridge_sums *from);
