/* What a readout does with each frame. Time is in frames since the first that the readout saw, lost
 * ones included. */
#pragma once

#include "core/readout/readout.h"

enum activity {
    ACTIVITY_PREDICT,
    ACTIVITY_LEARN,
    ACTIVITY_DECIDE, /* learn from the readout's own decisions */
};

struct timetable {
    struct schedule schedule;
    struct pilots pilots;
    uint64_t train_from;
    uint64_t train; /* frames; COUNT_UNSET: keep learning */
    bool frozen;    /* not even pilots are learned from */
};

/* What holds for the next `frames` frames. */
struct slot {
    enum phase phase;
    enum activity activity;
    uint64_t frames;
};

REALTIME struct slot timetable_slot(const struct timetable *timetable, uint64_t time);
REALTIME bool timetable_has_pilots(const struct timetable *timetable);

/* The washout begins at `time`. */
REALTIME void timetable_begin(struct timetable *timetable, uint64_t time);
REALTIME void timetable_train(struct timetable *timetable, uint64_t time, uint64_t frames);
REALTIME void timetable_freeze(struct timetable *timetable, uint64_t time);
/* Only what differs from the old schedule overrides the commands given since. */
REALTIME void timetable_tune(struct timetable *timetable, uint64_t time,
                             const struct schedule *schedule);
