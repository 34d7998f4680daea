/* The arithmetic of gradient descent, in float32. With z a frame as the rule sees it:
 *
 *   y = w.z + b    change = gain (target - y)    w += change z    b += change */
#pragma once

#include "core/rules/rule.h"
#include "core/simd/isa.h"

/* The gain is `flat` for a frame whose power |z|^2 is at most `knee`, and rate / power above. */
struct gain_curve {
    float flat, knee, rate;
    float outlier; /* learning pauses after a frame of more power than this */
};

enum descent_mode {
    DESCENT_FLAT,         /* raw features, whose power does not matter */
    DESCENT_RAW,          /* raw features */
    DESCENT_STANDARDISED, /* z = scale (x - centre) */
};

/* The last frame's update is always still owed: the true weights are weights + change * last. */
struct descent {
    size_t features, targets;
    enum descent_mode mode;
    struct gain_curve gain;
    float constant; /* the feature that the intercept learns from: 1, or 0 to leave it alone */
    const float *scale, *centre;

    float *weights;              /* [targets][stride] */
    float *intercepts, *changes; /* [targets] */
    float *last, *spare;         /* [stride]; with one target they are the same */
    float last_power;
};

struct moving_moments {
    size_t features;
    double *mean, *variance;
    double *reach; /* a sample is clipped to this distance from the mean */
};

struct descent_kernels {
    /* Returns how many frames it took: all, unless the last one taken was an outlier. */
    size_t (*learn)(struct descent *descent, const struct batch *batch);
    void (*sample)(struct moving_moments *moments, const float *features, double weight);
};

SIMD_DECLARE(struct descent_kernels, descent_kernels);
