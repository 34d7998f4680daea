#include "daemon/engine/fit.h"

#include <glib.h>
#include <inttypes.h>
#include <malloc.h>
#include <math.h>

#include "core/simd/isa.h"
#include "daemon/engine/batch.h"
#include "proto/json.h"
#include "proto/readout_json.h"

/* Above this many features a fit takes hundreds of megabytes, so only one runs at a time. */
#define MAX_PARALLEL_FEATURES 1500

/* The networks after the first, which may run side by side. */
struct others {
    const struct config *config;
    struct fit_request request;
    struct batch_fit *fits;
    struct error *errors; /* one for each fit */
    _Atomic bool failed;
};

/* Each fit wants the memory that the last one freed, and paging it in again costs a tenth of the
 * time. These are the most that the C library would come to by itself. */
static void *keep_freed_memory(void *unused)
{
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 64 << 20);
    return unused;
}

static bool run_fit(struct batch_fit *fit, const struct config *config,
                    const struct fit_request *request, struct error *error)
{
    isa_flush_denormals();
    if (batch_fit_run(fit, config, request, error))
        return true;
    config_locate(config, error);
    return false;
}

static void run_other(void *context, size_t job)
{
    struct others *others = context;
    if (others->failed)
        return;
    const size_t index = job + 1;
    struct error *error = &others->errors[index];
    g_autofree char *seed =
        g_strdup_printf("source.seed=%" PRIu64, others->config->source.seed + index);
    struct config *config = config_derive(others->config, (const char *[]){seed, NULL}, error);
    if (!config || !run_fit(others->fits + index, config, &others->request, error))
        others->failed = true;
    config_unref(config);
}

static bool run_others(struct batch_fit *fits, size_t count, const struct config *config,
                       const struct fit_request *request, struct error *error)
{
    struct error *errors = g_new0(struct error, count);
    struct others others = {config, *request, fits, errors};
    others.request.events = (struct event_sink){0};
    others.request.explain = false;
    others.request.predictions = NULL;
    const bool parallel = feature_count(&fits->weights->layout) <= MAX_PARALLEL_FEATURES;
    others.request.jobs = parallel && count > 2 ? NULL : request->jobs;
    jobs_run(parallel ? request->jobs : NULL, count - 1, run_other, &others);
    for (size_t i = count; i-- > 1;)
        if (errors[i].kind != ERROR_NONE)
            *error = errors[i];
    g_free(errors);
    return !others.failed;
}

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

static double validation_nrmse(const struct batch_fit *fit)
{
    return sqrt(fit->regression.nmse);
}

static double headline_nrmse(const struct batch_fit *fit, bool validation_only)
{
    return validation_only ? validation_nrmse(fit)
                           : sqrt(report_figures(fit->report, PHASE_TESTING).nmse);
}

/* A batch has no outputs while it learns, so without a test the held-out error must tell. */
static bool fit_at_chance(const struct batch_fit *fit)
{
    return report_figures(fit->report, PHASE_TESTING).frames ? report_at_chance(fit->report)
                                                             : fit->regression.nmse >= 1;
}

/* The extremes of all the networks, and the mean of the rest. */
static json_t *delays_to_json(const struct batch_fit *fits, size_t count)
{
    if (!fits->has_delays)
        return json_null();
    struct spread links = {0}, mean = {0}, variance = {0};
    unsigned min = fits->delays.min, max = 0;
    for (const struct batch_fit *fit = fits; fit < fits + count; fit++) {
        spread_add(&links, (double)fit->delays.links);
        spread_add(&mean, fit->delays.mean);
        spread_add(&variance, fit->delays.variance);
        min = MIN(min, fit->delays.min);
        max = MAX(max, fit->delays.max);
    }
    json_t *object = json_object();
    set_count(object, "links", (uint64_t)round(links.mean));
    set_count(object, "min", min);
    set_count(object, "max", max);
    set_number(object, "mean", mean.mean);
    set_number(object, "variance", variance.mean);
    return object;
}

static json_t *network_to_json(const struct batch_fit *fit, bool validation_only)
{
    json_t *object = json_object(), *ridges = json_array();
    for (size_t t = 0; t < fit->weights->targets; t++)
        json_array_append_new(ridges, json_number_or_null(fit->regression.ridge[t]));
    set_count(object, "seed", fit->seed);
    set_number(object, "nrmse", headline_nrmse(fit, validation_only));
    set_number(object, "validation_nrmse", validation_nrmse(fit));
    json_object_set_new(object, "lag", lag_to_json(fit->weights->lag));
    json_object_set_new(object, "ridge", ridges);
    const bool pooled = fit->report->pooled;
    set_count(object, pooled ? "train_trials" : "train_frames", fit->regression.frames);
    set_count(object, pooled ? "unusable_trials" : "unusable_frames", fit->report->skipped);
    if (fit->report->known)
        set_count(object, pooled ? "known_trials" : "known_frames", fit->report->known);
    json_object_set_new(object, "test", score_to_json(fit->report, PHASE_TESTING));
    json_object_set_new(object, "delays", delays_to_json(fit, 1));
    return object;
}

/* The one that most networks chose; of those, the earliest. */
static int64_t commonest_lag(const struct batch_fit *fits, size_t count)
{
    size_t *votes = g_new0(size_t, fits->regression.lags);
    for (size_t i = 0; i < count; i++)
        votes[fits[i].weights->lag - fits->regression.first_lag]++;
    size_t best = 0;
    for (size_t lag = 1; lag < fits->regression.lags; lag++)
        if (votes[lag] > votes[best])
            best = lag;
    g_free(votes);
    return fits->regression.first_lag + (int64_t)best;
}

static json_t *profile_to_json(const struct batch_fit *fits, size_t count)
{
    json_t *profile = json_array();
    for (size_t lag = 0; lag < fits->regression.lags; lag++) {
        struct spread nrmse = {0};
        for (size_t i = 0; i < count; i++)
            spread_add(&nrmse, sqrt(fits[i].regression.lag_nmse[lag]));
        json_t *point = json_object();
        json_object_set_new(point, "lag", lag_to_json(fits->regression.first_lag + (int64_t)lag));
        set_number(point, "nrmse", nrmse.mean);
        json_array_append_new(profile, point);
    }
    return profile;
}

static json_t *frames_to_json(const struct batch_fit *fit)
{
    json_t *object = json_object();
    set_count(object, "washout", fit->schedule.washout);
    set_count(object, "train", fit->schedule.train);
    set_count(object, "validation", fit->schedule.validation);
    const uint64_t used = fit->schedule.washout + fit->schedule.train + fit->schedule.validation;
    set_count(object, "test", fit->progress.frames - min_count(fit->progress.frames, used));
    return object;
}

static json_t *fits_to_json(const struct batch_fit *fits, size_t count, bool validation_only)
{
    struct spread nrmse = {0}, validation = {0}, ser = {0}, accuracy = {0};
    json_t *networks = json_array();
    bool at_chance = true;
    for (const struct batch_fit *fit = fits; fit < fits + count; fit++) {
        spread_add(&nrmse, headline_nrmse(fit, validation_only));
        spread_add(&validation, validation_nrmse(fit));
        at_chance &= fit_at_chance(fit);
        spread_add(&ser, report_figures(fit->report, PHASE_TESTING).ser);
        spread_add(&accuracy, 1 - report_figures(fit->report, PHASE_TESTING).ser);
        json_array_append_new(networks, network_to_json(fit, validation_only));
    }
    json_t *object = json_object();
    set_number(object, "nrmse_mean", nrmse.mean);
    set_number(object, "nrmse_std", sqrt(nrmse.squares / nrmse.count));
    json_object_set_new(object, "lag", lag_to_json(commonest_lag(fits, count)));
    json_object_set_new(object, "on_time", json_boolean(fits->on_time));
    set_number(object, "validation_nrmse_mean", validation.mean);
    set_number(object, "ser_mean", ser.mean);
    if (fits->report->classes) {
        set_number(object, "accuracy_mean", accuracy.mean);
        set_number(object, "accuracy_std", sqrt(accuracy.squares / accuracy.count));
        json_object_set_new(object, "classes", texts_to_json(fits->report->classes));
        json_object_set(object, "baseline", fits->baseline ?: json_null());
    }
    if (!validation_only)
        json_object_set(object, "cross_validation", fits->cross_validation ?: json_null());
    json_object_set_new(object, "frames", frames_to_json(fits));
    set_count(object, "redraws", fits->progress.redraws);
    json_object_set_new(object, "lag_profile", profile_to_json(fits, count));
    json_object_set_new(object, "delays", delays_to_json(fits, count));
    json_object_set_new(object, "at_chance", json_boolean(at_chance));
    json_object_set(object, "likely_cause",
                    at_chance && fits->likely_cause ? fits->likely_cause : json_null());
    json_object_set_new(object, "networks", networks);
    if (fits->provenance)
        json_object_set(object, "provenance", fits->provenance);
    return object;
}

static bool check_request(const struct config *config, size_t networks, struct error *error)
{
    if (config->feedback.given)
        error_input(error, "feedback: a fit has no output to feed back while it reads the states; "
                           "remove this section, or run reservoird");
    else if (config_readout(config, 0)->rule.kind == RULE_ANALOGUE)
        error_input(error,
                    "readouts.%s.rule: a fit would score a digital readout, not the layer; run "
                    "reservoird to train the layer, or set this to ridge",
                    config->readouts.names[0]);
    else if (networks > 1 && !source_traits(config).simulated)
        error_input(error,
                    "source.kind: a measurement is of one reservoir, so there are not %zu "
                    "networks to draw; ask for one",
                    networks);
    else
        return true;
    config_locate(config, error);
    return false;
}

json_t *fit_evaluate(const struct config *config, const struct fit_request *request,
                     struct error *error)
{
    const size_t count = request->networks ? request->networks : config->fit.networks;
    if (!check_request(config, count, error))
        return NULL;
    static GOnce once = G_ONCE_INIT;
    g_once(&once, keep_freed_memory, NULL);
    struct batch_fit *fits = g_new0(struct batch_fit, count);
    json_t *result = NULL;
    if (run_fit(fits, config, request, error) && run_others(fits, count, config, request, error)) {
        result = fits_to_json(fits, count, request->validation_only);
        if (request->weights)
            *request->weights = g_steal_pointer(&fits->weights);
    }
    for (size_t i = 0; i < count; i++)
        batch_fit_release(&fits[i]);
    g_free(fits);
    return result;
}
