/* Recursive least squares. The factor does the arithmetic, and the prior keeps it well-posed. */
#include <stdlib.h>
#include <string.h>

#include "core/memory.h"
#include "core/rules/factor.h"
#include "core/rules/internal.h"

/* Weights that are set before any frame are better than what the first few frames would make of
 * them. So they stay in use while the factor learns from this many frames a feature. */
#define HELD_FRAMES_A_FEATURE 4

struct rls {
    struct rule rule;
    struct factor factor;
    struct prior prior;
    struct linear_map *weights;
    uint64_t held; /* frames for which `weights` still give the outputs */
    bool begun;    /* until the first frame, there are only the weights and the anchor */
    bool stale;    /* the factor has learned since `weights` were taken from it */
};

static void factor_init(struct factor *factor, size_t features, size_t targets)
{
    const struct factor_kernels *kernels = SIMD_PICK(factor_kernels);
    const size_t lanes = kernels->lanes, width = round_up(1 + features + targets, lanes);
    *factor = (struct factor){
        .kernels = kernels,
        .features = features,
        .targets = targets,
        .panels = features / lanes + 1,
        .vectors = width / lanes,
        .growth = 1,
        .rows = NEW_ARRAY(double, (width * (FACTOR_ROWS + 1))),
        .moves = NEW_ARRAY(double, (kernels->band * (FACTOR_ROWS + lanes) * 2 * lanes)),
        .column = NEW_ARRAY(double, width),
    };
    const size_t triangle = factor_tiles_before(factor, factor->panels) * lanes * lanes;
    factor->state_size = (triangle + 5 * width) * sizeof(double);
    factor->tiles = memory_new(1, factor->state_size);
    factor->uncertainty = factor->tiles + triangle;
    factor->ceiling = factor->uncertainty + width;
    factor->origin = factor->ceiling + width;
    factor->sums = factor->origin + width;
    factor->squares = factor->sums + width;
}

static void factor_release(struct factor *factor)
{
    free(factor->tiles);
    free(factor->rows);
    free(factor->moves);
    free(factor->column);
}

void factor_clear(struct factor *factor)
{
    memset(factor->tiles, 0, factor->state_size);
}

static void factor_copy(struct factor *factor, const struct factor *from)
{
    memcpy(factor->tiles, from->tiles, factor->state_size);
    factor->growth = from->growth;
}

static struct rls *rls_of(const struct rule *rule)
{
    return CONTAINER_OF(rule, struct rls, rule);
}

static void learn(struct rule *rule, const struct batch *batch)
{
    struct rls *rls = rls_of(rule);
    for (struct batch rest = *batch; rest.count;) {
        if (!rls->begun)
            prior_begin(&rls->prior, &rls->factor, rest.features);
        rls->begun = true;
        struct batch part = rest;
        if (rls->held)
            part.count = min_count(part.count, rls->held);
        part.count = prior_admit(&rls->prior, &rls->factor, &part);
        rls->factor.kernels->learn(&rls->factor, &part);
        if (rls->held) {
            linear_map_apply(rls->weights, part.features, part.count, part.outputs);
            rls->held -= part.count;
        }
        rls->stale = !rls->held;
        batch_advance(&rest, rule, part.count);
    }
}

static const struct linear_map *current_weights(struct rls *rls)
{
    if (rls->stale)
        rls->factor.kernels->get_weights(&rls->factor, rls->weights);
    rls->stale = false;
    return rls->weights;
}

static void predict(struct rule *rule, const struct batch *batch)
{
    linear_map_apply(current_weights(rls_of(rule)), batch->features, batch->count, batch->outputs);
}

static void conclude(struct rule *rule, uint64_t frame)
{
    struct rls *rls = rls_of(rule);
    (void)frame;
    rls->stale |= rls->held && rls->begun;
    rls->held = 0;
}

static void get_weights(struct rule *rule, double *weights)
{
    linear_map_get(current_weights(rls_of(rule)), weights);
}

static void set_weights(struct rule *rule, const double *weights)
{
    struct rls *rls = rls_of(rule);
    linear_map_set(rls->weights, weights);
    linear_map_set(rls->prior.anchor, weights);
    rls->stale = false;
    if (rls->begun)
        rls->factor.kernels->set_weights(&rls->factor, rls->weights);
    else
        rls->held = HELD_FRAMES_A_FEATURE * rule->features;
}

static void restart(struct rule *rule)
{
    struct rls *rls = rls_of(rule);
    map_assign(rls->prior.anchor, current_weights(rls));
    rls->prior.restarted = true;
    rls->begun = false;
    rls->held = 0;
}

static void reset(struct rule *rule)
{
    struct rls *rls = rls_of(rule);
    linear_map_clear(rls->weights);
    rls->stale = false;
    restart(rule);
    rls->prior.restarted = false;
}

static void copy(struct rule *rule, const struct rule *from)
{
    struct rls *rls = rls_of(rule);
    const struct rls *other = rls_of(from);
    factor_copy(&rls->factor, &other->factor);
    prior_copy(&rls->prior, &other->prior);
    map_assign(rls->weights, other->weights);
    rls->held = other->held;
    rls->begun = other->begun;
    rls->stale = other->stale;
}

static void tune(struct rule *rule, const struct rule_settings *settings)
{
    rls_of(rule)->factor.growth = 1 / settings->forgetting;
}

static void release(struct rule *rule)
{
    struct rls *rls = rls_of(rule);
    factor_release(&rls->factor);
    prior_release(&rls->prior);
    linear_map_free(rls->weights);
    free(rls);
}

struct rule *rls_new(const struct rule_settings *settings, size_t features, size_t targets)
{
    static const struct rule_ops ops = {
        .learn = learn,
        .decides = true,
        .predict = predict,
        .conclude = conclude,
        .get_weights = get_weights,
        .set_weights = set_weights,
        .restart = restart,
        .reset = reset,
        .copy = copy,
        .tune = tune,
        .free = release,
    };
    struct rls *rls = NEW(struct rls);
    rls->rule = (struct rule){&ops, features, targets};
    factor_init(&rls->factor, features, targets);
    prior_init(&rls->prior, settings, features, targets);
    rls->weights = linear_map_new(features, targets);
    tune(&rls->rule, settings);
    return &rls->rule;
}
