#include "daemon/engine/experiment.h"

#include <glib.h>
#include <inttypes.h>
#include <math.h>

#include "core/memory.h"
#include "core/ridge/ridge.h"
#include "daemon/engine/provenance.h"
#include "proto/readout_json.h"

/* Large enough to make hand-offs rare, small enough to stay in the cache. A live source often
 * fills little of a block, so it gets more and smaller ones. */
#define BLOCK_BYTES (128 << 10)
#define LARGEST_BLOCK_BYTES (2 << 20)
#define LIVE_BLOCK_BYTES (32 << 10)
#define BLOCK_SAMPLES (256 << 10)

struct source_owner {
    struct source *source;
    struct config *config; /* the one that it was opened with */
};

static void clear_source(void *pointer)
{
    struct source_owner *owner = pointer;
    source_close(owner->source);
    config_unref(owner->config);
}

static void unbuild_lane(struct lane *lane)
{
    g_clear_pointer(&lane->readout, readout_free);
    g_clear_pointer(&lane->report, free);
    g_clear_pointer(&lane->weights, free);
    g_clear_pointer(&lane->latest, free);
    g_clear_pointer(&lane->seen, free);
}

static void clear_lane(void *pointer)
{
    struct lane *lane = pointer;
    while (lane->jobs)
        g_usleep(1000);
    unbuild_lane(lane);
    free(lane->first_weights);
}

/* If it fails, the lane stays as it was. */
static bool build_lane(struct lane *lane, const struct texts *classes, struct error *error)
{
    struct readout_plan *plan = &lane->plan;
    struct host host = {.worker = lane->host->worker};
    host.worker.context = lane;
    if (!lane->baseline) {
        host.events = lane->host->readout_events;
        host.events.readout = lane->name;
    }
    plan->settings.classes = classes;
    struct readout *readout = readout_new(&plan->settings, &plan->shape, &plan->schedule,
                                          plan->block_frames, &host, error);
    if (!readout)
        return false;
    unbuild_lane(lane);
    const size_t columns = readout_columns(readout);
    lane->readout = readout;
    lane->report = memory_new(1, readout_report_size(readout));
    lane->weights = memory_new(1, readout_weights_size(readout));
    lane->latest = NEW_ARRAY(float, 2 * columns);
    lane->seen = NEW_ARRAY(float, 2 * columns);
    for (size_t i = 0; i < 2 * columns; i++)
        lane->latest[i] = NAN;
    return true;
}

bool lane_accepts(const struct lane *lane, const struct weights *weights, struct error *error)
{
    return readout_accepts(lane->readout, weights, error) &&
           (!lane->mask || !weights->cut.mask || lane->mask == weights->cut.mask ||
            error_input(
                error,
                "the weights were learned with another mask, or another way to cut the nodes; give "
                "the drive section and seed that they were trained with, or train again"));
}

void experiment_adopt_cut(const struct experiment *experiment, const struct weights *weights)
{
    struct source *source = experiment->source;
    if (weights && weights->cut.mask && weights->cut.mask == source->mask)
        source->ops->adopt_cut(source, &weights->cut);
}

/* Weights bring their classes, of which the data may have only some, or no labels at all. */
static bool build_for(struct lane *lane, const struct weights *weights, struct error *error)
{
    const struct frame_shape *shape = &lane->plan.shape;
    const struct texts *classes =
        weights && (shape->classes || !shape->targets) ? weights->classes : NULL;
    return (lane->readout &&
            (!classes || classes == readout_description(lane->readout)->classes)) ||
           build_lane(lane, classes, error);
}

bool lane_start_from(struct lane *lane, struct weights *weights, struct error *error)
{
    if (!weights || !build_for(lane, weights, error) || !lane_accepts(lane, weights, error)) {
        free(weights);
        return false;
    }
    readout_set_weights(lane->readout, weights);
    free(lane->first_weights);
    lane->first_weights = weights;
    return true;
}

static bool build_from_file(struct lane *lane, const char *path, struct error *error)
{
    g_autofree struct weights *weights = weights_load(path, NULL, error);
    if (weights && !build_for(lane, weights, error))
        return false;
    if (lane_start_from(lane, g_steal_pointer(&weights), error))
        return true;
    error_prefix(error, "weights: ");
    return false;
}

/* The baseline has no name. */
bool experiment_add_readout(struct experiment *experiment, const char *name,
                            const struct readout_settings *settings,
                            const struct schedule *schedule, struct error *error)
{
    struct lane *lane = g_atomic_rc_box_new0(struct lane);
    experiment->lanes[experiment->lane_count++] = lane;
    g_strlcpy(lane->name, name ?: "", sizeof lane->name);
    lane->baseline = !name;
    lane->skip = COUNT_UNSET;
    lane->mask = experiment->source->mask;
    lane->host = experiment->host;
    lane->plan =
        (struct readout_plan){*settings, experiment->shape, *schedule, experiment->block_frames};
    if (settings->weights ? build_from_file(lane, settings->weights, error)
                          : build_lane(lane, NULL, error))
        return true;
    error_prefix(error, name ? "readouts.%s." : "run.baseline: %s", lane->name);
    config_locate(experiment->config, error);
    return false;
}

static void share_lane(struct experiment *experiment, struct lane *lane)
{
    experiment->lanes[experiment->lane_count++] = g_atomic_rc_box_acquire(lane);
}

static bool add_baseline(struct experiment *experiment, const struct experiment *old,
                         struct error *error)
{
    struct readout_settings settings;
    const struct schedule schedule = experiment_schedule(experiment);
    /* Weights from a file had a training that the baseline cannot have. */
    if (!experiment->config->run.baseline || config_readout(experiment->config, 0)->weights ||
        experiment->config->run.schedule.train == 0 ||
        !readout_baseline_settings(config_readout(experiment->config, 0),
                                   &experiment->source->shape, &settings))
        return true;
    struct lane *last = old ? old->lanes[old->lane_count - 1] : NULL;
    if (!last || !last->baseline || old->lanes[0] != experiment->lanes[0])
        return experiment_add_readout(experiment, NULL, &settings, &schedule, error);
    share_lane(experiment, last);
    return true;
}

#define MAX_MATRIX_BYTES 8e9
#define SLIP_COPIES 3
#define BYTES_A_FEATURE 1000 /* mostly the past states that a negative lag would need */

/* For each pair of features, with the copies that folds and solves need. */
static double bytes_a_pair(const struct rule_settings *rule)
{
    if (rule->kind == RULE_RIDGE)
        return isnan(rule->ridge) ? 80 : 16;
    return rule->kind == RULE_RLS ? 4 : 0;
}

static bool footprint_check(const struct config *config, const struct frame_shape *shape,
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
            bytes += features * (features * bytes_a_pair(&settings->rule) + BYTES_A_FEATURE);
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

static bool add_lanes(struct experiment *experiment, const struct experiment *old,
                      const struct rebuild *rebuild, struct error *error)
{
    const struct config *config = experiment->config;
    const struct schedule schedule = experiment_schedule(experiment);
    if (!footprint_check(config, &experiment->source->shape, error))
        return false;
    for (size_t i = 0, layers = 0; i < config->readouts.count; i++) {
        const char *name = config->readouts.names[i];
        if (config_readout(config, i)->rule.kind == RULE_ANALOGUE && layers++) {
            error_input(error,
                        "readouts.%s.rule: there is one layer, so only one readout can be analogue",
                        name);
            return config_locate(config, error);
        }
        struct lane *kept = old && !rebuild->readouts[i] ? experiment_lane(old, name) : NULL;
        if (kept)
            share_lane(experiment, kept);
        else if (!experiment_add_readout(experiment, name, config_readout(config, i), &schedule,
                                         error))
            return false;
        if (g_strcmp0(name, config->feedback.readout) == 0)
            experiment->feedback_lane = i;
    }
    return add_baseline(experiment, old, error);
}

static size_t choose_block_frames(const struct config *config, const struct source *source)
{
    if (config->run.block != COUNT_UNSET)
        return config->run.block;
    const size_t row_bytes =
        sizeof(float) * row_stride(MAX(source->shape.nodes, source->shape.targets));
    size_t frames = CLAMP((source->live ? LIVE_BLOCK_BYTES : BLOCK_BYTES) / row_bytes, 32, 1024);
    frames = CLAMP(LARGEST_BLOCK_BYTES / row_bytes, 1, frames);
    if (source->samples_per_frame)
        frames = CLAMP(BLOCK_SAMPLES / source->samples_per_frame, 1, frames);
    return frames;
}

static bool same_kind_of_frames(const struct source *a, const struct source *b)
{
    return a->shape.nodes == b->shape.nodes && a->shape.inputs == b->shape.inputs &&
           a->shape.targets == b->shape.targets && a->shape.classes == b->shape.classes &&
           a->shape.trials == b->shape.trials &&
           alphabet_equal(&a->shape.symbols, &b->shape.symbols) && a->ops == b->ops &&
           a->live == b->live && a->closed_loop == b->closed_loop &&
           a->shape.layer == b->shape.layer;
}

static bool open_source(struct experiment *experiment, const struct experiment *old,
                        struct error *error)
{
    const struct source_request request = {experiment->config, experiment->host->source_events,
                                           old ? old->source : NULL, experiment->host->check_only};
    experiment->source = source_open(&request, error);
    if (!experiment->source)
        return false;
    experiment->source_owner = g_atomic_rc_box_new(struct source_owner);
    *experiment->source_owner =
        (struct source_owner){experiment->source, config_ref(experiment->config)};
    return !old || same_kind_of_frames(experiment->source, old->source) ||
           error_input(error,
                       "%s: the change alters the nodes, inputs or targets of a frame, or "
                       "how it is acquired, which needs a restart",
                       experiment->config->path);
}

/* A generator's input is its own output, and a run that ends in time never comes round. */
static uint64_t period_of(const struct config *config, const struct source *source)
{
    const uint64_t period = source->shape.period ?: config->task.settings.period;
    const bool generates = config->feedback.given && config->feedback.input;
    return generates || config->run.frames <= period ? 0 : period;
}

static enum recurrence recurrence_of(const struct config *config, const struct frame_shape *shape)
{
    const enum task_kind kind = config->task.settings.kind;
    if (shape->period)
        return RECURS_NEVER;
    if (kind == TASK_SINE || kind == TASK_PATTERN)
        return RECURS_BY_DESIGN;
    const bool users = config->task.path || !shape->from_task || shape->target_kind == TARGETS_OWN;
    return users && !config->feedback.given && !config_given(config, "task.period") ? RECURS_PERHAPS
                                                                                    : RECURS_NEVER;
}

static bool check_schedule(const struct config *config, const struct frame_shape *shape,
                           struct error *error)
{
    const struct schedule *schedule = &config->run.schedule;
    if (schedule->train_trials != COUNT_UNSET && !shape->trials &&
        !config_given(config, "drive.burst"))
        error_input(error, "run.train_trials: the data has no trials; name its `trial` column, or "
                           "count rows with run.train");
    else if (shape->test_from && schedule->train != COUNT_UNSET && schedule->train &&
             schedule->washout + schedule->train > shape->test_from)
        error_input(error,
                    "run.train: it reaches into test_path, which begins at frame %" PRIu64
                    "; lower it, or leave it out",
                    shape->test_from);
    else
        return true;
    config_locate(config, error);
    return false;
}

/* Without `rebuild`, it has no readouts. */
static struct experiment *build(const struct config *config, const struct experiment_host *host,
                                const struct experiment *old, const struct rebuild *rebuild,
                                struct error *error)
{
    struct experiment *experiment = g_new0(struct experiment, 1);
    experiment->config = config_ref(config);
    experiment->generation = old ? old->generation + 1 : 1;
    experiment->host = host;
    experiment->end = config->run.frames;
    experiment->traits = source_traits(config);
    if (!experiment->traits.repeatable)
        experiment->hash = old && old->hash ? g_atomic_rc_box_acquire(old->hash) : frame_hash_new();
    bool ok = true;
    if (old && !rebuild->source) {
        experiment->source = old->source;
        experiment->source_owner = g_atomic_rc_box_acquire(old->source_owner);
    } else {
        ok = open_source(experiment, old, error);
    }
    if (ok) {
        const struct task *task = experiment->source->task;
        experiment->task_length = task ? task->length : COUNT_UNSET;
        experiment->shape = experiment->source->shape;
        experiment->shape.period = period_of(config, experiment->source);
        experiment->shape.recurrence = recurrence_of(config, &experiment->shape);
        experiment->block_frames =
            old ? old->block_frames : choose_block_frames(config, experiment->source);
        ok =
            (!old || experiment->shape.period == old->shape.period ||
             error_input(
                 error, "run.frames: whether the run outlasts task.period decides which frames are "
                        "held out, so this change needs a restart")) &&
            check_schedule(config, &experiment->shape, error) &&
            (!rebuild || add_lanes(experiment, old, rebuild, error));
    }
    if (!ok)
        g_clear_pointer(&experiment, experiment_free);
    return experiment;
}

struct experiment *experiment_new(const struct config *config, const struct experiment_host *host,
                                  struct error *error)
{
    return build(config, host, NULL, &(struct rebuild){0}, error);
}

struct experiment *experiment_open(const struct config *config, const struct experiment_host *host,
                                   struct error *error)
{
    return build(config, host, NULL, NULL, error);
}

struct experiment *experiment_successor(const struct experiment *old, const struct config *config,
                                        const struct rebuild *rebuild, struct error *error)
{
    return build(config, old->host, old, rebuild, error);
}

void experiment_close_source(struct experiment *experiment)
{
    if (experiment->source_owner)
        g_atomic_rc_box_release_full(g_steal_pointer(&experiment->source_owner), clear_source);
    experiment->source = NULL;
}

void experiment_free(struct experiment *experiment)
{
    if (!experiment)
        return;
    experiment_close_source(experiment);
    for (size_t i = 0; i < experiment->lane_count; i++)
        g_atomic_rc_box_release_full(experiment->lanes[i], clear_lane);
    if (experiment->hash)
        g_atomic_rc_box_release_full(experiment->hash, frame_hash_clear);
    config_unref(experiment->config);
    g_free(experiment);
}

struct lane *experiment_lane(const struct experiment *experiment, const char *name)
{
    for (size_t i = 0; i < experiment->lane_count; i++)
        if (!experiment->lanes[i]->baseline && g_str_equal(experiment->lanes[i]->name, name))
            return experiment->lanes[i];
    return NULL;
}
