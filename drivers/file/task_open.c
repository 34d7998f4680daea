/* A task whose frames come from files, which are read whole. */
#include <glib.h>
#include <string.h>

#include "core/tasks/series.h"
#include "drivers/drivers.h"
#include "drivers/file/survey.h"
#include "drivers/file/task_open.h"

/* The rows as they are read: the inputs, and then the targets or the label. */
struct gathered {
    GArray *values, *flags, *groups;
    struct survey survey;
    size_t inputs, width;
    char *warning; /* the first that a file gave */
};

static bool gather_run(struct gathered *all, const struct row_reader *reader,
                       const struct row_run *run, struct error *error)
{
    const struct roles *roles = &reader->roles;
    struct labels *labels = &all->survey.labels;
    const size_t before = all->flags->len;
    if ((before + run->rows.count) * (all->width + labels->classes.count) > TABLE_MAX_LOADED)
        return error_input(error,
                           "task.path: %s: more than %u numbers, the limit for a task, which is "
                           "held in memory",
                           reader->table->path, TABLE_MAX_LOADED);
    if (run->number == 0 && !table_check_first_row(reader->table, error))
        return false;
    const struct table *table = reader->table;
    const bool doubted =
        table->wide && !reader->in_trials && !config_given(reader->config, "task.transpose");
    if (!all->warning && (doubted || table->warning))
        all->warning =
            g_strdup_printf("%s: %s", table->path, doubted ? table->wide : table->warning);
    survey_count(&all->survey, reader, run);
    g_array_set_size(all->values, (before + run->rows.count) * all->width);
    g_array_set_size(all->flags, before + run->rows.count);
    g_array_index(all->flags, uint8_t, before) = run->edge.trial ? FRAME_TRIAL : 0;
    double *to = &g_array_index(all->values, double, (before * all->width));
    for (size_t row = 0; row < run->rows.count; row++) {
        if (!labels_follow(labels, reader, run, row, error))
            return false;
        for (size_t i = 0; i < roles->inputs.count; i++)
            *to++ = rows_cell(&run->rows, row, roles->inputs.indices[i]);
        for (size_t i = 0; i < roles->targets.count; i++)
            *to++ = rows_cell(&run->rows, row, roles->targets.indices[i]);
        if (roles->label.count)
            *to++ = labels->label;
        if (roles->group.count)
            g_array_append_val(all->groups, labels->group);
    }
    return true;
}

static bool gather(struct gathered *all, struct row_reader *reader, struct error *error)
{
    const struct roles *roles = &reader->roles;
    all->inputs = roles->inputs.count;
    all->width = all->inputs + roles->targets.count + roles->label.count;
    enum source_result result =
        survey_begin(&all->survey, reader, error) ? SOURCE_MORE : SOURCE_FAILED;
    for (struct row_run run; result == SOURCE_MORE;)
        if ((result = reader_next(reader, SIZE_MAX, &run, error)) == SOURCE_MORE &&
            run.rows.count && !gather_run(all, reader, &run, error))
            return false;
    return result == SOURCE_END &&
           (all->flags->len ||
            error_input(error, "task.path: %s has no rows", reader->table->path));
}

/* In place, from the last row back. */
static void spread_labels(struct gathered *all)
{
    struct levels *classes = &all->survey.labels.classes;
    const size_t width = all->inputs + classes->count;
    g_array_set_size(all->values, all->flags->len * width);
    double *values = (double *)all->values->data;
    for (size_t row = all->flags->len; row-- > 0;) {
        const double label = values[row * all->width + all->inputs];
        const size_t class = isnan(label) ? 0 : levels_find(classes, label);
        memmove(values + row * width, values + row * all->width, all->inputs * sizeof *values);
        for (size_t i = 0; i < classes->count; i++)
            values[row * width + all->inputs + i] = isnan(label) ? label : i == class;
    }
    all->width = width;
}

static struct task *make_task(struct gathered *all, const struct frame_shape *shape,
                              struct task_settings settings, struct error *error)
{
    const size_t rows = all->flags->len;
    if (shape->classes) {
        spread_labels(all);
        settings.symbols = (struct symbol_settings){SYMBOLS_FALSE};
    }
    const struct series series = {rows, all->inputs, all->width - all->inputs,
                                  (double *)all->values->data,
                                  all->survey.trials ? (uint8_t *)all->flags->data : NULL};
    struct task *task = series_task_new(&settings, &series, error);
    if (!task)
        return NULL;
    if (all->warning)
        series_task_warn(task, all->warning);
    task->classes = shape->classes;
    task->groups = shape->groups;
    task->trials = shape->trials;
    task->longest_trial = shape->longest_trial;
    task->test_from = shape->test_from;
    uint16_t *group_of = shape->groups ? OWNED_ARRAY(task, uint16_t, rows) : NULL;
    for (size_t row = 0; group_of && row < rows; row++)
        group_of[row] =
            levels_find(&all->survey.labels.groups, g_array_index(all->groups, double, row));
    task->group_of = group_of;
    return task;
}

static struct task *open_as(const struct config *config, enum table_use use, struct error *error)
{
    const struct task_config *task = &config->task;
    if (!task->path)
        return task_new(&task->settings, config->seed, error);
    struct columns_config columns = task->columns;
    columns.input = task->input;
    columns.target = task->target;
    columns.table = task->table;
    g_autoptr(GArray) values = g_array_new(false, false, sizeof(double));
    g_autoptr(GArray) groups = g_array_new(false, false, sizeof(double));
    g_autoptr(GArray) flags = g_array_new(false, true, sizeof(uint8_t));
    struct gathered all = {values, flags, groups};
    struct frame_shape shape = {0};
    struct row_reader *reader = reader_new(NULL, task->paths, config, &columns, use, error);
    const bool ok =
        reader && gather(&all, reader, error) && survey_settle(&all.survey, reader, &shape, error);
    reader_free(reader);
    struct task *made = ok ? make_task(&all, &shape, task->settings, error) : NULL;
    g_free(all.warning);
    return made;
}

struct task *task_open(const struct config *config, struct error *error)
{
    return open_as(config, USE_TASK, error);
}

struct task *task_open_targets(const struct config *config, struct error *error)
{
    return open_as(config, config->task.settings.kind == TASK_FILE ? USE_TARGETS : USE_TASK, error);
}
