/* What RLS assumes about its weights besides the frames: the ridge, and how much it may forget.
 *
 * Least squares is the same whatever the features' offsets and gains, but for the ridge. So to
 * standardise is to make each feature's ridge proportional to its variance. That is guessed from
 * the feature's first move, and corrected by penalties as frames come in. */
#pragma once

#include "core/rules/factor.h"

struct feature_prior {
    double sum, squares; /* about the origin, over all finished rounds */
    double held, wanted; /* ridge, before forgetting; 0 until the feature moves */
};

struct prior {
    bool standardise, intercept;
    bool restarted;            /* the anchor is what suited a channel that has since changed */
    double ridge;              /* or NAN */
    struct linear_map *anchor; /* the weights that the ridge pulls towards */
    struct feature_prior *features;
    uint32_t *still; /* the features that have not moved yet */

    struct prior_progress {
        uint64_t frames;
        uint64_t round_start, next_review;
        size_t cursor; /* the next feature that this round reviews */
        size_t still_count;
        double fade; /* the part of the ridge that is not forgotten yet */
    } progress;
};

void prior_init(struct prior *prior, const struct rule_settings *settings, size_t features,
                size_t targets);
void prior_release(struct prior *prior);
REALTIME void prior_copy(struct prior *prior, const struct prior *from);

/* Starts the factor afresh at the anchor, given the first frame that it will learn from. */
REALTIME void prior_begin(struct prior *prior, struct factor *factor, const float *features);
/* Does what is due before the batch's first frame. Returns how many frames the factor is to learn
 * next, which is at least one. */
REALTIME size_t prior_admit(struct prior *prior, struct factor *factor, const struct batch *batch);
