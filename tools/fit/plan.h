/* What a fit does with which frames, once all that the configuration leaves open is settled. */
#pragma once

#include "core/rules/rule.h"
#include "tools/fit/feed.h"

struct plan {
    uint64_t washout, train, validation; /* one after the other; the rest is the test */
    uint64_t end;                        /* COUNT_UNSET: that of the source */
    int64_t first_lag;
    size_t lags;
    bool on_time; /* only lag 0 is tried, since another would change the task */
    bool intercept, standardise;
    double ridge; /* NAN: by cross-validation */
};

/* An error starts with the full key at fault. */
bool plan_make(struct plan *plan, const struct config *config, struct feed *feed,
               bool validation_only, struct error *error);

static inline uint64_t plan_test_start(const struct plan *plan)
{
    return plan->washout + plan->train + plan->validation;
}

/* Whether so many frames reach the test. */
bool plan_check_length(const struct plan *plan, uint64_t length, struct error *error);
