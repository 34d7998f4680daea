#include "tools/search/evaluator.h"

#include <float.h>
#include <glib.h>

#include "proto/json.h"

char *candidate_value_text(const json_t *value)
{
    return json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(DBL_DIG));
}

char **candidate_overrides(json_t *candidate)
{
    char **overrides = g_new0(char *, json_object_size(candidate) + 1), **next = overrides;
    const char *key;
    json_t *value;
    json_object_foreach (candidate, key, value) {
        char *text = candidate_value_text(value);
        *next++ = g_strconcat(key, "=", text, NULL);
        free(text);
    }
    return overrides;
}

struct config *candidate_config(const struct config *config, json_t *candidate, struct error *error)
{
    g_auto(GStrv) overrides = candidate_overrides(candidate);
    return config_derive(config, (const char *const *)overrides, error);
}

static void add_figures(json_t *result, const char *path, json_t *value)
{
    const char *name;
    size_t index;
    json_t *item;
    json_object_foreach (value, name, item) {
        g_autofree char *inner = g_strconcat(path, ".", name, NULL);
        add_figures(result, inner, item);
    }
    json_array_foreach (value, index, item) {
        g_autofree char *inner = g_strdup_printf("%s.%zu", path, index);
        add_figures(result, inner, item);
    }
    if (json_is_number(value) || json_is_null(value))
        json_object_set(result, path, value);
}

json_t *result_from_summary(json_t *summary)
{
    static const char *const left_out[] = {"seconds", "source", NULL};
    json_t *result = json_object(), *value;
    const char *name;
    json_object_foreach (summary, name, value)
        if (!json_is_null(value) && !g_strv_contains(left_out, name))
            add_figures(result, name, value);
    return result;
}

json_t *result_from_error(const struct error *error)
{
    return json_pack("{s:o, s:i}", "error", json_text(error->text), "status", (int)error->kind);
}

const char *result_error(const json_t *result)
{
    return text_at(result, "error");
}
