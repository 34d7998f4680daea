/* The sources `esn` and `ddn`. */
#include <math.h>
#include <stdlib.h>

#include "drivers/drivers.h"
#include "drivers/network/network_open.h"
#include "drivers/network/positions.h"

static bool check_inputs(const char *key, size_t given, const char *things, size_t inputs,
                         struct error *error)
{
    if (given <= 1 || given == inputs)
        return true;
    return error_input(
        error,
        "%s: has %zu %s, but the task's inputs number %zu; give one for all, or one for each", key,
        given, things, inputs);
}

static bool suits_inputs(const struct network_config *config, size_t inputs, struct error *error)
{
    const struct network_settings *settings = &config->settings;
    return check_inputs("input_connectivity", settings->input_connectivity.rows, "rows", inputs,
                        error) &&
           check_inputs("input_scale", settings->input_scale.rows, "rows", inputs, error) &&
           check_inputs("input_mean", settings->input_mean.rows, "rows", inputs, error) &&
           check_inputs("input_x", config->layout.input_x.count, "values", inputs, error) &&
           check_inputs("input_y", config->layout.input_y.count, "values", inputs, error);
}

/* Keeps the neurons out of saturation whatever the input's units. It moves only in wide steps, and
 * not at all for ordinary signals: another noise level or another file of the same kind must meet
 * the same network, or trained weights would no longer fit. */
static double suitable_input_scale(const struct task *task)
{
    const double usual_scale = 0.4, highest_usual_peak = 12, step = 32;
    const double peak = fmaxf(fabsf(task->input_min), fabsf(task->input_max));
    const double steps = isnormal(peak) ? ceil(log(peak / highest_usual_peak) / log(step)) : 0;
    return usual_scale / pow(step, steps < 0 ? steps + 1 : steps) / sqrt((double)task->inputs);
}

static struct network *draw(const struct source_config *source, const struct task *task,
                            uint64_t seed, struct error *error)
{
    const struct network_config *given = &source->network;
    struct network_settings settings = given->settings;
    struct site *sites = given->positions ? positions_load(given, &settings, error) : NULL;
    if (given->positions && !sites)
        return NULL;
    if (settings.nodes == COUNT_UNSET)
        settings.nodes = DEFAULT_NETWORK_NODES;
    const double input_scale = suitable_input_scale(task);
    if (settings.input_scale.rows == 0)
        settings.input_scale = (struct matrix){1, 1, &input_scale};

    const struct layout_settings *layout = source->kind == SOURCE_DDN ? &given->layout : NULL;
    struct network *network = network_draw(
        &(struct network_request){&settings, layout, sites, task->inputs, seed}, error);
    free(sites);
    return network;
}

struct network *network_open(const struct config *config, const struct task *task, uint64_t seed,
                             struct error *error)
{
    struct network *network = suits_inputs(&config->source.network, task->inputs, error)
                                  ? draw(&config->source, task, seed, error)
                                  : NULL;
    if (!network)
        error_prefix(error, "source.");
    return network;
}

struct source *ddn_source_open(const struct source_request *request, struct error *error)
{
    return esn_source_open(request, error);
}

struct source *esn_source_open(const struct source_request *request, struct error *error)
{
    const struct config *config = request->config;
    struct task *task = task_open(config, error);
    struct network *network = task ? network_open(config, task, config->source.seed, error) : NULL;
    if (!network) {
        task_free(task);
        return NULL;
    }
    struct reservoir *reservoir = network_reservoir_new(network);
    network_free(network);
    return simulated_source_new(task, reservoir);
}
