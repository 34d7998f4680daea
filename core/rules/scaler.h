/* Running means and deviations of the features, by which the gradient rules standardise.
 *
 * They are taken from a sample of the frames: all of them at first, and ever fewer as the scaler
 * ages. The past fades with the cube of the age, so a start-up transient soon leaves no trace. A
 * lone outlier counts for little, but a long run of them makes the scaler young again. */
#pragma once

#include "core/rules/descent.h"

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
