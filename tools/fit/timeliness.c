#include "tools/fit/timeliness.h"

#include <glib.h>
#include <math.h>

#include "drivers/file/roles.h"
#include "drivers/recording/recording_source.h"

#define HEAD_VALUES (1 << 18)
#define HEAD_ROWS 512
#define MIN_CHANGES 8 /* of the target, before a match is more than chance */
#define MAX_NESTED_RECORDINGS 4

static bool is_ahead_by(const struct table_data *head, size_t target, size_t other, size_t rows)
{
    size_t changes = 0;
    double before = NAN;
    for (size_t row = 0; row + rows < head->rows; row++) {
        const double now = head->values[row * head->columns + target];
        const double later = head->values[(row + rows) * head->columns + other];
        if (isnan(now) || isnan(later))
            continue;
        if (fabs(now - later) > 1e-5 * fabs(now))
            return false;
        changes += now != before;
        before = now;
    }
    return changes >= MIN_CHANGES;
}

static struct table_data read_head(struct table *table)
{
    const size_t limit = MIN(HEAD_ROWS, HEAD_VALUES / table->width);
    struct table_data head = {0, table->width, g_new(double, (limit * table->width))};
    struct error unreadable;
    for (size_t count = 0; head.rows < limit && !table->ended; head.rows += count)
        if (!table_read(table, head.values + head.rows * head.columns, limit - head.rows, &count,
                        &unreadable))
            break;
    return head;
}

/* A state that repeats the target later is only a late answer, so states are no evidence. */
static bool copies_a_later_row(struct table *table, const struct roles *roles)
{
    const struct table_data head = read_head(table);
    bool found = false;
    for (size_t other = 0; other < head.columns && !found; other++) {
        if (selection_has(&roles->states, other) || selection_has(&roles->targets, other))
            continue;
        for (size_t rows = 1; rows < head.rows && !found; rows++)
            found = is_ahead_by(&head, roles->targets.indices[0], other, rows);
    }
    g_free(head.values);
    return found;
}

/* Only a regular file can be read a second time. Its faults are reported by the first reader. */
static struct table *open_again(const char *path, const struct table_settings *settings)
{
    struct error unreadable;
    return g_file_test(path, G_FILE_TEST_IS_REGULAR) ? table_open(path, settings, &unreadable)
                                                     : NULL;
}

static bool source_file_predicts(const struct file_config *file)
{
    struct table *table = open_again(file->path, &file->columns.table);
    struct roles roles = {0};
    struct error unreadable;
    const bool predicts = table &&
                          roles_assign(&roles, table, &file->columns, false, &unreadable) &&
                          copies_a_later_row(table, &roles);
    roles_clear(&roles);
    table_close(table);
    return predicts;
}

static bool task_file_predicts(const struct task_config *task)
{
    struct table *table = open_again(task->path, &task->table);
    struct roles roles = {0};
    struct error unreadable;
    const bool predicts = table &&
                          table_select(table, task->target, NULL, &roles.targets, &unreadable) &&
                          copies_a_later_row(table, &roles);
    roles_clear(&roles);
    table_close(table);
    return predicts;
}

static bool is_shifted_input(const struct config *config)
{
    if (config->source.kind == SOURCE_FILE && config->source.file.columns.target.count)
        return source_file_predicts(&config->source.file);
    const enum task_kind kind = config->task.settings.kind;
    if (kind == TASK_FILE)
        return task_file_predicts(&config->task);
    return kind != TASK_CHANNEL && kind != TASK_NARMA;
}

/* A recording that is given no task has the targets of the run that made it. */
static bool on_time_within(const struct config *config, int recordings)
{
    if (config->task.given || !source_traits(config).recorded || recordings == 0)
        return is_shifted_input(config);
    struct config *recorded = recording_config(config->source.file.path);
    const bool on_time = recorded && on_time_within(recorded, recordings - 1);
    config_unref(recorded);
    return on_time;
}

bool must_answer_on_time(const struct config *config)
{
    return on_time_within(config, MAX_NESTED_RECORDINGS);
}
