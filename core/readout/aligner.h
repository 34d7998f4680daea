/* Pairs each frame's features with its target, which may both reach into earlier frames, and knows
 * where a gap or an unusable frame is in the way. */
#pragma once

#include "core/readout/weights.h"

/* The most frames in one stretch. */
#define MAX_STRETCH 256

/* Consecutive frames that can all be treated alike. */
struct stretch {
    size_t count;
    const float *features; /* [count][row_stride(features)]; NULL if the frames are unusable */
    const float *targets;  /* [count][targets], after the lag; NULL if they are unknown */
    bool lasting;          /* the features are the states of a block that is */
};

struct aligner;

/* It can be set to any lag from `min_lag` <= 0 to `max_lag` >= 0. It copies what it needs of
 * `description`, whose classes it matches by name with any `labels` of the frames. */
struct aligner *aligner_new(const struct weights *description, const struct texts *labels,
                            int64_t min_lag, int64_t max_lag);
void aligner_free(struct aligner *aligner);

/* Under a negative lag a state waits for its target. */
REALTIME void aligner_set_lag(struct aligner *aligner, int64_t lag);
/* The next frame does not follow from the last. */
REALTIME void aligner_break(struct aligner *aligner);

/* Between 1 and `limit` frames from `row` on. They stay valid until the next look. */
REALTIME struct stretch aligner_look(struct aligner *aligner, const struct block *block, size_t row,
                                     size_t limit);
/* The targets of the last look's frame `index` at `lags` lags, from the present one up; NAN where
 * they are unknown or out of reach. */
REALTIME void aligner_candidates(const struct aligner *aligner, size_t index, size_t lags,
                                 float *candidates);
/* Moves past the first `count` frames of the last look. */
REALTIME void aligner_advance(struct aligner *aligner, size_t count);
