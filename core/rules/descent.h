/* The arithmetic of gradient descent, in float32. With z a frame as the rule sees it:
 *
 *   y = w.z + b    change = gain (target - y)    w += change z    b += change */
#pragma once

#include "core/rules/rule.h"
#include "core/simd/isa.h"

/* The gain is rate / |z|^2, where that power is first clamped between `low` and `high`. */
struct gain_curve {
    float rate, low, high;
    float outlier; /* a power above this is not clamped, and its frame is reported */
};

struct outliers {
    uint64_t count;
    float *first; /* [stride]: its raw features */
};

enum descent_mode {
    DESCENT_FLAT,         /* raw features, and the gain is the rate */
    DESCENT_RAW,          /* raw features */
    DESCENT_STANDARDISED, /* z = scale (x - centre) */
};

/* The updates of the last two frames are always still owed. A target's true weights are
 * weights + changes[0] last[0] + changes[1] last[1], and its intercept lacks changes[1]. */
struct lagging {
    float changes[2], intercept;
};

struct descent {
    size_t features, targets;
    enum descent_mode mode;
    struct gain_curve gain;
    float constant; /* the feature that the intercept learns from: 1, or 0 to leave it alone */
    const float *scale, *centre;
    struct outliers *outliers;

    float *weights;            /* [targets][stride] */
    struct lagging *lagging;   /* [targets] */
    float *last[2], *spare[2]; /* [stride], oldest first; they change places */
};

struct moving_moments {
    size_t features;
    double *mean, *variance;
    double *reach; /* a sample is clipped to this distance from the mean */
};

struct descent_kernels {
    /* Takes the rows from `first` up to `end`. */
    void (*learn)(struct descent *descent, const struct batch *batch, size_t first, size_t end);
    void (*sample)(struct moving_moments *moments, const float *features, double weight);
};

SIMD_DECLARE(struct descent_kernels, descent_kernels);
