#include "tools/search/evaluator.h"

#include <float.h>

#include "config/inputs.h"
#include "daemon/engine/experiment.h"
#include "daemon/engine/fit.h"
#include "proto/json.h"
#include "tools/characterise/characterise.h"
#include "tools/search/search.h"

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
        const bool table = g_str_equal(name, "symbols") || g_str_equal(name, "confusion");
        if (!table || json_is_object(item)) /* a readout may be so named */
            add_figures(result, inner, item);
    }
    json_array_foreach (value, index, item) {
        g_autofree char *inner = g_strdup_printf("%s.%zu", path, index);
        add_figures(result, inner, item);
    }
    if (json_is_number(value) || json_is_null(value))
        json_object_set(result, path, value);
    else if (json_is_boolean(value))
        json_object_set_new(result, path, json_integer(json_is_true(value)));
}

json_t *result_from_summary(json_t *summary)
{
    static const char *const left_out[] = {"seconds", "source",           "provenance",
                                           "symbols", "cross_validation", NULL};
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

bool results_are_identical(json_t *a, const json_t *b)
{
    const char *name;
    json_t *value;
    json_object_foreach (a, name, value)
        if (json_is_real(value) && !json_equal(value, json_object_get(b, name)))
            return false;
    return !result_error(a);
}

const char *result_error(const json_t *result)
{
    return text_at(result, "error");
}

bool measures_anew(const struct search *search)
{
    const struct source_traits traits = source_traits(search->config);
    return search->evaluation == EVALUATE_DAEMON ||
           (search->evaluation == EVALUATE_CHARACTERISE && traits.hardware && traits.plays_task);
}

/* Evaluates a candidate in this process: on a simulation, or on a file. */

bool data_is_fixed(const struct search *search, const struct config *config)
{
    const struct task_settings *task = &config->task.settings;
    if (search->evaluation == EVALUATE_CHARACTERISE) /* its probe takes the task's place */
        return !source_traits(config).plays_task;
    return !source_traits(config).simulated || config->task.path || task->kind == TASK_SINE ||
           task->signal.values.count;
}

static bool has_an_end(const struct config *config)
{
    const struct task_settings *task = &config->task.settings;
    const bool from_file = task->kind == TASK_PREDICTION || task->kind == TASK_FILE;
    return config->run.frames != COUNT_UNSET || source_traits(config).finite ||
           (from_file && task->period == COUNT_UNSET);
}

static struct config *offline_configure(const struct search *search, json_t *candidate,
                                        struct error *error)
{
    config_auto_t *config = candidate_config(search->config, candidate, error);
    if (!config)
        return NULL;
    if (!source_traits(config).repeatable && !measures_anew(search))
        error_input(error, "source.kind: a search cannot open a live source for each candidate; "
                           "start reservoird on it, and give --control");
    else if (search->evaluation == EVALUATE_RUN && !has_an_end(config))
        error_input(error, "run.frames: an evaluation would never end; give the number of frames");
    else
        return config_ref(config);
    config_locate(config, error);
    return NULL;
}

/* Whether training comes round to places of a looped task that are kept for the test. */
static bool trains_past_open_places(const struct config *config)
{
    if (config->task.settings.period == COUNT_UNSET && !source_traits(config).recorded)
        return false;
    const struct experiment_host host = {0};
    struct experiment *opened = experiment_open(config, &host, &(struct error){0});
    const double period = opened ? (double)opened->shape.period : 0;
    experiment_free(opened);
    return period && (double)config->run.schedule.train > OPEN_SHARE * period;
}

/* The run ends where its test would begin, and the last quarter of training stands in for that. A
 * loop that runs free drifts further the longer it does, so it runs no longer than in the test. */
static json_t *validate(const struct config *config, const _Atomic bool *stop, struct error *error)
{
    const uint64_t train = config->run.schedule.train, end = config->run.schedule.washout + train;
    const uint64_t validation =
        config->feedback.given ? MIN(train / 4, config->run.frames - end) : train / 4;
    json_auto_t *cut = trains_past_open_places(config)
                           ? json_pack("{sb}", "run.validate", true)
                           : json_pack("{so so}", "run.train", json_count(train - validation),
                                       "run.frames", json_count(end));
    config_auto_t *shorter = candidate_config(config, cut, error);
    return shorter ? experiment_run(shorter, stop, error) : NULL;
}

/* Without the curves and the lists of nodes, which would swamp a table. */
static json_t *characterise_briefly(const struct search *search, const struct config *config,
                                    bool tuning, struct error *error)
{
    const bool halved = search->evolve && data_is_fixed(search, config);
    const struct characterise_request request = {.part = !halved  ? WHOLE_RECORD
                                                         : tuning ? FIRST_HALF
                                                                  : SECOND_HALF,
                                                 .stop = search->stop};
    json_t *result = characterise(config, &request, error), *list;
    json_object_del(value_at(result, "capacity"), "by_delay");
    json_object_del(value_at(result, "capacity"), "terms");
    json_object_del(value_at(result, "consistency"), "by_node");
    json_object_del(value_at(result, "consistency"), "noise");
    const char *name;
    json_object_foreach (value_at(result, "nodes"), name, list)
        if (json_is_array(list))
            json_object_set_new(value_at(result, "nodes"), name, json_count(json_array_size(list)));
    return result;
}

static json_t *offline_evaluate(const struct search *search, json_t *candidate, bool tuning,
                                struct error *error)
{
    const struct fit_request request = {.validation_only = tuning, .stop = search->stop};
    config_auto_t *config = offline_configure(search, candidate, error);
    if (!config)
        return result_from_error(error);
    json_auto_t *summary =
        search->evaluation == EVALUATE_FIT ? fit_evaluate(config, &request, error)
        : search->evaluation == EVALUATE_CHARACTERISE
            ? characterise_briefly(search, config, tuning, error)
        : tuning && data_is_fixed(search, config) ? validate(config, search->stop, error)
                                                  : experiment_run(config, search->stop, error);
    /* The figures of a fit's single networks would swamp a table. */
    if (tuning || json_array_size(json_object_get(summary, "networks")) > 1)
        json_object_del(summary, "networks");
    json_t *result = summary         ? result_from_summary(summary)
                     : *search->stop ? NULL
                                     : result_from_error(error);
    json_object_set_new(result, "inputs", inputs_json(config));
    return result;
}

const struct evaluator offline_evaluator = {offline_configure, .evaluate = offline_evaluate};
