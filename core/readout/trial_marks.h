/* Knows a trial again by its content, wherever and in whatever order it comes: what holdout.h does
 * for a stretch of frames. */
#pragma once

#include "core/block.h"

/* A trial has a mark for its states, and one for any inputs. */
#define MAX_TRIAL_MARKS (1 << 17)

/* Plain data that travels with weights. */
struct trial_marks {
    size_t count;
    uint64_t values[MAX_TRIAL_MARKS];
};

/* Running hashes of a trial's states and of its inputs; all zeros at its start. */
struct fingerprint {
    uint64_t states[4], inputs[4];
};

/* The same inputs are the same trial played again, whatever noise the states have. */
REALTIME void fingerprint_add(struct fingerprint *print, const struct block *block, size_t row,
                              size_t count, bool with_states);

/* Of one frame's states. */
REALTIME uint64_t frame_mark(const struct block *block, size_t row);

struct mark_index {
    struct trial_marks marks;
    size_t inherited; /* the first so many came with weights */
    bool overflowed;
    uint32_t places[2 * MAX_TRIAL_MARKS]; /* a hash table of places in `marks`, from 1 */
};

/* The weights are now these; NULL for blank ones. */
REALTIME void trial_marks_inherit(struct mark_index *index, const struct trial_marks *marks);
REALTIME void trial_marks_export(const struct mark_index *index, struct trial_marks *marks);
REALTIME void trial_marks_add(struct mark_index *index, const struct fingerprint *print);
REALTIME bool trial_marks_have(const struct mark_index *index, const struct fingerprint *print,
                               bool only_inherited);
/* For frames that each have a label of their own. */
REALTIME void frame_marks_add(struct mark_index *index, const struct block *block, size_t row);
REALTIME bool frame_marks_have(const struct mark_index *index, const struct block *block,
                               size_t row);
