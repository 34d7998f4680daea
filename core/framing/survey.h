/* Turns the rough timing of a search into a lock: fits the clock to as many frames as follow the
 * drive, and finds the first of them. */
#pragma once

#include "core/framing/gauge.h"
#include "core/framing/watch.h"

#define SURVEY_MAX_FRAMES 2048
#define SURVEY_MAX_CLOCK_ERROR 1e-3

struct survey {
    struct timing timing; /* of the first frame that follows the drive */
    size_t frames;        /* how many do */
    double scatter;       /* of the timing errors, in nodes */
    double power;         /* the input's mean square */
    bool inverted;
};

/* The search saw `seen` frames from `rough`, and the store has `held`. `known_node` is the clock's
 * rate from an earlier lock, or 0. False if too few frames follow the drive. */
REALTIME bool survey_clock(struct survey *survey, struct gauge *gauge, struct timing rough,
                           size_t seen, size_t held, double known_node);

/* Trains the watch on the surveyed frames, and moves the survey's start back as far as the watch
 * lets it, but not before `earliest`. */
REALTIME bool survey_find_start(struct survey *survey, struct gauge *gauge,
                                const struct aperture *aperture, struct watch *watch,
                                int64_t earliest);
