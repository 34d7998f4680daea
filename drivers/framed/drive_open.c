#include "drivers/framed/drive_open.h"

#include <glib.h>
#include <inttypes.h>
#include <math.h>

#include "core/memory.h"
#include "drivers/source.h"
#include "drivers/table/table.h"

static bool read_settings(const struct config *config, struct drive_settings *settings,
                          struct error *error)
{
    *settings = config->drive.settings;
    const uint64_t nodes = config->source.optoelectronic.nodes;
    if (source_traits(config).simulated && nodes != COUNT_UNSET) {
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

static bool check_mask(const struct drive *drive, bool from_file, struct error *error)
{
    for (size_t i = 0; i < drive->inputs * drive->nodes; i++) {
        if (drive->weights[i] != drive->weights[i - i % drive->nodes])
            return true;
    }
    return error_input(error,
                       "drive.%s: all nodes have the same value, so none could be told from "
                       "the next; %s",
                       from_file ? "mask_file" : "mask",
                       from_file ? "give them different ones" : "draw another with source.seed");
}

struct drive *drive_open(const struct config *config, const struct task *task, struct error *error)
{
    struct drive_settings settings;
    if (!read_settings(config, &settings, error))
        return NULL;
    const char *path = config->drive.mask_file;
    float *mask = path ? NEW_ARRAY(float, (settings.nodes * task->inputs)) : NULL;
    const bool loaded = !path || load_mask(path, settings.nodes, task->inputs, mask, error);
    struct drive *drive = loaded ? drive_new(&settings, task, config->source.seed, mask) : NULL;
    free(mask);
    if (drive && check_mask(drive, path, error))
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
