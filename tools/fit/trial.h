/* The fit of one reservoir: a single pass over its frames that trains, validates and tests. */
#pragma once

#include "core/readout/moments.h"
#include "tools/fit/fit.h"
#include "tools/fit/plan.h"

struct trial {
    uint64_t seed;
    struct plan plan;
    struct frame_shape shape;
    uint64_t frames;       /* that the run had, lost ones included */
    uint64_t train_frames; /* learned from, at the chosen lag */
    uint64_t unusable, redraws;
    bool has_delays;
    struct delay_statistics delays;

    double *validation_nmse; /* [plan.lags] */
    size_t best;             /* the index of the chosen lag */
    struct weights *weights;
    double *ridge;        /* [weights->targets] */
    struct moments *test; /* [weights->targets] */
};

/* Release the trial whether or not it succeeds. */
bool trial_run(struct trial *trial, const struct config *config, const struct fit_request *request,
               struct error *error);
void trial_release(struct trial *trial);
