#include <math.h>

#include "config/node.h"

#define LONGEST_NAME 64

/* Levenshtein's, ignoring case. */
static size_t distance(const char *a, const char *b)
{
    const size_t width = min_count(strlen(b), LONGEST_NAME);
    size_t row[LONGEST_NAME + 1];
    for (size_t j = 0; j <= width; j++)
        row[j] = j;
    for (size_t i = 0; a[i] && i < LONGEST_NAME; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= width; j++) {
            const size_t swap = diagonal + (g_ascii_tolower(a[i]) != g_ascii_tolower(b[j - 1]));
            diagonal = row[j];
            row[j] = min_count(swap, min_count(row[j], row[j - 1]) + 1);
        }
    }
    return row[width];
}

char *suggest(const char *typed, const char *const *names)
{
    const char *nearest = NULL;
    size_t least = max_count(strlen(typed) / 3, strlen(typed) > 3 ? 2 : 1) + 1;
    for (const char *const *name = names; *name; name++) {
        const size_t apart = distance(typed, *name);
        if (apart < least) {
            least = apart;
            nearest = *name;
        }
    }
    if (nearest)
        return g_strdup_printf("; did you mean \"%s\"?", nearest);
    g_autofree char *all = g_strjoinv(", ", (char **)names);
    return g_strdup_printf("; expected one of: %s", all);
}

char *describe_range(const struct option_spec *spec)
{
    if (spec->min == 0 && spec->max == 0)
        return NULL;
    if (isinf(spec->max) || spec->max < spec->min)
        return g_strdup_printf("%.10g or more", spec->min);
    return g_strdup_printf("from %.10g to %.10g", spec->min, spec->max);
}

static bool check_range(const struct option_spec *spec, const struct node *node, double value,
                        struct error *error)
{
    g_autofree char *range = describe_range(spec);
    if (!range || (value >= spec->min && (value <= spec->max || spec->max < spec->min)))
        return true;
    return error_input(error, "%.60s is out of range; it must be %s", node->text, range);
}

static bool refuse_type(const struct option_spec *spec, const struct node *node,
                        const char *expected, struct error *error)
{
    g_autofree char *or_word = spec->word ? g_strdup_printf(" or \"%s\"", spec->word) : NULL;
    if (node->kind != NODE_SCALAR)
        return error_input(error, "expected %s%s, not a %s", expected, or_word ?: "",
                           node->kind == NODE_LIST ? "list" : "mapping");
    const bool comma = strchr(node->text, ',') && g_ascii_isdigit(node->text[*node->text == '-']);
    return error_input(error, "expected %s%s, not \"%.60s\"%s", expected, or_word ?: "", node->text,
                       comma ? "; write numbers as 1234.5, and lists as [1, 2]" : "");
}

static json_t *bind_bool(const struct option_spec *spec, const struct node *node, bool *field,
                         struct error *error)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on"};
    for (size_t i = 0; node->kind == NODE_SCALAR && i < LENGTH_OF(words); i++) {
        if (g_ascii_strcasecmp(node->text, words[i]) == 0) {
            *field = i % 2;
            return json_boolean(*field);
        }
    }
    refuse_type(spec, node, "true or false", error);
    return NULL;
}

static json_t *bind_count(const struct option_spec *spec, const struct node *node, int64_t *field,
                          struct error *error)
{
    if (node->kind != NODE_SCALAR || !text_to_integer(node->text, field))
        refuse_type(spec, node, "a whole number", error);
    else if (!check_range(spec, node, (double)*field, error))
        return NULL;
    else if (*field < 0)
        error_input(error, "%.60s is out of range; it must be 0 or more", node->text);
    else
        return json_integer(*field);
    return NULL;
}

static json_t *bind_real(const struct option_spec *spec, const struct node *node, double *field,
                         struct error *error)
{
    if (node->kind != NODE_SCALAR || !text_to_real(node->text, field))
        refuse_type(spec, node, "a number", error);
    else if (check_range(spec, node, *field, error))
        return json_real(*field);
    return NULL;
}

static json_t *bind_choice(const struct option_spec *spec, const struct node *node, int *field,
                           struct error *error)
{
    if (node->kind != NODE_SCALAR) {
        refuse_type(spec, node, "a name", error);
        return NULL;
    }
    g_autoptr(GPtrArray) names = g_ptr_array_new_null_terminated(0, NULL, true);
    for (*field = 0; spec->choices[*field].name; ++*field) {
        const char *name = spec->choices[*field].name;
        if (g_ascii_strcasecmp(node->text, name) == 0)
            return json_string(name);
        g_ptr_array_add(names, (char *)name);
    }
    g_autofree char *hint = suggest(node->text, (const char *const *)names->pdata);
    error_input(error, "\"%.60s\" is unknown%s", node->text, hint);
    return NULL;
}

static char *absolute_path(const char *path, const char *directory)
{
    if (g_str_equal(path, "-") || g_path_is_absolute(path))
        return g_strdup(path);
    if (g_str_has_prefix(path, "~/"))
        return g_build_filename(g_get_home_dir(), path + 2, NULL);
    return g_canonicalize_filename(path, directory);
}

static json_t *bind_text(struct binding *binding, const struct option_spec *spec,
                         const struct node *node, const char **field, struct error *error)
{
    const bool path = spec->type == OPTION_PATH || spec->type == OPTION_PATHS;
    /* To YAML, the URI local: is a key without a value. */
    if (node->kind == NODE_MAPPING && node_length(node) == 1 && node_is_blank(node_at(node, 0)) &&
        node->override && !path) {
        *field = binding_keep(binding, g_strconcat(node_at(node, 0)->key, ":", NULL));
        return json_string(*field);
    }
    if (node->kind != NODE_SCALAR || (path && !*node->text)) {
        refuse_type(spec, node, path ? "a path" : "text", error);
        return NULL;
    }
    *field = binding_keep(binding, path ? absolute_path(node->text, binding->directory)
                                        : g_strdup(node->text));
    g_autofree char *shown = g_utf8_make_valid(*field, -1); /* a folder's name may be any bytes */
    return json_string(shown);
}

/* A single value stands for a list of one. */
static size_t item_count(const struct node *node)
{
    return node->kind == NODE_LIST ? node_length(node) : 1;
}

static const struct node *item_at(const struct node *node, size_t index)
{
    return node->kind == NODE_LIST ? node_at(node, index) : node;
}

/* Fills an array of numbers or of texts. A single value stays single, so that the resolved
 * configuration reads like the user's. */
static json_t *bind_items(struct binding *binding, const struct option_spec *spec,
                          const struct node *node, void *values, struct error *error)
{
    const bool numbers = spec->type == OPTION_REALS || spec->type == OPTION_MATRIX;
    json_auto_t *list = json_array();
    for (size_t i = 0; i < item_count(node); i++) {
        json_t *item =
            numbers ? bind_real(spec, item_at(node, i), (double *)values + i, error)
                    : bind_text(binding, spec, item_at(node, i), (const char **)values + i, error);
        if (!item || node->kind != NODE_LIST)
            return item;
        json_array_append_new(list, item);
    }
    return json_incref(list);
}

static json_t *bind_reals(struct binding *binding, const struct option_spec *spec,
                          const struct node *node, struct reals *field, struct error *error)
{
    if (item_count(node) == 0) {
        error_input(error, "the list is empty; give a number, or leave the key out");
        return NULL;
    }
    double *values = binding_keep(binding, g_new0(double, item_count(node)));
    *field = (struct reals){item_count(node), values};
    return bind_items(binding, spec, node, values, error);
}

static json_t *bind_matrix(struct binding *binding, const struct option_spec *spec,
                           const struct node *node, struct matrix *field, struct error *error)
{
    if (item_count(node) == 0 || node_length(item_at(node, 0)) == 0) {
        struct reals row = {0};
        json_t *resolved = bind_reals(binding, spec, node, &row, error);
        *field = (struct matrix){1, row.count, row.values};
        return resolved;
    }
    const size_t rows = item_count(node), columns = item_count(item_at(node, 0));
    for (size_t i = 0; i < rows; i++) {
        if (item_count(item_at(node, i)) != columns) {
            error_input(error, "row %zu has %zu numbers, but the first has %zu", i + 1,
                        item_count(item_at(node, i)), columns);
            return NULL;
        }
    }
    double *values = binding_keep(binding, g_new0(double, (rows * columns)));
    *field = (struct matrix){rows, columns, values};
    json_auto_t *list = json_array();
    for (size_t i = 0; i < rows; i++) {
        json_t *row = bind_items(binding, spec, item_at(node, i), values + i * columns, error);
        if (!row)
            return NULL;
        json_array_append_new(list, row);
    }
    return json_incref(list);
}

static json_t *bind_texts(struct binding *binding, const struct option_spec *spec,
                          const struct node *node, struct texts *field, struct error *error)
{
    if (spec->type == OPTION_PATHS && item_count(node) == 0) {
        error_input(error, "the list is empty; give a path");
        return NULL;
    }
    const char **values = binding_keep(binding, g_new0(const char *, item_count(node) + 1));
    *field = (struct texts){item_count(node), values};
    return bind_items(binding, spec, node, values, error);
}

json_t *bind_value(struct binding *binding, const struct option_spec *spec, const struct node *node,
                   void *field, struct error *error)
{
    if (!node || (spec->word && node->kind == NODE_SCALAR &&
                  (node_is_null(node) || g_ascii_strcasecmp(node->text, spec->word) == 0))) {
        if (spec->type == OPTION_COUNT)
            *(uint64_t *)field = COUNT_UNSET;
        else if (spec->type == OPTION_REAL)
            *(double *)field = NAN;
        return node ? json_string(spec->word) : json_null();
    }
    switch (spec->type) {
    case OPTION_BOOL:
        return bind_bool(spec, node, field, error);
    case OPTION_COUNT:
        return bind_count(spec, node, field, error);
    case OPTION_REAL:
        return bind_real(spec, node, field, error);
    case OPTION_CHOICE:
        return bind_choice(spec, node, field, error);
    case OPTION_TEXT:
    case OPTION_PATH:
        return bind_text(binding, spec, node, field, error);
    case OPTION_REALS:
        return bind_reals(binding, spec, node, field, error);
    case OPTION_MATRIX:
        return bind_matrix(binding, spec, node, field, error);
    case OPTION_TEXTS:
    case OPTION_PATHS:
        return bind_texts(binding, spec, node, field, error);
    default:
        return *(json_t **)field = node_to_json(node);
    }
}
