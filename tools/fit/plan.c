#include "tools/fit/plan.h"

#include <inttypes.h>
#include <math.h>

#include "tools/fit/timeliness.h"

/* For a run with no end, the splits of the delay-network paper. */
#define USUAL_WASHOUT 400
#define USUAL_TRAIN 8000
#define USUAL_VALIDATION 4000
#define USUAL_TEST 10000
#define USUAL_MAX_LAG 15
/* For one with an end. */
#define WASHOUT_SHARE 0.05
#define TRAIN_SHARE 0.7

static uint64_t given_or(uint64_t given, uint64_t fallback)
{
    return given == COUNT_UNSET ? fallback : given;
}

bool plan_check_length(const struct plan *plan, uint64_t length, struct error *error)
{
    if (plan->train > 0 && length >= plan_test_start(plan))
        return true;
    return error_input(error,
                       "run.train: the run has %" PRIu64 " frames, too few for %" PRIu64
                       " of washout, %" PRIu64 " of training and %" PRIu64
                       " of validation; lower run.washout, run.train or fit.validation, or give "
                       "it more frames",
                       length, plan->washout, max_count(plan->train, 1), plan->validation);
}

static bool needs_washout(const struct config *config)
{
    return source_is_simulated(&config->source) && !config_given(config, "run.washout");
}

static void split_endless(struct plan *plan, const struct config *config)
{
    if (needs_washout(config))
        plan->washout = USUAL_WASHOUT;
    plan->train = given_or(plan->train, USUAL_TRAIN);
    plan->validation = given_or(config->fit.validation, USUAL_VALIDATION);
    plan->end = plan_test_start(plan) + USUAL_TEST;
}

static bool split_by_length(struct plan *plan, const struct config *config, struct feed *feed,
                            struct error *error)
{
    if (!feed_measure(feed, &plan->end, error))
        return false;
    if (needs_washout(config))
        plan->washout = min_count(USUAL_WASHOUT, (uint64_t)(WASHOUT_SHARE * (double)plan->end));
    const uint64_t rest = plan->end - min_count(plan->end, plan->washout + plan->validation);
    plan->train = (uint64_t)round(TRAIN_SHARE * (double)rest);
    return true;
}

static void choose_lags(struct plan *plan, const struct config *config)
{
    const struct readout_settings *readout = config_readout(config, 0);
    const bool pinned = readout->lag_choice == LAG_GIVEN && config->fit.max_lag == COUNT_UNSET;
    plan->first_lag = pinned ? readout->lag : 0;
    plan->on_time = !pinned && config->fit.max_lag == COUNT_UNSET && must_answer_on_time(config);
    plan->lags = 1 + given_or(config->fit.max_lag, pinned || plan->on_time ? 0 : USUAL_MAX_LAG);
}

bool plan_make(struct plan *plan, const struct config *config, struct feed *feed,
               bool validation_only, struct error *error)
{
    const struct rule_settings *rule = &config_readout(config, 0)->rule;
    *plan = (struct plan){
        .washout = config->run.schedule.washout,
        .train = config->run.schedule.train,
        .validation = given_or(config->fit.validation, 0),
        .end = config->run.frames,
        .intercept = rule->intercept,
        .standardise = rule->standardise,
        .ridge = rule->kind == RULE_RIDGE || rule->kind == RULE_RLS ? rule->ridge : NAN,
    };
    choose_lags(plan, config);
    if (plan->train == 0)
        return error_input(error, "run.train: a fit needs frames to train on; give a number above "
                                  "0, or leave it out");
    if (plan->end == COUNT_UNSET && !feed_ends(feed))
        split_endless(plan, config);
    else if (plan->train == COUNT_UNSET && !split_by_length(plan, config, feed, error))
        return false;
    if (!plan_check_length(plan, plan->end, error))
        return false;
    if (validation_only)
        plan->end = plan_test_start(plan);
    return true;
}
