/* The names of columns, and choosing among them. */
#include <glib.h>
#include <math.h>
#include <pthread.h>
#include <string.h>

#include "drivers/table/format.h"

#define NAMES_LISTED 12

void table_add_columns(struct table *table, size_t width)
{
    table->width = width;
    table->columns = g_new0(struct table_column, width);
    for (size_t i = 0; i < width; i++)
        table->columns[i].name = g_strdup_printf("%zu", i);
}

void table_name_column(struct table *table, size_t index, const char *name)
{
    if (!*name)
        return;
    struct table_column *column = &table->columns[index];
    g_free(column->name);
    column->name = g_utf8_make_valid(name, -1);
    for (char *c = column->name; *c; c++)
        if (g_ascii_iscntrl(*c))
            *c = ' '; /* names are shown on terminals */
    column->named = true;
}

bool regex_matches(const char *expression, const char *text)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static GHashTable *compiled;
    pthread_mutex_lock(&lock);
    compiled = compiled ?: g_hash_table_new(NULL, NULL);
    GRegex *regex =
        g_hash_table_lookup(compiled, expression) ?: g_regex_new(expression, 0, 0, NULL);
    g_hash_table_insert(compiled, (void *)expression, regex);
    pthread_mutex_unlock(&lock);
    return text && g_regex_match(regex, text, 0, NULL);
}

static bool rises_evenly(const double *values, size_t count)
{
    if (count < 8)
        return false;
    const double step = (values[count - 1] - values[0]) / (double)(count - 1);
    bool rises = true, evenly = true;
    for (size_t i = 1; i < count; i++) {
        rises &= values[i] > values[i - 1];
        evenly &= fabs(values[i] - values[i - 1] - step) < step / 2;
    }
    struct time_axis with_holes = {0};
    if (rises && !evenly)
        time_axis_learn(&with_holes, values, count, 1);
    return evenly || with_holes.step > 0;
}

void table_find_time(struct table *table, const double *first_column, size_t count)
{
    if (table->width < 2)
        return;
    const char *time = "(?i)^(t|n|time(stamp)?|date(time)?|elapsed|seconds?|index|sequence|sample|"
                       "frame|step|row|x-axis)([^a-z0-9]\\D*)?$";
    const char *temperature = "^T\\W+(m?K|(deg)?C)\\W*$";
    for (size_t i = 0; i < table->width; i++)
        table->columns[i].time = table->columns[i].named &&
                                 regex_matches(time, table->columns[i].name) &&
                                 !regex_matches(temperature, table->columns[i].name);
    /* A name such as x0 is that of a state, whatever its values. */
    struct table_column *first = &table->columns[0];
    if (!(first->named && strpbrk(first->name, "0123456789")) && rises_evenly(first_column, count))
        first->time = true;
}

bool selection_has(const struct selection *selection, size_t index)
{
    for (size_t i = 0; selection && i < selection->count; i++)
        if (selection->indices[i] == index)
            return true;
    return false;
}

char *table_list_names(const struct table *table, const struct selection *selection)
{
    const size_t count = selection ? selection->count : table->width;
    GString *list = g_string_new("");
    size_t i = 0;
    for (; i < min_count(count, NAMES_LISTED) && list->len < 160; i++)
        g_string_append_printf(list, "%s%s", i ? ", " : "",
                               table->columns[selection ? selection->indices[i] : i].name);
    if (i < count)
        g_string_append_printf(list, " and %zu more", count - i);
    return g_string_free(list, false);
}

/* GLib's patterns also give ? a meaning, so it becomes a character that no name has. */
bool name_matches(const char *pattern, const char *name)
{
    g_autofree char *stars = g_strdelimit(g_strdup(pattern), "?", '\1');
    g_autofree char *text = g_strdelimit(g_strdup(name), "?", '\1');
    return g_pattern_match_simple(stars, text);
}

struct chooser {
    const struct table *table;
    const bool *taken; /* for each column */
    struct selection *selection;
    bool *chosen;
};

static void choose(struct chooser *chooser, size_t index)
{
    if (!chooser->chosen[index])
        chooser->selection->indices[chooser->selection->count++] = index;
    chooser->chosen[index] = true;
}

/* Returns how many columns have this name or, if none has, this number. */
static size_t find_column(const struct table *table, const char *item, size_t *index)
{
    size_t found = 0;
    bool numbers_are_names = false;
    for (size_t i = 0; i < table->width; i++) {
        const struct table_column *column = &table->columns[i];
        if (!column->named)
            continue;
        numbers_are_names |= column->name[strspn(column->name, "0123456789")] == '\0';
        if (strcmp(column->name, item) == 0) {
            *index = i;
            found++;
        }
    }
    gint64 number;
    const gint64 width = (gint64)table->width;
    if (found || !g_ascii_string_to_signed(item, 10, -width, width - 1, &number, NULL))
        return found;
    *index = (size_t)(number < 0 ? number + width : number);
    return number < 0 || !numbers_are_names || !table->columns[*index].named;
}

static bool choose_range(struct chooser *chooser, const char *item)
{
    g_auto(GStrv) ends = g_strsplit(item, "..", 2);
    size_t first, last;
    if (g_strv_length(ends) != 2 || find_column(chooser->table, ends[0], &first) != 1 ||
        find_column(chooser->table, ends[1], &last) != 1 || first > last)
        return false;
    for (size_t i = first; i <= last; i++)
        if (!chooser->taken[i])
            choose(chooser, i);
    return true;
}

static bool choose_matching(struct chooser *chooser, const char *pattern)
{
    const bool everything = strcmp(pattern, "*") == 0;
    bool found = false;
    for (size_t i = 0; i < chooser->table->width; i++) {
        const struct table_column *column = &chooser->table->columns[i];
        if (!everything && !name_matches(pattern, column->name))
            continue;
        found = true;
        if (!chooser->taken[i] && !column->time && !(everything && column->text))
            choose(chooser, i);
    }
    return found;
}

static bool choose_item(struct chooser *chooser, const char *item, struct error *error)
{
    const struct table *table = chooser->table;
    size_t index;
    const size_t found = find_column(table, item, &index);
    /* A name, even if it is a number, comes before a column's place. */
    g_autofree char *matrix = g_strconcat(item, "[*]*", NULL);
    const bool exact = found && g_str_equal(table->columns[index].name, item);
    if (!exact && !strchr(item, '*') && choose_matching(chooser, matrix))
        return true;
    if (found > 1)
        return error_input(error, "%s: %zu columns are named \"%s\"; choose by number, from 0",
                           table->path, found, item);
    if (found) {
        choose(chooser, index);
        return true;
    }
    g_autofree char *real = g_strconcat(item, ".real", NULL);
    if (find_column(table, real, &index) == 1 && index + 1 < table->width) {
        choose(chooser, index);
        choose(chooser, index + 1);
        return true;
    }
    if (choose_range(chooser, item) || choose_matching(chooser, item) ||
        choose_matching(chooser, matrix))
        return true;
    g_autofree char *names = table_list_names(table, NULL);
    return error_input(error, "%s: no column matches \"%s\"; the columns are %s", table->path, item,
                       names);
}

bool table_select(const struct table *table, struct texts items, const struct selection *taken,
                  struct selection *selection, struct error *error)
{
    static const char *const everything = "*";
    if (items.count == 0)
        items = (struct texts){1, &everything};
    bool *chosen = g_new0(bool, 2 * table->width), *left_out = chosen + table->width;
    for (size_t i = 0; taken && i < taken->count; i++)
        left_out[taken->indices[i]] = true;
    *selection = (struct selection){0, g_new(size_t, table->width)};
    struct chooser chooser = {table, left_out, selection, chosen};
    bool ok = true;
    for (size_t i = 0; ok && i < items.count; i++)
        ok = choose_item(&chooser, items.values[i], error);
    g_free(chosen);
    if (ok && selection->count == 0)
        ok = error_input(error,
                         "%s: \"%s\" matches only columns of time or text, or ones that "
                         "have another use; name a column in full",
                         table->path, items.values[0]);
    if (!ok) {
        g_free(selection->indices);
        *selection = (struct selection){0};
    }
    return ok;
}
