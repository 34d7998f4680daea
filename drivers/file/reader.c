#include "drivers/file/reader.h"

#include <glib.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/memory.h"
#include "drivers/file/several.h"

#define MIN_BATCH_ROWS 32
#define VIEWED_BATCHES 4           /* in one, since they need not stay in the cache */
#define MAX_BATCH_VALUES (1 << 20) /* which only images reach */
/* Times that are running out of digits may jump before they stall. */
#define STALL_REACH 8

/* Rounding to float32 is a noise of 2.5e-8 of a value. That is 1% of a signal whose changes from
 * row to row stay below this share of the value nine times in ten. */
#define SMALL_CHANGE 5e-6
#define SMALL_CHANGES_TO_ONE 9
#define NO_CHANGE 1e-13 /* a constant may still differ in the last digits of a float64 */
#define MIN_BLUR_SCORE 16
#define MAX_BLUR_SCORE 256
/* After the first rows, only one in so many is looked at, and counts for several. */
#define BLUR_STRIDE 32
#define BLUR_WEIGHT 8

/* A cumulative sum of small changes against large ones, which neither a glitch nor a lead-in of
 * zeros can hide as they would inflate a variance. */
struct blur {
    double last;
    int score;
};

static void close_table(struct row_reader *reader)
{
    table_close(reader->table);
    roles_clear(&reader->roles);
    free(reader->axes);
    free(reader->blurs);
    g_free(reader->room);
    g_free(reader->edges);
}

static size_t batch_rows(const struct row_reader *reader)
{
    return max_count(table_batch_rows(reader->table) * (reader->viewed ? VIEWED_BATCHES : 1),
                     MIN_BATCH_ROWS);
}

static void prepare_batches(struct row_reader *reader)
{
    const struct table *table = reader->table;
    reader->viewed = table_can_view(table) && dtype_is_plain(table->type);
    const struct dtype type = reader->viewed ? table->type : (struct dtype){'f', sizeof(double)};
    reader->capacity = min_count(max_count(batch_rows(reader), TIME_SAMPLE),
                                 max_count(MAX_BATCH_VALUES / table->width, 1));
    reader->room = g_malloc(reader->capacity * table->width * type.size);
    reader->batch =
        (struct stored_rows){reader->room, 0, table->width * type.size, type.kind, type.size};
    reader->edges = g_new0(struct row_edge, reader->capacity);
    reader->rows_before = reader->next = 0;
}

static bool rates_agree(const struct table *table, const struct table *before, struct error *error)
{
    return !table->rate || !before->rate || table->rate == before->rate ||
           error_input(
               error,
               "path: %s has %.0f samples a second where %s has %.0f; resample them to one rate",
               table->path, table->rate, before->path, before->rate);
}

/* Takes over `table`, if there is one. Every file's columns are chosen by their own names. */
static bool begin_table(struct row_reader *reader, struct table *table, struct error *error)
{
    struct roles roles = {0};
    if (!table || !roles_assign(&roles, table, reader->columns, reader->use, error) ||
        (reader->table && !(roles_agree(&roles, table, &reader->roles, reader->table, error) &&
                            rates_agree(table, reader->table, error)))) {
        if (table)
            error_prefix(error, "%s.", use_section(reader->use));
        roles_clear(&roles);
        table_close(table);
        return false;
    }
    close_table(reader);
    reader->table = table;
    reader->roles = roles;
    reader->axes = NEW_ARRAY(struct time_axis, roles.times.count);
    reader->blurs = NEW_ARRAY(struct blur, table->width);
    prepare_batches(reader);
    reader->trial = NAN;
    const bool several =
        reader->paths && (reader->first_test > 1 || (reader->paths[1] && reader->paths[2]));
    reader->in_trials = roles.trial.count || table->in_trials ||
                        (several && reader->columns->each_file == FILE_IS_TRIAL);
    /* Nothing reaches from one file into the next, even where they are no trials. */
    reader->starts_trial = reader->in_trials || reader->path_index > 0;
    return true;
}

static struct table *open_file(struct row_reader *reader, struct error *error)
{
    const char *const *paths = (const char *const *)reader->paths + reader->path_index;
    const bool steps = reader->columns->each_file == FILE_IS_STEP;
    reader->path_end = !steps                   ? reader->path_index + 1
                       : reader_in_test(reader) ? g_strv_length(reader->paths)
                                                : reader->first_test;
    const bool task = is_for_task(reader->use);
    struct table *table = several_open(
        (struct texts){reader->path_end - reader->path_index, paths}, reader->columns,
        task ? reader->columns->input : reader->columns->states, reader_in_test(reader), error);
    if (!table && !g_str_equal(*paths, "-"))
        error_prefix(error, "%s.%spath: ", use_section(reader->use),
                     reader_in_test(reader) && reader->columns->test_paths.count ? "test_" : "");
    return table;
}

static struct row_reader *start(struct row_reader model, struct table *table, struct error *error)
{
    struct row_reader *reader = memory_copy(&model, 1, sizeof model);
    if (!begin_table(reader, table ?: open_file(reader, error), error))
        g_clear_pointer(&reader, reader_free);
    return reader;
}

struct row_reader *reader_new(struct table *table, struct texts paths, const struct config *config,
                              const struct columns_config *columns, enum table_use use,
                              struct error *error)
{
    const bool task = is_for_task(use);
    struct row_reader model = {NULL, columns, use,
                               .repeatable = task || source_traits(config).repeatable};
    if (!table && !(model.paths = several_list(paths, columns, &model.first_test, error))) {
        error_prefix(error, "%s.", use_section(use));
        return NULL;
    }
    model.config = config_ref(config);
    return start(model, table, error);
}

struct row_reader *reader_again(const struct row_reader *reader, struct error *error)
{
    return start((struct row_reader){config_ref(reader->config), reader->columns, reader->use,
                                     g_strdupv(reader->paths), .first_test = reader->first_test,
                                     .repeatable = reader->repeatable},
                 NULL, error);
}

void reader_free(struct row_reader *reader)
{
    if (!reader)
        return;
    close_table(reader);
    g_strfreev(reader->paths);
    config_unref(reader->config);
    free(reader);
}

static bool is_edge(struct row_edge edge)
{
    return edge.lost || edge.trial;
}

static void set_edge(struct row_reader *reader, size_t row, struct row_edge edge)
{
    reader->edges_left += (size_t)is_edge(edge) - is_edge(reader->edges[row]);
    reader->edges[row] = edge;
}

/* Of the rows that the table has just given. */
static struct row_edge table_edge(struct row_reader *reader)
{
    const struct row_edge edge = {reader->table->lost,
                                  reader->starts_trial || reader->table->trial_began};
    if (edge.lost == COUNT_UNSET)
        reader->break_cause = reader->table->break_cause;
    reader->starts_trial = false;
    return edge;
}

/* A row with no trial of its own belongs to the one above, as under a merged cell. */
static void find_trials(struct row_reader *reader)
{
    for (size_t row = 0; row < reader->batch.count; row++) {
        const double key = rows_cell(&reader->batch, row, reader->roles.trial.indices[0]);
        if (isnan(key) || key == reader->trial)
            continue;
        reader->trial = key;
        set_edge(reader, row, (struct row_edge){reader->edges[row].lost, true});
    }
}

static void find_holes(struct row_reader *reader, struct time_axis *axis, size_t column)
{
    const struct table *table = reader->table;
    size_t hole = SIZE_MAX;
    struct row_edge before_hole = {0};
    double first_times[TIME_SAMPLE];
    const size_t sampled = min_count(reader->batch.count, TIME_SAMPLE - axis->count);
    for (size_t row = 0; row < sampled; row++)
        first_times[row] = rows_cell(&reader->batch, row, column);
    time_axis_learn(axis, first_times, sampled, 1);
    for (size_t row = 0; row < reader->batch.count && (axis->step || axis->count < TIME_SAMPLE);
         row++) {
        const double time = rows_cell(&reader->batch, row, column);
        struct row_edge edge = reader->edges[row];
        if (!is_edge(edge) && time_axis_step_on(axis, time))
            continue;
        if (edge.trial)
            axis->rows_since = 0;
        const enum time_verdict verdict = time_axis_follow(axis, time, &edge.lost);
        if (verdict == TIME_BREAK) {
            edge.lost = COUNT_UNSET;
            reader->break_cause = "the time goes back, or jumps by no whole number of steps";
        }
        if (verdict == TIME_HOLE || verdict == TIME_BREAK) {
            hole = row;
            before_hole = reader->edges[row];
            set_edge(reader, row, edge);
        } else if (verdict == TIME_UNEVEN) {
            if (hole < row && row - hole <= STALL_REACH)
                set_edge(reader, hole, before_hole);
            event_raise(&reader->events, EVENT_WARNING, "gap", reader->frame,
                        "%s: from row %" PRIu64 " on, column \"%s\" does not step evenly, so it "
                        "cannot show lost rows",
                        table->path, reader->rows_before + row, table->columns[column].name);
        }
    }
}

static bool refuse_blur(const struct row_reader *reader, size_t column, double value, bool state,
                        struct error *error)
{
    char number[G_ASCII_DTOSTR_BUF_SIZE];
    return error_input(error,
                       "source.offset: in %s, column \"%s\" varies so little about %s that float32 "
                       "would blur it by over 1%%; %s, or set offset: 0 to accept the blur",
                       reader->table->path, reader->table->columns[column].name,
                       g_ascii_formatd(number, sizeof number, "%.12g", value),
                       state ? "give that level as offset (one number, or one for each state), "
                               "exclude the column"
                             : "subtract that level from the data");
}

static bool check_precision(struct row_reader *reader, const struct selection *columns,
                            struct error *error)
{
    const bool states = columns == &reader->roles.states;
    const size_t stride = reader->rows_before < 2 * MAX_BLUR_SCORE ? 1 : BLUR_STRIDE;
    const int weight = stride == 1 ? 1 : BLUR_WEIGHT;
    const int limit =
        (int)CLAMP((reader->rows_before + reader->batch.count) / 2, MIN_BLUR_SCORE, MAX_BLUR_SCORE);
    for (size_t row = -reader->rows_before % stride; row < reader->batch.count; row += stride) {
        for (size_t i = 0; i < columns->count; i++) {
            const size_t column = columns->indices[i];
            struct blur *blur = &reader->blurs[column];
            const double raw = rows_cell(&reader->batch, row, column);
            const double value = raw - (states ? state_offset(reader->columns, i) : 0);
            const double change = fabs(value - blur->last);
            blur->last = value;
            if (change > SMALL_CHANGE * fabs(value))
                blur->score = MAX(blur->score - weight * SMALL_CHANGES_TO_ONE, 0);
            else if (change > NO_CHANGE * fabs(raw) && value != (float)value && is_reading(value) &&
                     (blur->score += weight) >= limit)
                return refuse_blur(reader, column, raw, states, error);
        }
    }
    return true;
}

static bool judge_batch(struct row_reader *reader, struct error *error)
{
    const struct roles *roles = &reader->roles;
    if (roles->trial.count)
        find_trials(reader);
    for (size_t i = 0; i < roles->times.count; i++)
        find_holes(reader, &reader->axes[i], roles->times.indices[i]);
    const struct reals offsets = reader->columns->offset;
    return dtype_fits_float(reader->table->type) ||
           (offsets.count == 1 && offsets.values[0] == 0) ||
           (check_precision(reader, &roles->states, error) &&
            check_precision(reader, &roles->inputs, error) &&
            check_precision(reader, &roles->targets, error));
}

/* Adds up to `limit` rows to the batch. They stay in the table, unless more must join them. */
static bool add_rows(struct row_reader *reader, size_t limit, size_t least, struct error *error)
{
    struct stored_rows *batch = &reader->batch;
    void *room = reader->room + batch->count * batch->step;
    const void *rows = room;
    size_t count;
    if (!(reader->viewed ? table_view(reader->table, &rows, limit, &count, error)
                         : table_read(reader->table, room, limit, &count, error)))
        return false;
    if (!count)
        return true;
    const bool whole = !batch->count && count >= least;
    if (!whole && rows != room)
        memcpy(room, rows, count * batch->step);
    batch->bytes = whole ? rows : reader->room;
    set_edge(reader, batch->count, table_edge(reader));
    batch->count += count;
    return true;
}

/* The next batch, of at least `least` rows if the table has them. */
static bool fill(struct row_reader *reader, size_t least, size_t wanted, struct error *error)
{
    reader->rows_before += reader->batch.count;
    reader->next = reader->batch.count = 0;
    if (reader->repeatable && reader->rows_before == 0)
        least = TIME_SAMPLE; /* a file need not be waited for */
    least = min_count(least, reader->capacity);
    /* Rows that are not copied come in the very pieces that are wanted. But times are judged by
     * the batch, and the size of a block must not matter. */
    const bool as_wanted = reader->viewed && wanted >= MIN_BATCH_ROWS && !reader->roles.times.count;
    const size_t limit = CLAMP(as_wanted ? wanted : batch_rows(reader), least, reader->capacity);
    do {
        if (!add_rows(reader, limit - reader->batch.count, least, error))
            return false;
    } while (reader->batch.count < least && !reader->table->ended);
    return judge_batch(reader, error);
}

bool reader_peek(struct row_reader *reader, size_t rows, struct row_run *run, struct error *error)
{
    const bool ok = reader->batch.count || fill(reader, rows, 0, error);
    *run = (struct row_run){reader->batch};
    return ok;
}

/* Each time that a count has doubled, so that a bad producer cannot flood the log. */
static void tell_losses(struct row_reader *reader, const struct row_run *run)
{
    const struct table *table = reader->table;
    if (table->skip_cause && table->skipped > reader->skipped_told &&
        (table->ended || table->skipped >= 2 * reader->skipped_told)) {
        reader->skipped_told = table->skipped;
        event_raise(&reader->events, EVENT_WARNING, "skipped", reader->frame,
                    "%s: %" PRIu64 " skipped so far; the last was %s", table->path, table->skipped,
                    table->skip_cause);
    }
    if (run->edge.lost && __builtin_popcountll(++reader->holes) == 1)
        event_raise(&reader->events, EVENT_WARNING, "gap", reader->frame,
                    "%s: before row %" PRIu64 ", %s (gaps so far: %" PRIu64 ")", table->path,
                    run->number,
                    run->edge.lost == COUNT_UNSET ? reader->break_cause : "rows are missing",
                    reader->holes);
}

/* After a read that gave no rows. */
static enum source_result go_on(struct row_reader *reader, struct error *error)
{
    if (!reader->table->ended)
        return SOURCE_MORE;
    if (!reader->paths || !reader->paths[reader->path_end])
        return SOURCE_END;
    reader->path_index = reader->path_end;
    if (!begin_table(reader, open_file(reader, error), error))
        return SOURCE_FAILED;
    if (reader->table->warning)
        event_raise(&reader->events, EVENT_WARNING, "columns", reader->frame, "%s: %s",
                    reader->table->path, reader->table->warning);
    return SOURCE_MORE;
}

enum source_result reader_next(struct row_reader *reader, size_t limit, struct row_run *run,
                               struct error *error)
{
    if (reader->next == reader->batch.count && !fill(reader, 0, limit, error))
        return SOURCE_FAILED;
    const size_t first = reader->next;
    *run = (struct row_run){reader->batch, reader->rows_before + first, reader->edges[first]};
    run->rows.bytes += first * run->rows.step;
    run->rows.count = min_count(limit, reader->batch.count - first);
    set_edge(reader, first, (struct row_edge){0});
    for (size_t row = 1; reader->edges_left && row < run->rows.count; row++)
        if (is_edge(reader->edges[first + row]))
            run->rows.count = row;
    reader->next += run->rows.count;
    tell_losses(reader, run);
    return run->rows.count ? SOURCE_MORE : go_on(reader, error);
}
