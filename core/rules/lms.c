/* LMS and NLMS, which differ only in their gain curve. */
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/memory.h"
#include "core/rules/descent.h"
#include "core/rules/internal.h"

/* As multiples of a typical frame's power. */
#define OUTLIER_POWER 25
#define FAINT_POWER 1e-3

#define LEAST_POWER 1e-30

struct lms {
    struct rule rule;
    bool normalised;
    struct scaler scaler;
    struct descent descent;
    struct linear_map *weights; /* for the raw features */
    struct linear_map *anchor;  /* the weights that were set from outside */
    double *old_scale, *old_centre;

    struct lms_progress {
        struct step_decay steps;
        bool automatic; /* the rule picks the step */
        bool stale;     /* the descent has learned since `weights` were taken from it */
    } progress;
};

static struct lms *lms_of(const struct rule *rule)
{
    return CONTAINER_OF(rule, struct lms, rule);
}

/* The weights and the four rows of frames share one allocation. */
static size_t descent_size(const struct rule *rule)
{
    return (rule->targets + 4) * row_stride(rule->features) * sizeof(float);
}

static const struct linear_map *current_weights(struct lms *lms)
{
    const struct descent *descent = &lms->descent;
    for (size_t target = 0; lms->progress.stale && target < descent->targets; target++) {
        const float *seen = descent->weights + target * row_stride(lms->rule.features);
        const struct lagging *lagging = &descent->lagging[target];
        const double change = lagging->change;
        double *raw = map_row(lms->weights, target);
        double intercept = lagging->intercept + change * descent->constant;
        for (size_t i = 0; i < descent->features; i++) {
            raw[i] = (seen[i] + change * descent->last[1][i]) * descent->scale[i];
            intercept -= raw[i] * descent->centre[i];
        }
        lms->weights->intercepts[target] = intercept;
    }
    lms->progress.stale = false;
    return lms->weights;
}

/* The descent goes on from `weights`, at the scaler's present scale. */
static void resume_from_weights(struct lms *lms)
{
    const struct descent *descent = &lms->descent;
    /* A blow-up leaves NANs in the padding too. */
    memset(descent->weights, 0, descent_size(&lms->rule));
    for (size_t target = 0; target < descent->targets; target++) {
        float *seen = descent->weights + target * row_stride(lms->rule.features);
        const double *raw = map_row(lms->weights, target);
        double intercept = lms->weights->intercepts[target];
        for (size_t i = 0; i < descent->features; i++) {
            seen[i] = (float)(raw[i] / descent->scale[i]);
            intercept += (double)seen[i] * descent->scale[i] * descent->centre[i];
        }
        descent->lagging[target] = (struct lagging){.intercept = (float)intercept};
    }
    lms->progress.stale = false;
}

/* What was learned at a wrong scale must not be magnified. So a learned weight shrinks as its
 * feature's deviation grows, and the output at the features' mean stays as that mean moves. */
static void distrust_old_scale(struct lms *lms)
{
    const struct scaler *scaler = &lms->scaler;
    for (size_t target = 0; target < lms->rule.targets; target++) {
        double *raw = map_row(lms->weights, target);
        const double *anchor = map_row(lms->anchor, target);
        for (size_t i = 0; i < lms->rule.features; i++) {
            const double learned = raw[i] - anchor[i], scale = scaler->scale[i];
            const double kept =
                scale < lms->old_scale[i] ? learned * scale / lms->old_scale[i] : learned;
            raw[i] = anchor[i] + kept;
            lms->weights->intercepts[target] +=
                learned * lms->old_centre[i] - kept * scaler->centre[i];
        }
    }
}

static void rescale(struct lms *lms)
{
    struct scaler *scaler = &lms->scaler;
    if (!scaler->standardise) {
        scaler_rescale(scaler);
        return;
    }
    current_weights(lms);
    for (size_t i = 0; i < lms->rule.features; i++) {
        lms->old_scale[i] = scaler->scale[i];
        lms->old_centre[i] = scaler->centre[i];
    }
    scaler_rescale(scaler);
    if (scaler_is_young(scaler))
        distrust_old_scale(lms);
    resume_from_weights(lms);
}

static double typical_power(const struct lms *lms)
{
    return lms->scaler.progress.power + lms->descent.constant + LEAST_POWER;
}

static double step(const struct rule *rule)
{
    const struct lms *lms = lms_of(rule);
    const double paced = step_decay_step(&lms->progress.steps);
    const bool relative = lms->progress.automatic && !lms->normalised;
    return relative ? paced / typical_power(lms) : paced;
}

static struct gain_curve gain_curve(const struct lms *lms)
{
    const double size = step(&lms->rule), typical = typical_power(lms);
    const double outlier = fmin(OUTLIER_POWER * typical, FLT_MAX);
    /* A faint frame is mostly noise, which the textbook's NLMS magnifies and the automatic one
     * does not. */
    const double faint = lms->progress.automatic ? typical : FAINT_POWER * typical;
    if (lms->descent.mode == DESCENT_FLAT)
        return (struct gain_curve){size, 1, 1, INFINITY};
    if (lms->normalised)
        return (struct gain_curve){size, faint, outlier, outlier};
    if (size * typical >= 2) /* unstable on typical frames: let it be seen to blow up */
        return (struct gain_curve){size * typical, typical, typical, outlier};
    /* Above this power the step falls, so that it cannot overshoot by more than it corrects. */
    const double knee = fmin(fmax(1 / size, typical), outlier);
    return (struct gain_curve){size * knee, knee, outlier, outlier};
}

static void sample_frame(struct lms *lms, const float *features)
{
    struct scaler *scaler = &lms->scaler;
    if (!scaler_sample(scaler, features))
        return;
    rescale(lms);
    if (lms->progress.automatic && scaler_is_young(scaler))
        step_decay_restart(&lms->progress.steps);
    lms->descent.gain = gain_curve(lms);
    /* The first frame is its own mean, so a whole step centres the targets and nothing else. */
    const bool loaded = lms->anchor->intercepts[0] != 0;
    if (scaler->centred && scaler->progress.age == 0 && !loaded && step(&lms->rule) > 0)
        lms->descent.gain = (struct gain_curve){1, 1, 1, FLT_MAX};
}

static void learn(struct rule *rule, const struct batch *batch)
{
    struct lms *lms = lms_of(rule);
    struct scaler *scaler = &lms->scaler;
    lms->descent.symbols = batch->symbols;
    const bool scaled = lms->descent.mode != DESCENT_FLAT;
    for (size_t row = 0, count; row < batch->count; row += count) {
        if (scaled && scaler->progress.to_sample == 0)
            sample_frame(lms, batch->features + row * row_stride(rule->features));
        count = min_count(batch->count - row, step_decay_frames_left(&lms->progress.steps));
        if (scaled) {
            count = min_count(count, scaler->progress.to_sample);
            scaler_advance(scaler, count);
        }
        if (count > 1)
            lms->descent.learner->pairs(&lms->descent, batch, row, row + count - count % 2);
        if (count % 2)
            lms->descent.learner->one(&lms->descent, batch, row + count - 1);
        lms->progress.stale = true;
        if (step_decay_advance(&lms->progress.steps, count))
            lms->descent.gain = gain_curve(lms);
    }
}

static void predict(struct rule *rule, const struct batch *batch)
{
    linear_map_apply(current_weights(lms_of(rule)), batch->features, batch->count, batch->outputs);
}

static void get_weights(struct rule *rule, double *weights)
{
    linear_map_get(current_weights(lms_of(rule)), weights);
}

static void set_weights(struct rule *rule, const double *weights)
{
    struct lms *lms = lms_of(rule);
    linear_map_set(lms->weights, weights);
    linear_map_set(lms->anchor, weights);
    resume_from_weights(lms);
}

static void restart(struct rule *rule)
{
    struct lms *lms = lms_of(rule);
    step_decay_restart(&lms->progress.steps);
    lms->descent.gain = gain_curve(lms);
}

static void reset(struct rule *rule)
{
    struct lms *lms = lms_of(rule);
    scaler_reset(&lms->scaler);
    linear_map_clear(lms->weights);
    linear_map_clear(lms->anchor);
    resume_from_weights(lms);
    restart(rule);
}

static void copy_descent(struct descent *descent, const struct descent *from)
{
    const size_t row_size = row_stride(from->features) * sizeof(float);
    descent->mode = from->mode;
    descent->learner = from->learner;
    descent->gain = from->gain;
    memcpy(descent->weights, from->weights, from->targets * row_size);
    memcpy(descent->lagging, from->lagging, from->targets * sizeof *from->lagging);
    for (size_t k = 0; k < 2; k++)
        memcpy(descent->last[k], from->last[k], row_size);
}

static void copy(struct rule *rule, const struct rule *from)
{
    struct lms *lms = lms_of(rule);
    const struct lms *other = lms_of(from);
    scaler_copy(&lms->scaler, &other->scaler);
    map_assign(lms->weights, other->weights);
    map_assign(lms->anchor, other->anchor);
    copy_descent(&lms->descent, &other->descent);
    lms->progress = other->progress;
}

static void tune(struct rule *rule, const struct rule_settings *settings)
{
    struct lms *lms = lms_of(rule);
    step_decay_tune(&lms->progress.steps, settings);
    lms->progress.automatic = isnan(settings->step);
    lms->descent.mode = lms->scaler.standardise                      ? DESCENT_STANDARDISED
                        : lms->normalised || lms->progress.automatic ? DESCENT_RAW
                                                                     : DESCENT_FLAT;
    const struct descent_kernels *kernels = lms->scaler.kernels;
    lms->descent.learner =
        rule->targets > 1 ? &kernels->general : &kernels->one_target[lms->descent.mode];
    lms->descent.gain = gain_curve(lms);
}

static bool settled(const struct rule *rule)
{
    return step_decay_settled(&lms_of(rule)->progress.steps);
}

static void release(struct rule *rule)
{
    struct lms *lms = lms_of(rule);
    scaler_release(&lms->scaler);
    linear_map_free(lms->weights);
    linear_map_free(lms->anchor);
    free(lms->descent.weights);
    free(lms->descent.lagging);
    free(lms->old_scale);
    free(lms->old_centre);
    free(lms);
}

static struct descent descent_for(struct lms *lms, bool intercept)
{
    const size_t stride = row_stride(lms->rule.features), targets = lms->rule.targets;
    float *weights = memory_new(1, descent_size(&lms->rule));
    float *last = weights + targets * stride;
    return (struct descent){
        .features = lms->rule.features,
        .targets = targets,
        .constant = intercept,
        .scale = lms->scaler.scale,
        .centre = lms->scaler.centre,
        .weights = weights,
        .outliers = &lms->scaler.outliers,
        .lagging = NEW_ARRAY(struct lagging, targets),
        .last = {last, last + stride},
        .spare = {last + 2 * stride, last + 3 * stride},
    };
}

struct rule *lms_new(const struct rule_settings *settings, size_t features, size_t targets)
{
    static const struct rule_ops ops = {
        .learn = learn,
        .decides = true,
        .predict = predict,
        .get_weights = get_weights,
        .set_weights = set_weights,
        .restart = restart,
        .reset = reset,
        .copy = copy,
        .tune = tune,
        .step = step,
        .settled = settled,
        .free = release,
    };
    struct lms *lms = NEW(struct lms);
    lms->rule = (struct rule){&ops, features, targets};
    lms->normalised = settings->kind == RULE_NLMS;
    scaler_init(&lms->scaler, settings, features);
    lms->weights = linear_map_new(features, targets);
    lms->anchor = linear_map_new(features, targets);
    lms->descent = descent_for(lms, settings->intercept);
    lms->old_scale = NEW_ARRAY(double, features);
    lms->old_centre = NEW_ARRAY(double, features);
    tune(&lms->rule, settings);
    restart(&lms->rule);
    return &lms->rule;
}
