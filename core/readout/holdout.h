/* The one place that keeps a score honest: it knows which frames the weights were learned from, and
 * so which may be learned from and which scored.
 *
 * Data has many names (a copy, a pipe, a recording, a file that grew), so a stretch that was
 * learned from is known again by its content: by landmarks, each a signature of 64 frames. */
#pragma once

#include "core/block.h"
#include "core/readout/schedule.h"

/* Of a looped task's period, the rest is kept for the test. */
#define OPEN_SHARE 0.7
#define MAX_SPANS 16
#define MAX_LANDMARKS 32

/* A signature is 0 where the values hardly change, since it would then match other data too. */
struct landmark {
    uint64_t frame; /* the last of those signed */
    uint64_t states, task;
};

/* The frames that one run learned from, or chose its lag on. */
struct learned_span {
    uint64_t first, end;
    uint64_t pilots_end; /* up to here, some more were pilots */
    uint64_t period;     /* of a looped task, where the frames stand for their places; or 0 */
    size_t count;
    struct landmark landmarks[MAX_LANDMARKS + 1];
};

/* Plain data that travels with weights. */
struct training_record {
    bool complete; /* nothing else went into them */
    size_t count;
    struct learned_span spans[MAX_SPANS];
};

/* Where a frame's score goes. */
enum account {
    ACCOUNT_TRAIN,
    ACCOUNT_TEST,     /* in its phase, also the validation */
    ACCOUNT_REPEATED, /* learned from before: it tells how learning goes, and is never shown */
    ACCOUNT_NONE,
};

/* What to do with the next `frames` frames. */
struct verdict {
    enum activity activity;
    enum account account;
    unsigned fold; /* as in struct batch */
    uint64_t frames;
    bool known; /* the weights came with them */
};

struct holdout;

struct holdout *holdout_new(const struct frame_shape *shape);

/* Before the first frame, and where frames are numbered afresh: training would begin at `frame`. */
REALTIME void holdout_begin(struct holdout *holdout, uint64_t frame);
/* The weights are now these; NULL for blank ones. */
REALTIME void holdout_inherit(struct holdout *holdout, const struct training_record *record);
REALTIME void holdout_export(const struct holdout *holdout, struct training_record *record);
REALTIME bool holdout_is_complete(const struct holdout *holdout);
/* If frames that this run learned from have come again unannounced: so many frames later. Else 0.
 */
REALTIME uint64_t holdout_recurrence(const struct holdout *holdout);

REALTIME struct verdict holdout_judge(const struct holdout *holdout,
                                      const struct timetable *timetable, const struct slot *slot,
                                      uint64_t frame);
/* Frames that a training which is due at `frame` should wait for a loop's open places. */
REALTIME uint64_t holdout_wait(const struct holdout *holdout, uint64_t frame);
/* Cuts `count` frames from `row` on short, so that they end with any that gives known data away. */
REALTIME size_t holdout_look(struct holdout *holdout, const struct block *block, size_t row,
                             size_t count, const struct verdict *verdict);
/* Whether the frames of the last look may yet turn out to be known. */
REALTIME bool holdout_is_looking(const struct holdout *holdout);
/* Moves past frames that were dealt with as the verdict says; `used` is whether they could be. If
 * they turn out to be known, gives the frame since which no score counts; otherwise COUNT_UNSET. */
REALTIME uint64_t holdout_advance(struct holdout *holdout, const struct block *block, size_t row,
                                  size_t count, const struct slot *slot,
                                  const struct verdict *verdict, bool used);
