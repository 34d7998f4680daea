/* Tells a channel that has changed from one that is merely hard. */
#pragma once

#include "core/readout/tally.h"

#define DETECTOR_PARTS 4

/* Plain data; all zeros is a fresh one. */
struct change_detector {
    struct outcome filling;
    struct outcome parts[DETECTOR_PARTS]; /* the latest thousand symbols or so */
    uint64_t part_count;
    struct outcome level; /* the longer stretch now being measured */
    uint64_t levels;      /* such stretches so far */
    double best;          /* the lowest error rate of the longest of them */
    double best_square;   /* and that stretch's mean square error */
    double rate;          /* over `parts` */
};

/* True if the error rate is now above `threshold`, and things are also much worse than at their
 * best. */
REALTIME bool change_detector_feed(struct change_detector *detector, const struct outcome *recent,
                                   double threshold);
