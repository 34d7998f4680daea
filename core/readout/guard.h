/* What watches over learning. The guard notices a rule that has blown up, and takes it back to its
 * last good weights. */
#pragma once

#include "core/readout/score.h"
#include "core/rules/rule.h"

struct guard {
    const struct readout_kernels *kernels;
    struct rule *rule;
    struct event_sink events;
    double *good, *on_trial; /* weights */
    bool trying;
    uint64_t reviews; /* since the trial began */
    struct outcome trial;
    uint64_t setbacks; /* times it has gone back since learning last went well */
    bool untried;      /* the rule has learned since its last sane prediction */
    float target_peak; /* the largest magnitude so far */
    size_t span;       /* give the rule no more frames at once: those after a bad one are redone */
    uint64_t divergences;
};

void guard_init(struct guard *guard, struct rule *rule, const struct event_sink *events);
void guard_release(struct guard *guard);

/* The rule's present weights are good. */
REALTIME void guard_trust(struct guard *guard);
/* Checks a batch that the rule has just been through, and returns how many of its frames were sane.
 * If not all were, the next one blew up, and the rule is ready for the frame after that. */
REALTIME size_t guard_check(struct guard *guard, const struct batch *batch, bool learned);
/* Call it at regular frames, with how those since the last call went. */
REALTIME void guard_review(struct guard *guard, const struct outcome *recent);
/* Learning ends: a rule that keeps blowing up must not be left half-way to the next time. */
REALTIME void guard_conclude(struct guard *guard);

/* Tells a channel that has changed from one that is merely hard. */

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
