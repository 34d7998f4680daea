/* The information processing capacity (Dambre and others, 2012): how much of each polynomial of the
 * past inputs a linear readout can give.
 *
 * The targets that stand out from chance are made orthonormal on the frames themselves, by degree
 * and then by delay. So whatever the input was, nothing counts twice, and by Bessel's inequality
 * the total cannot exceed the rank. That is skipped only where it would be slow and needless. */
#pragma once

#include "core/capacity/targets.h"

struct degree_capacity {
    size_t targets;   /* tried */
    size_t delays;    /* the longest that was tried, and 1 */
    double *by_delay; /* of a target's oldest input */
    double total;
};

struct found_target {
    struct target target;
    double capacity;
};

enum capacity_outcome {
    CAPACITY_FOUND,
    CAPACITY_TOO_FEW_FRAMES,   /* chance alone would fit any target */
    CAPACITY_TOO_MANY_TARGETS, /* the delays that were asked for make more than the limit */
};

struct capacity {
    enum capacity_outcome outcome;
    double total;
    double threshold; /* a target whose capacity is below this counts as chance */
    double foresight; /* for the input of the next frame, if that is independent */
    size_t targets;
    size_t dropped; /* targets that may have some, but were too many to make orthonormal */
    struct degree_capacity degrees[MAX_CAPACITY_DEGREE]; /* from 1 */
    size_t count;
    struct found_target *found; /* the greatest first */
};

/* The earlier inputs that a frame should have. */
size_t capacity_history(const struct capacity_settings *settings, const struct record *record);

/* The rows have `history` earlier inputs. Release it with owner_free(). */
struct capacity *capacity_measure(const struct capacity_settings *settings,
                                  const struct target_frames *frames, size_t history,
                                  const struct jobs *jobs);
