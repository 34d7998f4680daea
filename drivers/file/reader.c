#include "drivers/file/reader.h"

#include <glib.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/owner.h"
#include "drivers/file/several.h"

#define MIN_BATCH_ROWS 32
#define VIEWED_BATCHES 4           /* in one, since they need not stay in the cache */
#define MAX_BATCH_VALUES (1 << 20) /* which only images reach */
/* Times that are running out of digits may jump before they stall. */
#define STALL_REACH 8

#define LEVEL_PATIENCE 10 /* silent reads of a stream, each a tenth of a second */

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
    const struct selection *states = &reader->roles.states;
    reader->narrow = true;
    for (size_t i = 0; !dtype_fits_float(table->type) && i < states->count; i++)
        reader->narrow &= table->columns[states->indices[i]].narrow;
    reader->viewed = table_can_view(table) && dtype_is_plain(table->type);
    const struct dtype type = reader->viewed ? table->type : (struct dtype){'f', sizeof(double)};
    reader->capacity = min_count(max_count(batch_rows(reader), TIME_SAMPLE),
                                 max_count(MAX_BATCH_VALUES / table->width, 1));
    reader->room = g_malloc(reader->capacity * table->width * type.size);
    reader->batch =
        (struct stored_rows){reader->room, 0, table->width * type.size, type.kind, type.size};
    reader->edges = g_new0(struct row_edge, reader->capacity);
    reader->rows_before = reader->next = reader->edges_left = 0;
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
    struct row_reader *reader = start(model, table, error);
    if (reader && !task &&
        !(reader->maker = states_new(config, &columns->making, reader->roles.states.count,
                                     reader->roles.bins, use == USE_TRACE, error))) {
        error_prefix(error, "source.");
        g_clear_pointer(&reader, reader_free);
    }
    return reader;
}

bool reader_rewind(struct row_reader *reader, struct error *error)
{
    reader->path_index = reader->holes = reader->skipped_told = 0;
    return begin_table(reader, open_file(reader, error), error);
}

/* Another to look through the same files, from their start. */
static struct row_reader *reader_again(const struct row_reader *reader, struct error *error)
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
    owner_free(reader->maker);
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

static bool check_precision(const struct row_reader *reader, struct error *error)
{
    const struct state_maker *maker = reader->maker;
    if (!maker || maker->lenient || dtype_fits_float(reader->table->type))
        return true;
    const struct blur_check check = {reader->batch, reader->rows_before, reader->blurs};
    size_t column;
    double value;
    const bool state = !reader->narrow &&
                       states_are_blurred(maker, &check, &reader->roles.states, &column, &value);
    return !(state || blur_find(&check, &reader->roles.inputs, NULL, &column, &value) ||
             blur_find(&check, &reader->roles.targets, NULL, &column, &value)) ||
           blur_refuse(reader->table->path, reader->table->columns[column].name, value,
                       state && maker->spared, error);
}

/* Files that begin at rest, as with a lead-in of zeros, are followed until they come alive. */
static bool find_levels(struct row_reader *reader, struct error *error)
{
    reader->maker->seeking = false;
    if (!reader->narrow)
        states_find_levels(reader->maker, &reader->batch, &reader->roles.states,
                           reader->repeatable);
    if (!reader->repeatable || reader->narrow ||
        !states_are_idle(&reader->batch, &reader->roles.states))
        return true;
    struct row_reader *scout = reader_again(reader, error);
    enum source_result result = scout ? SOURCE_MORE : SOURCE_FAILED;
    for (size_t looks = 0; result == SOURCE_MORE && looks < 2;) { /* the first may be half idle */
        struct row_run run;
        result = reader_next(scout, TIME_SAMPLE, &run, error);
        if (result == SOURCE_MORE && !states_are_idle(&run.rows, &scout->roles.states)) {
            states_find_levels(reader->maker, &run.rows, &scout->roles.states, true);
            looks++;
        }
    }
    reader_free(scout);
    return result != SOURCE_FAILED;
}

static bool judge_batch(struct row_reader *reader, struct error *error)
{
    const struct roles *roles = &reader->roles;
    if (roles->trial.count)
        find_trials(reader);
    for (size_t i = 0; i < roles->times.count; i++)
        find_holes(reader, &reader->axes[i], roles->times.indices[i]);
    const bool seeking = reader->maker && reader->maker->seeking && reader->batch.count;
    return (!seeking || find_levels(reader, error)) && check_precision(reader, error);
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

/* A stream's first rows wait for those that show the levels, if they may need any. But not for
 * long, since the producer may be waiting for an answer. */
static bool awaits_levels(const struct row_reader *reader, unsigned silences)
{
    const size_t count = reader->batch.count;
    return reader->maker && reader->maker->seeking && count && silences < LEVEL_PATIENCE &&
           count < min_count(LEVEL_ROWS, reader->capacity) &&
           states_need_digits(&reader->batch, &reader->roles.states);
}

/* The next batch, of at least `least` rows if the table has them. */
static bool fill(struct row_reader *reader, size_t least, size_t wanted, struct error *error)
{
    reader->rows_before += reader->batch.count;
    reader->next = reader->batch.count = 0;
    if (reader->repeatable && reader->rows_before == 0)
        least = TIME_SAMPLE; /* a file need not be waited for */
    least = min_count(least, reader->capacity);
    const size_t joined = reader->maker && reader->maker->seeking ? LEVEL_ROWS : 0;
    /* Rows that are not copied come in the very pieces that are wanted. But times are judged by
     * the batch, and the size of a block must not matter. */
    const bool as_wanted = reader->viewed && wanted >= MIN_BATCH_ROWS && !reader->roles.times.count;
    const size_t limit = CLAMP(as_wanted ? wanted : batch_rows(reader), least, reader->capacity);
    unsigned silences = 0;
    do {
        const size_t before = reader->batch.count;
        if (!add_rows(reader, limit - before, max_count(least, joined), error))
            return false;
        silences += reader->batch.count == before;
    } while ((reader->batch.count < least || awaits_levels(reader, silences)) &&
             !reader->table->ended);
    return judge_batch(reader, error);
}

bool reader_peek(struct row_reader *reader, size_t rows, struct row_run *run, struct error *error)
{
    const bool ok = reader->batch.count || fill(reader, rows, 0, error);
    *run = (struct row_run){reader->batch};
    return ok;
}

bool reader_has_levels(struct row_reader *reader, bool *levelled, struct error *error)
{
    const struct state_maker *maker = reader->maker;
    const bool seeking = maker->seeking && !reader->narrow;
    struct row_run run;
    if (seeking && reader->repeatable && !reader_peek(reader, 1, &run, error))
        return false;
    *levelled = maker->levelled || (seeking && !reader->repeatable);
    return true;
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
    *run = (struct row_run){
        rows_part(&reader->batch, first, min_count(limit, reader->batch.count - first)),
        reader->rows_before + first, reader->edges[first]};
    set_edge(reader, first, (struct row_edge){0});
    for (size_t row = 1; reader->edges_left && row < run->rows.count; row++)
        if (is_edge(reader->edges[first + row]))
            run->rows.count = row;
    reader->next += run->rows.count;
    tell_losses(reader, run);
    return run->rows.count ? SOURCE_MORE : go_on(reader, error);
}
