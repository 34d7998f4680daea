/* Keeps the first frames of training, and finds the lag that suits them best by ridge regression.
 * Each lag's targets are more columns beside one Gram matrix, so all cost little more than one. */
#pragma once

#include "core/readout/aligner.h"
#include "core/ridge/ridge.h"
#include "core/rules/rule.h"

struct lag_search {
    size_t features, targets, lags;
    struct rule_settings regression;
    /* It holds the whole training and then the validation frames, which choose the lag. Otherwise
     * cross-validation does, and the readout goes on to learn from the kept frames. */
    bool validates;

    size_t capacity, count; /* frames kept; the owner may lower the count */
    size_t trained;         /* of those, the ones before the validation */
    const float *rows; /* [capacity][row_stride(features)]: the source's own while they can be */
    float *copies;
    float *candidates; /* [capacity][lags][targets]; NAN where unknown */
    struct kept_frame {
        uint8_t fold; /* as in struct batch */
        bool repeated;
    } * kept;      /* [capacity] */
    float *chosen; /* one batch's targets, and its outputs */

    /* While it is pending, all that it looks at and all below is the job's. */
    struct slow_job job;
    bool pending;
    size_t job_count, job_trained;
    double *nmse; /* [lags], on held-out frames */
    size_t best;
    size_t best_frames; /* that its weights were fitted to */
    double *ridge;      /* [targets] */
    double *weights;    /* [targets][features + 1] */
};

/* `validated` is the number of training and validation frames, or 0 if there is no validation. An
 * error starts with the key at fault, relative to the readout. */
struct lag_search *lag_search_new(const struct rule_settings *rule, size_t features, size_t targets,
                                  size_t lags, uint64_t validated, struct error *error);
void lag_search_free(struct lag_search *search);

/* Keeps the first `count` frames of the aligner's last look, which must fit, but for those that
 * have no target at any lag. */
REALTIME void lag_search_keep(struct lag_search *search, const struct aligner *aligner,
                              const float *features, bool lasting, size_t count,
                              const struct verdict *verdict);
REALTIME void lag_search_start(struct lag_search *search, const struct slow_worker *worker);
/* The next kept frames from `*row` on that have a target at the best lag, at most `limit`. Moves
 * `*row` to the first of them, and they are all kept alike. */
REALTIME struct batch lag_search_replay(struct lag_search *search, size_t *row, size_t limit);
