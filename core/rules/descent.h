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
    DESCENT_MODES,
};

/* The last frame's update is always still owed: a target's true weights are
 * weights + change last[1], and its intercept lacks the change too. Only inside a kernel is the
 * update of the frame before that, older last[0], ever owed as well. */
struct lagging {
    float older, change, intercept;
};

struct descent {
    size_t features, targets;
    enum descent_mode mode;
    const struct learner *learner;
    struct gain_curve gain;
    float constant; /* the feature that the intercept learns from: 1, or 0 to leave it alone */
    const float *scale, *centre;
    struct outliers *outliers;
    const struct alphabet *symbols; /* the batch's */

    float *weights;            /* [targets][stride] */
    struct lagging *lagging;   /* [targets] */
    float *last[2], *spare[2]; /* [stride], oldest first; they change places */
};

struct moving_moments {
    size_t features;
    double *mean, *variance;
    double *reach; /* a sample is clipped to this distance from the mean */
};

struct learner {
    /* Takes the rows from `first` up to `end`: an even number, and not none. */
    void (*pairs)(struct descent *descent, const struct batch *batch, size_t first, size_t end);
    void (*one)(struct descent *descent, const struct batch *batch, size_t row);
};

struct descent_kernels {
    struct learner one_target[DESCENT_MODES];
    struct learner general; /* raw features are those with a scale of 1 and a centre of 0 */
    void (*sample)(struct moving_moments *moments, const float *features, double weight);
};

SIMD_DECLARE(struct descent_kernels, descent_kernels);

/* Running means and deviations of the features, by which the gradient rules standardise.
 *
 * They are taken from a sample of the frames: all of them at first, and ever fewer as the scaler
 * ages. The past fades with the cube of the age, so a start-up transient soon leaves no trace. A
 * lone outlier counts for little, but a long run of them makes the scaler young again. */

#define SCALER_OLDEST 65536

struct scaler {
    const struct descent_kernels *kernels;
    bool standardise, centred;
    struct moving_moments moments;
    struct outliers outliers; /* since the last sample; the descent fills them in */
    float *scale, *centre;    /* [stride]: a rule sees scale * (feature - centre) */

    struct scaler_progress {
        uint64_t age;                 /* in frames */
        uint64_t to_sample, to_scale; /* frames */
        uint64_t unrest;              /* recent outliers, less the ordinary frames since */
        double power;                 /* of a typical frame, as a rule sees it */
    } progress;
};

void scaler_init(struct scaler *scaler, const struct rule_settings *settings, size_t features);
void scaler_release(struct scaler *scaler);
REALTIME void scaler_reset(struct scaler *scaler);
REALTIME void scaler_copy(struct scaler *scaler, const struct scaler *from);

/* Call it with the next frame when `to_sample` is 0. Returns whether scaler_rescale() is due. */
REALTIME bool scaler_sample(struct scaler *scaler, const float *features);
REALTIME void scaler_rescale(struct scaler *scaler);
/* The scale may still be far off. At an age of 0 it has seen one frame. */
REALTIME bool scaler_is_young(const struct scaler *scaler);

/* Takes no more frames than `to_sample`. */
REALTIME static inline void scaler_advance(struct scaler *scaler, uint64_t frames)
{
    struct scaler_progress *progress = &scaler->progress;
    progress->age = min_count(progress->age + frames, SCALER_OLDEST);
    progress->to_sample -= frames;
    progress->to_scale -= min_count(progress->to_scale, frames);
}
