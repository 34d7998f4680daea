#include "tools/fit/report.h"

#include <glib.h>
#include <math.h>

#include "proto/json.h"
#include "proto/readout_json.h"

/* Welford's running mean and population deviation. */
struct spread {
    double count, mean, squares;
};

static void spread_add(struct spread *spread, double value)
{
    const double step = value - spread->mean;
    spread->mean += step / ++spread->count;
    spread->squares += step * (value - spread->mean);
}

static void set_number(json_t *object, const char *key, double value)
{
    json_object_set_new(object, key, json_number_or_null(value));
}

static void set_count(json_t *object, const char *key, uint64_t count)
{
    json_object_set_new(object, key, json_count(count));
}

static struct figures test_figures(const struct trial *trial)
{
    return moments_figures(trial->test, trial->weights->targets, trial->shape.symbols.size);
}

static double validation_nrmse(const struct trial *trial)
{
    return sqrt(trial->validation_nmse[trial->best]);
}

static double headline_nrmse(const struct trial *trial, bool validation_only)
{
    return validation_only ? validation_nrmse(trial) : sqrt(test_figures(trial).nmse);
}

/* The extremes of all the networks, and the mean of the rest. */
static json_t *delays_to_json(const struct trial *trials, size_t count)
{
    if (!trials->has_delays)
        return json_null();
    struct spread links = {0}, mean = {0}, variance = {0};
    unsigned min = trials->delays.min, max = 0;
    for (const struct trial *trial = trials; trial < trials + count; trial++) {
        spread_add(&links, (double)trial->delays.links);
        spread_add(&mean, trial->delays.mean);
        spread_add(&variance, trial->delays.variance);
        min = MIN(min, trial->delays.min);
        max = MAX(max, trial->delays.max);
    }
    json_t *object = json_object();
    set_count(object, "links", (uint64_t)round(links.mean));
    set_count(object, "min", min);
    set_count(object, "max", max);
    set_number(object, "mean", mean.mean);
    set_number(object, "variance", variance.mean);
    return object;
}

static json_t *network_to_json(const struct trial *trial, bool validation_only)
{
    json_t *object = json_object(), *ridges = json_array();
    for (size_t t = 0; t < trial->weights->targets; t++)
        json_array_append_new(ridges, json_number_or_null(trial->ridge[t]));
    set_count(object, "seed", trial->seed);
    set_number(object, "nrmse", headline_nrmse(trial, validation_only));
    set_number(object, "validation_nrmse", validation_nrmse(trial));
    json_object_set_new(object, "lag", lag_to_json(trial->weights->lag));
    json_object_set_new(object, "ridge", ridges);
    set_count(object, "train_frames", trial->train_frames);
    set_count(object, "unusable_frames", trial->unusable);
    json_object_set_new(
        object, "test",
        moments_to_json(trial->test, trial->weights->targets, trial->shape.symbols.size));
    json_object_set_new(object, "delays", delays_to_json(trial, 1));
    return object;
}

/* The one that most networks chose; of those, the earliest. */
static int64_t commonest_lag(const struct trial *trials, size_t count)
{
    size_t *votes = g_new0(size_t, trials->plan.lags);
    for (size_t i = 0; i < count; i++)
        votes[trials[i].best]++;
    size_t best = 0;
    for (size_t lag = 1; lag < trials->plan.lags; lag++)
        if (votes[lag] > votes[best])
            best = lag;
    g_free(votes);
    return trials->plan.first_lag + (int64_t)best;
}

static json_t *profile_to_json(const struct trial *trials, size_t count)
{
    json_t *profile = json_array();
    for (size_t lag = 0; lag < trials->plan.lags; lag++) {
        struct spread nrmse = {0};
        for (size_t i = 0; i < count; i++)
            spread_add(&nrmse, sqrt(trials[i].validation_nmse[lag]));
        json_t *point = json_object();
        json_object_set_new(point, "lag", lag_to_json(trials->plan.first_lag + (int64_t)lag));
        set_number(point, "nrmse", nrmse.mean);
        json_array_append_new(profile, point);
    }
    return profile;
}

static json_t *frames_to_json(const struct trial *trial)
{
    json_t *object = json_object();
    set_count(object, "washout", trial->plan.washout);
    set_count(object, "train", trial->plan.train);
    set_count(object, "validation", trial->plan.validation);
    set_count(object, "test", trial->frames - plan_test_start(&trial->plan));
    return object;
}

json_t *trials_to_json(const struct trial *trials, size_t count, bool validation_only)
{
    struct spread nrmse = {0}, validation = {0}, ser = {0};
    json_t *networks = json_array();
    for (const struct trial *trial = trials; trial < trials + count; trial++) {
        spread_add(&nrmse, headline_nrmse(trial, validation_only));
        spread_add(&validation, validation_nrmse(trial));
        spread_add(&ser, test_figures(trial).ser);
        json_array_append_new(networks, network_to_json(trial, validation_only));
    }
    json_t *object = json_object();
    set_number(object, "nrmse_mean", nrmse.mean);
    set_number(object, "nrmse_std", sqrt(nrmse.squares / nrmse.count));
    json_object_set_new(object, "lag", lag_to_json(commonest_lag(trials, count)));
    json_object_set_new(object, "on_time", json_boolean(trials->plan.on_time));
    set_number(object, "validation_nrmse_mean", validation.mean);
    set_number(object, "ser_mean", ser.mean);
    json_object_set_new(object, "frames", frames_to_json(trials));
    set_count(object, "redraws", trials->redraws);
    json_object_set_new(object, "lag_profile", profile_to_json(trials, count));
    json_object_set_new(object, "delays", delays_to_json(trials, count));
    json_object_set_new(object, "networks", networks);
    return object;
}
