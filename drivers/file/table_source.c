/* The file and stream sources, which turn rows into frames or, with a drive, into samples. */
#include <glib.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "config/inputs.h"
#include "core/memory.h"
#include "drivers/drivers.h"
#include "drivers/file/reader.h"
#include "drivers/stream/socket_table.h"
#include "drivers/tasks/derived_source.h"

#define SAMPLE_CAPACITY 65536
#define SYMBOL_ROWS 256 /* of a stream, which show its levels */

/* What a reload carries on with. */
struct reading {
    struct row_reader *reader;
    const char *warning; /* a literal, for the first read to raise */
    bool described, met_invalid;
    bool adrift; /* after a break of unknown length, a task's targets no longer fit */
    bool begun[MAX_TARGETS];
    float *traces; /* with a drive, [SAMPLE_CAPACITY] for each photodiode and then for the marker */
};

struct table_source {
    struct source source;
    const struct columns_config *columns;
    struct reading reading;
};

static struct table_source *self_of(struct source *source)
{
    return CONTAINER_OF(source, struct table_source, source);
}

static enum source_result next_rows(struct table_source *self, bool raw, size_t limit,
                                    struct row_run *run, struct error *error)
{
    struct source *source = &self->source;
    struct row_reader *reader = self->reading.reader;
    reader->events = source->events;
    reader->frame = source->next_frame;
    if (!self->reading.described) {
        const char *warnings[] = {self->reading.warning, reader->table->warning};
        if (reader->roles.remark)
            event_raise(&source->events, EVENT_INFO, "columns", 0, "%s", reader->roles.remark);
        for (size_t i = 0; i < LENGTH_OF(warnings); i++)
            if (warnings[i])
                event_raise(&source->events, EVENT_WARNING, "columns", 0, "%s", warnings[i]);
        self->reading.described = true;
    }
    *run = (struct row_run){0};
    const enum source_result result =
        (raw ? reader_next_raw : reader_next)(reader, limit, run, error);
    source->status.malformed = reader->table->skip_cause ? reader->table->skipped : 0;
    source->status.waiting = run->count == 0 && result == SOURCE_MORE && !reader->repeatable;
    if (run->edge.lost != COUNT_UNSET)
        source->status.lost_samples += run->edge.lost;
    return result;
}

static void gather(const struct row_reader *reader, const struct row_run *run,
                   const struct selection *columns, float *restrict out, size_t stride)
{
    const size_t width = reader->table->width;
    const double *restrict rows = run->rows;
    for (size_t start = 0, length; start < columns->count; start += length) {
        const size_t first = columns->indices[start];
        for (length = 1; start + length < columns->count; length++)
            if (columns->indices[start + length] != first + length)
                break;
        /* Neighbouring columns go together, which vectorises. */
        for (size_t row = 0; row < run->count; row++)
            for (size_t i = 0; i < length; i++)
                out[row * stride + start + i] = (float)rows[row * width + first + i];
    }
}

/* One state, less its offset. That comes off before the rounding to float32, which is its point. */
static void gather_state(const struct row_reader *reader, const struct row_run *run, size_t index,
                         float *out, size_t stride)
{
    const double *values = (const double *)run->rows + reader->roles.states.indices[index];
    const double offset = state_offset(reader->columns, index);
    for (size_t row = 0; row < run->count; row++)
        out[row * stride] = (float)(values[row * reader->table->width] - offset);
}

struct rails {
    float low, high;
};

static struct rails rails_of(struct reals clip, double offset)
{
    const double high = clip.values[clip.count - 1], low = clip.count == 1 ? -high : clip.values[0];
    return (struct rails){(float)(low - offset), (float)(high - offset)};
}

static void flag_clipped(struct block *block, struct rails rails)
{
    for (size_t row = 0; row < block->count; row++) {
        const float *states = block->states + row * block->stride;
        int clipped = 0;
        for (size_t i = 0; i < block->shape.nodes; i++)
            clipped |= (states[i] <= rails.low) | (states[i] >= rails.high);
        block->flags[row] |= clipped ? FRAME_CLIPPED : 0;
    }
}

/* One empty column spoils every frame, so say which it is. */
static bool report_invalid(const struct row_reader *reader, uint64_t frame,
                           const struct selection *columns, const float *values)
{
    for (size_t i = 0; i < columns->count; i++) {
        if (is_reading(values[i]))
            continue;
        event_raise(
            &reader->events, EVENT_WARNING, "invalid", frame,
            "column \"%s\" %s here, and such frames are not used; if it is so throughout, %s",
            reader->table->columns[columns->indices[i]].name,
            isnan(values[i]) ? "has no value" : "is beyond 1e15, which means over range,",
            isnan(values[i]) ? "leave it out (source.exclude)" : "save it in a larger unit");
        return true;
    }
    return false;
}

static void report_first_invalid(struct reading *reading, const struct block *block)
{
    const struct row_reader *reader = reading->reader;
    for (size_t row = 0; row < block->count && !reading->met_invalid; row++)
        reading->met_invalid = block->flags[row] & FRAME_INVALID &&
                               (report_invalid(reader, block->first + row, &reader->roles.states,
                                               block->states + row * block->stride) ||
                                report_invalid(reader, block->first + row, &reader->roles.inputs,
                                               block->inputs + row * block->shape.inputs));
}

static bool admit_symbols(struct reading *reading, const struct row_run *run, struct block *block,
                          struct error *error)
{
    const struct row_reader *reader = reading->reader;
    const size_t width = reader->roles.targets.count;
    if (run->edge.trial)
        memset(reading->begun, 0, width);
    for (size_t row = 0; block->shape.symbols.size && row < run->count; row++)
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

static enum source_result read_frames(struct source *source, struct block *block, size_t limit,
                                      struct error *error)
{
    struct table_source *self = self_of(source);
    const struct row_reader *reader = self->reading.reader;
    struct row_run run;
    const enum source_result result = next_rows(self, false, limit, &run, error);
    if (result != SOURCE_MORE || run.count == 0)
        return result;
    if (run.edge.lost == COUNT_UNSET && source->task && !lose_track(&self->reading, &run, error))
        return SOURCE_FAILED;
    block->first += run.edge.lost == COUNT_UNSET ? 1 : run.edge.lost;
    const uint64_t length = source->task ? source->task->length : COUNT_UNSET;
    if (block->first >= length)
        return SOURCE_END;
    run.count = min_count(run.count, length - block->first);

    gather(reader, &run, &reader->roles.states, block->states, block->stride);
    gather(reader, &run, &reader->roles.inputs, block->inputs, block->shape.inputs);
    gather(reader, &run, &reader->roles.targets, block->targets, block->shape.targets);
    if (!admit_symbols(&self->reading, &run, block, error))
        return SOURCE_FAILED;
    block->count = run.count;
    memset(block->flags, FRAME_TARGET_KNOWN, block->count);
    if (source->task)
        fill_from_task(self, block);
    if (self->columns->clip.count)
        flag_clipped(block, rails_of(self->columns->clip, 0));
    for (size_t i = 0; self->columns->offset.count && i < block->shape.nodes; i++)
        gather_state(reader, &run, i, block->states + i, block->stride);
    block->flags[0] |= run.edge.trial ? FRAME_TRIAL : 0;
    block_flag_invalid(block);
    report_first_invalid(&self->reading, block);
    return SOURCE_MORE;
}

/* One column of rows that are already int16 or float32. */
static const void *pick(const struct table *table, const struct row_run *run, size_t column,
                        void *spare)
{
    const size_t size = table->type.size, step = table->width * size;
    if (table->width == 1 && (uintptr_t)run->rows % size == 0)
        return run->rows;
    const char *rows = (const char *)run->rows + column * size;
    if (size == sizeof(int16_t))
        for (size_t i = 0; i < run->count; i++)
            memcpy((int16_t *)spare + i, rows + i * step, sizeof(int16_t));
    else
        for (size_t i = 0; i < run->count; i++)
            memcpy((float *)spare + i, rows + i * step, sizeof(float));
    return spare;
}

static struct rails trace_rails(const struct table_source *self, struct dtype type)
{
    const double top = type.kind == 'i' ? ldexp(1, 8 * type.size - 1) : INFINITY;
    return rails_of(self->columns->clip.count ? self->columns->clip
                                              : (struct reals){2, (double[]){-top, top - 1}},
                    state_offset(self->columns, 0));
}

static enum source_result read_samples(struct source *source, struct samples *samples,
                                       size_t wanted, struct error *error)
{
    struct table_source *self = self_of(source);
    const struct row_reader *reader = self->reading.reader;
    struct row_run run;
    const enum source_result result =
        next_rows(self, true, CLAMP(wanted, 1, SAMPLE_CAPACITY), &run, error);
    const struct roles *roles = &reader->roles;
    const struct table *table = reader->table;
    const struct rails rails = trace_rails(self, table->type);
    const bool viewed = run.count && reader_views(reader);
    *samples = (struct samples){viewed && table->type.kind == 'i' ? SAMPLE_INT16 : SAMPLE_FLOAT32,
                                run.count,
                                .scale = 1,
                                .clip_low = rails.low,
                                .clip_high = rails.high,
                                .lost = run.edge.lost,
                                .segment = run.edge.trial};
    float *spare = self->reading.traces;
    for (size_t i = 0; run.count && i < roles->states.count; i++, spare += SAMPLE_CAPACITY) {
        if (!viewed)
            gather_state(reader, &run, i, spare, 1);
        *(i ? &samples->others[i - 1] : &samples->values) =
            viewed ? pick(table, &run, roles->states.indices[i], spare) : spare;
    }
    if (!viewed)
        gather(reader, &run, &roles->marker, spare, 1);
    if (roles->marker.count)
        samples->marker = viewed ? pick(table, &run, roles->marker.indices[0], spare) : spare;
    return result;
}

static bool take_over(struct source *source, struct source *old, struct error *error)
{
    if (old->ops != source->ops)
        return error_input(error, "task.kind: with measured data, this change needs a restart");
    const struct reading unused = self_of(source)->reading;
    self_of(source)->reading = self_of(old)->reading;
    self_of(old)->reading = unused;
    return true;
}

static void table_source_close(struct source *source)
{
    struct reading *reading = &self_of(source)->reading;
    reader_free(reading->reader);
    free(reading->traces);
    free(self_of(source));
}

enum target_origin {
    FROM_COLUMNS,
    FROM_INPUT, /* shifted */
    FROM_TASK,
    FROM_FRAMER, /* which has the task */
};

static enum target_origin origin_of(const struct columns_config *columns,
                                    const struct config *config)
{
    const enum task_kind kind = config->task.settings.kind;
    if (config->drive.given)
        return FROM_FRAMER;
    if (!config->task.given ||
        (columns->target.count && kind != TASK_MEMORY && kind != TASK_PREDICTION))
        return FROM_COLUMNS;
    return columns->input.count || columns->target.count ? FROM_INPUT : FROM_TASK;
}

static bool check_keys(const struct columns_config *columns, enum target_origin origin,
                       struct error *error)
{
    if (origin == FROM_FRAMER && (columns->input.count || columns->target.count))
        return error_input(error,
                           "source.%s: with a drive, the task supplies input and targets; "
                           "remove this key",
                           columns->input.count ? "input" : "target");
    if (origin == FROM_FRAMER && isnan(columns->rate))
        return error_input(error, "source.rate: the framer needs the trace's samples a second");
    if (origin != FROM_FRAMER && columns->marker)
        return error_input(error, "source.marker: only a raw trace has one; add a drive section");
    if (origin == FROM_COLUMNS && columns->target.count == 0)
        return error_input(error, "source.target: name the column to learn, or add a task section");
    return true;
}

static void scan_targets(struct symbol_scan *scan, const struct row_reader *reader,
                         const struct row_run *run)
{
    const struct selection *targets = &reader->roles.targets;
    const double *rows = run->rows;
    if (run->edge.trial)
        memset(scan->begun, 0, targets->count);
    for (size_t row = 0; row < run->count && !scan->too_many; row++, rows += reader->table->width)
        for (size_t i = 0; i < targets->count; i++)
            symbol_scan_add(scan, i, (float)rows[targets->indices[i]]);
}

/* A rare level may come late, so files get a pass of their own. */
static bool scan_files(struct symbol_scan *scan, const struct row_reader *files,
                       struct error *error)
{
    struct row_reader *reader =
        reader_new(NULL, g_strdupv(files->paths), files->config, files->columns, error);
    enum source_result result = reader ? SOURCE_MORE : SOURCE_FAILED;
    for (struct row_run run; result == SOURCE_MORE && !scan->too_many;)
        if ((result = reader_next(reader, SIZE_MAX, &run, error)) == SOURCE_MORE)
            scan_targets(scan, reader, &run);
    reader_free(reader);
    return result != SOURCE_FAILED;
}

static bool find_symbols(struct row_reader *reader, bool check_only, struct alphabet *symbols,
                         struct error *error)
{
    const struct symbol_settings *settings = &reader->columns->alphabet;
    const bool any = settings->choice == SYMBOLS_TRUE;
    struct symbol_scan scan = {0};
    if (any && check_only && !reader->paths)
        return true;
    if (any && reader->repeatable) {
        if (!scan_files(&scan, reader, error))
            return false;
    } else if (any || (settings->choice == SYMBOLS_AUTO && reader->paths)) {
        struct row_run run;
        if (!reader_peek(reader, any ? SYMBOL_ROWS : 1, &run, error))
            return false;
        scan_targets(&scan, reader, &run);
    }
    if (symbols_settle(settings, &scan, symbols, error))
        return true;
    error_prefix(error, "source.");
    return false;
}

static bool find_shape(struct table_source *self, const struct source_request *request,
                       struct error *error)
{
    const struct columns_config *columns = self->columns;
    struct row_reader *reader = self->reading.reader;
    struct frame_shape *shape = &self->source.shape;
    if (request->predecessor)
        *shape = derived_source_unwrap(source_driver(request->predecessor))->shape;
    else if (!reader)
        *shape = (struct frame_shape){1, columns->input.count, columns->target.count,
                                      columns->alphabet.listed};
    else
        *shape = (struct frame_shape){reader->roles.states.count, reader->roles.inputs.count,
                                      reader->roles.targets.count};
    return !reader || shape->targets == 0 ||
           find_symbols(reader, request->check_only, &shape->symbols, error);
}

/* A series may be its own state only if each readout is to tell a later value of it. */
static bool check_answer_hidden(const struct row_reader *reader, const struct config *config,
                                struct error *error)
{
    bool ahead = true;
    for (size_t i = 0; i < config->readouts.count; i++)
        ahead &= config_readout(config, i)->lag < 0;
    const struct selection *targets = &reader->roles.targets;
    for (size_t i = 0; !ahead && i < targets->count; i++)
        if (selection_has(&reader->roles.states, targets->indices[i]))
            return error_input(error,
                               "source.states: \"%s\" is a target, so the readout would be given "
                               "the answer; leave it out, or predict it with a negative lag",
                               reader->table->columns[targets->indices[i]].name);
    return true;
}

static bool prepare(struct table_source *self, const struct source_request *request,
                    struct error *error)
{
    const struct config *config = request->config;
    const enum target_origin origin = origin_of(self->columns, config);
    const struct row_reader *reader = self->reading.reader;
    /* On its side, neighbours in time would be the features, and might well score. */
    if (reader && reader->table->wide && !reader->starts_trial && !self->columns->states.count &&
        !config_given(config, "source.transpose"))
        return error_input(
            error,
            "source.transpose: %s has far more columns than rows; set this to true if "
            "time runs along each row, or to false if each row is a time step",
            reader->table->path);
    if (origin == FROM_COLUMNS && asks_for_task(config))
        self->reading.warning = "source.target supplies the targets, so the task is not used";
    if ((reader && !check_answer_hidden(reader, config, error)) ||
        !find_shape(self, request, error))
        return false;
    if (origin == FROM_FRAMER && reader)
        self->reading.traces = NEW_ARRAY(float, ((self->source.shape.nodes + 1) * SAMPLE_CAPACITY));
    if (origin != FROM_TASK)
        return true;
    if (reader && !table_check_first_row(reader->table, error))
        return false;
    const struct task *task = self->source.task = task_open(config, error);
    if (task)
        self->source.shape = task_shape(task, self->source.shape.nodes);
    return task;
}

/* It owns `table` and `paths`, even if it fails. With neither, it checks what it can, and can only
 * take over from request->predecessor. */
static struct source *table_source_open(struct table *table, char **paths,
                                        const struct columns_config *columns,
                                        const struct source_request *request, struct error *error)
{
    static const struct source_ops ops = {
        .read = read_frames,
        .read_samples = read_samples,
        .take_over = take_over,
        .close = table_source_close,
    };
    const enum target_origin origin = origin_of(columns, request->config);
    struct table_source *self = NEW(struct table_source);
    self->source = (struct source){.ops = &ops,
                                   .live = request->config->source.stream.live,
                                   .sample_rate = isnan(columns->rate) ? 0 : columns->rate};
    self->columns = columns;
    const bool reads = table || paths;
    if ((reads &&
         !(self->reading.reader = reader_new(table, paths, request->config, columns, error))) ||
        !check_keys(columns, origin, error) || !prepare(self, request, error)) {
        source_close(&self->source);
        return NULL;
    }
    return origin == FROM_INPUT ? derived_source_open(&self->source, request, error)
                                : &self->source;
}

/* They are left alone on a reload, and so is standard input if it is only being checked. */
static struct source *open_paths(struct texts paths, const struct columns_config *columns,
                                 const struct source_request *request, struct error *error)
{
    const bool standard_input = g_str_equal(paths.values[0], "-");
    if (request->predecessor || (request->check_only && standard_input))
        return table_source_open(NULL, NULL, columns, request, error);
    /* Rather than wait for a producer only to refuse it. */
    if (standard_input && !check_keys(columns, origin_of(columns, request->config), error))
        return NULL;
    char **files = inputs_expand(paths);
    if (!g_file_test(files[0], G_FILE_TEST_IS_DIR))
        return table_source_open(NULL, files, columns, request, error);
    error_input(error,
                "source.path: %s is a folder with no data files in it; name files, or "
                "the folder of one run inside record.path",
                files[0]);
    g_strfreev(files);
    return NULL;
}

struct source *file_source_open(const struct source_request *request, struct error *error)
{
    const struct file_config *file = &request->config->source.file;
    return open_paths(file->paths, &file->columns, request, error);
}

/* Neither a pipe nor a PULL socket drops anything when we are slow: the producer waits. So unless
 * the source is `live`, any loss happens in the producer, which can say so by numbering its rows.
 */
struct source *stream_source_open(const struct source_request *request, struct error *error)
{
    const struct stream_config *stream = &request->config->source.stream;
    if (!stream->endpoint || request->predecessor)
        return open_paths((struct texts){1, (const char *[]){"-"}}, &stream->columns, request,
                          error);
    struct table *table = socket_table_open(stream, !request->check_only, error);
    return table ? table_source_open(table, NULL, &stream->columns, request, error) : NULL;
}
