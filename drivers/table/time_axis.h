/* A column of times that steps evenly, and so shows which rows are missing. */
#pragma once

#include <math.h>

#include "core/basics.h"

#define TIME_SAMPLE 256     /* values from which the step is found */
#define MAX_STEP_ERROR 0.25 /* half way to where one step and two can be confused */

/* All zeros is one that has seen nothing. */
struct time_axis {
    double sample[TIME_SAMPLE];
    size_t count;
    double step;   /* 0 unless it is even */
    double jitter; /* the largest deviation from whole steps, in steps */
    double last;
    uint64_t rows_since; /* that time; 0 without one */
};

enum time_verdict {
    TIME_ON_STEP,
    TIME_HOLE,
    TIME_BREAK,  /* it went back, or on by no whole number of steps */
    TIME_UNEVEN, /* it stepped too little: it is too coarse or too irregular to go by */
};

/* Finds the step anew, with more of the first times; they lie `stride` apart. */
void time_axis_learn(struct time_axis *axis, const double *times, size_t count, size_t stride);
/* For each row in turn. `lost` comes as the rows known to be missing before it, and a hole raises
 * that. */
enum time_verdict time_axis_follow(struct time_axis *axis, double time, uint64_t *lost);

/* The same for the usual row, one step after the last with nothing lost. False for any other. */
static inline bool time_axis_step_on(struct time_axis *axis, double time)
{
    const bool usual =
        axis->rows_since == 1 && fabs(time - axis->last - axis->step) < MAX_STEP_ERROR * axis->step;
    axis->last = usual ? time : axis->last;
    return usual;
}
