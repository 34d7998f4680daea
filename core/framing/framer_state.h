/* What the framer's files share: framer.c takes in samples and hands on frames, slicer.c cuts them,
 * lock.c decides when to look for the drive, attempt.c where, and acquisition.c proves it there.
 * trust.c watches the frames whose timing the trace does not show. */
#pragma once

#include "core/framing/framer.h"
#include "core/framing/leak.h"
#include "core/framing/recogniser.h"
#include "core/framing/repeats.h"
#include "core/framing/response.h"
#include "core/framing/search.h"
#include "core/framing/slip_detector.h"
#include "core/framing/stretch.h"

#define MAX_TRACKED_ERROR 2.5e-3
#define SETTLING 24       /* frames, in which a feedback of 0.9 falls to a tenth */
#define SEARCH_FRAMES 128 /* of a window, which slides along the trace */

/* Why an attempt gave no lock, in the order of how far it got. */
enum lock_fault {
    FAULT_TOO_SHORT,
    FAULT_FLAT,
    FAULT_NO_SYNC,
    FAULT_NO_RESPONSE,
    FAULT_UNSTEADY,
    FAULT_NO_ONSET,
    FAULT_MASK_DOUBTFUL,
    FAULT_MASK_WRONG,
    FAULT_LATE_START,
    FAULT_OTHER_CUT,
    FAULT_SKEW,
    FAULT_LEAK,
    FAULT_NO_CLOCK,
    FAULT_STRETCHED,
    FAULT_UNPROVEN,
    FAULT_UNRECOGNISED,
    FAULT_FEW_BURSTS,
    FAULT_NONE,
};

/* Something that says when a burst begins, or the whole drive. */
struct anchor {
    enum {
        ANCHOR_NONE,
        ANCHOR_SILENCE, /* its end: only a sign, which the response must bear out */
        ANCHOR_MARKER,
        ANCHOR_SYNC,
        ANCHOR_START,
        ANCHOR_COUNT, /* of the frames since the last burst */
    } kind;
    struct timing timing; /* with a sync pattern, of its first frame */
};

/* Where the drive was found. */
struct sighting {
    struct clock_fit clock;
    struct anchor anchor;
    bool responds, tracked;
    /* In nodes after clock.run's timing; NAN if unknown. */
    double given; /* by the anchor */
    double onset; /* the first trace of a frame's input, on any photodiode */
    double skew;  /* by which that comes before the first photodiode's */
    struct mask_fit mask;
};

struct lock {
    bool locked;
    size_t first_survey;    /* frames */
    int64_t from, earliest; /* the window's first sample, and the first that has made no frame */
    int64_t searched;       /* for a marker or a sync pattern, up to this sample */
    struct anchor anchor;   /* one that has not been tried */
    double anchor_lag;      /* nodes from one to its frame, at the first lock */
    double marked_at;       /* the sample of the first marker, or 0 */
    struct drive_search search;
    struct response_meter meter;
    double misfit; /* of the readings, where they belong */
    bool inverted; /* the response was, when it was learned */

    bool afresh;     /* a burst or a segment is due, whose time the last lock does not tell */
    bool broken;     /* samples were lost, and nobody knows how many */
    int64_t lost_at; /* the position where the last lock ended */
    int64_t burst;   /* the first frame of the latest one */
    uint64_t plays, all_plays; /* of that burst, and of all */
    struct timing
        last_anchor;       /* a marker or a pattern; it has no nodes if the time since is unknown */
    uint64_t punctual;     /* how many in a row came when they were written */
    bool may_have_missed;  /* a burst, for all that the time tells */
    int64_t segment_first; /* the first frame of a segment that is placed */
    bool spent;            /* its burst is over, so the rest of it is passed by */

    uint64_t faults[FAULT_NONE]; /* since the last lock */
    unsigned reported;           /* a bit for each */
    enum lock_fault refusal;     /* after a lock; no search forgets it */
    size_t doubts;               /* about the position of a smooth input */
    double late_samples;         /* with FAULT_LATE_START */
};

struct slicer {
    struct timing timing;          /* of the next frame; it runs on when the lock is lost */
    int64_t offset;                /* position - frame number */
    int64_t good_from, good_until; /* the positions of the present lock, and of its burst */
    int64_t settled_from;          /* before this, the bench still remembers its rest */
    int64_t seen_from, seen_until; /* those of earlier locks */
    struct input_history history;
    float last_input;
    uint8_t due; /* flags for the first good frame */

    struct node_cut cut; /* its window is NAN until it is chosen */
    double shift; /* nodes from the timing to the frames of a cut that came during the lock */
    struct aperture parts[MAX_NODE_PARTS], last_parts[MAX_NODE_PARTS];

    /* Frames wait here until those after them show that they were aligned. Rows from `head` to
     * `ready` may go; the task has filled those up to `filled`. */
    struct block *queue;
    struct timing *timings;
    size_t head, ready, filled;
    bool retractable; /* every frame since the slip detector was calm is still held */

    bool tracking, watching;
    struct discriminator discriminator;
    struct tracker tracker;
    float *probe;
    struct slip_detector detector;
    int64_t changed_from, changed_until; /* reloads may have changed the bench between these */
    int64_t stale_until;                 /* sample */
    uint32_t dice;
    size_t until_reading, readings;
    int64_t corrected_at; /* position */
    bool clipping_reported;
    uint64_t frames_cut;
};

/* What watches frames that are cut on trust. Each is NULL if it could show nothing. */
struct trust {
    struct leak_monitor *leak;
    struct stretch_monitor *stretch;
    struct recogniser *plays[2]; /* of each burst: the first, and the last of several */
    int64_t from;                /* the position from which they watch tracked frames too */
    int64_t doubts_from;         /* with FAULT_UNRECOGNISED */
};

struct framer {
    struct framer_settings settings;
    struct drive drive; /* but for its mask */
    struct task *task;
    struct demodulator demod;
    struct lock lock;
    struct slicer slicer;
    struct trust trust;
    struct repeats *repeats;
    struct framer_status status;
    const struct event_sink *events;

    struct samples fed;
    size_t taken; /* of those */
    uint64_t gap; /* samples lost between the store and `fed`, or COUNT_UNSET */
    bool finished, played_out;
    bool tracing;  /* frames go with their samples */
    int64_t shown; /* before the first lock, the sample up to which the trace was handed on */
    int64_t block_offset, block_stretch; /* the slicer's offset and the store's start */
};

static inline double nominal_frame(const struct framer *framer)
{
    return framer->demod.nominal * (double)framer->demod.nodes;
}

static inline uint64_t next_frame(const struct framer *framer)
{
    return (uint64_t)(framer->slicer.timing.position - framer->slicer.offset);
}

static inline bool has_bursts(const struct framer *framer)
{
    return drive_has_bursts(&framer->drive);
}

/* Each segment holds one burst, and the source says which. */
static inline bool has_placed_bursts(const struct framer *framer)
{
    return framer->settings.placed && has_bursts(framer);
}

/* Then all are cut where their anchors say. A clock that is measured on one longer utterance can be
 * 80 ppm off, and the short ones would never correct it. */
static inline bool has_short_trials(const struct framer *framer)
{
    return framer->drive.bursts.trials && framer->drive.bursts.shortest < SHORT_BURST;
}

/* Nothing but its anchor then says where a burst lies, and which it is. */
static inline bool cuts_on_trust(const struct framer *framer)
{
    return !framer->slicer.tracking || framer->drive.bursts.shortest < SHORT_BURST;
}

static inline struct burst burst_of_position(const struct framer *framer, int64_t position)
{
    return burst_holding(&framer->drive.bursts, position > 0 ? (uint64_t)position : 0);
}

/* Whether flagged frames are cut while it searches. */
static inline bool is_coasting(const struct framer *framer)
{
    return framer->status.ever_locked && !framer->lock.afresh && !framer->repeats &&
           !has_placed_bursts(framer) && (framer->settings.endless || framer->settings.prompt);
}

void lock_init(struct framer *framer);
/* The most samples that it will wait for. */
size_t lock_capacity(const struct framer *framer);
/* Enough samples to hold so many frames after any sync pattern, whatever the clock. */
REALTIME int64_t lock_samples_for(const struct framer *framer, size_t frames);
REALTIME size_t lock_frames_wanted(const struct framer *framer);
/* The first frame of the burst that should come next. */
REALTIME int64_t lock_burst_due(const struct framer *framer);
/* The frames of that burst, or of the one in which it lost the lock; or COUNT_UNSET. */
REALTIME uint64_t lock_burst_frames(const struct framer *framer);
/* Of a frame that starts `later` samples after `sample`, at the best rate known. */
REALTIME struct timing lock_timing_at(const struct framer *framer, int64_t sample, double later,
                                      int64_t position);
/* The first sample that it may still look at. */
REALTIME int64_t lock_oldest(const struct framer *framer);
/* The store must reach this sample for the next step, unless the stretch ends first. */
REALTIME int64_t lock_need(const struct framer *framer);
/* False if the stretch has too little left for a step. */
REALTIME bool lock_step(struct framer *framer);
/* Each starts to search, from the slicer's next frame or from the start of the store. */
REALTIME void lock_lose(struct framer *framer, const char *reason);
REALTIME void lock_end_burst(struct framer *framer);
REALTIME void lock_begin_segment(struct framer *framer);

/* For good, after a lock: the frames that it has handed on cannot be trusted. */
REALTIME void lock_refuse(struct framer *framer, enum lock_fault fault);
/* Moves the anchor that was just found to a later burst, if its time says so. */
REALTIME void lock_allow_for_missed_anchors(struct framer *framer);
/* At the end of the trace: refuses it if a burst may have been missed. */
REALTIME void lock_count_bursts(struct framer *framer);

/* The furthest that attempts get. */
REALTIME enum lock_fault usual_fault(const struct lock *lock);

/* One attempt at a lock, which tries ever less likely places. */
struct attempt {
    struct framer *framer;
    enum lock_fault fault;    /* of the place that got furthest */
    struct sighting sighting; /* of that */
    bool known;               /* it is the response that an earlier lock has learned */
    bool absent;              /* the frames' place is known, but the drive is not there */
};

/* False if the drive was not found, at `anchor` if there is one. */
REALTIME bool attempt_lock(struct attempt *attempt, struct anchor anchor);

/* Measures the response in a run whose timing is right to a frame. Its frame `pivot` is one that
 * surely has the drive; `most` frames may be looked at. FAULT_NONE only if all is verified. */
REALTIME enum lock_fault acquire_examine(struct framer *framer, struct frame_run rough,
                                         size_t pivot, size_t most, struct sighting *sighting);
/* Moves the run to where frames start, chooses or keeps the cut, and learns to follow the drive. */
REALTIME enum lock_fault acquire_settle(struct framer *framer, struct sighting *sighting);
/* Finds the response that an earlier lock has learned, from a run that is right to two frames. */
REALTIME bool acquire_again(struct framer *framer, const struct frame_run *rough, size_t most,
                            struct sighting *sighting);
/* The first frame from `earliest` on after which all follow the drive, up to the run. */
REALTIME struct timing acquire_first_frame(struct framer *framer, const struct frame_run *run,
                                           struct timing earliest);
/* The first trace of the sync pattern that an anchor roughly gives, in nodes after it. */
REALTIME double acquire_sync_onset(struct framer *framer, const struct timing *anchor);

/* Each gives where frames start: by the word of an anchor, unless the trace shows its input sooner;
 * for a new cut, which it sets; and for the cut that it has, or NAN if this capture hides that. */
REALTIME double cut_trusted_start(const struct framer *framer, const struct sighting *sighting);
REALTIME double cut_choose(struct framer *framer, const struct sighting *sighting);
REALTIME double cut_keep(const struct framer *framer, const struct sighting *sighting);

void trust_init(struct framer *framer, const struct drive *drive);
void trust_release(struct trust *trust);
/* Takes the successor's fresh eyes, since the bench may have changed. */
REALTIME void trust_follow(struct trust *trust, struct trust *successor);
/* Each may refuse the run: after a frame is cut into this row of the queue, and after the last. */
REALTIME void trust_check(struct framer *framer, size_t row, float input);
REALTIME void trust_finish(struct framer *framer);

void slicer_init(struct framer *framer);
void slicer_release(struct slicer *slicer);
/* By how many nodes a frame's last state ends before the next frame. */
REALTIME double slicer_guard(const struct framer *framer);
REALTIME void slicer_set_cut(struct framer *framer, struct node_cut cut, double shift);
/* Goes on from another frame. The queue must be empty. */
REALTIME void slicer_move(struct framer *framer, struct timing timing);
/* The store must reach this sample to measure the next frame; a few less are enough to cut it. */
REALTIME int64_t slicer_need(const struct framer *framer);
REALTIME bool slicer_has_frame(const struct framer *framer);
/* Cuts one frame, and more while it has the samples and fewer than `wanted` are ready. */
REALTIME void slicer_cut(struct framer *framer, size_t wanted);
/* No frames will follow on: makes the held ones ready, or drops them if they are in doubt. */
REALTIME void slicer_flush(struct framer *framer);
