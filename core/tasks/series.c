#include "core/tasks/series.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/tasks/kinds.h"

struct series_task {
    struct task task;
    size_t rows;
    float *inputs, *targets;
    uint8_t *flags;
    const char *warning; /* until it has been raised */
};

static void series_fill(struct task *task, uint64_t first, size_t count, float *inputs,
                        float *targets, uint8_t *flags)
{
    struct series_task *series = CONTAINER_OF(task, struct series_task, task);
    if (series->warning && task->events.deliver) {
        event_raise(&task->events, EVENT_WARNING, "columns", first, "%s", series->warning);
        series->warning = NULL;
    }
    for (size_t done = 0; done < count;) {
        /* A drive may run on past the end: it gets the last input, with no target. */
        const bool ended = first + done >= task->length;
        const size_t row = ended ? series->rows - 1 : (first + done) % series->rows;
        const size_t take = min_count(count - done, series->rows - row);
        memcpy(inputs + done * task->inputs, series->inputs + row * task->inputs,
               take * task->inputs * sizeof *inputs);
        memcpy(targets + done * task->targets, series->targets + row * task->targets,
               take * task->targets * sizeof *targets);
        memcpy(flags + done, series->flags + row, take);
        if (ended)
            flags[done] = 0;
        done += take;
    }
}

static bool admit_symbols(struct series_task *series, struct error *error)
{
    const struct task *task = &series->task;
    bool begun[MAX_TARGETS] = {0};
    for (size_t i = 0; i < series->rows * task->targets; i++) {
        const size_t row = i / task->targets;
        begun[i % task->targets] &= !(series->flags[row] & FRAME_TRIAL);
        if (!symbol_admit(&task->symbols, &begun[i % task->targets], &series->targets[i]))
            return error_input(
                error, "task.target: %g in row %zu is not one of the symbols; " SYMBOLS_CURE,
                series->targets[i], row + 1);
        if (isnan(series->targets[i]))
            series->flags[row] &= ~FRAME_TARGET_KNOWN;
    }
    return true;
}

static bool copy_targets(struct series_task *series, const struct series *from,
                         const struct task_settings *settings, struct error *error)
{
    const double scale = settings->signal.scale;
    struct task *task = &series->task;
    const size_t width = from->inputs + from->targets;
    struct symbol_scan scan = {0};
    for (size_t row = 0, next_trial = 0; row < series->rows; row++) {
        const uint8_t starts = from->flags ? from->flags[row] : 0;
        if (from->flags && row == next_trial)
            next_trial = trial_end(from->flags, row, series->rows);
        if (starts)
            memset(scan.begun, 0, task->targets);
        const size_t ahead = row + task->horizon;
        const double *values =
            from->values + (ahead < series->rows ? ahead : ahead % series->rows) * width;
        const bool exists = ahead < (from->flags ? next_trial : task->length);
        series->flags[row] = FRAME_TARGET_KNOWN | starts;
        for (size_t i = 0; i < task->targets; i++) {
            const float value =
                (float)(from->targets ? values[from->inputs + i] : scale * values[i]);
            const bool known = exists && is_reading(value);
            series->targets[row * task->targets + i] = known ? value : NAN;
            if (!known)
                series->flags[row] = starts;
            symbol_scan_add(&scan, i, value);
        }
    }
    if (symbols_settle(&settings->symbols, &scan, &task->symbols, error))
        return admit_symbols(series, error);
    error_prefix(error, "task.");
    return false;
}

/* One NaN would stay in a reservoir for ever, and a DAC cannot play it. False if all are missing.
 */
static bool copy_input(struct series_task *series, const struct series *from, size_t column,
                       double scale)
{
    struct task *task = &series->task;
    const size_t width = from->inputs + from->targets;
    float held = NAN;
    for (size_t row = 0; row < series->rows && !is_reading(held); row++)
        held = (float)(scale * from->values[row * width + column]);
    for (size_t row = 0; row < series->rows; row++) {
        const float value = (float)(scale * from->values[row * width + column]);
        if (is_reading(value))
            held = value;
        else
            series->flags[row] |= FRAME_INVALID;
        series->inputs[row * task->inputs + column] = held;
        task->input_min = held < task->input_min ? held : task->input_min;
        task->input_max = held > task->input_max ? held : task->input_max;
    }
    return is_reading(held);
}

static bool check_length(const struct task_settings *settings, const struct series *from,
                         struct error *error)
{
    if (settings->period != COUNT_UNSET && settings->period > from->rows)
        return error_input(error, "task.period: is longer than the file, which has %zu rows",
                           from->rows);
    if (settings->period == COUNT_UNSET && !from->targets && settings->signal.horizon >= from->rows)
        return error_input(error, "task.horizon: must be shorter than the file, which has %zu rows",
                           from->rows);
    return true;
}

struct task *series_task_new(const struct task_settings *settings, const struct series *from,
                             struct error *error)
{
    static const struct task_ops ops = {series_fill};
    if (!check_length(settings, from, error))
        return NULL;
    const size_t rows = min_count(from->rows, settings->period);
    const size_t targets = from->targets ? from->targets : from->inputs;
    struct series_task *series = NEW_OWNER(struct series_task);
    *series = (struct series_task){
        .task = {&ops, from->inputs, targets,
                 .length = settings->period == COUNT_UNSET ? rows : COUNT_UNSET,
                 .period = settings->period,
                 .horizon = from->targets ? 0 : settings->signal.horizon, .input_min = INFINITY,
                 .input_max = -INFINITY},
        .rows = rows,
        .inputs = OWNED_ARRAY(series, float, (rows * from->inputs)),
        .targets = OWNED_ARRAY(series, float, (rows * targets)),
        .flags = OWNED_ARRAY(series, uint8_t, rows),
    };
    bool ok = copy_targets(series, from, settings, error);
    for (size_t column = 0; ok && column < from->inputs; column++)
        ok = copy_input(series, from, column, settings->signal.scale) ||
             error_input(error, "task.input: input %zu has no finite value in any row", column);
    if (ok)
        return &series->task;
    owner_free(series);
    return NULL;
}

void series_task_warn(struct task *task, const char *warning)
{
    struct series_task *series = CONTAINER_OF(task, struct series_task, task);
    const size_t size = strlen(warning) + 1;
    series->warning = memcpy(OWNED_ARRAY(series, char, size), warning, size);
}

struct task *pattern_task_new(const struct task_settings *settings, uint64_t seed,
                              struct error *error)
{
    const struct reals *given = &settings->signal.values;
    struct task_settings looped = *settings;
    looped.period = given->count ? given->count : settings->signal.length;
    if (settings->period != COUNT_UNSET && settings->period % looped.period != 0) {
        error_input(error, "task.period: must be a multiple of the pattern's length, %" PRIu64,
                    looped.period);
        return NULL;
    }
    double *values = NEW_ARRAY(double, looped.period);
    float *draws = NEW_ARRAY(float, looped.period);
    random_uniform(random_stream(seed, "pattern"), 0, looped.period, draws);
    for (size_t i = 0; i < looped.period; i++)
        values[i] = given->count ? given->values[i] : draws[i];
    struct task *task =
        series_task_new(&looped, &(struct series){looped.period, 1, 0, values}, error);
    free(draws);
    free(values);
    if (task)
        task->period = settings->period;
    return task;
}
