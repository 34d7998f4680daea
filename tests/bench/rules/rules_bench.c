/* Predict and update, a frame. An argument keeps only the lines whose title contains it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/memory.h"
#include "core/random.h"
#include "tests/bench/bench.h"
#include "tests/bench/rules/peers.h"

/* The frames fit the second-level cache, as a block that was just made does. */
#define STATE_BYTES (256 * 1024)

struct trial {
    enum rule_kind kind;
    size_t features, targets;
    double target_ratio;
    enum {
        DEFAULT,
        BARE,
        SINGLE_FRAMES
    } variant;
};

struct ours {
    struct rule *rule;
    const struct batch *batch;
    size_t frames_a_call;
};

static void run_ours(void *context)
{
    const struct ours *ours = context;
    struct rule *rule = ours->rule;
    struct batch part = *ours->batch;
    part.count = ours->frames_a_call;
    for (size_t row = 0; row < ours->batch->count; row += part.count) {
        rule->ops->learn(rule, &part);
        part.features += part.count * row_stride(rule->features);
        part.targets += part.count * rule->targets;
        part.outputs += part.count * rule->targets;
    }
}

static struct batch batch_new(const struct trial *trial)
{
    const size_t stride = row_stride(trial->features);
    const size_t count = min_count(1024, STATE_BYTES / (stride * sizeof(float)));
    float *features = NEW_ARRAY(float, (count * stride));
    float *targets = NEW_ARRAY(float, (count * trial->targets));
    for (size_t row = 0; row < count; row++)
        random_uniform(random_stream(1, "states"), row * stride, trial->features,
                       features + row * stride);
    random_uniform(random_stream(1, "targets"), 0, count * trial->targets, targets);
    return (struct batch){0, count, features, targets, NEW_ARRAY(float, (count * trial->targets))};
}

static struct rule *rule_for(const struct trial *trial, float step)
{
    struct rule_settings settings = rule_defaults(trial->kind);
    if (trial->variant == BARE) {
        settings.intercept = settings.standardise = false;
        settings.step = step;
        settings.ridge = 1;
    }
    struct error error;
    return rule_new(&settings, trial->features, trial->targets, &(struct host){0}, &error);
}

static void compare(const struct trial *trial, const char *title)
{
    const bool rls = trial->kind == RULE_RLS;
    const float step = trial->kind == RULE_LMS ? 0.1F / (float)trial->features : 0.1F;
    const struct batch batch = batch_new(trial);
    struct ours ours = {rule_for(trial, step), &batch,
                        trial->variant == SINGLE_FRAMES ? 1 : batch.count};
    struct contender contenders[] = {
        {"ours", run_ours, &ours},
        {"C", rls ? plain_rls : plain_lms},
        {"OpenBLAS", rls ? openblas_rls : openblas_lms},
        {"liquid", liquid_lms},
    };
    const size_t count = rls || trial->targets > 1 ? 3 : 4;
    for (size_t i = 1; i < count; i++)
        contenders[i].context =
            peer_new(&batch, trial->features, trial->targets, trial->kind, step);

    bench_compare(title, batch.count, trial->target_ratio, contenders, count);

    for (size_t i = 1; i < count; i++)
        peer_free(contenders[i].context);
    ours.rule->ops->free(ours.rule);
    free((float *)batch.features);
    free((float *)batch.targets);
    free(batch.outputs);
}

static void compare_if_wanted(struct trial trial, const char *wanted)
{
    static const char *const kinds[] = {"lms", "nlms", "rls"};
    static const char *const variants[] = {"default", "bare", "1 by 1"};
    char title[64];
    snprintf(title, sizeof title, "%s %zux%zu %s", kinds[trial.kind], trial.features, trial.targets,
             variants[trial.variant]);
    if (strstr(title, wanted))
        compare(&trial, title);
}

int main(int argc, char **argv)
{
    static const size_t sizes[] = {7, 18, 50, 300, 333, 1000, 2000};
    const char *wanted = argc > 1 ? argv[1] : "";
    bench_start();
    for (enum rule_kind kind = RULE_LMS; kind <= RULE_RLS; kind++) {
        for (size_t i = 0; i < LENGTH_OF(sizes); i++) {
            const double target = kind == RULE_RLS ? 3 : sizes[i] < 300 ? 2 : 1.5;
            compare_if_wanted((struct trial){kind, sizes[i], 1, target, DEFAULT}, wanted);
            compare_if_wanted((struct trial){kind, sizes[i], 1, target, BARE}, wanted);
        }
        compare_if_wanted((struct trial){kind, 50, 30, 2, DEFAULT}, wanted);
        compare_if_wanted((struct trial){kind, 333, 30, 1.5, DEFAULT}, wanted);
        compare_if_wanted((struct trial){kind, 50, 1, 1, SINGLE_FRAMES}, wanted);
        compare_if_wanted((struct trial){kind, 333, 1, 1, SINGLE_FRAMES}, wanted);
    }
    return 0;
}
