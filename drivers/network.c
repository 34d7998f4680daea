/* The sources `esn` and `ddn`. */
#include <glib.h>
#include <math.h>

#include "core/memory.h"
#include "drivers/drivers.h"
#include "drivers/table/table.h"

/* A real layout: a table with a row for each neuron. */

enum {
    X,
    Y,
    CLUSTER,
    COLUMNS
};

/* "x" is also "X", "x_um" and "x (mm)". Gives the table's width if there is none. */
static size_t find_column(const struct table *table, const char *name)
{
    const size_t length = strlen(name);
    size_t i = 0;
    while (i < table->width && (g_ascii_strncasecmp(table->columns[i].name, name, length) != 0 ||
                                g_ascii_isalnum(table->columns[i].name[length])))
        i++;
    return i;
}

static bool select_columns(const struct table *table, struct selection *selection,
                           struct error *error)
{
    size_t *indices = selection->indices;
    indices[X] = find_column(table, "x");
    indices[Y] = find_column(table, "y");
    indices[CLUSTER] = find_column(table, "cluster");
    selection->count = indices[CLUSTER] < table->width ? 3 : 2;
    if (find_column(table, "z") < table->width)
        return error_input(error, "%s: has a column z, but networks are flat; remove it",
                           table->path);
    if (indices[X] < table->width && indices[Y] < table->width)
        return true;
    if (table->width == 2 && selection->count == 2) {
        indices[X] = 0;
        indices[Y] = 1;
        return true;
    }
    g_autofree char *names = table_list_names(table, NULL);
    return error_input(
        error, "%s: its columns are %s; name them x, y and, if wanted, cluster, or keep only two",
        table->path, names);
}

static bool read_table(const struct network_config *config, struct table_data *data,
                       struct error *error)
{
    struct table *table = table_open(config->positions, &config->table, error);
    if (!table)
        return false;
    size_t indices[COLUMNS];
    struct selection selection = {.indices = indices};
    const bool read =
        select_columns(table, &selection, error) && table_read_all(table, &selection, data, error);
    table_close(table);
    return read;
}

static bool count_nodes(const char *path, size_t rows, struct network_settings *settings,
                        struct error *error)
{
    if (rows > MAX_NODES)
        return error_input(error, "positions: %s has %zu rows, and the limit is %d neurons", path,
                           rows, MAX_NODES);
    if (settings->nodes != COUNT_UNSET && settings->nodes != rows)
        return error_input(
            error, "nodes: is %zu, but %s has %zu positions; leave nodes out, or make them agree",
            (size_t)settings->nodes, path, rows);
    settings->nodes = rows;
    return true;
}

static bool read_site(const struct table_data *data, size_t node,
                      const struct network_settings *settings, struct site *site,
                      struct error *error)
{
    const double *row = data->values + node * data->columns;
    const double cluster =
        data->columns > CLUSTER ? row[CLUSTER] : (double)network_cluster_of(settings, node);
    if (!isfinite(row[X]) || !isfinite(row[Y]))
        return error_input(error, "x or y is missing; give every neuron both");
    if (!(cluster >= 0 && cluster < (double)settings->clusters && cluster == floor(cluster)))
        return error_input(error,
                           "the cluster is %g, but source.clusters is %zu; number them from 0, and "
                           "set source.clusters to their count",
                           cluster, (size_t)settings->clusters);
    *site = (struct site){row[X], row[Y], (size_t)cluster};
    return true;
}

/* Also sets settings->nodes, if that is unset. Release the sites with g_free, even if it fails. */
static bool read_sites(const struct network_config *config, struct network_settings *settings,
                       struct site **sites, struct error *error)
{
    struct table_data data;
    if (!read_table(config, &data, error)) {
        error_prefix(error, "positions: ");
        return false;
    }
    bool ok = count_nodes(config->positions, data.rows, settings, error);
    *sites = ok ? NEW_ARRAY(struct site, data.rows) : NULL;
    for (size_t node = 0; ok && node < data.rows; node++) {
        ok = read_site(&data, node, settings, *sites + node, error);
        if (!ok)
            error_prefix(error, "positions: %s, data row %zu: ", config->positions, node + 1);
    }
    g_free(data.values);
    return ok;
}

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
                            bool delayed, struct error *error)
{
    const struct network_config *given = &source->network;
    struct network_settings settings = given->settings;
    g_autofree struct site *sites = NULL;
    if (!suits_inputs(given, task->inputs, error) ||
        (given->positions && !read_sites(given, &settings, &sites, error)))
        return NULL;
    if (settings.nodes == COUNT_UNSET)
        settings.nodes = DEFAULT_NETWORK_NODES;
    const double input_scale = suitable_input_scale(task);
    if (settings.input_scale.rows == 0)
        settings.input_scale = (struct matrix){1, 1, &input_scale};

    const struct layout_settings *layout = delayed ? &given->layout : NULL;
    return network_draw(
        &(struct network_request){&settings, layout, sites, task->inputs, source->seed}, error);
}

static struct source *open_network(const struct config *config, bool delayed, struct error *error)
{
    struct task *task = task_open(config, error);
    if (!task)
        return NULL;
    struct network *network = draw(&config->source, task, delayed, error);
    if (!network) {
        error_prefix(error, "source.");
        task_free(task);
        return NULL;
    }
    struct reservoir *reservoir = network_reservoir_new(network);
    reservoir->network = network;
    return simulated_source_new(task, reservoir);
}

struct source *esn_source_open(const struct source_request *request, struct error *error)
{
    return open_network(request->config, false, error);
}

struct source *ddn_source_open(const struct source_request *request, struct error *error)
{
    return open_network(request->config, true, error);
}
