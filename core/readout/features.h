/* What a readout's rule sees of each frame. */
#pragma once

#include "core/block.h"

#define MAX_HISTORY 1000
#define MAX_FEATURES 20000

enum feature_source {
    FROM_STATES,
    FROM_INPUTS,
};

/* A row of features holds `history` frames of `width` values, the oldest frame first, and then, if
 * asked for, the squares of all those in the same order. */
struct feature_layout {
    enum feature_source from;
    size_t width, history;
    bool squares;
};

static inline size_t feature_count(const struct feature_layout *layout)
{
    return layout->width * layout->history * (layout->squares ? 2 : 1);
}

const char *feature_source_name(enum feature_source from);

/* `frames` is [count][width], unpadded, with history - 1 earlier frames before it. The padding of
 * `features`, which is [count][row_stride(feature_count())], is left as it is. */
REALTIME void features_build(const struct feature_layout *layout, const float *frames, size_t count,
                             float *features);
