/* reservoir inspect: what the table reader understood of a file. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "drivers/file/several.h"
#include "drivers/os/process.h"
#include "drivers/table/container.h"
#include "drivers/table/words.h"
#include "proto/json.h"
#include "proto/recording.h"
#include "tools/reservoir/command.h"

#define PARTS_SHOWN 12 /* a longer list stands for its parts */
#define COLUMNS_SHOWN 2000

/* Of the finite values of each column. */
struct statistics {
    uint64_t rows, trials;
    double *min, *max, *sum, *count;
};

static void add_row(struct statistics *statistics, const double *restrict row, size_t width)
{
    for (size_t i = 0; i < width; i++) {
        if (!isfinite(row[i]) || (row[i] > LARGEST_READING && is_word_value(row[i])))
            continue;
        statistics->min[i] = MIN(row[i], statistics->min[i]);
        statistics->max[i] = MAX(row[i], statistics->max[i]);
        statistics->sum[i] += row[i];
        statistics->count[i]++;
    }
    statistics->rows++;
}

static bool gather(struct table *table, struct statistics *statistics, struct error *error)
{
    const size_t width = table->width, limit = table_batch_rows(table);
    for (size_t i = 0; i < width; i++) {
        statistics->min[i] = INFINITY;
        statistics->max[i] = -INFINITY;
    }
    double *rows = g_malloc_n(limit * width, sizeof *rows);
    bool read = true;
    for (size_t count; !table->ended && (read = table_read(table, rows, limit, &count, error));) {
        statistics->trials += count && table->trial_began;
        for (size_t i = 0; i < count; i++)
            add_row(statistics, rows + i * width, width);
    }
    g_free(rows);
    return read;
}

static const char *warning_of(const struct table *table)
{
    return table->wide ?: table->warning;
}

static const char *kind_of(const struct table_column *column)
{
    return column->text ? "text" : column->time ? "time" : "number";
}

static uint64_t missing(const struct statistics *statistics, size_t column)
{
    return statistics->rows - (uint64_t)statistics->count[column];
}

/* None for a lone array without a name. */
static size_t count_arrays(const struct table *table)
{
    const GPtrArray *arrays = table->container ? table->container->arrays : NULL;
    return arrays && *((struct array *)arrays->pdata[0])->name ? arrays->len : 0;
}

static json_t *arrays_json(const struct table *table)
{
    json_t *arrays = json_array();
    for (size_t i = 0; i < count_arrays(table); i++) {
        const struct array *array = table->container->arrays->pdata[i];
        g_autofree char *type = array_type_text(array);
        json_t *shape = json_array();
        for (size_t axis = 0; axis < array->rank; axis++)
            json_array_append_new(shape, json_count(array->shape[axis]));
        json_array_append_new(arrays,
                              json_pack("{ss so so sb}", "name", array->name, "shape", shape,
                                        "type", json_text(type), "readable", !array->problem));
    }
    return arrays;
}

static void print_arrays(const struct table *table)
{
    if (count_arrays(table))
        printf("\n%-24s %-18s %s\n", "array", "shape", "holds");
    g_autoptr(GHashTable) long_lists = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < count_arrays(table); i++) {
        const struct array *array = table->container->arrays->pdata[i];
        if (array->parts && array->parts->len > PARTS_SHOWN)
            g_hash_table_add(long_lists, array->name);
        if (array->listed && g_hash_table_contains(long_lists, array->list))
            continue;
        g_autofree char *shape = array_shape_text(array), *type = array_type_text(array);
        printf("%-24s %-18s %s\n", array->name, shape, type);
    }
}

static void print_json(const struct table *table, const struct statistics *statistics)
{
    json_t *columns = json_array();
    for (size_t i = 0; i < table->width; i++) {
        const struct table_column *column = &table->columns[i];
        json_array_append_new(
            columns,
            json_pack("{ss ss? ss so so so so}", "name", column->name, "unit", column->unit, "kind",
                      kind_of(column), "min", json_number_or_null(statistics->min[i]), "max",
                      json_number_or_null(statistics->max[i]), "mean",
                      json_number_or_null(statistics->sum[i] / statistics->count[i]), "missing",
                      json_count(missing(statistics, i))));
    }
    json_t *result =
        json_pack("{ss so so so so so so}", "format", table->format, "rows",
                  json_count(statistics->rows), "empty_rows", json_count(table->skipped), "warning",
                  warning_of(table) ? json_text(warning_of(table)) : json_null(), "columns",
                  columns, "trials", json_count(statistics->trials), "arrays", arrays_json(table));
    process_print_json(result);
    json_decref(result);
}

static void print_text(const struct table *table, const struct statistics *statistics)
{
    printf("%s: %" PRIu64 " rows of %zu columns (%s)\n", table->path, statistics->rows,
           table->width, table->format);
    if (statistics->trials)
        printf("%" PRIu64 " trials\n", statistics->trials);
    if (table->skipped)
        printf("%" PRIu64 " blank lines are left out\n", table->skipped);
    if (warning_of(table))
        printf("%s\n", warning_of(table));
    print_arrays(table);
    printf("\n%6s  %-6s %13s %13s %13s %8s  %s\n", "number", "kind", "min", "max", "mean",
           "missing", "name");
    for (size_t i = 0; i < table->width; i++) {
        if (table->width > COLUMNS_SHOWN && i == PARTS_SHOWN) {
            printf("%6s  (--json gives them all)\n", "...");
            i = table->width - PARTS_SHOWN;
        }
        const struct table_column *column = &table->columns[i];
        printf("%6zu  %-6s ", i, kind_of(column));
        if (statistics->count[i] > 0)
            printf("%13.6g %13.6g %13.6g", statistics->min[i], statistics->max[i],
                   statistics->sum[i] / statistics->count[i]);
        else
            printf("%13s %13s %13s", "-", "-", "-");
        printf(" %8" PRIu64 "  %s%s%s\n", missing(statistics, i), column->name,
               column->unit ? ", in " : "", column->unit ? column->unit : "");
    }
}

static bool inspect(struct table *table, bool json, struct error *error)
{
    const size_t width = table->width;
    double *memory = g_new0(double, 4 * width);
    struct statistics statistics = {
        0, 0, memory, memory + width, memory + 2 * width, memory + 3 * width};
    const bool ok = gather(table, &statistics, error);
    if (ok)
        (json ? print_json : print_text)(table, &statistics);
    g_free(memory);
    return ok;
}

static char **assignments;

/* The keys of a file source, so that what works here can be copied into a configuration. */
static struct config *configure(struct error *error)
{
    static const char base[] = "source: {kind: file, path: '-'}";
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (char **item = assignments; item && *item; item++) {
        g_autofree char *full =
            g_strconcat(g_str_has_prefix(*item, "source.") ? "" : "source.", *item, NULL);
        g_strv_builder_add(builder, full);
    }
    g_auto(GStrv) overrides = g_strv_builder_end(builder);
    return config_parse(base, sizeof base - 1, "inspect", (const char *const *)overrides, error);
}

static bool run(const struct invocation *invocation, struct error *error)
{
    struct config *config = configure(error);
    if (!config)
        return false;
    const char *path = invocation->operands[0];
    g_autofree char *states =
        recording_exists(path) ? g_build_filename(path, "states.npy", NULL) : NULL;
    struct columns_config columns = config->source.file.columns;
    columns.table.survey = true;
    size_t count = 0;
    g_auto(GStrv) files = several_list((struct texts){1, (const char *[]){states ?: path}},
                                       &(struct columns_config){0}, &count, error);
    struct table *table = files ? several_open((struct texts){count, (const char *const *)files},
                                               &columns, columns.states, false, error)
                                : NULL;
    if (table && count > 1 && columns.each_file != FILE_IS_STEP && !invocation->json)
        printf("the first of %zu files is ", count);
    const bool ok = table && inspect(table, invocation->json, error);
    table_close(table);
    config_unref(config);
    return ok;
}

const struct command inspect_command = {
    .name = "inspect",
    .operands = "FILE",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Show the rows and columns that a data file is read as",
    .traits = TAKES_JSON,
    .options =
        (const GOptionEntry[]){
            {"set", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &assignments,
             "Say how to read it, with a key of the file source: dtype=int16", "KEY=VALUE"},
            {0},
        },
    .run = run,
};
