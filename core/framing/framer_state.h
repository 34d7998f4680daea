/* What the framer's files share: framer.c takes in samples, lock.c finds the timing, and
 * slicer.c makes frames. */
#pragma once

#include <math.h>

#include "core/framing/ambiguity.h"
#include "core/framing/framer.h"
#include "core/framing/search.h"
#include "core/framing/store.h"
#include "core/framing/tracker.h"

/* A second channel that rises when the drive's sequence starts, as a generator's sync output does.
 * Its levels are not known beforehand, so noise passes for edges until the first true one. */

struct marker {
    float low, high;
    bool above;
    int64_t edge; /* the sample of the latest rise, or -1 */
};

#define MARKER_NEW ((struct marker){INFINITY, -INFINITY, true, -1})

/* Looks at `count` samples from number `from` of `samples`; the first is sample `first`. */
REALTIME static inline void marker_scan(struct marker *marker, const struct samples *samples,
                                        size_t from, size_t count, int64_t first)
{
    for (size_t i = 0; i < count; i++) {
        const float value = samples_value(samples->type, samples->marker, from + i);
        if (!isfinite(value))
            continue;
        const bool grows = value - marker->high > marker->high - marker->low;
        marker->low = value < marker->low ? value : marker->low;
        marker->high = value > marker->high ? value : marker->high;
        const bool above = value > (marker->low + marker->high) / 2;
        if (above && (grows || !marker->above))
            marker->edge = first + (int64_t)i;
        marker->above = above;
    }
}

#define MAX_TRACKED_ERROR 2.5e-3

enum lock_state {
    SEARCHING, /* for the drive, in a window that slides along the trace */
    WEIGHING,  /* it was found, but perhaps at a look-alike of its place */
    SURVEYING, /* it was found; more samples will give the clock precisely */
    LOCKED,
};

struct lock {
    enum lock_state state;
    size_t window, first_survey; /* frames */
    int64_t from;                /* the window's first sample */
    struct drive_search search;
    struct ambiguity ambiguity;
    size_t weighed, most_weighed; /* frames; the most is 0 if the input has no look-alikes */
    struct timing found;
    size_t seen;            /* frames in the window where it was */
    struct timing sighting; /* the first place that fitted, though it gave no lock; or all 0 */
    struct marker marker;

    int64_t lost_at;                 /* the position where the last lock ended */
    uint64_t failures[SEARCH_FOUND]; /* since then, by outcome */
    unsigned reported;               /* a bit for each */
};

struct slicer {
    struct timing timing; /* of the next frame; it runs on when the lock is lost */
    int64_t offset;       /* position - frame number */
    int64_t good_from;    /* the position where the present lock begins */
    struct aperture aperture;
    float history[HISTORY];

    struct tracker tracker;
    struct slip_detector detector;
    int64_t changed_from,
        changed_until; /* reloads may have changed the bench between these samples */
    uint32_t dice;
    size_t until_reading, readings;
    int64_t corrected_at; /* position */
    size_t filled;        /* rows of the block that have their inputs and targets */
    bool clipping_reported;
};

struct framer {
    struct framer_settings settings;
    struct task *task;
    struct demodulator demod;
    struct lock lock;
    struct slicer slicer;
    struct framer_status status;
    const struct event_sink *events;

    struct samples fed;
    size_t taken; /* of those */
    uint64_t gap; /* samples lost between the store and `fed`, or COUNT_UNSET */
    bool finished;
    int64_t shown; /* before the first lock, the sample up to which the trace was handed on */
    int64_t block_offset,
        block_stretch; /* the slicer's offset and the store's start, for a block */
};

static inline double nominal_frame(const struct framer *framer)
{
    return framer->demod.nominal * (double)framer->demod.nodes;
}

static inline uint64_t next_frame(const struct framer *framer)
{
    return (uint64_t)(framer->slicer.timing.position - framer->slicer.offset);
}

void lock_init(struct framer *framer);
/* The most samples that it will wait for. */
size_t lock_capacity(const struct framer *framer);
/* The first sample that it may still look at. */
REALTIME int64_t lock_oldest(const struct framer *framer);
/* The store must reach this sample for the next step, unless the stretch ends first. */
REALTIME int64_t lock_need(const struct framer *framer);
/* False if the stretch has too little left for a step. */
REALTIME bool lock_step(struct framer *framer);
/* Starts to search, from the slicer's next frame. */
REALTIME void lock_lose(struct framer *framer, const char *reason);

void slicer_init(struct framer *framer);
/* Goes on from another frame, whose number is not below the next one's. */
REALTIME void slicer_move(struct framer *framer, struct timing timing);
/* The store must reach this sample to measure the next frame; a few less are enough to cut it. */
REALTIME int64_t slicer_need(const struct framer *framer);
REALTIME bool slicer_has_frame(const struct framer *framer);
REALTIME void slicer_cut(struct framer *framer, struct block *block, size_t limit);
