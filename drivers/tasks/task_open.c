#include <glib.h>

#include "core/tasks/task.h"
#include "drivers/drivers.h"
#include "drivers/table/table.h"

static bool select_columns(const struct table *table, const char *key, struct texts items,
                           const struct selection *taken, struct selection *selection,
                           struct error *error)
{
    if (table_select(table, items, taken, selection, error))
        return true;
    error_prefix(error, "task.%s: ", key);
    return false;
}

/* The inputs, then the targets. */
static bool choose_columns(const struct task_config *task, const struct table *table,
                           struct selection *columns, struct series *series, struct error *error)
{
    struct selection targets = {0};
    bool ok = (!task->target.count ||
               select_columns(table, "target", task->target, NULL, &targets, error)) &&
              select_columns(table, "input", task->input, &targets, columns, error);
    *series = (struct series){.inputs = columns->count, .targets = targets.count};
    if (ok && (series->inputs > MAX_INPUTS || series->targets > MAX_TARGETS))
        ok = error_input(error,
                         "task.input: %zu inputs and %zu targets are too many; name at most "
                         "%d and %d",
                         series->inputs, series->targets, MAX_INPUTS, MAX_TARGETS);
    columns->indices = g_renew(size_t, columns->indices, columns->count + targets.count);
    for (size_t i = 0; i < targets.count; i++)
        columns->indices[columns->count++] = targets.indices[i];
    g_free(targets.indices);
    return ok;
}

static struct task *open_series(const struct task_config *config, struct error *error)
{
    struct table *table = table_open(config->path, &config->table, error);
    if (!table) {
        error_prefix(error, "task.path: ");
        return NULL;
    }
    struct selection columns = {0};
    struct series series;
    struct table_data data = {0};
    struct task *task = NULL;
    if (table_check_first_row(table, error) &&
        choose_columns(config, table, &columns, &series, error) &&
        table_read_all(table, &columns, &data, error)) {
        series.rows = data.rows;
        series.values = data.values;
        task = series_task_new(&config->settings, &series, error);
    }
    g_free(data.values);
    g_free(columns.indices);
    table_close(table);
    return task;
}

struct task *task_open(const struct config *config, struct error *error)
{
    if (config->task.path)
        return open_series(&config->task, error);
    return task_new(&config->task.settings, config->seed, error);
}
