#include "daemon/footprint.h"

#include <math.h>
#include <stdlib.h>

#include "core/readout/readout.h"
#include "core/ridge/ridge.h"

#define MAX_MATRIX_BYTES 8e9
#define SLIP_COPIES 3

/* For each pair of features, with the copies that folds and solves need. */
static double bytes_a_pair(const struct rule_settings *rule)
{
    if (rule->kind == RULE_RIDGE)
        return isnan(rule->ridge) ? 80 : 16;
    return rule->kind == RULE_RLS ? 4 : 0;
}

bool footprint_check(const struct config *config, const struct frame_shape *shape,
                     struct error *error)
{
    double bytes = 0;
    for (size_t i = 0; i < config->readouts.count; i++) {
        const struct readout_settings *settings = config_readout(config, i);
        struct error reported_later;
        struct weights *weights = readout_describe(settings, shape, &reported_later);
        const double features = weights ? (double)feature_count(&weights->layout) : 0;
        free(weights);
        if (settings->rule.kind != RULE_RIDGE || features <= RIDGE_MAX_FEATURES)
            bytes += features * features * bytes_a_pair(&settings->rule);
    }
    bytes *= shape->may_slip ? SLIP_COPIES : 1;
    if (bytes <= MAX_MATRIX_BYTES)
        return true;
    error_input(error,
                "readouts: their matrices would take %.1f GB together, and the limit is %.0f GB; "
                "use fewer readouts or features, or the rule nlms",
                bytes / 1e9, MAX_MATRIX_BYTES / 1e9);
    config_locate(config, error);
    return false;
}
