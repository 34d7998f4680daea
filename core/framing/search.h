/* Ways to find roughly where the drive is in a trace. None of them is taken on trust. */
#pragma once

#include "core/framing/demodulator.h"

#define MAX_CLOCK_SEARCH 500e-6
#define SEARCH_HINTS 3

struct drive_search {
    struct locator locator, sync_locator;
    float *folds;
    float
        sync_bits[3 * SYNC_NODES]; /* [SYNC_NODES][3]: any response to a level is a sum of these */
    float marker_low, marker_high;

    /* Far from the hints the sequence is swept a piece at each attempt, with ever longer rests. */
    uint64_t budget, swept;
    uint64_t attempts, resting_until;
};

/* `budget` is the size of a piece, in frames, and may be 0. */
void search_init(struct drive_search *search, const struct drive *drive, uint64_t budget);
void search_release(struct drive_search *search);

/* Each of these three gives the first such place between samples `from` and `to`, in samples after
 * `from`; or NAN. */
REALTIME double search_marker(struct drive_search *search, const struct demodulator *demod,
                              int64_t from, int64_t to);
REALTIME double search_sync(struct drive_search *search, struct demodulator *demod, int64_t from,
                            int64_t to);
/* The silence must be so deep that an input of `share` times the usual size would have ended it. */
REALTIME double search_end_of_silence(const struct demodulator *demod, size_t channel, int64_t from,
                                      int64_t to, double share);

/* Sets the run's position, to about a frame, from how strong each frame is. `hints` are likely
 * positions: the first is the likeliest, and the sweep starts from the last. */
REALTIME bool search_position(struct drive_search *search, struct demodulator *demod,
                              struct frame_run *run, const int64_t hints[SEARCH_HINTS], bool far);

/* Fits the clock to about a quarter of a node over the run, holding its frame `pivot` in place, and
 * moves it by up to a frame, to where `nodes` nodes respond most. False if none respond. */
REALTIME bool search_clock(struct drive_search *search, struct demodulator *demod,
                           struct frame_run *run, size_t pivot, size_t nodes);
