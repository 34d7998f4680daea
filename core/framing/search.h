/* One attempt to find the drive in a window of the trace: the frames, their place in the sequence,
 * and the edge of the first node. */
#pragma once

#include "core/framing/comb.h"
#include "core/framing/demodulator.h"
#include "core/framing/locator.h"

/* The bench's response to one node of the drive, by deconvolution. A plain correlation would not
 * tell the direct path from a strong echo, or from a side lobe of the mask. */

struct response_meter {
    struct spectrum spectrum;
    size_t frames;
    float *inputs;
    float *response; /* at every half node, for some frames either way */
};

#define SEARCH_RANGE (1 << 26) /* frames of the sequence */
#define SEARCH_FEWEST_FRAMES 64

/* In the order of how far the attempt got. */
enum search_outcome {
    SEARCH_TOO_SHORT,
    SEARCH_FLAT,
    SEARCH_NO_FRAMES,
    SEARCH_NO_SEQUENCE,
    SEARCH_WRONG_MASK,
    SEARCH_UNSTEADY,
    SEARCH_AMBIGUOUS,
    SEARCH_FOUND,
};

struct drive_search {
    struct comb comb;
    struct locator locator;
    struct response_meter meter;
    float *readings;

    /* Far from the hints the sequence is swept a piece at each attempt, with ever longer rests. */
    uint64_t budget, swept;
    uint64_t attempts, resting_until;
};

static inline uint64_t search_range(const struct task *task)
{
    return min_count(SEARCH_RANGE, min_count(task->period, task->length));
}

/* `budget` is the size of a piece, in frames, and may be 0. */
void search_init(struct drive_search *search, size_t nodes, size_t max_frames, uint64_t budget);
void search_release(struct drive_search *search);
REALTIME void search_restart(struct drive_search *search);

/* Looks at `frames` + 2 frames from sample `from`. The sweep starts from the last hint.
 * `timing` is then good to about a quarter of a node,
 * and to a few frames from SEARCH_WRONG_MASK on. */
REALTIME enum search_outcome search_attempt(struct drive_search *search, struct demodulator *demod,
                                            int64_t from, size_t frames, const struct hints *hints,
                                            struct timing *timing);

/* Why there is no lock, and what to do about it. */
const char *search_explain(enum search_outcome outcome);
