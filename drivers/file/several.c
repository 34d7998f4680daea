#include "drivers/file/several.h"

#include <string.h>
#include <sys/stat.h>

#include "config/inputs.h"
#include "drivers/table/container.h"
#include "drivers/table/format.h"
#include "drivers/table/words.h"

static bool check_files(char **files, const char *key, struct error *error)
{
    for (; *files; files++)
        if (g_file_test(*files, G_FILE_TEST_IS_DIR))
            return error_input(error,
                               "%s: %s is a folder with no data files in it; name files, a pattern "
                               "such as \"takes/*/*.csv\", or the folder of one run inside "
                               "record.path",
                               key, *files);
    return true;
}

static char *identity(const char *path)
{
    struct stat file;
    return stat(path, &file) == 0
               ? g_strdup_printf("%ju %ju", (uintmax_t)file.st_dev, (uintmax_t)file.st_ino)
               : g_strdup(path);
}

static bool check_apart(char **training, char **test, struct error *error)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (; *test && *training; training++)
        g_hash_table_add(seen, identity(*training));
    for (; *test; test++) {
        g_autofree char *file = identity(*test);
        if (g_hash_table_contains(seen, file))
            return error_input(error,
                               "test_path: %s is in path too, so it would be tested after it was "
                               "learned; leave it out of one of them",
                               *test);
    }
    return true;
}

/* Of an HDF5 path. */
static const char *rootless(const char *name)
{
    return name + (*name == '/');
}

/* `name`, with the one of `from` that it begins with replaced by its match in `to`. */
static char *counterpart(const char *name, struct texts from, struct texts to)
{
    for (size_t i = 0; i < min_count(from.count, to.count); i++) {
        const char *whole = rootless(from.values[i]);
        if (g_str_has_prefix(name, whole) && strchr("[./{(", name[strlen(whole)]))
            return g_strconcat(rootless(to.values[i]), name + strlen(whole), NULL);
    }
    return g_strdup(name);
}

static bool check_test_variables(const struct columns_config *columns, bool *apart,
                                 struct error *error)
{
    const struct texts training = columns->table.variables, test = columns->test_variables;
    if (test.count && test.count != training.count)
        return error_input(error,
                           "test_variables: give one for each of `variables`, as in variables: "
                           "[x_train, y_train] and test_variables: [x_test, y_test]");
    *apart = test.count;
    for (size_t i = 0; i < test.count; i++)
        for (size_t j = 0; j < training.count; j++)
            *apart &= !g_str_equal(rootless(test.values[i]), rootless(training.values[j]));
    return *apart || !test.count || columns->test_paths.count ||
           error_input(error, "test_variables: one of them is in `variables` too, so it would be "
                              "tested after it was learned; name other arrays");
}

char **several_list(struct texts paths, const struct columns_config *columns, size_t *first_test,
                    struct error *error)
{
    bool apart = false;
    if (!check_test_variables(columns, &apart, error))
        return NULL;
    g_auto(GStrv) training = inputs_expand(paths);
    g_auto(GStrv) test =
        inputs_expand(apart && !columns->test_paths.count ? paths : columns->test_paths);
    if (!check_files(training, "path", error) || !check_files(test, "test_path", error) ||
        (!apart && !check_apart(training, test, error)))
        return NULL;
    *first_test = g_strv_length(training);
    g_autoptr(GStrvBuilder) all = g_strv_builder_new();
    g_strv_builder_addv(all, (const char **)training);
    g_strv_builder_addv(all, (const char **)test);
    return g_strv_builder_end(all);
}

/* A table with further columns, from the name of its file. */
struct named {
    struct table table;
    struct table *inner;
    double *fields;
    bool begun;
};

static bool read_named(struct table *table, double *values, size_t limit, size_t *count,
                       struct error *error)
{
    struct named *named = CONTAINER_OF(table, struct named, table);
    struct table *inner = named->inner;
    for (size_t i = 0; !named->begun && i < inner->width; i++) {
        inner->columns[i].key = table->columns[i].key;
        inner->columns[i].words = table->columns[i].words;
        if (table->wanted)
            table_want(inner, &(struct selection){table->wanted[i], &i});
    }
    named->begun = true;
    if (!table_read(inner, values, limit, count, error))
        return false;
    for (size_t row = *count; row-- > 0;) {
        double *to = values + row * table->width;
        memmove(to, values + row * inner->width, inner->width * sizeof *to);
        memcpy(to + inner->width, named->fields, (table->width - inner->width) * sizeof *to);
    }
    table->ended = inner->ended;
    table->trial_began = inner->trial_began;
    return true;
}

static void named_free(struct table *table)
{
    struct named *named = CONTAINER_OF(table, struct named, table);
    table_close(named->inner);
    g_free(named->fields);
    g_free(named);
}

/* "{digit}_*.wav" becomes "(?:^|/)([^/]+?)_[^/]*\.wav$", and its names are added to `names`. */
static GRegex *name_pattern(const char *form, GPtrArray *names)
{
    g_autoptr(GString) pattern = g_string_new("(?:^|/)");
    for (const char *at = form; *at;) {
        const size_t plain = strcspn(at, "{*"), field = *at == '{' ? strcspn(at, "}") : 0;
        g_autofree char *escaped = g_regex_escape_string(at, (int)plain);
        g_string_append(pattern, plain ? escaped : field ? "([^/]+?)" : "[^/]*");
        if (field)
            g_ptr_array_add(names, g_strndup(at + 1, field - 1));
        at += plain ?: field + (at[field] != '\0');
    }
    /* The suffix may be left out, and is then no part of the last field. */
    g_string_append(pattern, "(?:\\.[[:alpha:]][[:alnum:]]*)?$");
    return g_regex_new(pattern->str, G_REGEX_RAW, 0, NULL);
}

static struct table *add_name_fields(struct table *inner, const char *form, struct error *error)
{
    static const struct table_ops ops = {.read = read_named, .free = named_free, .wraps = true};
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GRegex) pattern = name_pattern(form, names);
    g_autoptr(GMatchInfo) match = NULL;
    if (!pattern || !g_regex_match(pattern, inner->path, 0, &match) ||
        inner->width + names->len > TABLE_MAX_COLUMNS) {
        error_input(error,
                    "%s: its path does not end like file_name, \"%s\"; mend that, or name only "
                    "files that do",
                    inner->path, form);
        table_close(inner);
        return NULL;
    }
    struct named *named = g_new(struct named, 1);
    *named = (struct named){*inner, inner, g_new(double, names->len)};
    struct table *table = &named->table;
    table->ops = &ops;
    table->path = g_strdup(inner->path);
    table->type = (struct dtype){0};
    table->full_scale = table_full_scale(inner);
    inner->format = inner->warning = inner->wide = NULL;
    inner->container = NULL;
    table_add_columns(table, inner->width + names->len);
    for (size_t i = 0; i < inner->width; i++) {
        g_free(table->columns[i].name);
        table->columns[i] = inner->columns[i];
        table->columns[i].name = g_strdup(inner->columns[i].name);
        inner->columns[i].unit = NULL;
    }
    for (size_t i = 0; i < names->len; i++) {
        g_autofree char *field = g_match_info_fetch(match, (int)i + 1);
        struct table_column *column = &table->columns[inner->width + i];
        table_name_column(table, inner->width + i, names->pdata[i]);
        named->fields[i] = word_value(field);
        column->text = column->constant = true;
        column->words = is_word_value(named->fields[i]);
    }
    return table;
}

/* Whatever keeps its name in a file of path would be the training's own data. */
static bool name_as_training(struct table *table, const struct columns_config *columns,
                             struct error *error)
{
    const struct array *first = table->container ? table->container->arrays->pdata[0] : NULL;
    for (size_t i = 0; i < table->width && !(first && first->kind == ARRAY_SHEET); i++) {
        g_autofree char *own = table->columns[i].name;
        table->columns[i].name =
            counterpart(own, columns->test_variables, columns->table.variables);
        if (!columns->test_paths.count && (!first || g_str_equal(own, table->columns[i].name)))
            return error_input(error,
                               "%s: \"%s\" would be tested after it was learned; name its array in "
                               "`variables`, and the test's own in test_variables",
                               table->path, own);
    }
    return true;
}

static struct table *open_one(const char *path, const struct columns_config *columns,
                              struct texts leading, bool test, struct error *error)
{
    struct table_settings settings = columns->table;
    const struct texts training = settings.variables;
    const struct texts stand_ins = test ? columns->test_variables : (struct texts){0};
    const char *trial = g_strcmp0(columns->trial, "rows") == 0 ? NULL : columns->trial;
    const struct texts lists[] = {leading,
                                  columns->input,
                                  columns->target,
                                  columns->time,
                                  {trial != NULL, &trial},
                                  {columns->label != NULL, &columns->label},
                                  {columns->group != NULL, &columns->group},
                                  {columns->marker != NULL, &columns->marker}};
    g_autoptr(GPtrArray) items = g_ptr_array_new_full(1, g_free);
    for (size_t i = 0; i < LENGTH_OF(lists); i++)
        for (size_t j = 0; j < lists[i].count; j++)
            g_ptr_array_add(items, counterpart(lists[i].values[j], training, stand_ins));
    settings.variables = stand_ins.count ? stand_ins : training;
    settings.rows_are_trials = columns->trial && !trial;
    settings.leading = (struct texts){leading.count, (const char *const *)items->pdata};
    settings.others =
        (struct texts){items->len - leading.count, settings.leading.values + leading.count};
    struct table *table = table_open(path, &settings, error);
    if (table && stand_ins.count && !name_as_training(table, columns, error))
        g_clear_pointer(&table, table_close);
    return table && columns->file_name ? add_name_fields(table, columns->file_name, error) : table;
}

/* A row for each file: the file's first column from top to bottom, then its second, and so on. */
struct steps {
    struct table table;
    struct texts files, leading;
    const struct columns_config *columns;
    bool test;
    size_t next;
    struct table *first;     /* which has been read, and tells what the others must be like */
    struct selection chosen; /* of its columns */
    size_t rows;
};

/* What the states are chosen from, and whatever comes from the name. */
static void choose_columns(struct steps *steps)
{
    const struct table *file = steps->first;
    const struct columns_config *columns = steps->columns;
    struct error ignored;
    struct selection leading = {0};
    const bool all = columns->input.count + columns->target.count > 0 && !columns->file_name;
    if (!all && steps->leading.count)
        table_select(file, steps->leading, NULL, &leading, &ignored);
    steps->chosen.indices = g_new(size_t, file->width);
    for (size_t i = 0; i < file->width; i++) {
        const struct table_column *column = &file->columns[i];
        if (column->constant || selection_has(&leading, i) ||
            (!leading.count && !column->text && !column->time))
            steps->chosen.indices[steps->chosen.count++] = i;
    }
    g_free(leading.indices);
}

static bool check_alike(const struct steps *steps, const struct table *file, struct error *error)
{
    bool same = file->width == steps->first->width;
    for (size_t i = 0; same && i < file->width; i++)
        same = g_str_equal(file->columns[i].name, steps->first->columns[i].name);
    return same ||
           error_input(error, "%s has other columns than %s; name only files that belong together",
                       file->path, steps->first->path);
}

static bool read_step(struct table *table, double *values, size_t limit, size_t *count,
                      struct error *error)
{
    (void)limit;
    struct steps *steps = CONTAINER_OF(table, struct steps, table);
    table->ended = steps->next == steps->files.count;
    if (table->ended)
        return true;
    struct table *file = open_one(steps->files.values[steps->next++], steps->columns,
                                  steps->leading, steps->test, error);
    struct table_data data = {0};
    const bool ok =
        file && check_alike(steps, file, error) &&
        table_read_all(file, &steps->chosen, &data, error) &&
        (data.rows == steps->rows ||
         error_input(error, "%s has %zu rows where %s has %zu; as time steps, they must be alike",
                     file->path, data.rows, steps->first->path, steps->rows));
    for (size_t i = 0; ok && i < data.columns; i++)
        for (size_t row = 0;
             row < (file->columns[steps->chosen.indices[i]].constant ? 1 : data.rows); row++)
            *values++ = data.values[row * data.columns + i];
    *count = ok;
    g_free(data.values);
    table_close(file);
    return ok;
}

static void steps_free(struct table *table)
{
    struct steps *steps = CONTAINER_OF(table, struct steps, table);
    table_close(steps->first);
    g_free(steps->chosen.indices);
    g_free(steps);
}

static bool lay_out_steps(struct steps *steps, struct error *error)
{
    struct table *table = &steps->table, *file = steps->first;
    struct table_data data = {0};
    choose_columns(steps);
    if (steps->chosen.count == 0)
        return error_input(error, "%s: there is no column of numbers", file->path);
    if (!table_read_all(file, &steps->chosen, &data, error))
        return false;
    g_free(data.values);
    steps->rows = data.rows;
    size_t width = 0;
    for (size_t i = 0; i < steps->chosen.count; i++)
        width += file->columns[steps->chosen.indices[i]].constant ? 1 : steps->rows;
    if (width > TABLE_MAX_COLUMNS)
        return error_input(error,
                           "%s: as one time step it has %zu numbers, and the limit is %d; name "
                           "fewer of its columns as states",
                           file->path, width, TABLE_MAX_COLUMNS);
    size_t measured = 0;
    for (size_t i = 0; i < steps->chosen.count; i++)
        measured += !file->columns[steps->chosen.indices[i]].constant;
    table->image = (struct image){steps->rows, measured, .by_columns = true};
    table_add_columns(table, width);
    for (size_t i = 0, index = 0; i < steps->chosen.count; i++) {
        const struct table_column *column = &file->columns[steps->chosen.indices[i]];
        for (size_t row = 0; row < (column->constant ? 1 : steps->rows); row++, index++) {
            g_autofree char *name = g_strdup_printf("%s[%zu]", column->name, row);
            table_name_column(table, index,
                              column->constant || steps->rows == 1 ? column->name : name);
            table->columns[index].text = column->constant;
            table->columns[index].words = column->words;
        }
    }
    table->length = steps->files.count;
    table->path = g_strdup_printf("%s and the %zu after it", file->path, steps->files.count - 1);
    table->format = g_strdup_printf("a file for each row; %s", file->format);
    return true;
}

struct table *several_open(struct texts files, const struct columns_config *columns,
                           struct texts leading, bool test, struct error *error)
{
    static const struct table_ops ops = {.read = read_step, .free = steps_free, .wraps = true};
    struct table *first = open_one(files.values[0], columns, leading, test, error);
    if (!first || columns->each_file != FILE_IS_STEP)
        return first;
    struct steps *steps = g_new(struct steps, 1);
    *steps = (struct steps){{&ops}, files, leading, columns, test, .first = first};
    if (lay_out_steps(steps, error))
        return &steps->table;
    table_close(&steps->table);
    return NULL;
}
