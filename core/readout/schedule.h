/* What a readout does with each frame. Time is in frames since the first that the readout saw, lost
 * ones included. */
#pragma once

#include "core/basics.h"

/* After training, the first `length` frames of `every` are still learned from. */
struct pilots {
    uint64_t every; /* 0 or COUNT_UNSET: there are none */
    uint64_t length;
    bool decisions; /* between pilots, learn from the readout's own decisions */
};

static inline bool pilots_are_on(const struct pilots *pilots)
{
    return pilots->every && pilots->every != COUNT_UNSET;
}

enum phase {
    PHASE_WASHOUT,
    PHASE_TRAINING,
    PHASE_VALIDATING,
    PHASE_TESTING,
};

/* By frame number: ignore `washout` frames, learn from the next `train`, test on the rest. */
struct schedule {
    uint64_t washout;
    uint64_t train;      /* COUNT_UNSET: keep learning */
    uint64_t window;     /* frames in each point of the learning curve */
    uint64_t validation; /* frames between training and test; only a fit has any */
    uint64_t skip; /* frames after the washout that are ignored too, but not again in each trial */
    bool validate; /* of a looped task, score places that are kept from the training, not the test's
                    */
    uint64_t train_trials; /* training also ends after so many; 0 or COUNT_UNSET: it does not */
};

enum activity {
    ACTIVITY_PREDICT,
    ACTIVITY_LEARN,
    ACTIVITY_DECIDE, /* learn from the readout's own decisions */
};

struct timetable {
    struct schedule schedule;
    struct pilots pilots;
    uint64_t train_from;
    uint64_t train;       /* frames; COUNT_UNSET: keep learning */
    bool frozen;          /* not even pilots are learned from */
    uint64_t trial_limit; /* as train_trials, but never 0 */
    uint64_t trials;      /* begun since the washout did */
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
REALTIME void timetable_count_trial(struct timetable *timetable, uint64_t time);
REALTIME void timetable_freeze(struct timetable *timetable, uint64_t time);
/* Only what differs from the old schedule overrides the commands given since. */
REALTIME void timetable_tune(struct timetable *timetable, uint64_t time,
                             const struct schedule *schedule);
