#include "drivers/file/labels.h"

#include <glib.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "drivers/table/words.h"

/* A file of float32 has the label 0.1 only to that precision. */
static bool are_same(double a, double b)
{
    return a == b || (a != floor(a) && b != floor(b) && ((float)a == b || (float)b == a));
}

size_t levels_find(struct levels *levels, double value)
{
    if (levels->last >= levels->count || levels->values[levels->last] != value)
        for (levels->last = 0; levels->last < levels->count; levels->last++)
            if (are_same(levels->values[levels->last], value))
                break;
    return levels->last;
}

/* False if it is new, and there is no room. */
static bool levels_add(struct levels *levels, double value, size_t room)
{
    if (levels_find(levels, value) < levels->count)
        return true;
    if (levels->count >= room)
        return false;
    levels->values[levels->count++] = value;
    return true;
}

bool labels_begin(struct labels *labels, const struct row_reader *reader, struct error *error)
{
    const struct columns_config *columns = reader->columns;
    const char *section = use_section(reader->use);
    *labels = (struct labels){.fixed = columns->classes.count, .label = NAN, .group = NAN};
    if (labels->fixed && !columns->label)
        return error_input(error, "%s.classes: lists labels, so name their column as label",
                           section);
    for (size_t i = 0; i < columns->classes.count; i++) {
        const double value = word_value(columns->classes.values[i]);
        if (isnan(value) || !levels_add(&labels->classes, value, MAX_CLASSES) ||
            labels->classes.count <= i)
            return error_input(error, "%s.classes: list each label once, and at most %d", section,
                               MAX_CLASSES);
    }
    return true;
}

static bool refuse_row(const struct row_reader *reader, const char *key, uint64_t row,
                       struct error *error)
{
    error_prefix(error, "%s.%s: %s: in row %" PRIu64 " (from 0), ", use_section(reader->use), key,
                 reader->table->path, row);
    return false;
}

/* `now` comes as the trial's value so far. */
static bool follow(const struct row_reader *reader, double value, double *now, const char *cure,
                   struct error *error)
{
    if (isnan(value) || value == *now)
        return true;
    if (isnan(*now)) {
        *now = value;
        return true;
    }
    g_autofree char *before = word_text(*now), *after = word_text(value);
    return error_input(error,
                       "it changes from \"%.60s\" to \"%.60s\" inside a trial; name the column "
                       "that tells trials apart as trial%s",
                       before, after,
                       reader->roles.trial.count || reader->table->in_trials ? "" : cure);
}

static bool add_class(struct labels *labels, struct error *error)
{
    if (isnan(labels->label) ||
        levels_add(&labels->classes, labels->label, labels->fixed ? 0 : MAX_CLASSES))
        return true;
    g_autofree char *label = word_text(labels->label);
    return labels->fixed
               ? error_input(error,
                             "\"%.60s\" is not one of the classes; mend it, or list it in classes",
                             label)
               : error_input(error,
                             "there are more than %d different labels, which is the limit; if they "
                             "are measured values, name the column as target",
                             MAX_CLASSES);
}

bool labels_follow(struct labels *labels, const struct row_reader *reader,
                   const struct row_run *run, size_t row, struct error *error)
{
    static const char cure[] = ", or set each_file: rows if each row has its own";
    const struct roles *roles = &reader->roles;
    if (!reader->in_trials || (row == 0 && run->edge.trial))
        labels->label = labels->group = NAN;
    if (roles->label.count && !(follow(reader, rows_cell(&run->rows, row, roles->label.indices[0]),
                                       &labels->label, cure, error) &&
                                add_class(labels, error)))
        return refuse_row(reader, "label", run->number + row, error);
    if (!roles->group.count)
        return true;
    return (follow(reader, rows_cell(&run->rows, row, roles->group.indices[0]), &labels->group,
                   cure, error) &&
            (!isnan(labels->group) || error_input(error, "the group is missing; fill it in")) &&
            (levels_add(&labels->groups, labels->group, MAX_GROUPS) ||
             error_input(error, "there are more than %d different groups, which is the limit",
                         MAX_GROUPS))) ||
           refuse_row(reader, "group", run->number + row, error);
}

/* Numbers come first, and then words as files are ordered. */
static int in_order(const void *first, const void *second)
{
    const double a = *(const double *)first, b = *(const double *)second;
    if (!is_word_value(a) || !is_word_value(b))
        return (a > b) - (a < b);
    g_autofree char *one = word_text(a), *other = word_text(b);
    return strverscmp(one, other);
}

/* "Up" and "up." beside "up" are more likely slips than classes or speakers of their own. */
static bool check_spelling(const struct texts *names, const char *section, const char *key,
                           const char *cure, struct error *error)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; names && i < names->count; i++) {
        g_autofree char *plain = g_utf8_normalize(names->values[i], -1, G_NORMALIZE_NFKC);
        char *folded = g_utf8_casefold(plain, (gssize)strlen(plain) - g_str_has_suffix(plain, "."));
        const char *other = g_hash_table_lookup(seen, folded);
        g_hash_table_insert(seen, folded, (void *)names->values[i]);
        if (other)
            return error_input(
                error,
                "%s.%s: \"%.60s\" and \"%.60s\" differ only in spelling; write them alike, or %s",
                section, key, other, names->values[i], cure);
    }
    return true;
}

static const struct texts *settle(struct levels *levels)
{
    qsort(levels->values, levels->count, sizeof *levels->values, in_order);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < levels->count; i++)
        g_ptr_array_add(names, word_text(levels->values[i]));
    return names->len ? texts_intern((const char *const *)names->pdata, names->len) : NULL;
}

bool labels_settle(struct labels *labels, const struct row_reader *reader,
                   struct frame_shape *shape, struct error *error)
{
    labels->fixed = true;
    shape->classes = settle(&labels->classes);
    shape->groups = settle(&labels->groups);
    const char *section = use_section(reader->use);
    if (!check_spelling(shape->groups, section, "group", "rename one", error) ||
        (!reader->columns->classes.count &&
         !check_spelling(shape->classes, section, "label", "list all the labels as classes",
                         error)))
        return false;
    if (!reader->roles.label.count)
        return true;
    shape->targets = labels->classes.count;
    return shape->targets >= 2 ||
           error_input(error,
                       "%s.label: the data has fewer than two different labels; to test saved "
                       "weights on one class, list them all as classes",
                       section);
}
