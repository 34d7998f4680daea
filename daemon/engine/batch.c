#include "daemon/engine/batch.h"

#include <glib.h>
#include <inttypes.h>
#include <string.h>

#include "core/memory.h"
#include "daemon/engine/summary.h"

/* For a run with no end, the splits of the delay-network paper. */
#define USUAL_WASHOUT 400
#define USUAL_TRAIN 8000
#define USUAL_VALIDATION 4000
#define USUAL_TEST 10000
#define USUAL_MAX_LAG 15
/* For one with an end. */
#define WASHOUT_SHARE 0.05
#define TRAIN_SHARE 0.7
/* The most memory spent on keeping frames until their number is known. */
#define MAX_KEPT_BYTES (256 << 20)

struct batch_run {
    struct batch_fit *fit;
    const struct config *config;
    const struct fit_request *request;
    struct experiment_host host;
    struct experiment *experiment;
    GQueue kept; /* blocks that were read ahead */
};

static uint64_t given_or(uint64_t given, uint64_t fallback)
{
    return given == COUNT_UNSET ? fallback : given;
}

static uint64_t test_start(const struct schedule *schedule)
{
    return schedule->washout + schedule->train + schedule->validation;
}

static bool open_source(struct batch_run *run, struct error *error)
{
    experiment_free(run->experiment);
    g_queue_clear_full(&run->kept, (GDestroyNotify)block_free);
    run->fit->progress = (struct progress){0};
    run->experiment = experiment_open(run->config, &run->host, error);
    return run->experiment;
}

static bool keep_block(void *context, const struct block *from)
{
    GQueue *kept = context;
    const struct frame_shape *shape = &from->shape;
    const size_t count = from->count;
    struct block *block = block_new(shape, count, 0);
    block->first = from->first;
    block->count = count;
    block->cut = from->cut;
    memcpy(block->states, from->states, count * from->stride * sizeof(float));
    memcpy(block->inputs, from->inputs, count * shape->inputs * sizeof(float));
    memcpy(block->targets, from->targets, count * shape->targets * sizeof(float));
    memcpy(block->flags, from->flags, count);
    g_queue_push_tail(kept, block);
    const size_t floats = from->stride + shape->inputs + shape->targets;
    return (from->first + count) * floats * sizeof(float) < MAX_KEPT_BYTES;
}

/* Lowers `end` to the number of frames that the data has. What fits is kept, to be read once. */
static bool measure(struct batch_run *run, uint64_t *end, struct error *error)
{
    const enum source_result result = experiment_drain(
        run->experiment, keep_block, &run->kept, run->request->stop, &run->fit->progress, error);
    if (result == SOURCE_END)
        *end = min_count(*end, run->fit->progress.frames);
    if (result != SOURCE_MORE)
        return result == SOURCE_END;
    if (run->experiment->traits.repeatable)
        return open_source(run, error) && experiment_count_frames(run->config, end, error);
    return *end != COUNT_UNSET ||
           error_input(error,
                       "run.train: this stream is over %d MB, too long to keep until its length is "
                       "known; say how many frames to train on",
                       MAX_KEPT_BYTES >> 20);
}

static bool check_length(const struct schedule *schedule, uint64_t length, struct error *error)
{
    return (schedule->train > 0 && length >= test_start(schedule)) ||
           error_input(error,
                       "run.train: the run has %" PRIu64 " frames, too few for %" PRIu64
                       " of washout, %" PRIu64 " of training and %" PRIu64
                       " of validation; lower run.washout, run.train or fit.validation, or give "
                       "it more frames",
                       length, schedule->washout, max_count(schedule->train, 1),
                       schedule->validation);
}

static bool settle_schedule(struct batch_run *run, struct error *error)
{
    const struct config *config = run->config;
    const struct source_traits traits = run->experiment->traits;
    const bool washes = traits.simulated && !config_given(config, "run.washout");
    uint64_t end = min_count(config->run.frames, run->experiment->task_length);
    struct schedule *schedule = &run->fit->schedule;
    *schedule = config->run.schedule;
    schedule->validation = given_or(config->fit.validation, 0);
    if (schedule->train == 0)
        return error_input(error, "run.train: a fit needs frames to train on; give a number above "
                                  "0, or leave it out");
    if (end == COUNT_UNSET && !traits.finite) {
        schedule->washout = washes ? USUAL_WASHOUT : schedule->washout;
        schedule->train = given_or(schedule->train, USUAL_TRAIN);
        schedule->validation = given_or(config->fit.validation, USUAL_VALIDATION);
        end = test_start(schedule) + USUAL_TEST;
    } else if (schedule->train == COUNT_UNSET) {
        if (traits.finite && !measure(run, &end, error))
            return false;
        if (washes)
            schedule->washout = min_count(USUAL_WASHOUT, (uint64_t)(WASHOUT_SHARE * (double)end));
        const uint64_t rest = end - min_count(end, schedule->washout + schedule->validation);
        schedule->train = (uint64_t)round(TRAIN_SHARE * (double)rest);
    }
    run->experiment->end = run->request->validation_only ? test_start(schedule) : end;
    return check_length(schedule, end, error);
}

static bool add_readout(struct batch_run *run, struct error *error)
{
    const struct frame_shape *shape = &run->experiment->source->shape;
    const struct readout_settings *first = config_readout(run->config, 0);
    struct readout_settings settings = *first;
    settings.rule = rule_defaults(RULE_RIDGE);
    settings.rule.batch = true;
    settings.rule.intercept = first->rule.intercept;
    settings.rule.standardise = first->rule.standardise;
    if (first->rule.kind == RULE_RIDGE || first->rule.kind == RULE_RLS)
        settings.rule.ridge = first->rule.ridge;
    settings.retrain_above = NAN;
    settings.pilots = (struct pilots){0};
    settings.weights = NULL;

    const bool usual = first->lag_choice == LAG_DEFAULT && shape->target_kind == TARGETS_ESTIMATED;
    const uint64_t max_lag =
        given_or(run->config->fit.max_lag, usual ? USUAL_MAX_LAG : COUNT_UNSET);
    if (max_lag != COUNT_UNSET) {
        settings.lag_choice = max_lag ? LAG_AUTO : LAG_GIVEN;
        settings.lag = 0;
        settings.max_lag = max_lag;
    }
    run->fit->on_time = shape_is_timely(shape) && settings.lag == 0;
    if (shape->targets == 0)
        return error_input(error, "source: it has no targets to fit; name a target column, or add "
                                  "a task");
    return experiment_add_readout(run->experiment, run->config->readouts.names[0], &settings,
                                  &run->fit->schedule, error);
}

static bool take_frames(struct batch_run *run, struct error *error)
{
    struct experiment *experiment = run->experiment;
    struct source *source = experiment->source;
    for (struct block *block; (block = g_queue_pop_head(&run->kept)); block_free(block)) {
        block->count =
            min_count(block->count, experiment->end - min_count(experiment->end, block->first));
        if (block->count)
            experiment_step(experiment, block);
    }
    if (source->ops->expect)
        source->ops->expect(source, experiment->end);
    return experiment_run_out(experiment, run->request->stop, &run->fit->progress, error) &&
           check_length(&run->fit->schedule, run->fit->progress.frames, error);
}

static bool collect(struct batch_run *run, struct error *error)
{
    struct batch_fit *fit = run->fit;
    struct lane *lane = run->experiment->lanes[0];
    lane_look(lane, true);
    fit->regression = readout_regression(lane->readout);
    fit->progress.frames = min_count(fit->progress.frames, run->experiment->end);
    fit->has_delays = run->experiment->source->delays;
    if (fit->has_delays)
        fit->delays = *run->experiment->source->delays;
    if (fit->regression.frames == 0)
        return error_input(error,
                           "run.train: none of the %" PRIu64 " training frames has both usable "
                           "states and a known target; check the data, or train on more frames",
                           fit->schedule.train);
    if (fit->regression.lags > 1 && isnan(fit->regression.nmse))
        return error_input(error,
                           "fit.max_lag: no lag can be chosen, because the target does not vary "
                           "over the usable %s frames; check the data, or set this to 0",
                           fit->schedule.validation ? "validation" : "training");
    if (!outcome_check(run->experiment, lane, &fit->schedule, &fit->progress, error))
        return false;
    if (run->request->explain)
        fit->likely_cause = outcome_explain(run->experiment, lane);
    fit->report = g_steal_pointer(&lane->report);
    fit->weights = g_steal_pointer(&lane->weights);
    return fit->report->divergences == 0 ||
           error_runtime(error,
                         "the outputs for source.seed %" PRIu64 " blew up; give the readout a "
                         "larger ridge, or the reservoir lower gains",
                         fit->seed);
}

bool batch_fit_run(struct batch_fit *fit, const struct config *config,
                   const struct fit_request *request, struct error *error)
{
    *fit = (struct batch_fit){.seed = config->source.seed};
    struct batch_run run = {fit, config, request, {.source_events = request->events}};
    struct provenance provenance;
    const bool explain = request->explain;
    if (explain)
        provenance_begin(&provenance, config);
    const bool ok = open_source(&run, error) && settle_schedule(&run, error) &&
                    add_readout(&run, error) && take_frames(&run, error) && collect(&run, error);
    if (explain)
        fit->provenance = provenance_end(&provenance, run.experiment);
    g_queue_clear_full(&run.kept, (GDestroyNotify)block_free);
    experiment_free(run.experiment);
    return ok;
}

void batch_fit_release(struct batch_fit *fit)
{
    json_decref(fit->likely_cause);
    json_decref(fit->provenance);
    free(fit->report);
    free(fit->weights);
    free(fit->regression.lag_nmse);
    free(fit->regression.ridge);
}
