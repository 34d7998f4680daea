/* Values that vary little about a large level lose their digits in float32. This finds the level,
 * which is then kept apart, and refuses what would be blurred all the same. */
#pragma once

#include "config/config.h"
#include "drivers/table/table.h"

#define LEVEL_ROWS 16 /* that show a level */

/* The first values of a state. */
struct level_sample {
    const double *values;
    size_t count, stride;
    bool idle; /* no state has varied yet */
};

/* Moves `level` to where nearly all the values are, if that is `far` times their spread away and
 * float32 does not hold them as they are. */
void level_follow(float *level, struct level_sample sample, double far);

/* Whether all the readouts can be spared the levels, however large. */
bool levels_suit(const struct config *config);

/* A cumulative sum of small changes against large ones, which neither a glitch nor a lead-in of
 * zeros can hide as they would inflate a variance. All zeros has seen nothing. */
struct blur {
    double last;
    int score;
};

/* Rows that follow `before` others, and what is known of their columns. */
struct blur_check {
    struct stored_rows rows;
    uint64_t before;
    struct blur *blurs; /* one for each column */
    bool trace;         /* which settles in each rest, so its large changes count for good */
};

/* Whether float32 would blur one of the columns by over 1%, about its level if `levels` has one for
 * each. If so, it gives that column and a value of it. */
bool blur_find(const struct blur_check *check, const struct selection *columns, const float *levels,
               size_t *column, double *value);
/* `movable`: a level that was given would cure it. */
bool blur_refuse(const char *place, const char *column, double value, bool movable,
                 struct error *error);
