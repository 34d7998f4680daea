/* What follows from a readout's settings and the shape of the frames. */
#include <math.h>
#include <stdlib.h>

#include "core/readout/readout.h"

/* Features times targets. A readout holds several copies, in float64. */
#define MAX_WEIGHTS 4000000

/* The matrix of RLS then takes 400 MB, and thrice that on a source that may slip. */
#define MAX_RLS_FEATURES 10000

#define BASELINE_TAPS 32
#define BASELINE_FEATURES 256
#define BASELINE_FORGETTING 0.998 /* any faster would be unfair to so many taps */

static bool check_features(const struct feature_layout *layout, enum rule_kind rule, size_t targets,
                           struct error *error)
{
    const size_t features = feature_count(layout);
    if (!layout->width)
        return error_input(error, "from: the source has no %s", feature_source_name(layout->from));
    if (features > MAX_FEATURES && layout->parts > 1)
        return error_input(error,
                           "parts: %zu of them make %zu features, and the limit is %d; take fewer",
                           layout->parts, features, MAX_FEATURES);
    if (features > MAX_FEATURES)
        return error_input(error,
                           "history: %zu frames of %zu %s%s make %zu features, and the limit is "
                           "%d; shorten the history",
                           layout->history, layout->width, feature_source_name(layout->from),
                           layout->squares ? " and their squares" : "", features, MAX_FEATURES);
    if (rule == RULE_RLS && features > MAX_RLS_FEATURES)
        return error_input(error,
                           "rule: rls takes at most %d features, and this readout has %zu; use "
                           "fewer past frames, or the rule nlms",
                           MAX_RLS_FEATURES, features);
    if (features * targets > MAX_WEIGHTS)
        return error_input(error,
                           "targets: %zu targets on %zu features make more than %d weights; take "
                           "fewer of either",
                           targets, features, MAX_WEIGHTS);
    return true;
}

static bool check_targets(const struct reals *targets, size_t available, struct error *error)
{
    bool taken[MAX_TARGETS] = {0};
    for (size_t i = 0; i < targets->count; i++) {
        const double column = targets->values[i];
        if (column < 0 || column >= (double)available || column != floor(column))
            return error_input(error, "targets: there is no target %g; they count from 0 to %zu",
                               column, available - 1);
        if (taken[(size_t)column])
            return error_input(error, "targets: %g is listed twice; list it once", column);
        taken[(size_t)column] = true;
    }
    return true;
}

static size_t target_count(const struct readout_settings *settings, const struct frame_shape *shape)
{
    return settings->targets.count ? settings->targets.count : shape->targets;
}

static bool check_layer(const struct readout_settings *settings, const struct frame_shape *shape,
                        struct error *error)
{
    if (!shape->layer)
        return error_input(
            error, "rule: analogue needs a layer's measured output; use a simulated reservoir, a "
                   "bench, or an instrument with source.output, from the start of the run");
    if (settings->from != FROM_STATES || settings->history > 1 || settings->squares ||
        shape->classes)
        return error_input(error, "rule: an analogue layer only sums the present states; remove "
                                  "from, history, squares and any label");
    if (settings->lag_choice == LAG_AUTO)
        return error_input(error, "lag: a layer cannot learn from frames that have passed, so no "
                                  "lag can be sought; give one");
    return target_count(settings, shape) <= 1 ||
           error_input(error,
                       "targets: a layer has one output; choose its target, as in targets: [0]");
}

static bool check_classes(const struct readout_settings *settings, const struct frame_shape *shape,
                          const struct texts *classes, struct error *error)
{
    if (!(classes && shape->trials) && (settings->pool != POOL_MEAN || settings->parts > 1))
        return error_input(error, "%s: is for labelled trials; name the data's %s, or remove this",
                           settings->parts > 1 ? "parts" : "pool", classes ? "`trial`" : "`label`");
    if (classes && settings->targets.count)
        return error_input(error, "targets: a classifier learns all its classes; remove this");
    if (classes && shape->trials && settings->lag_choice == LAG_AUTO)
        return error_input(error, "lag: a label holds for a whole trial, so there is no lag to "
                                  "find; remove `lag: auto` and fit.max_lag");
    for (size_t i = 0; shape->classes && i < shape->classes->count; i++)
        if (texts_find(classes, shape->classes->values[i]) == classes->count)
            return error_input(error,
                               "weights: they know no class \"%.100s\", which the data has; name "
                               "its classes as in training, or train again",
                               shape->classes->values[i]);
    return true;
}

struct weights *readout_describe(const struct readout_settings *settings,
                                 const struct frame_shape *shape, struct error *error)
{
    const struct texts *classes = settings->classes ?: shape->classes;
    const bool layer = settings->rule.kind == RULE_ANALOGUE;
    if (layer && !check_layer(settings, shape, error))
        return NULL;
    const struct feature_layout layout = {
        layer ? FROM_LAYER : settings->from,
        settings->from == FROM_INPUTS ? shape->inputs : shape->nodes + layer,
        max_count(settings->history, 1),
        settings->squares,
        settings->pool,
        classes && shape->trials ? max_count(settings->parts, 1) : 0};
    /* Without any targets there is still an output, for loaded weights to drive. */
    const size_t targets = classes ? classes->count : max_count(target_count(settings, shape), 1);
    if (settings->lag_choice == LAG_AUTO && shape_is_timely(shape)) {
        error_input(error,
                    "lag: the task is to %s the input, and a late answer would be one to an easier "
                    "task, so no lag can be sought; remove `lag: auto` and fit.max_lag, or give "
                    "the bench's known delay as the lag",
                    shape->target_kind == TARGETS_PREDICTED ? "predict" : "recall");
        return NULL;
    }
    if (!check_classes(settings, shape, classes, error) ||
        !check_targets(&settings->targets, shape->targets ? shape->targets : MAX_TARGETS, error) ||
        !check_features(&layout, settings->rule.kind, targets, error))
        return NULL;
    struct weights *weights = weights_new(&layout, targets);
    for (size_t i = 0; i < settings->targets.count; i++)
        weights->columns[i] = (uint16_t)settings->targets.values[i];
    weights->classes = classes;
    weights->lag = settings->lag_choice == LAG_AUTO ? LAG_UNKNOWN : settings->lag;
    weights->fixed_point = settings->rule.fixed_point;
    return weights;
}

/* Enough to reach past the lag, and past the last target if each is one more frame of memory. */
static size_t baseline_taps(const struct readout_settings *first, const struct frame_shape *shape)
{
    const size_t lag = first->lag > 0 ? first->lag : 0;
    const size_t reach = lag + max_count(BASELINE_TAPS / 2, shape->targets + 1);
    const size_t taps = max_count(max_count(BASELINE_TAPS, reach), first->history);
    return min_count(taps, BASELINE_FEATURES / shape->inputs);
}

/* Least squares. Ridge costs a fraction of RLS, which would dwarf a readout by gradient descent;
 * but only RLS can forget, and learn from decisions. */
static struct rule_settings baseline_rule(const struct readout_settings *first)
{
    if (first->rule.kind != RULE_RLS && !pilots_are_on(&first->pilots))
        return rule_defaults(RULE_RIDGE);
    struct rule_settings rule = rule_defaults(RULE_RLS);
    rule.forgetting =
        fmax(first->rule.kind == RULE_RLS ? first->rule.forgetting : 0, BASELINE_FORGETTING);
    return rule;
}

bool readout_baseline_settings(const struct readout_settings *first,
                               const struct frame_shape *shape, struct readout_settings *baseline)
{
    if (!shape->inputs || !shape->targets)
        return false;
    *baseline = *first;
    baseline->from = FROM_INPUTS;
    baseline->weights = NULL;
    if (shape->classes)
        return true;
    baseline->rule = baseline_rule(first);
    baseline->history = baseline_taps(first, shape);
    baseline->squares = false;
    return true;
}
