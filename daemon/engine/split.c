#include "daemon/engine/split.h"

#include <inttypes.h>

/* For a run with no end, the splits of the delay-network paper. */
#define USUAL_WASHOUT 400
#define USUAL_TRAIN 8000
#define USUAL_VALIDATION 4000
#define USUAL_TEST 10000
/* For one with an end. */
#define WASHOUT_SHARE 0.05
#define TRAIN_SHARE 0.7
/* The most memory spent on keeping frames until their number is known. */
#define MAX_KEPT_BYTES (256 << 20)
/* And on keeping those that must all be there: for folds, or to find the edges of trials. */
#define MAX_GATHERED_BYTES (UINT64_C(4) << 30)
#define USUAL_FOLDS 5

static uint64_t test_start(const struct schedule *schedule)
{
    return schedule->washout + schedule->train + schedule->validation;
}

bool split_open(struct batch_run *run, struct error *error)
{
    experiment_free(run->experiment);
    kept_clear(&run->kept);
    run->fit->progress = (struct progress){0};
    run->experiment = experiment_open(run->config, &run->host, error);
    return run->experiment;
}

static bool keep_block(void *context, const struct block *block)
{
    struct batch_run *run = context;
    kept_add(&run->kept, block, run->experiment->source);
    return run->kept.bytes < run->room;
}

static enum source_result keep_frames(struct batch_run *run, uint64_t room, struct error *error)
{
    run->room = room;
    return experiment_drain(run->experiment, keep_block, run, run->request->stop,
                            &run->fit->progress, error);
}

/* Lowers `end` to the number of frames that the data has. What fits is kept, to be read once. */
static bool measure(struct batch_run *run, uint64_t *end, struct error *error)
{
    if (run->experiment->source->length) {
        *end = min_count(*end, run->experiment->source->length);
        return true;
    }
    const enum source_result result = keep_frames(run, MAX_KEPT_BYTES, error);
    if (result == SOURCE_END)
        *end = min_count(*end, run->fit->progress.frames);
    if (result != SOURCE_MORE)
        return result == SOURCE_END;
    if (run->experiment->traits.repeatable)
        return split_open(run, error) && experiment_count_frames(run->config, end, error);
    return *end != COUNT_UNSET ||
           error_input(error,
                       "run.train: this stream is over %d MB, too long to keep until its length is "
                       "known; say how many frames to train on",
                       MAX_KEPT_BYTES >> 20);
}

bool split_check_length(const struct schedule *schedule, uint64_t length, struct error *error)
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

void split_expect(const struct experiment *experiment)
{
    struct source *source = experiment->source;
    if (source->ops->expect && !source->next_frame)
        source->ops->expect(source, experiment->end);
}

/* As measure(), but it keeps them all. */
static bool gather(struct batch_run *run, uint64_t *end, struct error *error)
{
    if (*end == COUNT_UNSET && !run->experiment->traits.finite)
        return error_input(error, "run.frames: folds and trials need a run with an end; give one");
    run->experiment->end = *end;
    split_expect(run->experiment);
    const enum source_result result = keep_frames(run, MAX_GATHERED_BYTES, error);
    *end = min_count(*end, run->fit->progress.frames);
    return result == SOURCE_MORE
               ? error_input(
                     error,
                     "run.train: the frames take over %d GB, too much to keep for folds "
                     "or to count trials in; give the training in frames, with no fit.folds",
                     (int)(MAX_GATHERED_BYTES >> 30))
               : result == SOURCE_END;
}

/* The first frames of the trials that were kept. */
static GArray *list_trials(const struct batch_run *run)
{
    GArray *starts = g_array_new(false, false, sizeof(uint64_t));
    for (const GList *at = run->kept.blocks.head; at; at = at->next) {
        const struct block *block = kept_block(&run->kept, at);
        for (uint64_t frame = block->first; frame < block->first + block->count; frame++)
            if (block->flags[frame - block->first] & FRAME_TRIAL)
                g_array_append_val(starts, frame);
    }
    return starts;
}

/* Ends the training where run.train_trials says. A training that was not given moves to the last
 * edge of a trial that it reaches, or else to the first. */
static bool train_whole_trials(const struct batch_run *run, bool given, uint64_t end,
                               struct error *error)
{
    struct schedule *schedule = &run->fit->schedule;
    g_autoptr(GArray) list = list_trials(run);
    const uint64_t *starts = (const uint64_t *)list->data;
    size_t trials = schedule->train_trials;
    if (!given && list->len < 2)
        return true;
    if (given && trials > list->len)
        return error_input(error, "run.train_trials: the run has only %u trials; lower it",
                           list->len);
    if (!given)
        for (trials = 1;
             trials + 1 < list->len && starts[trials + 1] <= schedule->washout + schedule->train;)
            trials++;
    const uint64_t edge = trials < list->len ? starts[trials] : end;
    schedule->train =
        min_count(given ? schedule->train : COUNT_UNSET, edge - min_count(edge, schedule->washout));
    return true;
}

static bool choose_folds(struct batch_run *run, bool split, struct error *error)
{
    const struct frame_shape *shape = &run->experiment->shape;
    const bool validates = run->fit->schedule.validation, tuning = run->request->validation_only;
    const uint64_t usual = shape->period || validates ? 0
                           : shape->groups            ? FOLDS_GROUPS
                           : shape->classes           ? USUAL_FOLDS
                                                      : 0;
    run->folds = run->applies ? 0 : run->config->fit.folds ?: split ? 0 : usual;
    if (validates && (run->folds || shape->classes))
        return error_input(error, "fit.validation: does not go with labels or fit.folds, which are "
                                  "cross-validated; remove it");
    if (run->folds == FOLDS_GROUPS && !shape->groups)
        return error_input(
            error,
            "fit.folds: the data has no groups; name their column as `group`, or give a number");
    if (run->folds && shape->period)
        return error_input(error,
                           "fit.folds: a looped task would be in every fold; remove task.period");
    if (run->folds && tuning)
        return error_input(error,
                           "fit.folds: a search must leave a test unseen, and folds take all the "
                           "data; give run.train or run.train_trials instead");
    /* Accuracy cannot be had from sums, so a search cross-validates within the training. */
    if (tuning && shape->classes && !shape->period)
        run->folds = USUAL_FOLDS;
    return true;
}

bool split_settle(struct batch_run *run, struct error *error)
{
    const struct config *config = run->config;
    const struct source_traits traits = run->experiment->traits;
    const struct frame_shape *shape = &run->experiment->shape;
    const bool washes = traits.simulated && !shape->trials && !config_given(config, "run.washout");
    uint64_t end = min_count(config->run.frames, run->experiment->task_length);
    struct schedule *schedule = &run->fit->schedule;
    *schedule = experiment_schedule(run->experiment);
    schedule->validation = given_or(config->fit.validation, 0);
    run->applies = schedule->train == 0 && config_readout(config, 0)->weights;
    if (schedule->train == 0 && !run->applies)
        return error_input(error, "run.train: a fit needs frames to train on; give a number above "
                                  "0, or leave it out");
    const bool counted = schedule->train_trials != COUNT_UNSET;
    if (!choose_folds(run, counted || schedule->train != COUNT_UNSET, error))
        return false;
    const bool all_folded = run->folds && !run->request->validation_only;
    const bool gathers = run->folds || counted || (shape->trials && schedule->train == COUNT_UNSET);
    if (gathers && !gather(run, &end, error))
        return false;
    if (all_folded)
        schedule->train = schedule->train_trials = COUNT_UNSET;
    if (end == COUNT_UNSET && !traits.finite) {
        schedule->washout = washes ? USUAL_WASHOUT : schedule->washout;
        schedule->train = given_or(schedule->train, USUAL_TRAIN);
        if (!shape->classes && !run->applies)
            schedule->validation = given_or(config->fit.validation, USUAL_VALIDATION);
        end = test_start(schedule) + USUAL_TEST;
    } else if (counted && !all_folded) {
        if (!train_whole_trials(run, true, end, error))
            return false;
    } else if (schedule->train == COUNT_UNSET) {
        if (traits.finite && !gathers && !measure(run, &end, error))
            return false;
        if (washes)
            schedule->washout = min_count(USUAL_WASHOUT, (uint64_t)(WASHOUT_SHARE * (double)end));
        const uint64_t rest = end - min_count(end, schedule->washout + schedule->validation);
        schedule->train = all_folded ? rest : (uint64_t)round(TRAIN_SHARE * (double)rest);
        if (shape->trials && !all_folded)
            train_whole_trials(run, false, end, error);
    }
    run->experiment->end = run->request->validation_only ? test_start(schedule) : end;
    return run->applies || split_check_length(schedule, end, error);
}
