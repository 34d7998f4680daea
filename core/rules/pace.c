#include "core/rules/pace.h"

#include <math.h>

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

bool pace_tune(struct pace *pace, const struct rule_settings *settings)
{
    const bool automatic = isnan(settings->step);
    const double start = given_or(settings->step, AUTOMATIC_START);
    const double fall = exp(-(double)settings->decay_every / AUTOMATIC_DECAY_FRAMES);
    const bool is_new = start != pace->start;
    pace->start = start;
    pace->floor = fmin(start, given_or(settings->step_min, automatic ? AUTOMATIC_FLOOR : 0));
    pace->decay = given_or(settings->decay, automatic || !isnan(settings->step_min) ? fall : 1);
    pace->every = settings->decay_every;
    pace->since_decay %= pace->every;
    if (is_new)
        pace_restart(pace);
    return is_new;
}

void pace_restart(struct pace *pace)
{
    pace->since_decay = 0;
    pace->left = 1;
}

void pace_decay(struct pace *pace)
{
    pace->since_decay = 0;
    pace->left = pace->left > FINISHED ? pace->left * pace->decay : 0;
}

bool pace_settled(const struct pace *pace)
{
    return pace->left <= SETTLED || pace->decay == 1 || pace->floor == pace->start;
}
