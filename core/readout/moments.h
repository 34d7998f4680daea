/* What must be remembered of outputs and their targets to give every figure of merit. */
#pragma once

#include "core/basics.h"

/* Of one target. Spreads are sums of squares about the means, so offsets cost no accuracy. */
struct moments {
    uint64_t frames;
    uint64_t errors; /* outputs nearer to another of -3, -1, 1 and 3 than to their target */
    double squared_error;
    double output_mean, target_mean;
    double output_spread, target_spread, joint_spread;
};

/* A figure that is undefined is NAN. */
struct figures {
    uint64_t frames;
    uint64_t errors;  /* COUNT_UNSET unless the targets are symbols */
    uint64_t symbols; /* frames times targets, or 0 unless they are symbols */
    double ser;
    double nmse;     /* the mean over those targets that vary */
    double capacity; /* the sum of the squared correlations of outputs with targets */
};

REALTIME void moments_merge(struct moments *moments, const struct moments *more);
REALTIME struct figures moments_figures(const struct moments *each, size_t targets, bool symbols);
