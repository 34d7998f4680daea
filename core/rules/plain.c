/* The rules as the textbooks write them, on raw states. */
#include "core/rules/plain.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/memory.h"

struct plain {
    struct rule rule;
    struct rule_settings settings;
    size_t size, doubles;
    uint64_t frames;
    double *weights, *x, *gain, *p;
};

#define PLAIN(pointer) CONTAINER_OF(pointer, struct plain, rule)

static double step(const struct rule *rule)
{
    const struct plain *self = PLAIN(rule);
    const struct rule_settings *s = &self->settings;
    const double floor = isnan(s->step_min) ? 0 : s->step_min;
    const uint64_t decays = self->frames / s->decay_every;
    return floor + ((isnan(s->step) ? 0.1 : s->step) - floor) *
                       pow(isnan(s->decay) ? 1 : s->decay, (double)decays);
}

static bool settled(const struct rule *rule)
{
    const struct rule_settings *s = &PLAIN(rule)->settings;
    return !(s->decay < 1) || step(rule) < 0.01 * s->step;
}

static double dot(const double *a, const double *b, size_t size)
{
    double sum = 0;
    for (size_t i = 0; i < size; i++)
        sum += a[i] * b[i];
    return sum;
}

/* Returns the factor that turns `gain` into the update for a unit error. */
static double find_gain(struct plain *self)
{
    const size_t n = self->size;
    if (self->settings.kind != RULE_RLS) {
        const bool normalise = self->settings.kind == RULE_NLMS || isnan(self->settings.step);
        memcpy(self->gain, self->x, n * sizeof *self->x);
        return step(&self->rule) / (normalise ? dot(self->x, self->x, n) + 1e-30 : 1);
    }
    for (size_t i = 0; i < n; i++)
        self->gain[i] = dot(self->p + i * n, self->x, n);
    const double factor = 1 / (self->settings.forgetting + dot(self->gain, self->x, n));
    const double growth = 1 / self->settings.forgetting;
    for (size_t i = 0; i < n; i++)
        for (size_t j = 0; j < n; j++)
            self->p[i * n + j] =
                (self->p[i * n + j] - self->gain[i] * self->gain[j] * factor) * growth;
    return factor;
}

static void run(struct rule *rule, const struct batch *batch, bool learning, bool deciding)
{
    struct plain *self = PLAIN(rule);
    for (size_t row = 0; row < batch->count; row++) {
        for (size_t i = 0; i < rule->features; i++)
            self->x[i] = batch->features[row * row_stride(rule->features) + i];
        self->x[rule->features] = self->settings.intercept;
        const double factor = learning ? find_gain(self) : 0;
        self->frames += learning;
        for (size_t t = 0; t < rule->targets; t++) {
            double *weights = self->weights + t * self->size;
            const double y = dot(weights, self->x, self->size);
            batch->outputs[row * rule->targets + t] = (float)y;
            if (!learning)
                continue;
            const double target = deciding ? fmax(-3, fmin(3, 2 * floor(y / 2) + 1))
                                           : batch->targets[row * rule->targets + t];
            for (size_t i = 0; i < self->size; i++)
                weights[i] += factor * (target - y) * self->gain[i];
        }
    }
}

static void learn(struct rule *rule, const struct batch *batch)
{
    run(rule, batch, true, false);
}

static void learn_decisions(struct rule *rule, const struct batch *batch)
{
    run(rule, batch, true, true);
}

static void predict(struct rule *rule, const struct batch *batch)
{
    run(rule, batch, false, false);
}

static void get_weights(struct rule *rule, double *weights)
{
    memcpy(weights, PLAIN(rule)->weights, rule->targets * PLAIN(rule)->size * sizeof *weights);
}

static void set_weights(struct rule *rule, const double *weights)
{
    memcpy(PLAIN(rule)->weights, weights, rule->targets * PLAIN(rule)->size * sizeof *weights);
}

static void restart(struct rule *rule)
{
    struct plain *self = PLAIN(rule);
    const size_t n = self->size;
    const double ridge = isnan(self->settings.ridge) ? 1e-6 : self->settings.ridge;
    self->frames = 0;
    if (self->settings.kind != RULE_RLS)
        return;
    memset(self->p, 0, n * n * sizeof *self->p);
    for (size_t i = 0; i < n; i++)
        self->p[i * n + i] = i < rule->features ? 1 / ridge : 1e6;
}

static void reset(struct rule *rule)
{
    memset(PLAIN(rule)->weights, 0, PLAIN(rule)->doubles * sizeof(double));
    restart(rule);
}

static void copy(struct rule *rule, const struct rule *from)
{
    memcpy(PLAIN(rule)->weights, PLAIN(from)->weights, PLAIN(rule)->doubles * sizeof(double));
    PLAIN(rule)->frames = PLAIN(from)->frames;
}

static void tune(struct rule *rule, const struct rule_settings *settings)
{
    PLAIN(rule)->settings = *settings;
}

static void release(struct rule *rule)
{
    free(PLAIN(rule)->weights);
    free(PLAIN(rule));
}

struct rule *plain_new(const struct rule_settings *settings, size_t features, size_t targets)
{
#define SHARED_OPS \
    .learn = learn, .learn_decisions = learn_decisions, .predict = predict, \
    .get_weights = get_weights, .set_weights = set_weights, .restart = restart, .reset = reset, \
    .copy = copy, .tune = tune, .free = release
    static const struct rule_ops rls_ops = {SHARED_OPS};
    static const struct rule_ops lms_ops = {SHARED_OPS, .step = step, .settled = settled};
    const bool rls = settings->kind == RULE_RLS;
    const size_t n = features + 1;
    struct plain *self = NEW(struct plain);
    self->rule = (struct rule){rls ? &rls_ops : &lms_ops, features, targets};
    self->settings = *settings;
    self->size = n;
    self->doubles = n * (targets + 2 + (rls ? n : 0));
    self->weights = NEW_ARRAY(double, self->doubles);
    self->x = self->weights + targets * n;
    self->gain = self->x + n;
    self->p = self->gain + n;
    restart(&self->rule);
    return &self->rule;
}
