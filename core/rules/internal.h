/* What the rules in this folder share. */
#pragma once

#include "core/ridge/linear_map.h"
#include "core/rules/rule.h"

struct rule *lms_new(const struct rule_settings *settings, size_t features, size_t targets);
struct rule *fixed_lms_new(const struct rule_settings *settings, size_t features, size_t targets);
struct rule *rls_new(const struct rule_settings *settings, size_t features, size_t targets);

/* Inside this folder, a batch without targets is to be learned from its own decisions. */
static inline void learn_decisions(struct rule *rule, const struct batch *batch)
{
    struct batch decided = *batch;
    decided.targets = NULL;
    rule->ops->learn(rule, &decided);
}

static inline void batch_advance(struct batch *batch, const struct rule *rule, size_t frames)
{
    batch->first += frames;
    batch->count -= frames;
    batch->features += frames * row_stride(rule->features);
    batch->outputs += frames * rule->targets;
    if (batch->targets)
        batch->targets += frames * rule->targets;
}

static inline double *map_row(const struct linear_map *map, size_t target)
{
    return map->weights + target * row_stride(map->features);
}

static inline void map_assign(struct linear_map *map, const struct linear_map *from)
{
    linear_map_copy(map, 0, from, 0, from->targets);
}

/* An output midway between two symbols counts as the upper one. */
static inline float nearest_symbol(float output)
{
    return (float)(2 * ((output >= -2) + (output >= 0) + (output >= 2)) - 3);
}
