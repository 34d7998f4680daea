/* Judges a finished run: whether it did what it was asked to, and why a score is that of chance. */
#include <glib.h>
#include <inttypes.h>

#include "core/memory.h"
#include "core/ridge/ridge.h"
#include "daemon/engine/summary.h"

/* The look for an offset takes this much of the data, and so some milliseconds. */
#define PROBE_FRAMES 3000
#define PROBE_NODES 100
#define PROBE_SHIFTS 100
/* Cross-validated, noise gives 1 to within a few percent at any shift. */
#define TELLING_NMSE 0.8

static const char *why_unusable(const struct experiment *experiment,
                                const struct progress *progress)
{
    if (progress->source.framed && !progress->source.locked)
        return "the framer was not locked; see its events";
    return experiment->shape.period
               ? "each was missing, clipped, without a target, or at a place of task.period that "
                 "is kept for the other purpose"
               : "each was missing, clipped, without a target, in a trial's washout, or had its "
                 "history or lag reach across such a frame";
}

static uint64_t examples_of(const struct readout_report *report, enum phase phase, size_t label)
{
    const struct confusion *confusion = report_confusion(report, phase);
    uint64_t sum = 0;
    for (size_t i = 0; confusion && i < report->targets; i++)
        sum += confusion->counts[label * report->targets + i];
    return sum;
}

const char *class_left_out(const struct readout_report *report)
{
    for (size_t i = 0; report->classes && !report->given && i < report->targets; i++)
        if (examples_of(report, PHASE_TESTING, i) && !examples_of(report, PHASE_TRAINING, i))
            return report->classes->values[i];
    return NULL;
}

#define SORTED_CURE \
    "as when a file is sorted by class; shuffle it, or cross-validate with `reservoir fit` and " \
    "fit.folds=5"

/* Weights from elsewhere may be applied to one class alone; no split was made then. */
static bool check_split(const struct readout_report *report, struct error *error)
{
    const uint64_t tested = report_moments(report, PHASE_TESTING)->frames;
    if (class_left_out(report))
        return error_runtime(
            error, "the class \"%.100s\" is in the test but not in the training, " SORTED_CURE,
            class_left_out(report));
    for (size_t i = 0; report->offered[PHASE_TRAINING] && i < report->targets; i++)
        if (examples_of(report, PHASE_TESTING, i) == tested)
            return error_runtime(error, "the test has only the class \"%.100s\", " SORTED_CURE,
                                 report->classes->values[i]);
    return true;
}

static bool check_test(const struct experiment *experiment, const struct readout_report *report,
                       const struct progress *progress, struct error *error)
{
    const struct figures test = report_figures(report, PHASE_TESTING);
    if (report->recurred && !test.frames)
        return error_runtime(error,
                             "the data repeats itself (after %" PRIu64
                             " frames, or a fraction of that), so its test would be of frames that "
                             "were learned from; give task.period, which holds part of each period "
                             "out, or task.period: never to test on the repeats",
                             report->recurred);
    if (test.frames && report->classes)
        return check_split(report, error);
    if (test.frames && isnan(test.nmse))
        return error_runtime(error,
                             "it has no score, because the target does not vary over the %" PRIu64
                             " test frames",
                             test.frames);
    if (test.frames || !report->offered[PHASE_TESTING])
        return true;
    if (report->known && report->classes && !report->given)
        return error_runtime(
            error, "nothing is left to test on, because each test example has the inputs or "
                   "states of one that was learned from; test on others, or give "
                   "task.period: never to test on the repeats");
    if (report->known)
        return error_runtime(error,
                             "nothing is left to test on, because its weights were learned from "
                             "these very frames; run them on other data, or on more of it");
    return error_runtime(error, "none of the %" PRIu64 " test frames could be scored: %s",
                         report->offered[PHASE_TESTING], why_unusable(experiment, progress));
}

bool outcome_check(const struct experiment *experiment, const struct lane *lane,
                   const struct schedule *schedule, const struct progress *progress,
                   struct error *error)
{
    const struct readout_report *report = lane->report;
    const uint64_t train = schedule->train == COUNT_UNSET ? 1 : schedule->train;
    const bool cut_short = report->phase != PHASE_TESTING && progress->frames < experiment->end &&
                           progress->frames < schedule->washout + max_count(train, 1);
    const bool runs_weights = report->has_weights && !experiment->shape.targets;
    if (runs_weights)
        return true;
    if (report->phase != PHASE_TESTING && progress->frames < experiment->end &&
        schedule->train_trials != COUNT_UNSET && report->trials < schedule->train_trials)
        error_runtime(error,
                      "the data ended after %" PRIu64 " trials, too few for %" PRIu64
                      " of training; lower run.train_trials",
                      report->trials, schedule->train_trials);
    else if (cut_short)
        error_runtime(error,
                      "the data ended after %" PRIu64 " frames, too few for %" PRIu64
                      " of washout and %" PRIu64 " of training; lower run.washout or run.train",
                      progress->frames, schedule->washout, train);
    else if (report->offered[PHASE_TRAINING] && !report->has_weights)
        error_runtime(error, "none of the %" PRIu64 " training frames could be learned from: %s",
                      report->offered[PHASE_TRAINING], why_unusable(experiment, progress));
    else if (check_test(experiment, report, progress, error))
        return true;
    error_prefix(error, "readouts.%s: ", lane->name);
    return false;
}

bool outcome_check_all(const struct experiment *experiment, const struct progress *progress,
                       struct error *error)
{
    for (size_t i = 0; i < experiment->config->readouts.count; i++)
        if (!outcome_check(experiment, experiment->lanes[i], &experiment->config->run.schedule,
                           progress, error))
            return false;
    return true;
}

/* The first frames' states, and the signal that they should follow. */
struct probe {
    size_t nodes, count;
    bool inputs;
    float *states, *signal;
    bool *usable;
};

static bool probe_block(void *context, const struct block *block)
{
    struct probe *probe = context;
    const struct frame_shape *shape = &block->shape;
    for (size_t row = 0; row < block->count && block->first + row < PROBE_FRAMES; row++) {
        const size_t at = block->first + row;
        const float value = probe->inputs ? block->inputs[row * shape->inputs]
                                          : block->targets[row * shape->targets];
        for (size_t i = 0; i < probe->nodes; i++)
            probe->states[at * row_stride(probe->nodes) + i] =
                block->states[row * block->stride + i * shape->nodes / probe->nodes];
        probe->signal[at] = is_reading(value) ? value : probe->signal[at - (at > 0)];
        probe->usable[at] = !(block->flags[row] & FRAME_UNUSABLE);
        probe->count = at + 1;
    }
    return block->first + block->count < PROBE_FRAMES;
}

/* The lag at which the states tell the signal, if they do not at lag 0; otherwise 0. */
static int best_shift(const struct probe *probe)
{
    const size_t reach = min_count(PROBE_SHIFTS, probe->count / 4), shifts = 2 * reach + 1;
    const size_t rows = probe->count - 2 * reach;
    struct ridge_sums *sums =
        sums_new(&(struct sums_shape){probe->nodes, shifts, true, RIDGE_FOLDS, true});
    for (size_t row = 0; row < rows; row++)
        if (probe->usable[row + reach])
            sums_add(sums, (RIDGE_FOLDS * (row + 1) - 1) / rows,
                     probe->states + (row + reach) * row_stride(probe->nodes), probe->signal + row,
                     1);
    sums_flush(sums);
    struct ridge_solution *solution = ridge_solution_new(probe->nodes, shifts);
    ridge_solve(&(struct ridge_problem){sums, true, NAN}, solution);
    const double *nmse = solution->held_out_nmse;
    size_t best = reach;
    for (size_t shift = 0; shift < shifts && !(nmse[reach] < TELLING_NMSE); shift++)
        if (nmse[shift] < fmin(nmse[best], TELLING_NMSE))
            best = shift;
    ridge_solution_free(solution);
    sums_free(sums);
    return (int)reach - (int)best;
}

static char *find_offset(const struct experiment *finished)
{
    const struct frame_shape *shape = &finished->shape;
    const struct experiment_host host = {0};
    struct error unreadable;
    struct experiment *again = finished->traits.repeatable && !finished->traits.simulated
                                   ? experiment_open(finished->config, &host, &unreadable)
                                   : NULL;
    if (!again)
        return NULL;
    const size_t nodes = min_count(shape->nodes, PROBE_NODES);
    struct probe probe = {nodes,
                          0,
                          shape->inputs && (shape->from_task || shape_is_timely(shape)),
                          NEW_ARRAY(float, (PROBE_FRAMES * row_stride(nodes))),
                          NEW_ARRAY(float, PROBE_FRAMES),
                          NEW_ARRAY(bool, PROBE_FRAMES)};
    experiment_drain(again, probe_block, &probe, NULL, &(struct progress){0}, &unreadable);
    experiment_free(again);
    const int lag = best_shift(&probe);
    free(probe.states);
    free(probe.signal);
    free(probe.usable);
    if (!lag)
        return NULL;
    return g_strdup_printf("the states follow the %s of about %d frames %s, so the data may be "
                           "that many rows off; %sset lag: %d",
                           probe.inputs ? "input" : "target", abs(lag),
                           lag > 0 ? "earlier" : "later",
                           probe.inputs ? "" : "unless the target is a prediction, ", lag);
}

/* The run ended with its task, so the data is counted on a loop of that. */
static bool is_far_longer_than_task(const struct experiment *experiment)
{
    const struct source_traits *traits = &experiment->traits;
    const uint64_t length = experiment->task_length;
    if (length == COUNT_UNSET || !traits->finite || !traits->repeatable || traits->raw)
        return false;
    g_autofree char *period = g_strdup_printf("task.period=%" PRIu64, length);
    g_autofree char *end = g_strdup_printf("run.frames=%" PRIu64, 2 * length);
    struct error unreadable;
    struct config *looped =
        config_derive(experiment->config, (const char *[]){period, end, NULL}, &unreadable);
    uint64_t frames = 0;
    const bool counted = looped && experiment_count_frames(looped, &frames, &unreadable);
    config_unref(looped);
    return counted && frames == 2 * length;
}

static char *likely_cause(const struct experiment *experiment, const struct lane *lane)
{
    const struct readout_report *report = lane->report;
    const size_t features = feature_count(&lane->weights->layout);
    const uint64_t trained = report->moments->frames;
    if (!report->has_weights)
        return g_strdup("it has no weights; give run.train, or load some");
    if (experiment->config->feedback.given && experiment->config->feedback.input &&
        !report->divergences && !moments_at_chance(report->moments, report->targets, COUNT_UNSET))
        return g_strdup("a generator drifts from its teacher, however sound; see valid_time");
    if (report->divergences)
        return g_strdup("the rule diverged; lower its step");
    if (report_only_follows_labels(report))
        return g_strdup("there is no test, and repeating the last label would do as well as the "
                        "training did; hold some data out, or cross-validate with `reservoir fit`");
    if (report->classes && trained >= 2 * features)
        return g_strdup(
            "its decisions tell nothing of the labels; check that those belong to these rows");
    if (!report->classes && !moments_at_chance(report->moments, report->targets, COUNT_UNSET) &&
        trained && report->phase == PHASE_TESTING)
        return g_strdup("it did better in training, so the states or the targets have changed "
                        "since; look for drift");
    if (is_far_longer_than_task(experiment))
        return g_strdup_printf(
            "the data has at least twice the %" PRIu64
            " rows of its task; if it has several samples for each input, it needs a drive section",
            experiment->task_length);
    char *offset = report->lag || report->classes ? NULL : find_offset(experiment);
    if (offset)
        return offset;
    if (experiment->shape.nodes == 1 && experiment->shape.from_task && !experiment->traits.raw &&
        !experiment->traits.simulated)
        return g_strdup("the data has one column; a raw trace needs a drive section");
    if (trained && trained < 2 * features)
        return g_strdup_printf(
            "%" PRIu64 " training %s are few for %zu features; train on more, or raise the ridge",
            trained, report->pooled ? "trials" : "frames", features);
    return NULL;
}

json_t *outcome_explain(const struct experiment *experiment, const struct lane *lane)
{
    g_autofree char *cause = report_at_chance(lane->report) ? likely_cause(experiment, lane) : NULL;
    return cause ? json_string(cause) : json_null();
}
