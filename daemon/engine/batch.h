/* The fit of one reservoir: a single pass over its frames that trains, validates and tests. */
#pragma once

#include "core/reservoirs/network.h"
#include "daemon/engine/fit.h"

struct batch_fit {
    uint64_t seed;
    struct schedule schedule;
    bool on_time; /* the task allows no search for the lag */
    struct progress progress;
    bool has_delays;
    struct delay_statistics delays;

    struct readout_report *report;
    json_t *baseline, *cross_validation; /* or NULL */
    struct weights *weights;
    struct regression regression;
    json_t *likely_cause, *provenance; /* if the request is to `explain` */
};

/* Release the fit whether or not it succeeds. */
bool batch_fit_run(struct batch_fit *fit, const struct config *config,
                   const struct fit_request *request, struct error *error);
void batch_fit_release(struct batch_fit *fit);
