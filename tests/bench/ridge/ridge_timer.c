/* Our side of ridge_bench.py. It prints the best time, in seconds, of one of two jobs:
 *
 *   ridge_timer rule FRAMES FEATURES TARGETS RIDGE    learning by `rule: ridge`, to final weights
 *   ridge_timer fit CONFIG                            one evaluation, as a search makes them
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/memory.h"
#include "core/random.h"
#include "daemon/engine/fit.h"
#include "drivers/os/process.h"
#include "tests/bench/bench.h"

#define SECONDS 0.3
#define MIN_ROUNDS 3

struct lesson {
    struct rule_settings settings;
    size_t features, targets;
    struct batch batch;
};

static bool learn(const void *context, struct error *error)
{
    const struct lesson *lesson = context;
    struct rule *rule =
        rule_new(&lesson->settings, lesson->features, lesson->targets, &(struct host){0}, error);
    if (!rule)
        return false;
    rule->ops->learn(rule, &lesson->batch);
    rule->ops->conclude(rule, lesson->batch.count);
    rule->ops->free(rule);
    return true;
}

static bool evaluate(const void *config, struct error *error)
{
    json_auto_t *result = fit_evaluate(config, &(struct fit_request){0}, error);
    return result != NULL;
}

static bool print_best_time(bool (*job)(const void *, struct error *), const void *context,
                            struct error *error)
{
    double best = INFINITY;
    const double end = bench_seconds() + SECONDS;
    for (int round = 0; round < MIN_ROUNDS || bench_seconds() < end; round++) {
        const double start = bench_seconds();
        if (!job(context, error))
            return false;
        best = fmin(best, bench_seconds() - start);
    }
    printf("%g\n", best);
    return true;
}

static bool time_rule(char **arguments, struct error *error)
{
    const size_t frames = strtoul(arguments[0], NULL, 10);
    struct lesson lesson = {rule_defaults(RULE_RIDGE), strtoul(arguments[1], NULL, 10),
                            strtoul(arguments[2], NULL, 10)};
    lesson.settings.ridge = strtod(arguments[3], NULL);
    const size_t stride = row_stride(lesson.features);
    g_autofree float *features = NEW_ARRAY(float, (frames * stride));
    g_autofree float *targets = NEW_ARRAY(float, (frames * lesson.targets));
    g_autofree float *outputs = NEW_ARRAY(float, (frames * lesson.targets));
    for (size_t i = 0; i < frames; i++)
        random_normal(random_stream(1, "states"), i * stride, lesson.features,
                      features + i * stride);
    random_normal(random_stream(1, "targets"), 0, frames * lesson.targets, targets);
    lesson.batch = (struct batch){0, frames, features, targets, outputs};
    return print_best_time(learn, &lesson, error);
}

static bool time_fit(const char *path, struct error *error)
{
    struct config *config = config_load(path, NULL, error);
    const bool ok = config && print_best_time(evaluate, config, error);
    config_unref(config);
    return ok;
}

int main(int argc, char **argv)
{
    struct error error = {0};
    if (!process_start("ridge_timer", &error))
        return process_end(false, &error);
    if (argc == 6 && strcmp(argv[1], "rule") == 0)
        return process_end(time_rule(argv + 2, &error), &error);
    if (argc == 3 && strcmp(argv[1], "fit") == 0)
        return process_end(time_fit(argv[2], &error), &error);
    return process_end(error_input(&error, "ridge_bench.py runs this program"), &error);
}
