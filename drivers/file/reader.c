#include "drivers/file/reader.h"

#include <glib.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/memory.h"
#include "core/tasks/symbols.h"

#define BATCH_VALUES 16384 /* so that a batch of rows stays in the cache */
#define MIN_BATCH_ROWS 32
#define SAMPLE_CAPACITY 65536
#define MAX_ROUNDING_SHARE 0.01

struct row_reader *reader_new(struct table *table, const struct columns_config *config, bool raw,
                              struct error *error)
{
    struct row_reader *reader = NEW(struct row_reader);
    reader->table = table;
    if (!roles_assign(&reader->roles, table, config, raw, error)) {
        reader_free(reader);
        return NULL;
    }
    reader->capacity = max_count(BATCH_VALUES / table->width, MIN_BATCH_ROWS);
    reader->rows = NEW_ARRAY(double, (reader->capacity * table->width));
    if (raw) {
        reader->trace = NEW_ARRAY(float, SAMPLE_CAPACITY);
        reader->marker = NEW_ARRAY(float, SAMPLE_CAPACITY);
    }
    return reader;
}

void reader_free(struct row_reader *reader)
{
    if (!reader)
        return;
    table_close(reader->table);
    roles_clear(&reader->roles);
    free(reader->rows);
    free(reader->trace);
    free(reader->marker);
    free(reader);
}

bool reader_peek_symbols(struct row_reader *reader, struct alphabet *symbols, struct error *error)
{
    while (reader->count == 0 && !reader->table->ended)
        if (!table_read(reader->table, reader->rows, reader->capacity, &reader->count, error))
            return false;
    const struct selection *targets = &reader->roles.targets;
    struct symbol_evidence evidence = {0};
    for (size_t row = 0; row < reader->count; row++)
        for (size_t i = 0; i < targets->count; i++)
            symbol_evidence_add(&evidence,
                                reader->rows[row * reader->table->width + targets->indices[i]]);
    if (symbol_evidence_holds(&evidence))
        *symbols = CHANNEL_ALPHABET;
    return true;
}

static void describe_columns(struct row_reader *reader, const struct source *source)
{
    const char *warnings[] = {
        reader->warning, reader->table->warning,
        reader->roles.target_is_state ? "a target is also listed among the states" : NULL};
    if (reader->roles.remark)
        event_raise(&source->events, EVENT_INFO, "columns", 0, "%s", reader->roles.remark);
    for (size_t i = 0; i < LENGTH_OF(warnings); i++)
        if (warnings[i])
            event_raise(&source->events, EVENT_WARNING, "columns", 0, "%s", warnings[i]);
    reader->described = true;
}

/* After each read of the table. */
static enum source_result take_note(struct row_reader *reader, struct source *source, size_t count)
{
    const struct table *table = reader->table;
    /* Each time that the count has doubled, so that a bad producer cannot flood the log. */
    if (table->skipped > reader->skipped &&
        (table->ended || table->skipped >= 2 * reader->skipped)) {
        reader->skipped = table->skipped;
        event_raise(&source->events, EVENT_WARNING, "skipped", source->next_frame,
                    "%s: %" PRIu64 " skipped so far; the last was %s", table->path, table->skipped,
                    table->skip_cause);
    }
    source->status.malformed = table->skipped;
    source->status.waiting = count == 0 && !table->ended;
    if (count > 0 && table->lost != COUNT_UNSET)
        source->status.lost_samples += table->lost;
    return table->ended && count == 0 ? SOURCE_END : SOURCE_MORE;
}

static void gather(const struct row_reader *reader, const struct selection *columns, size_t count,
                   float *restrict out, size_t stride)
{
    const size_t width = reader->table->width;
    const double *restrict rows = reader->rows + reader->next * width;
    for (size_t start = 0, length; start < columns->count; start += length) {
        const size_t first = columns->indices[start];
        for (length = 1; start + length < columns->count; length++)
            if (columns->indices[start + length] != first + length)
                break;
        /* Neighbouring columns go together, which vectorises. */
        for (size_t row = 0; row < count; row++)
            for (size_t i = 0; i < length; i++)
                out[row * stride + start + i] = (float)rows[row * width + first + i];
    }
}

static void flag_clipped(struct block *block, struct clip clip)
{
    for (size_t row = 0; row < block->count; row++) {
        const float *states = block->states + row * block->stride;
        int clipped = 0;
        for (size_t i = 0; i < block->shape.nodes; i++)
            clipped |= (states[i] <= clip.low) | (states[i] >= clip.high);
        block->flags[row] |= clipped ? FRAME_CLIPPED : 0;
    }
}

/* One empty column spoils every frame, so say which it is. */
static bool report_invalid(const struct row_reader *reader, const struct source *source,
                           uint64_t frame, const struct selection *columns, const float *values)
{
    for (size_t i = 0; i < columns->count; i++) {
        if (is_reading(values[i]))
            continue;
        event_raise(
            &source->events, EVENT_WARNING, "invalid", frame,
            "column \"%s\" %s here, and such frames are not used; if it is so throughout, %s",
            reader->table->columns[columns->indices[i]].name,
            isnan(values[i]) ? "has no value" : "is beyond 1e15, which means over range,",
            isnan(values[i]) ? "leave it out (source.exclude)" : "save it in a larger unit");
        return true;
    }
    return false;
}

static void report_first_invalid(struct row_reader *reader, const struct source *source,
                                 const struct block *block)
{
    const struct roles *roles = &reader->roles;
    for (size_t row = 0; row < block->count && !reader->met_invalid; row++)
        reader->met_invalid = block->flags[row] & FRAME_INVALID &&
                              (report_invalid(reader, source, block->first + row, &roles->states,
                                              block->states + row * block->stride) ||
                               report_invalid(reader, source, block->first + row, &roles->inputs,
                                              block->inputs + row * block->shape.inputs));
}

/* Of the rows at hand: what rounding to float32 does to a column, against its own variation. */
static double rounding_share(const struct row_reader *reader, size_t column)
{
    double origin = NAN, count = 0, sum = 0, squares = 0, rounding = 0;
    for (size_t row = 0; row < reader->count; row++) {
        const double value = reader->rows[row * reader->table->width + column];
        if (!is_reading(value))
            continue;
        origin = count++ ? origin : value;
        sum += value - origin;
        squares += (value - origin) * (value - origin);
        rounding += (value - (float)value) * (value - (float)value);
    }
    /* A constant may still differ in the last digits of a float64. */
    const double variation = squares - sum * sum / count;
    return variation > count * pow(1e-14 * origin, 2) ? sqrt(rounding / variation) : 0;
}

static void check_precision(struct row_reader *reader, const struct source *source)
{
    const struct selection *used[] = {&reader->roles.targets, &reader->roles.states};
    reader->precision_checked = true;
    for (size_t i = 0; i < LENGTH_OF(used); i++) {
        for (size_t j = 0; j < used[i]->count; j++) {
            const double share = rounding_share(reader, used[i]->indices[j]);
            if (share < MAX_ROUNDING_SHARE)
                continue;
            event_raise(&source->events, EVENT_WARNING, "precision", source->next_frame,
                        "column \"%s\" varies so little beside its offset that float32 blurs it by "
                        "%.0f%%, and the scores will suffer; subtract the offset from the data",
                        reader->table->columns[used[i]->indices[j]].name, 100 * fmin(share, 1));
            return;
        }
    }
}

static void pass_over_lost_rows(struct row_reader *reader, const struct source *source,
                                struct block *block)
{
    const uint64_t lost = reader->table->lost;
    block->first += lost == COUNT_UNSET ? 1 : lost;
    if (lost == COUNT_UNSET && source->task && !reader->adrift) {
        reader->adrift = true;
        event_raise(&source->events, EVENT_ERROR, "adrift", block->first,
                    "the producer's row numbers started again, so the task's targets no longer "
                    "fit and nothing more is learned or scored; restart both");
    }
}

enum source_result reader_frames(struct row_reader *reader, struct source *source, struct clip clip,
                                 struct block *block, size_t limit, struct error *error)
{
    if (!reader->described)
        describe_columns(reader, source);
    if (reader->next == reader->count) {
        reader->next = 0;
        if (!table_read(reader->table, reader->rows, reader->capacity, &reader->count, error))
            return SOURCE_FAILED;
        const enum source_result result = take_note(reader, source, reader->count);
        if (reader->count == 0)
            return result;
        pass_over_lost_rows(reader, source, block);
    }
    if (!reader->precision_checked && reader->count > 1)
        check_precision(reader, source);
    const uint64_t length = source->task ? source->task->length : COUNT_UNSET;
    if (block->first >= length)
        return SOURCE_END;
    block->count = min_count(min_count(limit, reader->count - reader->next), length - block->first);

    gather(reader, &reader->roles.states, block->count, block->states, block->stride);
    gather(reader, &reader->roles.inputs, block->count, block->inputs, block->shape.inputs);
    gather(reader, &reader->roles.targets, block->count, block->targets, block->shape.targets);
    reader->next += block->count;
    if (source->task)
        task_fill(source->task, block->first, block->count, block->inputs, block->targets,
                  block->flags);
    if (!source->task || reader->adrift)
        memset(block->flags, reader->adrift ? 0 : FRAME_TARGET_KNOWN, block->count);
    block_flag_invalid(block);
    if (clip.given)
        flag_clipped(block, clip);
    report_first_invalid(reader, source, block);
    return SOURCE_MORE;
}

/* One column of rows that are already int16 or float32. */
static const void *pick(const struct table *table, const char *rows, size_t count, size_t column,
                        void *spare)
{
    const size_t size = table->type.size, step = table->width * size;
    if (table->width == 1 && (uintptr_t)rows % size == 0)
        return rows;
    rows += column * size;
    if (size == sizeof(int16_t))
        for (size_t i = 0; i < count; i++)
            memcpy((int16_t *)spare + i, rows + i * step, sizeof(int16_t));
    else
        for (size_t i = 0; i < count; i++)
            memcpy((float *)spare + i, rows + i * step, sizeof(float));
    return spare;
}

static bool view_samples(struct row_reader *reader, struct samples *samples, size_t wanted,
                         struct error *error)
{
    const struct roles *roles = &reader->roles;
    struct table *table = reader->table;
    const void *rows = NULL;
    if (!table_view(table, &rows, min_count(wanted, SAMPLE_CAPACITY), &samples->count, error))
        return false;
    if (samples->count == 0)
        return true;
    samples->values = pick(table, rows, samples->count, roles->states.indices[0], reader->trace);
    if (roles->marker.count)
        samples->marker =
            pick(table, rows, samples->count, roles->marker.indices[0], reader->marker);
    return true;
}

static bool convert_samples(struct row_reader *reader, struct samples *samples, size_t wanted,
                            struct error *error)
{
    if (!table_read(reader->table, reader->rows, min_count(wanted, reader->capacity),
                    &samples->count, error))
        return false;
    gather(reader, &reader->roles.states, samples->count, reader->trace, 1);
    gather(reader, &reader->roles.marker, samples->count, reader->marker, 1);
    samples->values = reader->trace;
    samples->marker = reader->roles.marker.count ? reader->marker : NULL;
    return true;
}

enum source_result reader_samples(struct row_reader *reader, struct source *source,
                                  struct clip clip, struct samples *samples, size_t wanted,
                                  struct error *error)
{
    if (!reader->described)
        describe_columns(reader, source);
    const struct dtype type = reader->table->type;
    if (!clip.given && type.kind == 'i') {
        const float rail = ldexpf(1, 8 * type.size - 1);
        clip = (struct clip){-rail, rail - 1};
    }
    const bool int16 = dtype_is(type, 'i', 2);
    const bool native = table_can_view(reader->table) && (int16 || dtype_is(type, 'f', 4));
    *samples = (struct samples){.type = native && int16 ? SAMPLE_INT16 : SAMPLE_FLOAT32,
                                .scale = 1,
                                .clip_low = clip.low,
                                .clip_high = clip.high};
    if (!(native ? view_samples : convert_samples)(reader, samples, max_count(wanted, 1), error))
        return SOURCE_FAILED;
    samples->lost = samples->count ? reader->table->lost : 0;
    return take_note(reader, source, samples->count);
}
