/* The option tables as a Markdown page. */
#include "config/config.h"
#include "config/node.h"

static const char introduction[] =
    "# Options\n\n"
    "<!-- Made by `reservoird --reference` from the tables in config/options/. -->\n\n"
    "Every key of a configuration; [configuration.md](configuration.md) has the syntax. The Reload "
    "column\nsays what a change to a running daemon does: *live* keeps all state, *readout* builds "
    "that readout\nanew, *source* builds the source anew and keeps the weights, and *restart* is "
    "refused.\n";

static const char *const type_names[] = {
    [OPTION_BOOL] = "true or false", [OPTION_COUNT] = "whole number",
    [OPTION_REAL] = "number",        [OPTION_TEXT] = "text",
    [OPTION_PATH] = "path",          [OPTION_PATHS] = "paths",
    [OPTION_REALS] = "numbers",      [OPTION_MATRIX] = "rows of numbers",
    [OPTION_TEXTS] = "texts",        [OPTION_ANY] = "YAML",
};

static const char *const reload_names[] = {
    [RELOAD_RESTART] = "restart",
    [RELOAD_LIVE] = "live",
    [RELOAD_READOUT] = "readout",
    [RELOAD_SOURCE] = "source",
};

static void write_values(GString *page, const struct option_spec *spec)
{
    g_autofree char *range = describe_range(spec);
    g_string_append(page, type_names[spec->type] ?: "");
    for (const struct option_choice *choice = spec->choices; choice && choice->name; choice++)
        g_string_append_printf(page, "%s`%s`", choice == spec->choices ? "" : ", ", choice->name);
    if (range)
        g_string_append_printf(page, ", %s", range);
    if (spec->unit)
        g_string_append_printf(page, " (%s)", spec->unit);
    if (spec->word)
        g_string_append_printf(page, ", or `%s`", spec->word);
}

static void write_rows(GString *page, const struct option_table *table)
{
    for (const struct option_spec *spec = table->options; spec->name; spec++) {
        if (spec->type == OPTION_INCLUDE)
            write_rows(page, spec->table);
        if (spec->table || spec->type == OPTION_GIVEN)
            continue;
        g_string_append_printf(page, "| `%s` | ", spec->name);
        write_values(page, spec);
        if (spec->fallback)
            g_string_append_printf(page, " | `%s`", spec->fallback);
        else
            g_string_append(page, spec->required ? " | required" : " |");
        g_string_append_printf(page, " | %s | %s", reload_names[spec->reload], spec->help ?: "");
        for (const struct option_choice *choice = spec->choices; choice && choice->name; choice++)
            if (!choice->table && choice->help)
                g_string_append_printf(page, " `%s`: %s", choice->name, choice->help);
        g_string_append(page, " |\n");
    }
}

static void write_section(GString *page, const struct option_table *table, const char *path,
                          const char *title, const char *help);

static void write_subsections(GString *page, const struct option_table *table, const char *path)
{
    for (const struct option_spec *spec = table->options; spec->name; spec++) {
        const char *item = spec->type == OPTION_NAMED ? ".NAME" : "";
        g_autofree char *key = g_strconcat(path, *path ? "." : "", spec->name, item, NULL);
        g_autofree char *title = g_strdup_printf("%s `%s`", *path ? "####" : "##", key);
        if (spec->type == OPTION_INCLUDE)
            write_subsections(page, spec->table, path);
        else if (spec->table)
            write_section(page, spec->table, key, title, spec->help);
        for (const struct option_choice *choice = spec->choices; choice && choice->name; choice++) {
            g_autofree char *subtitle = g_strdup_printf("### `%s: %s`", key, choice->name);
            if (choice->table)
                write_section(page, choice->table, path, subtitle, choice->help);
        }
    }
}

static void write_section(GString *page, const struct option_table *table, const char *path,
                          const char *title, const char *help)
{
    if (title)
        g_string_append_printf(page, "\n%s\n\n%s\n", title, help ?: "");
    g_autoptr(GString) rows = g_string_new("");
    write_rows(rows, table);
    if (rows->len)
        g_string_append_printf(page,
                               "\n| Key | Values | Default | Reload | Meaning |\n"
                               "| --- | --- | --- | --- | --- |\n%s",
                               rows->str);
    write_subsections(page, table, path);
}

char *config_reference(void)
{
    GString *page = g_string_new(introduction);
    write_section(page, &config_options, "", NULL, NULL);
    return g_string_free(page, false);
}
