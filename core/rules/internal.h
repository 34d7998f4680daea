/* What the rules in this folder share. */
#pragma once

#include "core/ridge/gram.h"
#include "core/rules/rule.h"

struct rule *lms_new(const struct rule_settings *settings, size_t features, size_t targets);
struct rule *fixed_lms_new(const struct rule_settings *settings, size_t features, size_t targets);
struct rule *rls_new(const struct rule_settings *settings, size_t features, size_t targets);
struct rule *analogue_rule_new(size_t features, const struct host *host);
/* An error starts with the key at fault. */
struct rule *ridge_rule_new(const struct rule_settings *settings, size_t features, size_t targets,
                            const struct host *host, struct error *error);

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

/* The schedule of a gradient rule's step. Every `every` frames:
 *
 *   step = floor + decay (step - floor) */

struct step_decay {
    double start, floor, decay;
    uint64_t every;
    uint64_t since_decay; /* frames */
    double left;          /* the part of start - floor that has not decayed yet */
};

/* Keeps its place in the schedule, unless the starting step is a new one; then it returns true. */
REALTIME bool step_decay_tune(struct step_decay *steps, const struct rule_settings *settings);
REALTIME void step_decay_restart(struct step_decay *steps);
REALTIME void step_decay_apply(struct step_decay *steps);
REALTIME bool step_decay_settled(const struct step_decay *steps);

static inline double step_decay_step(const struct step_decay *steps)
{
    return steps->floor + steps->left * (steps->start - steps->floor);
}

static inline uint64_t step_decay_frames_left(const struct step_decay *steps)
{
    return steps->every - steps->since_decay;
}

/* Takes no more frames than step_decay_frames_left(). Returns whether the step has just decayed. */
REALTIME static inline bool step_decay_advance(struct step_decay *steps, uint64_t frames)
{
    steps->since_decay += frames;
    if (steps->since_decay < steps->every)
        return false;
    step_decay_apply(steps);
    return true;
}
