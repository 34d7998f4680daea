/* What must be remembered of outputs and their targets to give every figure of merit. */
#pragma once

#include "core/alphabet.h"
#include "core/simd/isa.h"

/* Of one target. Spreads are sums of squares about the means, so offsets cost no accuracy. */
struct moments {
    uint64_t frames;
    uint64_t errors;     /* outputs nearer to another symbol; or those of this class, mistaken */
    uint64_t bit_errors; /* with the symbols in Gray code */
    double squared_error;
    double output_mean, target_mean;
    double output_spread, target_spread, joint_spread;
    uint64_t steps; /* pairs of neighbouring frames, with the sums of their squared differences */
    double output_steps, target_steps;
};

/* A figure that is undefined is NAN. */
struct figures {
    uint64_t frames;  /* distinct ones */
    double repeats;   /* times that each was scored */
    uint64_t errors;  /* in one pass over them; COUNT_UNSET unless the targets are symbols */
    uint64_t symbols; /* frames times targets, or 0 unless they are symbols */
    double ser, ber;
    double nmse; /* the mean over those targets that vary */
};

REALTIME void moments_merge(struct moments *moments, const struct moments *more);
/* Adds a pair to each of `count` moments, but where the target is NAN. */
void moments_add_known(struct moments *each, const float *outputs, const float *targets,
                       size_t count);
/* NAN if all are. */
double mean_of_defined(const double *values, size_t count);
REALTIME double moments_nmse(const struct moments *each, size_t targets);
/* `distinct` is how many of the frames differ, if some are repeats, and otherwise COUNT_UNSET. */
REALTIME struct figures moments_figures(const struct moments *each, size_t targets,
                                        size_t alphabet_size, uint64_t distinct);
/* Of output and target. */
double moments_squared_correlation(const struct moments *moments);
/* The sum of the squared correlations that are more than chance would give any of the targets. */
double moments_capacity(const struct moments *each, size_t targets, uint64_t distinct);
/* Whether no target is told better than by its mean, but for chance. */
bool moments_at_chance(const struct moments *each, size_t targets, uint64_t distinct);

/* Of a classifier, whose `moments` count its examples: trials, or else frames. */
struct confusion {
    uint64_t runs, last_label; /* of examples with one label */
    uint64_t frames;           /* in those examples */
    uint64_t counts[];         /* [label][decision] */
};

static inline size_t confusion_size(size_t classes)
{
    return sizeof(struct confusion) + classes * classes * sizeof(uint64_t);
}

/* The first of the largest. */
REALTIME size_t class_of(const float *outputs, size_t classes);
/* Unless `to` is NULL. It is cleared if `from` is. */
REALTIME void confusion_copy(struct confusion *to, const struct confusion *from, size_t classes);
/* As moments_figures(), with each example one symbol. */
REALTIME struct figures class_figures(const struct moments *each, size_t classes,
                                      uint64_t distinct);
/* Whether decisions that ignore the example, but are as often for each class, may do as well. */
bool confusion_at_chance(const struct confusion *confusion, const struct moments *each,
                         size_t classes, uint64_t distinct);

struct interval {
    double low, high;
};

/* The two-sided 95% Clopper-Pearson interval for the rate behind `errors` in `trials` > 0. */
struct interval error_rate_interval(uint64_t errors, uint64_t trials);

struct readout_kernels {
    /* Of at least one pair, and few enough for plain sums to stay accurate. */
    struct moments (*measure)(const float *outputs, const float *targets, size_t count,
                              const struct alphabet *symbols);
    /* The largest magnitude; NAN if there is one. */
    float (*peak)(const float *values, size_t count);
};

SIMD_DECLARE(struct readout_kernels, readout_kernels);

/* Keeps the score of a stream of outputs. Pairs wait until they are settled as a group, which the
 * caller does at moments that do not depend on the block size; so neither do the sums. */

/* At most this many frames may wait. */
#define TALLY_GROUP 256

/* How some frames went, summed over their targets. */
struct outcome {
    uint64_t count, errors;
    double squared_error, squared_target;
};

static inline void outcome_add(struct outcome *outcome, const struct outcome *more)
{
    outcome->count += more->count;
    outcome->errors += more->errors;
    outcome->squared_error += more->squared_error;
    outcome->squared_target += more->squared_target;
}

struct tally {
    const struct readout_kernels *kernels;
    const struct alphabet *symbols;
    size_t columns, waiting;
    float *outputs, *targets;       /* [columns][TALLY_GROUP] */
    struct moments *total, *window; /* [columns] */
    struct outcome recent;          /* since the caller last cleared it */
    struct confusion *confusion;    /* if the columns are classes: the caller gives, we free */
};

void tally_init(struct tally *tally, size_t columns, const struct alphabet *symbols);
void tally_release(struct tally *tally);

/* Both are [count][columns]. */
REALTIME void tally_add(struct tally *tally, const float *outputs, const float *targets,
                        size_t count);
REALTIME void tally_settle(struct tally *tally);
/* The total with the waiting frames, which go on waiting. */
REALTIME void tally_peek(const struct tally *tally, struct moments *total);
REALTIME void tally_clear_window(struct tally *tally);
/* Starts again from `total`, or from nothing if that is NULL; any confusion is then cleared too. */
REALTIME void tally_restart(struct tally *tally, const struct moments *total);
