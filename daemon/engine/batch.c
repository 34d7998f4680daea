#include "daemon/engine/batch.h"

#include <glib.h>
#include <inttypes.h>

#include "core/ridge/sums.h"
#include "daemon/engine/split.h"
#include "daemon/engine/summary.h"
#include "proto/readout_json.h"

#define USUAL_MAX_LAG 15 /* as in the delay-network paper */

static bool refuse_size(size_t features, struct error *error)
{
    return error_input(error,
                       "run.train: with %zu features a fit learns from at most %" PRIu64
                       " frames or pooled trials; train on fewer, or take at most %d features, "
                       "as by binning",
                       features, ridge_most_frames(features), RIDGE_MAX_FEATURES);
}

/* How many pooled trials there are shows only once they have been read. */
static bool check_size(const struct batch_run *run, const struct readout_settings *settings,
                       struct error *error)
{
    struct error reported_later;
    g_autofree struct weights *weights =
        readout_describe(settings, &run->experiment->shape, &reported_later);
    const size_t features = weights && !weights->layout.parts ? feature_count(&weights->layout) : 0;
    return run->fit->schedule.train <= ridge_most_frames(features) || refuse_size(features, error);
}

static bool add_readout(struct batch_run *run, struct error *error)
{
    const struct frame_shape *shape = &run->experiment->source->shape;
    const struct readout_settings *first = config_readout(run->config, 0);
    struct readout_settings settings = *first;
    settings.rule = rule_defaults(RULE_RIDGE);
    settings.rule.batch = true;
    settings.rule.jobs = run->request->jobs;
    settings.rule.intercept = first->rule.intercept;
    settings.rule.standardise = first->rule.standardise;
    if (first->rule.kind == RULE_RIDGE || first->rule.kind == RULE_RLS)
        settings.rule.ridge = first->rule.ridge;
    settings.retrain_above = NAN;
    settings.pilots = (struct pilots){0};
    settings.weights = run->applies ? first->weights : NULL;

    const bool usual = first->lag_choice == LAG_DEFAULT && shape->target_kind == TARGETS_ESTIMATED;
    const uint64_t max_lag =
        given_or(run->config->fit.max_lag, usual ? USUAL_MAX_LAG : COUNT_UNSET);
    if (run->applies) {
        settings.lag_choice = first->lag_choice == LAG_GIVEN ? LAG_GIVEN : LAG_DEFAULT;
    } else if (max_lag != COUNT_UNSET) {
        settings.lag_choice = max_lag ? LAG_AUTO : LAG_GIVEN;
        settings.lag = 0;
        settings.max_lag = max_lag;
    } else if (settings.lag_choice == LAG_DEFAULT) {
        settings.lag_choice = LAG_GIVEN; /* so that no room is kept for other lags */
    }
    run->fit->on_time = shape_is_timely(shape) && settings.lag == 0;
    if (shape->targets == 0 && !run->applies)
        return error_input(error, "source: it has no targets to fit; name a target column, or add "
                                  "a task");
    if (!check_size(run, &settings, error) ||
        !experiment_add_readout(run->experiment, run->config->readouts.names[0], &settings,
                                &run->fit->schedule, error))
        return false;
    if (run->predictions)
        predictions_init(run->predictions, run->experiment->lanes[0]->readout);
    struct readout_settings baseline;
    return !(shape->classes && run->request->explain && run->config->run.baseline &&
             !run->applies && readout_baseline_settings(&settings, shape, &baseline)) ||
           experiment_add_readout(run->experiment, NULL, &baseline, &run->fit->schedule, error);
}

static bool take_block(void *context, const struct block *block)
{
    const struct batch_run *run = context;
    experiment_step(run->experiment, block);
    predictions_add(run->predictions, run->experiment->lanes[0]->result, block->first, block->count,
                    0);
    return true;
}

static bool take_frames(struct batch_run *run, struct error *error)
{
    struct experiment *experiment = run->experiment;
    for (const GList *at = run->kept.blocks.head; at; at = at->next) {
        struct block *block = kept_block(&run->kept, at);
        block->count =
            min_count(block->count, experiment->end - min_count(experiment->end, block->first));
        if (block->count)
            take_block(run, block);
    }
    split_expect(experiment);
    if (experiment_drain(experiment, take_block, run, run->request->stop, &run->fit->progress,
                         error) != SOURCE_END)
        return false;
    experiment_finish(experiment);
    predictions_add(run->predictions, experiment->lanes[0]->result, 0, 0, 0);
    for (size_t i = 0; i < experiment->lane_count; i++)
        lane_look(experiment->lanes[i], true);
    run->fit->regression = readout_regression(experiment->lanes[0]->readout);
    if (isinf(*run->fit->regression.ridge))
        return refuse_size(feature_count(&experiment->lanes[0]->weights->layout), error);
    return run->applies ||
           split_check_length(&run->fit->schedule, run->fit->progress.frames, error);
}

static bool take_folds(struct batch_run *run, struct error *error)
{
    return !run->folds || (run->fit->cross_validation =
                               cross_validate(run->experiment, &run->kept, run->folds,
                                              run->predictions, run->request->stop, error));
}

static bool collect(struct batch_run *run, struct error *error)
{
    struct batch_fit *fit = run->fit;
    struct lane *lane = run->experiment->lanes[0];
    if (run->applies) {
        fit->regression.first_lag = lane->weights->lag;
        fit->regression.nmse = *fit->regression.lag_nmse = NAN;
        for (size_t i = 0; i < lane->weights->targets; i++)
            fit->regression.ridge[i] = NAN;
    }
    if (run->experiment->lane_count > 1)
        fit->baseline = json_pack("{so}", "test",
                                  score_to_json(run->experiment->lanes[1]->report, PHASE_TESTING));
    fit->progress.frames = min_count(fit->progress.frames, run->experiment->end);
    fit->has_delays = run->experiment->source->delays;
    if (fit->has_delays)
        fit->delays = *run->experiment->source->delays;
    if (fit->regression.frames == 0 && !run->applies)
        return error_input(error,
                           "run.train: none of the %" PRIu64 " training frames has both usable "
                           "states and a known target; check the data, or train on more frames",
                           fit->schedule.train);
    if (fit->regression.lags > 1 && isnan(fit->regression.nmse))
        return error_input(error,
                           "fit.max_lag: no lag can be chosen, because the target does not vary "
                           "over the usable %s frames; check the data, or set this to 0",
                           fit->schedule.validation ? "validation" : "training");
    /* Weights may be applied for their predictions alone, to data with nothing to score. */
    if ((!run->applies || lane->report->known) &&
        !outcome_check(run->experiment, lane, &fit->schedule, &fit->progress, error))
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
    struct predictions own = {0};
    struct provenance provenance;
    const bool explain = request->explain;
    if (explain)
        provenance_begin(&provenance, config);
    bool ok = split_open(&run, error) && split_settle(&run, error);
    run.predictions =
        request->predictions ?: (ok && run.folds && run.experiment->shape.classes ? &own : NULL);
    ok = ok && add_readout(&run, error) && take_frames(&run, error) && take_folds(&run, error) &&
         collect(&run, error);
    predictions_release(&own);
    if (explain)
        fit->provenance = provenance_end(&provenance, run.experiment);
    kept_clear(&run.kept);
    experiment_free(run.experiment);
    return ok;
}

void batch_fit_release(struct batch_fit *fit)
{
    json_decref(fit->likely_cause);
    json_decref(fit->provenance);
    json_decref(fit->baseline);
    json_decref(fit->cross_validation);
    free(fit->report);
    free(fit->weights);
    free(fit->regression.lag_nmse);
    free(fit->regression.ridge);
}
