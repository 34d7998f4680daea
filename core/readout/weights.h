/* A trained readout: its weights, and all that is needed to apply them. */
#pragma once

#include "core/error.h"
#include "core/readout/features.h"

#define MIN_LAG (-100)
#define MAX_LAG 1000
#define LAG_UNKNOWN INT64_MIN

/* Plain data of weights_size() bytes. */
struct weights {
    struct feature_layout layout;
    int64_t lag;      /* state n answers for target n - lag; LAG_UNKNOWN before it is found */
    bool fixed_point; /* learned in 16 bits, and so exact as integers */
    size_t targets;
    uint16_t columns[MAX_TARGETS]; /* which of the task's targets each row is for */
    double values[];               /* [targets][features + 1] in raw units, the intercept last */
};

static inline size_t weights_count(const struct weights *weights)
{
    return weights->targets * (feature_count(&weights->layout) + 1);
}

size_t weights_size(const struct feature_layout *layout, size_t targets);
/* All zero, at lag 0, for the task's first `targets` targets. Release them with free(). */
struct weights *weights_new(const struct feature_layout *layout, size_t targets);
/* Whether both are for the same features and targets. */
bool weights_fit(const struct weights *weights, const struct weights *wanted, struct error *error);
