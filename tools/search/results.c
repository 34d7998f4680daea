/* The files that a search leaves. */
#include "tools/search/search.h"

/* Columns that came after it are empty. */
struct row {
    size_t cells;
    char text[];
};

static bool save_text(const char *path, const char *text, struct error *error)
{
    g_autoptr(GError) problem = NULL;
    return g_file_set_contents(path, text, -1, &problem) ||
           error_runtime(error, "%s", problem->message);
}

static void append_text(GString *line, const char *text)
{
    g_autoptr(GString) cell = g_string_new(text);
    /* A spreadsheet would take it for a formula. */
    if (*text && strchr("=+-@\t\r", *text))
        g_string_prepend_c(cell, '\'');
    g_string_replace(cell, "\"", "\"\"", 0);
    g_string_append_printf(line, strpbrk(text, ",\"\r\n") ? "\"%s\"" : "%s", cell->str);
}

static void append_value(GString *line, const json_t *value)
{
    if (json_is_string(value)) {
        append_text(line, json_string_value(value));
    } else if (json_is_integer(value)) {
        g_string_append_printf(line, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    } else if (json_is_real(value)) {
        g_string_append_printf(line, "%.*g", DBL_DIG, json_real_value(value));
    } else if (value && !json_is_null(value)) {
        char *text = candidate_value_text(value);
        append_text(line, text);
        free(text);
    }
}

/* With no `cells`, the line names the columns. */
static void append_line(GString *line, json_t *columns, const json_t *cells)
{
    const char *name, *separator = "";
    json_t *unused;
    json_object_foreach (columns, name, unused) {
        g_string_append(line, separator);
        separator = ",";
        if (cells)
            append_value(line, json_object_get(cells, name));
        else
            append_text(line, name);
    }
}

void search_add_row(const struct search *search, json_t *labels, json_t *result)
{
    json_auto_t *cells = json_copy(labels);
    json_object_set_new(cells, "error", json_string(result_error(result) ?: ""));
    if (!result_error(result))
        json_object_update_missing(cells, result);
    json_object_update_missing(search->columns, cells);

    g_autoptr(GString) line = g_string_new("");
    append_line(line, search->columns, cells);
    struct row *row = g_malloc(sizeof *row + line->len + 1);
    row->cells = json_object_size(search->columns);
    memcpy(row->text, line->str, line->len + 1);
    g_ptr_array_add(search->rows, row);
}

bool search_save_table(const struct search *search, struct error *error)
{
    if (search->rows->len == 0)
        return true;
    g_autoptr(GString) text = g_string_new("");
    append_line(text, search->columns, NULL);
    g_string_append_c(text, '\n');
    for (size_t i = 0; i < search->rows->len; i++) {
        const struct row *row = search->rows->pdata[i];
        g_string_append(text, row->text);
        for (size_t cell = row->cells; cell < json_object_size(search->columns); cell++)
            g_string_append_c(text, ',');
        g_string_append_c(text, '\n');
    }
    return save_text(search->csv_path, text->str, error);
}

static char *folder_of(const char *path)
{
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    return g_path_get_dirname(absolute);
}

/* A relative path would point somewhere else from another folder. */
static void anchor_paths(const struct config *config, const char *path, json_t *changes)
{
    g_autofree char *from = folder_of(config->path), *to = folder_of(path);
    if (g_str_equal(from, to))
        return;
    for (const char *const *key = config_keys(config); *key; key++)
        if (config_paths(config, *key).count && config_given(config, *key))
            json_object_set(changes, *key, config_lookup(config, *key));
}

bool search_save_yaml(const struct search *search, json_t *candidate, const char *comment,
                      struct error *error)
{
    json_auto_t *changes = json_copy(candidate);
    anchor_paths(search->config, search->yaml_path, changes);
    config_auto_t *best = candidate_config(search->config, changes, error);
    if (!best)
        return false;
    json_auto_t *tree = config_as_written(best);
    json_object_del(tree, "evolve");
    g_autofree char *yaml = config_tree_to_yaml(tree);
    g_autofree char *text = g_strconcat("# ", comment, "\n", yaml, NULL);
    return save_text(search->yaml_path, text, error);
}
