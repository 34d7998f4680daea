#include "tools/search/evaluator.h"

#include <float.h>
#include <glib.h>

#include "daemon/engine/experiment.h"
#include "daemon/engine/fit.h"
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

/* Evaluates a candidate in this process: on a simulation, or on a file. */
struct offline {
    struct evaluator evaluator;
    bool fit, validation_only;
};

static bool has_an_end(const struct config *config)
{
    const struct task_settings *task = &config->task.settings;
    const bool from_file = task->kind == TASK_PREDICTION || task->kind == TASK_FILE;
    return config->run.frames != COUNT_UNSET || source_traits(config).finite ||
           (from_file && task->period == COUNT_UNSET);
}

static struct config *configure(const struct offline *offline, json_t *candidate,
                                struct error *error)
{
    struct config *config = candidate_config(offline->evaluator.config, candidate, error);
    if (!config)
        return NULL;
    if (!source_traits(config).repeatable)
        error_input(error, "source.kind: a search cannot open a live source for each candidate; "
                           "start reservoird on it, and give --control");
    else if (!offline->fit && !has_an_end(config))
        error_input(error, "run.frames: an evaluation would never end; give the number of frames");
    else
        return config;
    config_locate(config, error);
    config_unref(config);
    return NULL;
}

static bool offline_check(struct evaluator *evaluator, json_t *candidate, struct error *error)
{
    struct config *config =
        configure(CONTAINER_OF(evaluator, struct offline, evaluator), candidate, error);
    config_unref(config);
    return config != NULL;
}

static json_t *offline_evaluate(struct evaluator *evaluator, json_t *candidate, struct error *error)
{
    const struct offline *offline = CONTAINER_OF(evaluator, struct offline, evaluator);
    const struct fit_request request = {.validation_only = offline->validation_only,
                                        .stop = evaluator->stop};
    struct config *config = configure(offline, candidate, error);
    json_auto_t *summary = NULL;
    if (config)
        summary = offline->fit ? fit_evaluate(config, &request, error)
                               : experiment_run(config, evaluator->stop, error);
    config_unref(config);
    /* The figures of a fit's single networks would swamp a table. */
    if (offline->validation_only || json_array_size(json_object_get(summary, "networks")) > 1)
        json_object_del(summary, "networks");
    if (summary)
        return result_from_summary(summary);
    return *evaluator->stop ? NULL : result_from_error(error);
}

struct evaluator *offline_evaluator_new(const struct config *config, enum evaluation evaluation,
                                        bool validation_only, const _Atomic bool *stop)
{
    static const struct evaluator_ops ops = {.check = offline_check, .evaluate = offline_evaluate};
    struct offline *offline = g_new(struct offline, 1);
    *offline = (struct offline){{&ops, config, stop}, evaluation == EVALUATE_FIT, validation_only};
    return &offline->evaluator;
}
