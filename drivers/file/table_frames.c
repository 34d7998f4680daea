/* Turns rows into frames or, with a drive, into samples. */
#include <glib.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "drivers/file/table_source.h"

static enum source_result next_rows(struct table_source *self, size_t limit, struct row_run *run,
                                    struct error *error)
{
    struct source *source = &self->source;
    struct row_reader *reader = self->reading.reader;
    reader->events = source->events;
    reader->frame = source->next_frame;
    if (!self->reading.described) {
        const char *warnings[] = {self->reading.warning, reader->table->warning,
                                  reader->table->wide};
        if (reader->roles.remark)
            event_raise(&source->events, EVENT_INFO, "columns", 0, "%s", reader->roles.remark);
        for (size_t i = 0; i < LENGTH_OF(warnings); i++)
            if (warnings[i])
                event_raise(&source->events, EVENT_WARNING, "columns", 0, "%s", warnings[i]);
        self->reading.described = true;
    }
    *run = (struct row_run){0};
    const enum source_result result = reader_next(reader, limit, run, error);
    source->status.malformed = reader->table->skip_cause ? reader->table->skipped : 0;
    source->status.waiting = run->rows.count == 0 && result == SOURCE_MORE && !reader->repeatable;
    if (run->edge.lost != COUNT_UNSET)
        source->status.lost_samples += run->edge.lost;
    return result;
}

/* One empty column spoils every frame, so say which it is. */
static bool report_invalid(const struct row_reader *reader, const struct row_run *run, size_t row,
                           uint64_t frame, const struct selection *columns)
{
    for (size_t i = 0; i < columns->count; i++) {
        const double value = rows_cell(&run->rows, row, columns->indices[i]);
        if (is_reading(value))
            continue;
        event_raise(
            &reader->events, EVENT_WARNING, "invalid", frame,
            "column \"%s\" %s here, and such frames are not used; if it is so throughout, %s",
            reader->table->columns[columns->indices[i]].name,
            isnan(value) ? "has no value" : "is beyond 1e15, which means over range,",
            isnan(value) ? "leave it out (source.exclude)" : "save it in a larger unit");
        return true;
    }
    return false;
}

static void report_first_invalid(struct reading *reading, const struct row_run *run,
                                 const struct block *block)
{
    const struct row_reader *reader = reading->reader;
    for (size_t row = 0; row < block->count && !reading->met_invalid; row++)
        reading->met_invalid =
            block->flags[row] & FRAME_INVALID &&
            (report_invalid(reader, run, row, block->first + row, &reader->roles.states) ||
             report_invalid(reader, run, row, block->first + row, &reader->roles.inputs));
}

static bool admit_symbols(struct reading *reading, const struct row_run *run, struct block *block,
                          struct error *error)
{
    const struct row_reader *reader = reading->reader;
    const size_t width = reader->roles.targets.count;
    if (run->edge.trial)
        memset(reading->begun, 0, width);
    for (size_t row = 0; block->shape.symbols.size && row < run->rows.count; row++)
        for (size_t i = 0; i < width; i++)
            if (!symbol_admit(&block->shape.symbols, &reading->begun[i],
                              &block->targets[row * width + i]))
                return error_input(
                    error,
                    "%s: row %" PRIu64
                    " (from 0): %.9g in column \"%s\" is not one of the symbols; " SYMBOLS_CURE,
                    reader->table->path, run->number + row, block->targets[row * width + i],
                    reader->table->columns[reader->roles.targets.indices[i]].name);
    return true;
}

/* A task gives its targets by frame number, and that is now unknown. A file can be mended and read
 * again; a stream goes on, since its states are still worth recording. */
static bool lose_track(struct reading *reading, const struct row_run *run, struct error *error)
{
    const struct row_reader *reader = reading->reader;
    if (reader->repeatable)
        return error_input(error,
                           "%s: before row %" PRIu64 " (from 0), %s, so the task's targets cannot "
                           "be placed; if no row is missing, set source.time: none, or name a "
                           "source.trial",
                           reader->table->path, run->number, reader->break_cause);
    if (!reading->adrift)
        event_raise(&reader->events, EVENT_ERROR, "adrift", reader->frame,
                    "%s, so the task's targets no longer fit and nothing more is learned or "
                    "scored; restart both ends, with one producer that numbers its rows",
                    reader->break_cause);
    return reading->adrift = true;
}

static void fill_from_task(const struct table_source *self, struct block *block)
{
    task_fill(self->source.task, block->first, block->count, block->inputs, block->targets,
              block->flags);
    for (size_t i = 0; self->reading.adrift && i < block->count * block->shape.inputs; i++)
        block->inputs[i] = NAN;
    for (size_t i = 0; self->reading.adrift && i < block->count * block->shape.targets; i++)
        block->targets[i] = NAN;
}

static bool fill_from_labels(struct reading *reading, const struct row_run *run,
                             struct block *block, struct error *error)
{
    const struct roles *roles = &reading->reader->roles;
    struct labels *labels = &reading->labels;
    const size_t width = roles->label.count ? block->shape.targets : 0;
    for (size_t row = 0; roles->label.count + roles->group.count && row < run->rows.count; row++) {
        if (!labels_follow(labels, reading->reader, run, row, error))
            return false;
        const size_t class = levels_find(&labels->classes, labels->label);
        for (size_t i = 0; i < width; i++)
            block->targets[row * width + i] = isnan(labels->label) ? NAN : i == class;
        if (roles->group.count && block->groups) /* the file may have changed since its survey */
            block->groups[row] =
                levels_find(&labels->groups, labels->group) % block->shape.groups->count;
    }
    return true;
}

static void fill_from_trial(const struct table_source *self, struct block *block)
{
    const struct task *task = self->by_trial;
    const uint64_t trial = min_count(self->reading.trials, task->length) - 1;
    float unused[MAX_INPUTS];
    self->by_trial->events = self->source.events;
    task_fill(self->by_trial, trial, 1, unused, block->targets, block->flags);
    memset(block->flags, block->flags[0] & FRAME_TARGET_KNOWN, block->count);
    for (size_t i = task->targets; i < block->count * task->targets; i++)
        block->targets[i] = block->targets[i - task->targets];
    for (size_t row = 0; task->group_of && block->groups && row < block->count; row++)
        block->groups[row] = task->group_of[trial];
}

/* The trials are the source's and the labels the task's, so neither could check this alone. */
static bool check_one_label(struct reading *reading, const struct block *block, struct error *error)
{
    const size_t width = block->shape.targets;
    for (size_t row = 0; row < block->count; row++) {
        if (block->flags[row] & FRAME_TRIAL)
            reading->class = 0;
        for (size_t i = 0; block->flags[row] & FRAME_TARGET_KNOWN && i < width; i++)
            if (block->targets[row * width + i] == 1 &&
                (reading->class = reading->class ?: i + 1) != i + 1)
                return error_input(
                    error,
                    "task.label: it changes at frame %" PRIu64
                    ", inside a trial of %s; check that the two files belong together",
                    block->first + row, reading->reader->table->path);
    }
    return true;
}

/* Either file's trials may be parts of the other's, but they cannot overlap. The block has the
 * task's flags. */
static bool check_edges(struct reading *reading, const struct row_run *run,
                        const struct block *block, struct error *error)
{
    reading->own_edge |= run->edge.trial && !run->edge.lost && !(block->flags[0] & FRAME_TRIAL);
    for (size_t row = run->edge.trial; row < block->count; row++)
        reading->task_edge |= block->flags[row] & FRAME_TRIAL;
    return !(reading->own_edge && reading->task_edge) ||
           error_input(error,
                       "task.path: its trials and the source's differ in length, by frame %" PRIu64
                       ", in %s; check that the files belong together, or set each_file: rows if "
                       "they are no trials",
                       block->first + block->count - 1, reading->reader->table->path);
}

/* Unless the user has named the input that was played, the two files may just not match. */
static enum source_result end_beside_task(struct table_source *self, uint64_t frames,
                                          bool rows_left)
{
    const struct config *config = self->reading.reader->config;
    const uint64_t length = self->source.task ? self->source.task->length : COUNT_UNSET;
    if (length != COUNT_UNSET && (rows_left || (frames < length && !config->task.input.count)) &&
        !self->reading.met_end)
        event_raise(&self->source.events, EVENT_WARNING, "columns", frames,
                    "the task has %" PRIu64 " rows, and the source has %s; they were paired from "
                    "the first on, so check that they belong together",
                    length, rows_left ? "more" : "fewer");
    self->reading.met_end = true;
    return SOURCE_END;
}

enum source_result table_read_frames(struct source *source, struct block *block, size_t limit,
                                     struct error *error)
{
    struct table_source *self = self_of(source);
    const struct row_reader *reader = self->reading.reader;
    struct row_run run;
    const enum source_result result = next_rows(self, limit, &run, error);
    if (result == SOURCE_END)
        return end_beside_task(self, block->first, false);
    if (result != SOURCE_MORE || run.rows.count == 0)
        return result;
    if (run.edge.lost == COUNT_UNSET && source->task && !lose_track(&self->reading, &run, error))
        return SOURCE_FAILED;
    block->first += run.edge.lost == COUNT_UNSET ? 1 : run.edge.lost;
    const uint64_t length = source->task ? source->task->length : COUNT_UNSET;
    if (block->first >= length)
        return end_beside_task(self, length, true);
    if (run.rows.count > length - block->first) {
        end_beside_task(self, length, true);
        run.rows.count = length - block->first;
    }

    columns_round(&run.rows, &reader->roles.inputs, block->inputs, block->shape.inputs);
    columns_round(&run.rows, &reader->roles.targets, block->targets, block->shape.targets);
    if (!admit_symbols(&self->reading, &run, block, error) ||
        !fill_from_labels(&self->reading, &run, block, error))
        return SOURCE_FAILED;
    block->count = run.rows.count;
    memset(block->flags, FRAME_TARGET_KNOWN, block->count);
    if (source->task)
        fill_from_task(self, block);
    if (source->task && source->task->trials && reader->in_trials &&
        !check_edges(&self->reading, &run, block, error))
        return SOURCE_FAILED;
    self->reading.trials += run.edge.trial;
    if (self->by_trial)
        fill_from_trial(self, block);
    const bool sound =
        states_make(reader->maker, &run.rows, &reader->roles.states, self->columns->clip, block);
    if (!table_check_view(reader->table, error)) {
        block->count = 0;
        return SOURCE_FAILED;
    }
    block->flags[0] |= run.edge.trial ? FRAME_TRIAL : 0;
    struct block doubted = *block;
    doubted.stride *= !sound; /* spares a pass over the states */
    block_flag_invalid(&doubted);
    if (source->task && source->task->classes && reader->in_trials &&
        !check_one_label(&self->reading, block, error))
        return SOURCE_FAILED;
    report_first_invalid(&self->reading, &run, block);
    return SOURCE_MORE;
}

/* One column, which is left where it lies if it can be. */
static const void *pick(const struct state_maker *maker, const struct stored_rows *rows,
                        size_t column, enum sample_type type, float *spare)
{
    if (type == SAMPLE_FLOAT32)
        return states_make_trace(maker, rows, column, spare);
    if (rows->step == sizeof(int16_t) && (uintptr_t)rows->bytes % sizeof(int16_t) == 0)
        return rows->bytes;
    for (size_t i = 0; i < rows->count; i++)
        memcpy((int16_t *)spare + i, rows_at(rows, i, column), sizeof(int16_t));
    return spare;
}

enum source_result table_read_samples(struct source *source, struct samples *samples, size_t wanted,
                                      struct error *error)
{
    struct table_source *self = self_of(source);
    const struct row_reader *reader = self->reading.reader;
    struct row_run run;
    const enum source_result result =
        next_rows(self, CLAMP(wanted, 1, SAMPLE_CAPACITY), &run, error);
    const struct roles *roles = &reader->roles;
    const struct state_maker *maker = reader->maker;
    const float top = (float)table_full_scale(reader->table) ?: INFINITY;
    const float level = source->trace_level = maker->levels[0];
    const struct rails rails =
        rails_of(self->columns->clip, (struct rails){top < 1 ? -1 : -top - 1, top}, level);
    const bool whole = run.rows.kind == 'i' && run.rows.size == sizeof(int16_t) && !level;
    *samples = (struct samples){whole ? SAMPLE_INT16 : SAMPLE_FLOAT32,
                                run.rows.count,
                                .scale = 1,
                                .clip_low = rails.low,
                                .clip_high = rails.high,
                                .lost = run.edge.lost,
                                .segment = run.edge.trial};
    float *spare = self->reading.traces;
    for (size_t i = 0; run.rows.count && i < roles->states.count; i++, spare += SAMPLE_CAPACITY)
        *(i ? &samples->others[i - 1] : &samples->values) =
            pick(maker, &run.rows, roles->states.indices[i], samples->type, spare);
    if (run.rows.count && roles->marker.count)
        samples->marker = pick(NULL, &run.rows, roles->marker.indices[0], samples->type, spare);
    return result;
}
