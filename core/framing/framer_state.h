/* What the framer's files share: framer.c takes in samples, lock.c finds the timing, and
 * cutter.c makes frames. */
#pragma once

#include "core/framing/framer.h"
#include "core/framing/marker.h"
#include "core/framing/rivals.h"
#include "core/framing/search.h"
#include "core/framing/survey.h"
#include "core/framing/tracker.h"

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
    struct rivals rivals;
    size_t weighed, most_weighed; /* frames; the most is 0 if the input has no look-alikes */
    struct timing found;
    size_t seen;            /* frames in the window where it was */
    struct timing sighting; /* the first place that fitted, though it gave no lock; or all 0 */
    struct marker marker;

    int64_t lost_at;                 /* the position where the last lock ended */
    uint64_t failures[SEARCH_FOUND]; /* since then, by outcome */
    unsigned reported;               /* a bit for each */
};

struct cutter {
    struct timing timing; /* of the next frame; it runs on when the lock is lost */
    int64_t offset;       /* position - frame number */
    int64_t good_from;    /* the position where the present lock begins */
    struct aperture aperture;
    float history[HISTORY];

    struct tracker tracker;
    struct watch watch;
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
    struct gauge gauge;
    struct lock lock;
    struct cutter cutter;
    struct framer_status status;
    const struct event_sink *events;

    struct samples fed;
    size_t taken; /* of those */
    uint64_t gap; /* samples lost between the store and `fed`, or COUNT_UNSET */
    bool finished;
    int64_t shown; /* before the first lock, the sample up to which the trace was handed on */
    int64_t block_offset,
        block_stretch; /* the cutter's offset and the store's start, for a block */
};

static inline double nominal_frame(const struct framer *framer)
{
    return framer->gauge.nominal * (double)framer->gauge.nodes;
}

static inline uint64_t next_frame(const struct framer *framer)
{
    return (uint64_t)(framer->cutter.timing.position - framer->cutter.offset);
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
/* Starts to search, from the cutter's next frame. */
REALTIME void lock_lose(struct framer *framer, const char *reason);

void cutter_init(struct framer *framer);
/* Goes on from another frame, whose number is not below the next one's. */
REALTIME void cutter_move(struct framer *framer, struct timing timing);
/* The store must reach this sample to measure the next frame; a few less are enough to cut it. */
REALTIME int64_t cutter_need(const struct framer *framer);
REALTIME bool cutter_has_frame(const struct framer *framer);
REALTIME void cutter_cut(struct framer *framer, struct block *block, size_t limit);
