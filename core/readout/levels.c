/* Where states ride on large levels, a rule learns from their variations about those. Weights come
 * and go for the states as they were measured, so that they suit a run with other levels. */
#include <string.h>

#include "core/readout/internal.h"

bool readout_sheds_levels(const struct readout_settings *settings)
{
    const struct rule_settings *rule = &settings->rule;
    return settings->from == FROM_STATES && rule->kind != RULE_ANALOGUE && rule->intercept &&
           (rule->standardise || rule->kind == RULE_RIDGE) && !rule->fixed_point;
}

/* From the weights of f(x), those of f(x + sign * level). */
static void shift(const struct readout *readout, double sign, double *values)
{
    const struct feature_layout *layout = &readout->description->layout;
    const size_t linear = layout->width * layout->history, features = feature_count(layout);
    for (size_t target = 0; target < readout->description->targets; target++) {
        double *row = values + target * (features + 1);
        for (double *part = row; part < row + features; part += frame_features(layout)) {
            for (size_t i = 0; i < linear; i++) {
                const double by = sign * readout->levels[i % layout->width];
                const double square = layout->squares ? part[linear + i] : 0;
                row[features] += (part[i] + square * by) * by;
                part[i] += 2 * square * by;
            }
        }
    }
}

/* A rule may round what it is given, so that is kept until the levels are known. */
void levels_set_weights(struct readout *readout, const double *values)
{
    double *given = readout->description->values;
    if (readout->levels)
        values = memmove(given, values, weights_count(readout->description) * sizeof *given);
    if (readout->levelled)
        shift(readout, 1, given);
    readout->rule->ops->set_weights(readout->rule, values);
}

void levels_get_weights(struct readout *readout, double *values)
{
    const struct weights *given = readout->description;
    if (readout->levels && !readout->levelled && !readout->seen && readout->has_weights)
        memcpy(values, given->values, weights_count(given) * sizeof *values);
    else
        readout->rule->ops->get_weights(readout->rule, values);
    if (readout->levelled)
        shift(readout, -1, values);
}

const struct block *levels_shed(struct readout *readout, const struct block *block)
{
    if (!readout->levels || !block->levels || !block->count)
        return block;
    if (!readout->levelled) {
        memcpy(readout->levels, block->levels, block->shape.nodes * sizeof *block->levels);
        readout->levelled = true;
        if (readout->has_weights) {
            levels_set_weights(readout, readout->description->values);
            guard_trust(&readout->guard);
            readout->progress.changes++;
            rewind_forget(readout);
        }
    }
    readout->varying = *block;
    readout->varying.states = block->variations;
    return &readout->varying;
}
