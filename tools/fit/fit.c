#include "tools/fit/fit.h"

#include <glib.h>
#include <inttypes.h>

#include "drivers/os/process.h"

#include "core/simd/isa.h"
#include "tools/fit/report.h"

/* Above this many features a trial takes hundreds of megabytes, so only one runs at a time. */
#define MAX_PARALLEL_FEATURES 1500

/* The networks after the first, which may run side by side. */
struct others {
    const struct config *config;
    struct fit_request request;
    struct trial *trials;
    struct error *errors; /* one for each trial */
    _Atomic bool failed;
    size_t count;
    _Atomic size_t taken;
};

static bool run_trial(struct trial *trial, const struct config *config,
                      const struct fit_request *request, struct error *error)
{
    isa_flush_denormals();
    if (trial_run(trial, config, request, error))
        return true;
    config_locate(config, error);
    return false;
}

static void run_other(struct others *others, struct trial *trial)
{
    const size_t index = trial - others->trials;
    struct error *error = &others->errors[index];
    g_autofree char *seed =
        g_strdup_printf("source.seed=%" PRIu64, others->config->source.seed + index);
    struct config *config = config_derive(others->config, (const char *[]){seed, NULL}, error);
    if (!config || !run_trial(trial, config, &others->request, error))
        others->failed = true;
    config_unref(config);
}

static void *take_others(void *context)
{
    struct others *others = context;
    for (size_t next; !others->failed && (next = ++others->taken) < others->count;)
        run_other(others, &others->trials[next]);
    return NULL;
}

static bool run_others(struct trial *trials, size_t count, const struct config *config,
                       const struct fit_request *request, struct error *error)
{
    struct error *errors = g_new0(struct error, count);
    struct others others = {config, *request, trials, errors, .count = count};
    others.request.events = (struct event_sink){0};
    const bool parallel = feature_count(&trials->weights->layout) <= MAX_PARALLEL_FEATURES;
    const size_t threads = parallel ? MIN(request->threads, count - 1) : 1;
    pthread_t *helpers = g_new(pthread_t, threads);
    for (size_t i = 1; i < threads; i++)
        helpers[i] = thread_start("fit", take_others, &others);
    take_others(&others);
    for (size_t i = 1; i < threads; i++)
        pthread_join(helpers[i], NULL);
    g_free(helpers);
    for (size_t i = count; i-- > 1;)
        if (errors[i].kind != ERROR_NONE)
            *error = errors[i];
    g_free(errors);
    return !others.failed;
}

static bool check_request(const struct config *config, size_t networks, struct error *error)
{
    if (config->feedback.given)
        error_input(error, "feedback: a fit has no output to feed back while it reads the states; "
                           "remove this section, or run reservoird");
    else if (networks > 1 && !source_is_simulated(&config->source))
        error_input(error,
                    "source.kind: a measurement is of one reservoir, so there are not %zu "
                    "networks to draw; ask for one",
                    networks);
    else
        return true;
    config_locate(config, error);
    return false;
}

json_t *fit_evaluate(const struct config *config, const struct fit_request *request,
                     struct error *error)
{
    const size_t count = request->networks ? request->networks : config->fit.networks;
    if (!check_request(config, count, error))
        return NULL;
    struct trial *trials = g_new0(struct trial, count);
    json_t *result = NULL;
    if (run_trial(trials, config, request, error) &&
        run_others(trials, count, config, request, error)) {
        result = trials_to_json(trials, count, request->validation_only);
        if (request->weights)
            *request->weights = g_steal_pointer(&trials->weights);
    }
    for (size_t i = 0; i < count; i++)
        trial_release(&trials[i]);
    g_free(trials);
    return result;
}
