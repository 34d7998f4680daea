#include "drivers/framed/drive_open.h"

#include <glib.h>
#include <inttypes.h>
#include <math.h>

#include "core/memory.h"
#include "drivers/source.h"
#include "drivers/table/table.h"
#include "proto/json.h"

static bool read_settings(const struct config *config, struct drive_settings *settings,
                          struct error *error)
{
    *settings = config->drive.settings;
    const uint64_t nodes = count_at(config->resolved, "source.nodes");
    if (source_traits(config).simulated && config_given(config, "source.nodes") && nodes > 0) {
        if (nodes != settings->nodes && config_given(config, "drive.nodes"))
            return error_input(error,
                               "source.nodes: %" PRIu64
                               " differs from drive.nodes, which is %" PRIu64
                               "; give only one of them",
                               nodes, settings->nodes);
        settings->nodes = nodes;
    }
    if (settings->nodes * settings->samples_per_node > MAX_FRAME_SAMPLES)
        return error_input(error,
                           "drive.samples_per_node: a frame would have more than %d samples; use "
                           "fewer, with a lower drive.rate",
                           MAX_FRAME_SAMPLES);
    return true;
}

/* Takes a column for each input, or else a row for each. */
static bool arrange_mask(const struct table_data *data, size_t nodes, size_t inputs, float *mask,
                         struct error *error)
{
    const bool in_columns = data->rows == nodes && data->columns == inputs;
    if (!in_columns && !(data->rows == inputs && data->columns == nodes))
        return error_input(error,
                           "the table is %zu by %zu, but must be %zu by %zu: a row for each of "
                           "drive.nodes and a column for each input",
                           data->rows, data->columns, nodes, inputs);

    for (size_t i = 0; i < inputs * nodes; i++) {
        mask[i] = (float)data->values[in_columns ? i % nodes * inputs + i / nodes : i];
        if (!isfinite(mask[i]))
            return error_input(error, "node %zu has no finite value", i % nodes);
    }
    return true;
}

static bool load_mask(const char *path, size_t nodes, size_t inputs, float *mask,
                      struct error *error)
{
    struct table_data data = {0};
    const bool ok = table_load(path, NULL, (struct texts){0}, &data, error) &&
                    arrange_mask(&data, nodes, inputs, mask, error);
    g_free(data.values);
    if (!ok)
        error_prefix(error, "drive.mask_file: ");
    return ok;
}

static bool check_mask(const struct drive *drive, struct error *error)
{
    for (size_t i = 0; i < drive->inputs * drive->nodes; i++) {
        if (drive->weights[i] != 0)
            return true;
    }
    return error_input(error, "drive.mask_file: it is 0 throughout, so no input would be played");
}

static bool check_programme(const struct config *config, const struct drive_settings *settings,
                            bool trials, uint64_t frames, struct error *error)
{
    const char *key = settings->sync                   ? "sync"
                      : settings->burst != COUNT_UNSET ? "burst"
                      : settings->repeats > 1          ? "repeats"
                                                       : NULL;
    if (fabs(settings->offset) >= settings->clamp)
        return error_input(error, "drive.offset: it must lie within drive.clamp, which is %g",
                           settings->clamp);
    const char *unbroken = config->feedback.given               ? "a closed loop"
                           : config_given(config, "source.dac") ? "source.dac"
                                                                : NULL;
    if (key && unbroken)
        return error_input(error,
                           "drive.%s: %s plays the task without a break; remove this key, or play "
                           "the file from `reservoir drive` with a generator",
                           key, unbroken);
    if (trials && unbroken)
        return error_input(
            error,
            "task.trial: %s plays the task without a break, so trials would run into each other; "
            "use source.kind: bench, or play the file from `reservoir drive`",
            unbroken);
    if (trials && settings->burst != COUNT_UNSET)
        return error_input(error,
                           "drive.burst: each of the task's trials is a burst; remove this key");
    const bool in_turn = source_traits(config).on_call && settings->burst != COUNT_UNSET;
    if (settings->repeats > 1 && frames == COUNT_UNSET && !in_turn)
        return error_input(error, "drive.repeats: say which frames are repeated, with run.frames "
                                  "or task.period");
    return true;
}

struct drive *drive_open(const struct config *config, const struct task *task, struct error *error)
{
    struct drive_settings settings;
    if (!read_settings(config, &settings, error))
        return NULL;
    const uint64_t frames = settings.repeats > 1 && task->period != COUNT_UNSET
                                ? task->period
                                : min_count(config->run.frames, task->length);
    if (!check_programme(config, &settings, task_shape(task, 0).trials, frames, error))
        return NULL;
    const char *path = config->drive.mask_file;
    float *mask = path ? NEW_ARRAY(float, (settings.nodes * task->inputs)) : NULL;
    const bool loaded = !path || load_mask(path, settings.nodes, task->inputs, mask, error);
    struct drive *drive =
        loaded ? drive_new(&settings, task, frames, config->source.seed, mask) : NULL;
    free(mask);
    if (drive && check_mask(drive, error) &&
        (drive->any_rest || drive_has_bursts(drive) ||
         error_input(error, "drive.rest: only a burst has one; give drive.burst")))
        return drive;
    drive_free(drive);
    return NULL;
}

bool drive_check_rate(const struct drive *drive, double sample_rate, struct error *error)
{
    if (!(sample_rate > 0))
        return error_input(error, "source.rate: the framer needs it; give the ADC's nominal rate, "
                                  "in samples a second");
    const double samples_per_node = sample_rate / drive_node_rate(drive);
    if (samples_per_node < 1 - 1e-9)
        return error_input(error,
                           "source.rate: %g gives only %.3g samples a node; sample faster, or "
                           "raise drive.samples_per_node",
                           sample_rate, samples_per_node);
    if (samples_per_node * (double)drive->nodes > MAX_FRAME_SAMPLES)
        return error_input(error,
                           "source.rate: %g gives %.0f samples a frame, and the most is %d; check "
                           "it and drive.rate, or sample more slowly",
                           sample_rate, samples_per_node * (double)drive->nodes, MAX_FRAME_SAMPLES);
    return true;
}
