/* Evaluates a candidate in this process: on a simulation, or on a file. */
#include <glib.h>

#include "daemon/engine/experiment.h"
#include "tools/fit/fit.h"
#include "tools/search/evaluator.h"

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
