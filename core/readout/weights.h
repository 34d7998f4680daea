/* A trained readout: its weights, and all that is needed to apply them. */
#pragma once

#include "core/block.h"
#include "core/error.h"
#include "core/readout/holdout.h"
#include "core/readout/trial_marks.h"

/* What a readout's rule sees of each frame. */

#define MAX_HISTORY 1000
#define MAX_FEATURES (1 << 20)
#define MAX_TRIAL_PARTS 1000

enum feature_source {
    FROM_STATES,
    FROM_INPUTS,
    FROM_LAYER, /* the states, and then the measured output of an analogue layer */
};

/* What is learned from a labelled trial. */
enum pooling {
    POOL_MEAN,
    POOL_VOTE,
    POOL_LAST,
};

/* A row of features holds `history` frames of `width` values, the oldest frame first, and then, if
 * asked for, the squares of all those in the same order. A trial has such a row for each part. */
struct feature_layout {
    enum feature_source from;
    size_t width, history;
    bool squares;
    enum pooling pooling;
    size_t parts; /* 0 unless trials are pooled */
};

static inline size_t frame_features(const struct feature_layout *layout)
{
    return layout->width * layout->history * (layout->squares ? 2 : 1);
}

static inline size_t feature_count(const struct feature_layout *layout)
{
    return frame_features(layout) * max_count(layout->parts, 1);
}

const char *pooling_name(enum pooling pooling);
const char *feature_source_name(enum feature_source from);

/* `frames` is [count][width], unpadded, with history - 1 earlier frames before it. The padding of
 * `features`, which is [count][row_stride(frame_features())], is left as it is. */
REALTIME void features_build(const struct feature_layout *layout, const float *frames, size_t count,
                             float *features);

#define MIN_LAG (-100)
#define MAX_LAG 1000
#define LAG_UNKNOWN INT64_MIN

/* Plain data of weights_size() bytes. */
struct weights {
    struct feature_layout layout;
    int64_t lag;      /* state n answers for target n - lag; LAG_UNKNOWN before it is found */
    bool fixed_point; /* learned in 16 bits, and so exact as integers */
    struct node_cut cut;
    struct training_record record;
    const struct texts *classes; /* as in struct frame_shape */
    size_t targets;
    uint16_t columns[MAX_TARGETS]; /* which of the task's targets each row is for */
    double values[];               /* [targets][features + 1] in raw units, the intercept last */
};

static inline size_t weights_count(const struct weights *weights)
{
    return weights->targets * (feature_count(&weights->layout) + 1);
}

/* Weights of pooled trials end with the marks of those that they were learned from. */
static inline struct trial_marks *weights_marks(const struct weights *weights)
{
    return weights->layout.parts ? (struct trial_marks *)(weights->values + weights_count(weights))
                                 : NULL;
}

/* The bytes that are not spare room for marks. */
size_t weights_used(const struct weights *weights);
size_t weights_size(const struct feature_layout *layout, size_t targets);
/* All zero, at lag 0, for the task's first `targets` targets. Release them with free(). */
struct weights *weights_new(const struct feature_layout *layout, size_t targets);
/* Whether both are for the same features and targets. */
bool weights_fit(const struct weights *weights, const struct weights *wanted, struct error *error);
