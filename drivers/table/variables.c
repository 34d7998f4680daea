#include "drivers/table/variables.h"

#include <string.h>

#include "drivers/table/format.h"

#define ARRAYS_LISTED 12
#define ARRAY(arrays, index) ((struct array *)(arrays)->pdata[index])

enum need {
    UNWANTED,
    OFFERED, /* it is read if it fits */
    NEEDED,
};

/* "X (400 x 3), mask (1 x 20)", of all the arrays or of those with one need. */
static char *list_arrays(const struct container *container, const enum need *needs, enum need need)
{
    GString *list = g_string_new("");
    size_t count = 0;
    for (size_t i = 0; i < container->arrays->len; i++) {
        const struct array *array = ARRAY(container->arrays, i);
        if ((needs ? needs[i] != need : array->listed) || ++count > ARRAYS_LISTED)
            continue;
        g_autofree char *shape = array_shape_text(array);
        g_string_append_printf(list, array->rank ? "%s%.60s (%s)" : "%s%.60s",
                               list->len ? ", " : "", array->name, shape);
    }
    if (count > ARRAYS_LISTED)
        g_string_append_printf(list, " and %zu more", count - ARRAYS_LISTED);
    return g_string_free(list, false);
}

static bool is_vector(const struct array *array)
{
    return array->kind != ARRAY_LIST && array_axes(array, false, 0).rank <= 1;
}

/* A vector is a column, whichever way it lies; among matrices, it is one of their rows. */
static size_t axes_kept_by_parts(const struct array *list)
{
    for (size_t i = 0; i < list->parts->len; i++)
        if (!is_vector(ARRAY(list->parts, i)))
            return 1;
    return 0;
}

/* Single numbers or words make a vector, and arrays with the same columns make trials. */
static void settle_list(struct array *list, bool transpose)
{
    const struct array *first = ARRAY(list->parts, 0);
    const size_t kept = axes_kept_by_parts(list);
    const struct axes model = array_axes(first, transpose, kept);
    bool single = true, alike = true;
    for (size_t i = 0; i < list->parts->len; i++) {
        const struct array *part = ARRAY(list->parts, i);
        const struct axes axes = array_axes(part, transpose, kept);
        single &= array_size(part) == 1;
        alike &= part->kind == first->kind &&
                 (part->type.kind == 'c') == (first->type.kind == 'c') && array_size(part) > 0 &&
                 axes_size(&axes, 1) == axes_size(&model, 1);
        if (part->problem && !list->problem)
            list->problem = g_strdup_printf("a list that holds %s", part->problem);
    }
    if (!alike && !list->problem)
        list->problem = g_strdup_printf(
            "a list whose arrays are empty, or differ in kind or in their columns; name one, such "
            "as \"%s\", or set transpose: true if time runs along their rows",
            first->name);
    list->kind = single && first->type.kind != 'c' ? first->kind : ARRAY_LIST;
    list->type = (struct dtype){first->type.kind == 'c' ? 'c' : 'f', sizeof(double)};
    list->rank = 1;
    list->shape[0] = list->parts->len;
    for (size_t i = 0; i < list->parts->len; i++)
        ARRAY(list->parts, i)->listed = !list->problem;
}

/* Each goes just before its first part. */
static void add_lists(struct container *container, bool transpose)
{
    g_autoptr(GHashTable) lists = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) arrays = container->arrays;
    container->arrays = g_ptr_array_new();
    for (size_t i = 0; i < arrays->len; i++) {
        struct array *part = ARRAY(arrays, i);
        struct array *list = part->list ? g_hash_table_lookup(lists, part->list) : NULL;
        if (part->list && !list) {
            list = container_add(container, part->list);
            list->parts = g_ptr_array_new();
            g_hash_table_insert(lists, part->list, list);
        }
        if (list)
            g_ptr_array_add(list->parts, part);
        g_ptr_array_add(container->arrays, part);
    }
    for (size_t i = 0; i < container->arrays->len; i++)
        if (ARRAY(container->arrays, i)->parts)
            settle_list(ARRAY(container->arrays, i), transpose);
}

static bool is_series(const struct array *array)
{
    return !array->problem && !array->listed && array->kind != ARRAY_WORDS &&
           (array_size(array) > 1 || array->kind == ARRAY_LIST);
}

static bool refuse_array(const struct array *array, struct error *error)
{
    return error_input(error, *array->name ? "\"%s\" is %s" : "%sthe array is %s", array->name,
                       array->problem ?: "empty, so there is no data");
}

/* Whether the item of a key, such as X, X[3], X[0]..X[9] or x*, means columns of this array. */
static bool names_array(const char *item, const struct array *array)
{
    if (strchr(item, '*') && !g_str_equal(item, "*") && is_series(array)) {
        g_autofree char *column = g_strconcat(array->name, "[0]", NULL);
        if (name_matches(item, array->name) || name_matches(item, column))
            return true;
    }
    if (!*array->name || !g_str_has_prefix(item, array->name))
        return false;
    const char *rest = item + strlen(array->name);
    return !*rest || *rest == '[' || g_str_equal(rest, ".real") || g_str_equal(rest, ".imag");
}

/* False if any item names no array, as a column's number does not. */
static bool need_named(const struct container *container, struct texts items, bool among_offered,
                       enum need *needs)
{
    bool all = true;
    for (size_t i = 0; i < items.count; i++) {
        bool found = false;
        for (size_t j = 0; j < container->arrays->len; j++) {
            if (names_array(items.values[i], ARRAY(container->arrays, j)) &&
                (needs[j] || !among_offered || !strchr(items.values[i], '*'))) {
                needs[j] = NEEDED;
                found = true;
            }
        }
        all &= found;
    }
    return all;
}

/* A struct's or a group's name offers all that is in it. */
static bool need_variable(const struct container *container, const char *item, enum need *needs,
                          struct error *error)
{
    item += *item == '/';
    bool found = false;
    for (size_t i = 0; i < container->arrays->len; i++) {
        const struct array *array = ARRAY(container->arrays, i);
        const char *rest = g_str_has_prefix(array->name, item) ? array->name + strlen(item) : "?";
        if (!*rest)
            needs[i] = NEEDED;
        else if (!needs[i] && is_series(array) &&
                 (strchr("./", *rest) || name_matches(item, array->name)))
            needs[i] = OFFERED;
        else if (!needs[i] || !strchr("./", *rest))
            continue;
        found = true;
    }
    g_autofree char *all = found ? NULL : list_arrays(container, NULL, 0);
    return found ||
           error_input(error, "\"%s\" of `variables` is not in the file, which has %s", item, all);
}

static struct variable variable_of(struct array *array, bool in_trials, bool leads, bool transpose)
{
    struct variable variable = {array, .trials = 1};
    if (array->kind == ARRAY_LIST) {
        variable.kept = axes_kept_by_parts(array);
        variable.trials = array->parts->len;
    } else if (in_trials) {
        variable.per_trial = !leads && is_vector(array);
        variable.kept = !variable.per_trial;
        variable.time_axis = 1;
        variable.trials = array_axes(array, transpose, variable.kept).length[0];
    }
    const struct axes axes = variable_axes(&variable, 0, transpose);
    variable.columns = min_count(axes_size(&axes, variable.time_axis + 1), UINT32_MAX) *
                       (array->type.kind == 'c' ? 2 : 1);
    return variable;
}

struct axes variable_axes(const struct variable *variable, size_t trial, bool transpose)
{
    const struct array *array = variable->array;
    return array_axes(array->kind == ARRAY_LIST ? ARRAY(array->parts, trial) : array, transpose,
                      variable->kept);
}

static bool fits(const struct variable *variable, const struct variable *lead, bool transpose)
{
    const bool ragged = variable->array->kind == ARRAY_LIST || lead->array->kind == ARRAY_LIST;
    if (variable->trials != lead->trials)
        return false;
    for (size_t i = 0; !variable->per_trial && i < (ragged ? lead->trials : 1); i++)
        if (variable_axes(variable, i, transpose).length[variable->time_axis] !=
            variable_axes(lead, i, transpose).length[lead->time_axis])
            return false;
    return true;
}

static uint64_t numbers_in(const struct array *array)
{
    uint64_t numbers = array->parts ? 0 : min_count(array_size(array), UINT32_MAX);
    for (size_t i = 0; array->parts && i < array->parts->len; i++)
        numbers += numbers_in(ARRAY(array->parts, i));
    return numbers;
}

/* The largest array sets the length, and the trials. */
static struct array *find_lead(const struct container *container, const enum need *needs,
                               enum need least)
{
    struct array *lead = NULL;
    uint64_t most = 0;
    for (size_t i = 0; i < container->arrays->len; i++) {
        const uint64_t numbers = needs[i] >= least ? numbers_in(ARRAY(container->arrays, i)) : 0;
        lead = numbers > most ? ARRAY(container->arrays, i) : lead;
        most = max_count(most, numbers);
    }
    return lead;
}

static bool refuse_all(const struct container *container, struct error *error)
{
    for (size_t i = 0; i < container->arrays->len; i++)
        if (ARRAY(container->arrays, i)->problem)
            return refuse_array(ARRAY(container->arrays, i), error);
    g_autofree char *all = list_arrays(container, NULL, 0);
    return error_input(error, "there is no data: no array has more than one number%s%s",
                       *all ? "; the file has " : "", all);
}

/* Words are held as doubles. */
static uint64_t bytes_held(const struct array *array)
{
    const uint64_t words = array->kind == ARRAY_WORDS ? numbers_in(array) * sizeof(double) : 0;
    uint64_t bytes = array->parts ? 0 : min_count(array_stored_bytes(array), UINT32_MAX);
    for (size_t i = 0; array->parts && i < array->parts->len; i++)
        bytes += bytes_held(ARRAY(array->parts, i));
    return max_count(bytes, words);
}

static bool check_limits(const struct variables *variables, const char *listing,
                         struct error *error)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < variables->chosen->len; i++)
        bytes += bytes_held(g_array_index(variables->chosen, struct variable, i).array);
    if (bytes > CONTAINER_MAX_BYTES)
        return error_input(error,
                           "it unpacks to more than 1 GiB, the limit for arrays that are held in "
                           "memory: %s; choose fewer `variables`, or save a .npy or raw binary "
                           "file, which may have any length",
                           listing);
    return variables->width <= TABLE_MAX_COLUMNS ||
           error_input(error,
                       "more than %d columns, which is the limit: %s; if time runs along the last "
                       "axis, set transpose: true",
                       TABLE_MAX_COLUMNS, listing);
}

/* With `frugal`, only single columns come unasked: they may be times, which show lost rows. */
static bool place_arrays(struct variables *variables, const struct container *container,
                         const struct table_settings *settings, bool strict, bool frugal,
                         enum need *needs, struct error *error)
{
    g_autofree char *all = list_arrays(container, NULL, 0);
    for (size_t i = 0; i < container->arrays->len; i++) {
        struct array *array = ARRAY(container->arrays, i);
        if (!needs[i]) {
            needs[i] = array->listed || settings->variables.count ? UNWANTED : OFFERED;
            continue;
        }
        const struct variable variable = variable_of(
            array, variables->in_trials, array == variables->lead.array, settings->transpose);
        const bool fit = (variables->in_trials || array->kind != ARRAY_LIST) &&
                         fits(&variable, &variables->lead, settings->transpose);
        if (!fit && (strict || needs[i] == NEEDED))
            return error_input(
                error,
                "\"%s\" and \"%s\" differ in length; the file has %s. Name what to "
                "use in `variables`, or in the keys that choose columns. Set "
                "transpose: true if time runs along the last axis%s",
                variables->lead.array->name, array->name, all,
                variables->in_trials ? "" : ", or trial: rows if the first axis counts trials");
        if (fit && (needs[i] == NEEDED || !frugal || variable.columns == 1)) {
            needs[i] = NEEDED;
            variables->width += variable.columns;
            g_array_append_val(variables->chosen, variable);
        }
    }
    g_autofree char *chosen = list_arrays(container, needs, NEEDED);
    g_autofree char *others = list_arrays(container, needs, OFFERED);
    if (*others && !frugal)
        variables->warning =
            g_strdup_printf("not read, being no arrays of numbers of the same length: %s", others);
    return check_limits(variables, chosen, error);
}

bool variables_choose(struct variables *variables, struct container *container,
                      const struct table_settings *settings, struct error *error)
{
    variables->chosen = g_array_new(false, false, sizeof(struct variable));
    add_lists(container, settings->transpose);
    const size_t count = container->arrays->len;
    g_autoptr(GArray) room = g_array_new(false, true, sizeof(enum need));
    enum need *needs = (enum need *)g_array_set_size(room, count)->data;
    for (size_t i = 0; i < count && !settings->variables.count; i++) {
        const struct array *array = ARRAY(container->arrays, i);
        needs[i] = !*array->name ? NEEDED : is_series(array) ? OFFERED : UNWANTED;
    }
    for (size_t i = 0; i < settings->variables.count; i++)
        if (!need_variable(container, settings->variables.values[i], needs, error))
            return false;
    const bool limited = settings->variables.count;
    const bool led =
        need_named(container, settings->leading, limited, needs) && settings->leading.count > 0;
    const bool frugal = need_named(container, settings->others, limited, needs) && led;
    bool strict = !settings->survey;
    for (size_t i = 0; i < count; i++) {
        const struct array *array = ARRAY(container->arrays, i);
        if (needs[i] == NEEDED && (array->problem || array_size(array) == 0))
            return refuse_array(array, error);
        strict &= needs[i] != NEEDED;
    }
    struct array *lead = find_lead(container, needs, led ? NEEDED : OFFERED);
    if (!lead)
        return refuse_all(container, error);
    variables->in_trials = settings->rows_are_trials || lead->kind == ARRAY_LIST;
    variables->lead = variable_of(lead, variables->in_trials, true, settings->transpose);
    return place_arrays(variables, container, settings, strict, frugal, needs, error);
}

struct array *variables_choose_sheet(struct container *container,
                                     const struct table_settings *settings, struct error *error)
{
    const struct texts names = settings->variables;
    g_autofree char *all = list_arrays(container, NULL, 0);
    struct array *chosen = NULL;
    bool rival = false;
    for (size_t i = 0; i < container->arrays->len && names.count <= 1 && !rival; i++) {
        struct array *sheet = ARRAY(container->arrays, i);
        if (names.count ? !g_str_equal(names.values[0], sheet->name) : sheet->hidden)
            continue;
        if (!container->load(container, sheet, error))
            return NULL;
        rival = chosen && chosen->type.size && sheet->type.size;
        if (!chosen || (sheet->type.size && !rival))
            chosen = sheet;
        else
            g_clear_pointer(&sheet->values, g_free);
    }
    if (rival)
        container->warning = g_strdup("several sheets have numbers, so a run needs `variables`");
    if (chosen && (!rival || settings->survey))
        return chosen;
    error_input(error, "`variables` must name one of the workbook's sheets, which are %s", all);
    return NULL;
}
