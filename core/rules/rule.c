#include "core/rules/rule.h"

#include <math.h>

#include "core/rules/fixed.h"
#include "core/rules/internal.h"

struct rule_settings rule_defaults(enum rule_kind kind)
{
    return (struct rule_settings){
        .kind = kind,
        .intercept = true,
        .standardise = true,
        .ridge = NAN,
        .forgetting = 1,
        .step = NAN,
        .step_min = NAN,
        .decay = NAN,
        .decay_every = 100,
    };
}

static bool check_fixed_point(const struct rule_settings *settings, struct error *error)
{
    if (settings->standardise)
        return error_input(error, "fixed_point: works on the raw states; add standardise: false");
    if (!(settings->step >= 1.0 / FIXED_ONE && settings->step <= (double)INT16_MAX / FIXED_ONE))
        return error_input(error, "step: fixed_point needs a step from 0.0005 to 15, such as 0.4");
    if (settings->decay < 1 && fixed_from_real((float)settings->decay) == FIXED_ONE)
        return error_input(error, "decay: rounds to 1 in fixed point; use 0.9995 or less, and a "
                                  "larger decay_every");
    return true;
}

bool rule_check(const struct rule_settings *settings, struct error *error)
{
    if (settings->kind != RULE_LMS && settings->kind != RULE_NLMS)
        return true;
    if (settings->step_min > settings->step)
        return error_input(error, "step_min: must not exceed step, which is %g", settings->step);
    if (isnan(settings->step) && !isnan(settings->step_min))
        return error_input(error,
                           "step_min: needs a step to fall from; give one, or leave both out");
    return settings->kind != RULE_LMS || !settings->fixed_point ||
           check_fixed_point(settings, error);
}

struct rule *rule_new(const struct rule_settings *settings, size_t features, size_t targets,
                      const struct host *host, struct error *error)
{
    if (!rule_check(settings, error))
        return NULL;
    if (settings->kind == RULE_RIDGE)
        return ridge_rule_new(settings, features, targets, host, error);
    if (settings->kind == RULE_ANALOGUE)
        return analogue_rule_new(features, host);
    if (settings->kind == RULE_RLS)
        return rls_new(settings, features, targets);
    if (settings->kind == RULE_LMS && settings->fixed_point)
        return fixed_lms_new(settings, features, targets);
    return lms_new(settings, features, targets);
}

/* Automatic steps are parts of the step that would cancel a typical frame's error. */
#define AUTOMATIC_START 0.5
#define AUTOMATIC_FLOOR 0.02
#define AUTOMATIC_DECAY_FRAMES 4000.0

/* A geometric decay never reaches its floor. */
#define SETTLED 0.05
#define FINISHED 1e-12

static double given_or(double value, double fallback)
{
    return isnan(value) ? fallback : value;
}

bool step_decay_tune(struct step_decay *steps, const struct rule_settings *settings)
{
    const bool automatic = isnan(settings->step);
    const double start = given_or(settings->step, AUTOMATIC_START);
    const double fall = exp(-(double)settings->decay_every / AUTOMATIC_DECAY_FRAMES);
    const bool is_new = start != steps->start;
    steps->start = start;
    steps->floor = fmin(start, given_or(settings->step_min, automatic ? AUTOMATIC_FLOOR : 0));
    steps->decay = given_or(settings->decay, automatic || !isnan(settings->step_min) ? fall : 1);
    steps->every = settings->decay_every;
    steps->since_decay %= steps->every;
    if (is_new)
        step_decay_restart(steps);
    return is_new;
}

void step_decay_restart(struct step_decay *steps)
{
    steps->since_decay = 0;
    steps->left = 1;
}

void step_decay_apply(struct step_decay *steps)
{
    steps->since_decay = 0;
    steps->left = steps->left > FINISHED ? steps->left * steps->decay : 0;
}

bool step_decay_settled(const struct step_decay *steps)
{
    return steps->left <= SETTLED || steps->decay == 1 || steps->floor == steps->start;
}
