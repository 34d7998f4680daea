#include "core/rules/fixed.h"

#include <stdlib.h>
#include <string.h>

#include "core/memory.h"
#include "core/rules/internal.h"

struct fixed_lms {
    struct rule rule;
    const struct fixed_kernels *kernels;
    struct fixed_state state;
    struct step_decay
        steps; /* gives the settings and the frames; the step itself decays in integers */
    int16_t step;
};

static struct fixed_lms *fixed_of(const struct rule *rule)
{
    return CONTAINER_OF(rule, struct fixed_lms, rule);
}

/* The intercepts follow the weights in one allocation. */
static size_t weights_size(const struct rule *rule)
{
    return rule->targets * (row_stride(rule->features) + 1) * sizeof(int16_t);
}

/* Truncated, so unlike a float's this decay does reach its floor. */
static int16_t decayed_step(const struct fixed_lms *fixed)
{
    const int floor = fixed_from_real((float)fixed->steps.floor);
    const int decay = fixed_from_real((float)fixed->steps.decay);
    return (int16_t)(floor + ((decay * (fixed->step - floor)) >> FIXED_POINT_BITS));
}

static void learn(struct rule *rule, const struct batch *batch)
{
    struct fixed_lms *fixed = fixed_of(rule);
    for (struct batch rest = *batch; rest.count;) {
        struct batch part = rest;
        part.count = min_count(rest.count, step_decay_frames_left(&fixed->steps));
        fixed->kernels->run(&fixed->state, &part, fixed->step);
        if (step_decay_advance(&fixed->steps, part.count))
            fixed->step = decayed_step(fixed);
        batch_advance(&rest, rule, part.count);
    }
}

static void predict(struct rule *rule, const struct batch *batch)
{
    fixed_of(rule)->kernels->run(&fixed_of(rule)->state, batch, 0);
}

static int16_t *weight_at(const struct rule *rule, size_t target, size_t i)
{
    const struct fixed_state *state = &fixed_of(rule)->state;
    return i < rule->features ? &state->weights[target * row_stride(rule->features) + i]
                              : &state->intercepts[target];
}

static void get_weights(struct rule *rule, double *weights)
{
    for (size_t target = 0; target < rule->targets; target++)
        for (size_t i = 0; i <= rule->features; i++)
            *weights++ = (double)*weight_at(rule, target, i) / FIXED_ONE;
}

static void set_weights(struct rule *rule, const double *weights)
{
    for (size_t target = 0; target < rule->targets; target++)
        for (size_t i = 0; i <= rule->features; i++)
            *weight_at(rule, target, i) = fixed_from_real((float)*weights++);
}

static void restart(struct rule *rule)
{
    struct fixed_lms *fixed = fixed_of(rule);
    step_decay_restart(&fixed->steps);
    fixed->step = fixed_from_real((float)fixed->steps.start);
}

static void reset(struct rule *rule)
{
    memset(fixed_of(rule)->state.weights, 0, weights_size(rule));
    restart(rule);
}

static void copy(struct rule *rule, const struct rule *from)
{
    struct fixed_lms *fixed = fixed_of(rule);
    memcpy(fixed->state.weights, fixed_of(from)->state.weights, weights_size(rule));
    fixed->steps = fixed_of(from)->steps;
    fixed->step = fixed_of(from)->step;
}

static void tune(struct rule *rule, const struct rule_settings *settings)
{
    if (step_decay_tune(&fixed_of(rule)->steps, settings))
        restart(rule);
}

static double step(const struct rule *rule)
{
    return (double)fixed_of(rule)->step / FIXED_ONE;
}

static bool settled(const struct rule *rule)
{
    return decayed_step(fixed_of(rule)) == fixed_of(rule)->step;
}

static void release(struct rule *rule)
{
    struct fixed_lms *fixed = fixed_of(rule);
    free(fixed->state.weights);
    free(fixed->state.frame);
    free(fixed);
}

struct rule *fixed_lms_new(const struct rule_settings *settings, size_t features, size_t targets)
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
    struct fixed_lms *fixed = NEW(struct fixed_lms);
    fixed->rule = (struct rule){&ops, features, targets};
    fixed->kernels = SIMD_PICK(fixed_kernels);
    int16_t *weights = memory_new(1, weights_size(&fixed->rule));
    fixed->state = (struct fixed_state){
        .features = features,
        .targets = targets,
        .constant = settings->intercept ? FIXED_ONE : 0,
        .weights = weights,
        .intercepts = weights + targets * row_stride(features),
        .frame = NEW_ARRAY(int16_t, row_stride(features)),
    };
    tune(&fixed->rule, settings);
    return &fixed->rule;
}
