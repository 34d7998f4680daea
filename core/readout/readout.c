#include "core/readout/readout.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/memory.h"
#include "core/readout/internal.h"

/* A block ends at most one window a frame. A gap before it and a command may each end one more. */
#define SPARE_WINDOWS 2

static bool build_alignment(struct readout *readout, const struct readout_settings *settings,
                            const struct schedule *schedule, struct error *error)
{
    const struct weights *description = readout->description;
    /* Unless the lag is given, loaded weights may bring any. */
    const bool given = settings->lag_choice == LAG_GIVEN, sought = settings->lag_choice == LAG_AUTO;
    const int64_t behind = settings->lag > 0 ? settings->lag : 0, ahead = settings->lag - behind;
    readout->aligner = aligner_new(description, readout->shape.classes, given ? ahead : MIN_LAG,
                                   given ? behind : MAX_LAG);
    readout->first_lag = settings->lag;
    if (sought || schedule->validation) {
        readout->search = lag_search_new(
            &settings->rule, feature_count(&description->layout), description->targets,
            sought ? settings->max_lag + 1 : 1,
            schedule->validation ? schedule->train + schedule->validation : 0, error);
        if (!readout->search)
            return false;
    }
    readout_set_lag(readout, readout->search ? LAG_UNKNOWN : description->lag);
    return true;
}

static bool build_learning(struct readout *readout, const struct readout_settings *settings,
                           const struct host *host, struct error *error)
{
    const struct host ours = {readout->events, host->worker};
    readout->rule = rule_new(&settings->rule, feature_count(&readout->description->layout),
                             readout->description->targets, &ours, error);
    if (!readout->rule)
        return false;
    guard_init(&readout->guard, readout->rule, &readout->events);
    return rewind_init(readout, &settings->rule, &ours, error);
}

static void build_results(struct readout *readout, size_t block_capacity)
{
    const size_t columns = readout->description->targets;
    tally_init(&readout->train, columns, &readout->shape.symbols);
    tally_init(&readout->test, columns, &readout->shape.symbols);
    tally_init(&readout->repeated, columns, &readout->shape.symbols);
    readout->outputs = NEW_ARRAY(float, (block_capacity * columns));
    readout->targets = NEW_ARRAY(float, (block_capacity * columns));
    readout->windows = NEW_ARRAY(struct window, block_capacity + SPARE_WINDOWS);
    readout->held_out = NEW_ARRAY(bool, block_capacity);
    if (readout->description->classes) {
        readout->train.confusion = memory_new(1, confusion_size(columns));
        readout->test.confusion = memory_new(1, confusion_size(columns));
        readout->repeated.confusion = memory_new(1, confusion_size(columns));
        readout->decisions = NEW_ARRAY(struct decision, block_capacity);
        readout->verdicts = NEW_ARRAY(float, (block_capacity * columns));
    }
    readout->result = (struct readout_result){columns,
                                              readout->outputs,
                                              readout->targets,
                                              readout->windows,
                                              .held_out = readout->held_out,
                                              .decisions = readout->decisions,
                                              .verdicts = readout->verdicts};
}

/* As at the end of a washout, with no scores. */
static void start_scores(struct readout *readout)
{
    tally_restart(&readout->train, NULL);
    tally_restart(&readout->test, NULL);
    readout->counted = readout->distinct = readout->known = 0;
    memset(readout->offered, 0, sizeof readout->offered);
    readout->phase = PHASE_WASHOUT;
    readout->latest = (struct window){.end_frame = NAN};
    readout->progress.detector = (struct change_detector){0};
    readout_open_window(readout);
}

struct readout *readout_new(const struct readout_settings *settings,
                            const struct frame_shape *shape, const struct schedule *schedule,
                            size_t block_capacity, const struct host *host, struct error *error)
{
    struct readout *readout = NEW(struct readout);
    readout->lag_choice = settings->lag_choice;
    readout->shape = *shape;
    readout->holdout = holdout_new(shape);
    if (shape->levelled && readout_sheds_levels(settings))
        readout->levels = NEW_ARRAY(float, shape->nodes);
    readout->events = host->events;
    readout->worker = host->worker;
    readout->validation_nmse = NAN;
    if (host->events.readout) {
        snprintf(readout->name, sizeof readout->name, "%s", host->events.readout);
        readout->events.readout = readout->name;
    }
    readout->description = readout_describe(settings, shape, error);
    if (!readout->description || !build_learning(readout, settings, host, error) ||
        !build_alignment(readout, settings, schedule, error) ||
        !trial_init(readout, settings, error)) {
        readout_free(readout);
        return NULL;
    }
    build_results(readout, block_capacity);
    readout->retrain_above = settings->retrain_above;
    readout->timetable = (struct timetable){*schedule, settings->pilots};
    timetable_begin(&readout->timetable, 0);
    start_scores(readout);
    rewind_forget(readout);
    return readout;
}

void readout_free(struct readout *readout)
{
    if (!readout)
        return;
    if (readout->rule)
        readout->rule->ops->free(readout->rule);
    rewind_release(readout);
    trial_release(readout);
    guard_release(&readout->guard);
    aligner_free(readout->aligner);
    lag_search_free(readout->search);
    tally_release(&readout->train);
    tally_release(&readout->test);
    tally_release(&readout->repeated);
    free(readout->holdout);
    free(readout->levels);
    free(readout->description);
    free(readout->outputs);
    free(readout->targets);
    free(readout->windows);
    free(readout->held_out);
    free(readout->decisions);
    free(readout->verdicts);
    free(readout);
}

const struct readout_result *readout_finish(struct readout *readout)
{
    if (readout->shape.period) /* a loop was stopped, perhaps within a trial that is known */
        trial_spoil(readout);
    trial_finish(readout);
    readout_conclude(readout);
    readout->finished = true;
    readout->window_count = 0;
    return readout_hand_out(readout);
}

static void forget_learning(struct readout *readout)
{
    readout->rule->ops->reset(readout->rule);
    guard_trust(&readout->guard);
    readout->guard.divergences = 0;
    readout->has_weights = false;
    readout->cut.mask = 0;
    holdout_inherit(readout->holdout, NULL);
    if (readout->trial)
        trial_marks_inherit(readout->trial->learned, NULL);
    if (readout->learned_rows)
        trial_marks_inherit(readout->learned_rows, NULL);
    readout->progress = (struct readout_progress){.changes = readout->progress.changes + 1};
    if (readout->search)
        readout->search->count = 0;
    readout_set_lag(readout, readout->description->lag);
}

void readout_command(struct readout *readout, enum readout_command command, uint64_t frames)
{
    trial_spoil(readout);
    if (command == READOUT_FREEZE) {
        timetable_freeze(&readout->timetable, readout_state_time(readout));
        readout_arrive(readout);
        readout_conclude(readout);
        return;
    }
    if (command == READOUT_RESET) {
        forget_learning(readout);
        timetable_begin(&readout->timetable, readout_state_time(readout));
    } else {
        if (!readout->guard.untried) /* these weights have been in use, and did no harm */
            guard_trust(&readout->guard);
        timetable_train(&readout->timetable, readout_state_time(readout), frames);
    }
    struct timetable *timetable = &readout->timetable;
    timetable->train_from +=
        readout->seen ? holdout_wait(readout->holdout, readout->origin + timetable->train_from) : 0;
    start_scores(readout);
    readout_arrive(readout);
    rewind_forget(readout);
}

void readout_tune(struct readout *readout, const struct readout_settings *settings,
                  const struct schedule *schedule)
{
    readout->rule->ops->tune(readout->rule, &settings->rule);
    rewind_tune(readout, &settings->rule);
    readout->retrain_above = settings->retrain_above;
    readout->timetable.pilots = settings->pilots;
    timetable_tune(&readout->timetable, readout_state_time(readout), schedule);
}

const struct weights *readout_description(const struct readout *readout)
{
    return readout->description;
}

size_t readout_columns(const struct readout *readout)
{
    return readout->description->targets;
}

size_t readout_report_size(const struct readout *readout)
{
    const size_t columns = readout_columns(readout);
    return sizeof(struct readout_report) + 2 * columns * sizeof(struct moments) +
           (readout->description->classes ? 2 * confusion_size(columns) : 0);
}

size_t readout_weights_size(const struct readout *readout)
{
    return weights_size(&readout->description->layout, readout_columns(readout));
}

bool readout_accepts(const struct readout *readout, const struct weights *weights,
                     struct error *error)
{
    const int64_t lag = readout->description->lag;
    if (!weights_fit(weights, readout->description, error))
        return false;
    if (readout->lag_choice == LAG_GIVEN && weights->lag != LAG_UNKNOWN && weights->lag != lag)
        return error_input(error,
                           "the weights are for lag %" PRId64 ", but the readout has lag %" PRId64
                           "; leave its lag out to take theirs",
                           weights->lag, lag);
    if (readout->lag_choice != LAG_GIVEN && weights->lag > 0 && shape_is_timely(&readout->shape))
        return error_input(error,
                           "the weights answer %" PRId64
                           " frames late, which changes a task that predicts or recalls; train "
                           "again, or give that lag if it is the bench's delay",
                           weights->lag);
    return true;
}

void readout_get_report(struct readout *readout, struct readout_report *report)
{
    const size_t columns = readout_columns(readout);
    *report = (struct readout_report){
        .phase = readout->phase,
        .lag = readout->progress.lag,
        .divergences = readout->guard.divergences,
        .retrains = readout->progress.retrains,
        .symbols = readout->shape.symbols,
        .recalls = readout->shape.target_kind == TARGETS_RECALLED,
        .finished = readout->finished,
        .verified = holdout_is_complete(readout->holdout),
        .has_weights = readout->has_weights || readout->progress.learned,
        .distinct = readout->shape.period && !readout->trial ? readout->distinct : COUNT_UNSET,
        .known = readout->known,
        .recurred = holdout_recurrence(readout->holdout),
        .classes = readout->description->classes,
        .pooled = readout->trial,
        .given = readout->has_weights,
        .trials = readout->timetable.trials,
        .targets = columns,
    };
    memcpy(report->offered, readout->offered, sizeof report->offered);
    tally_peek(&readout->train, report->moments);
    tally_peek(&readout->test, report->moments + columns);
    confusion_copy(report_confusion(report, PHASE_TRAINING), readout->train.confusion, columns);
    confusion_copy(report_confusion(report, PHASE_TESTING), readout->test.confusion, columns);
    const uint64_t used =
        report->moments[0].frames + report->moments[columns].frames +
        (report->lag == LAG_UNKNOWN || (readout->search && readout->search->validates)
             ? readout->search->count
             : 0);
    report->skipped = readout->counted - min_count(readout->counted, used);

    /* Until the first window ends, all the frames so far stand in for it. */
    const struct window so_far = readout_window(readout, report_moments(report, readout->phase));
    report->latest = isnan(readout->latest.end_frame) ? so_far : readout->latest;
    report->step = so_far.step;
}

bool report_only_follows_labels(const struct readout_report *report)
{
    const struct figures train = report_figures(report, PHASE_TRAINING);
    return report->classes && train.frames && !report_moments(report, PHASE_TESTING)->frames &&
           train.errors >= report_confusion(report, PHASE_TRAINING)->runs;
}

bool report_at_chance(const struct readout_report *report)
{
    const enum phase phase =
        report_moments(report, PHASE_TESTING)->frames ? PHASE_TESTING : PHASE_TRAINING;
    const struct moments *moments = report_moments(report, phase);
    const uint64_t distinct = phase == PHASE_TESTING ? report->distinct : COUNT_UNSET;
    if (phase == PHASE_TRAINING && !report->finished)
        return false;
    return report->classes ? report_only_follows_labels(report) ||
                                 confusion_at_chance(report_confusion(report, phase), moments,
                                                     report->targets, distinct)
                           : moments_at_chance(moments, report->targets, distinct);
}

const float *readout_layer_weights(const struct readout *readout)
{
    const struct rule *rule = readout->rule;
    return rule->ops->layer_weights ? rule->ops->layer_weights(rule) : NULL;
}

void readout_get_weights(struct readout *readout, struct weights *weights)
{
    *weights = *readout->description;
    weights->lag = readout->progress.lag;
    weights->cut = readout->cut;
    holdout_export(readout->holdout, &weights->record);
    levels_get_weights(readout, weights->values);
    if (readout->trial) {
        trial_marks_export(readout->trial->learned, weights_marks(weights));
        weights->record.complete &= !readout->trial->learned->overflowed;
    }
}

struct regression readout_regression(const struct readout *readout)
{
    const struct lag_search *search = readout->search;
    const struct ridge_solution *solution = ridge_rule_solution(readout->rule);
    const size_t targets = readout_columns(readout);
    const bool searched = search && search->validates;
    struct regression regression = {
        .frames =
            searched ? search->best_frames : readout->train.total->frames + readout->train.waiting,
        .ridge = memory_copy(searched ? search->ridge : solution->ridge, targets, sizeof(double)),
        .nmse = searched ? search->nmse[search->best]
                : readout->timetable.schedule.validation
                    ? readout->validation_nmse
                    : mean_of_defined(solution->held_out_nmse, targets),
        .first_lag = readout->first_lag,
        .lags = search ? search->lags : 1,
    };
    regression.lag_nmse = memory_copy(regression.lags > 1 ? search->nmse : &regression.nmse,
                                      regression.lags, sizeof(double));
    return regression;
}

void readout_set_weights(struct readout *readout, const struct weights *weights)
{
    levels_set_weights(readout, weights->values);
    guard_trust(&readout->guard);
    readout->has_weights = true;
    readout->progress.changes++;
    readout->progress.unconcluded = false;
    if (weights->lag != LAG_UNKNOWN)
        readout_set_lag(readout, weights->lag);
    readout->cut = weights->cut;
    holdout_inherit(readout->holdout, &weights->record);
    if (readout->trial)
        trial_marks_inherit(readout->trial->learned, weights_marks(weights));
    readout_restart_test(readout);
    rewind_forget(readout);
}
