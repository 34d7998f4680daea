#include "core/readout/weights.h"

#include <stdio.h>
#include <string.h>

#include "core/memory.h"

#define DESCRIPTION_SIZE 160

size_t weights_size(const struct feature_layout *layout, size_t targets)
{
    return sizeof(struct weights) + targets * (feature_count(layout) + 1) * sizeof(double) +
           (layout->parts ? sizeof(struct trial_marks) : 0);
}

size_t weights_used(const struct weights *weights)
{
    const struct trial_marks *marks = weights_marks(weights);
    return weights_size(&weights->layout, weights->targets) -
           (marks ? (MAX_TRIAL_MARKS - marks->count) * sizeof *marks->values : 0);
}

struct weights *weights_new(const struct feature_layout *layout, size_t targets)
{
    struct weights *weights = memory_new(1, weights_size(layout, targets));
    weights->layout = *layout;
    weights->targets = targets;
    for (size_t i = 0; i < targets; i++)
        weights->columns[i] = (uint16_t)i;
    return weights;
}

static const char *describe(const struct feature_layout *layout, char text[DESCRIPTION_SIZE])
{
    char pool[DESCRIPTION_SIZE / 2] = "";
    if (layout->parts)
        snprintf(pool, sizeof pool, ", labelled trials with pool %s, parts %zu",
                 pooling_name(layout->pooling), layout->parts);
    snprintf(text, DESCRIPTION_SIZE, "%zu %s, history %zu, %s squares%s", layout->width,
             feature_source_name(layout->from), layout->history, layout->squares ? "with" : "no",
             pool);
    return text;
}

bool weights_fit(const struct weights *weights, const struct weights *wanted, struct error *error)
{
    const struct feature_layout *a = &weights->layout, *b = &wanted->layout;
    char theirs[DESCRIPTION_SIZE], ours[DESCRIPTION_SIZE];
    if (weights->classes != wanted->classes)
        return error_input(error, "the weights are for %s; %s",
                           !weights->classes  ? "numbers, but the data has labels"
                           : !wanted->classes ? "classes, but the targets are numbers"
                                              : "other classes than the running readout's",
                           weights->classes && wanted->classes
                               ? "name them as its `weights` instead"
                               : "configure the data as it was in training");
    if (a->from != b->from || a->width != b->width || a->history != b->history ||
        a->squares != b->squares || a->pooling != b->pooling || a->parts != b->parts)
        return error_input(error,
                           "the weights are for %s, but the readout has %s; configure it as it "
                           "was trained",
                           describe(a, theirs), describe(b, ours));
    if (weights->targets != wanted->targets)
        return error_input(error,
                           "the weights are for %zu targets, but the readout has %zu; configure "
                           "it as it was trained",
                           weights->targets, wanted->targets);
    for (size_t i = 0; i < weights->targets; i++)
        if (weights->columns[i] != wanted->columns[i])
            return error_input(error,
                               "the weights are for target %u where the readout has target %u; "
                               "give it the `targets` that it was trained with",
                               weights->columns[i], wanted->columns[i]);
    return true;
}

const char *pooling_name(enum pooling pooling)
{
    return (const char *[]){
        [POOL_MEAN] = "mean", [POOL_VOTE] = "vote", [POOL_LAST] = "last"}[pooling];
}

const char *feature_source_name(enum feature_source from)
{
    return from == FROM_INPUTS ? "inputs" : from == FROM_LAYER ? "layer" : "states";
}

void features_build(const struct feature_layout *layout, const float *frames, size_t count,
                    float *features)
{
    const size_t linear = layout->width * layout->history;
    const size_t stride = row_stride(frame_features(layout));
    const float *oldest = frames - (layout->history - 1) * layout->width;
    for (size_t row = 0; row < count; row++, oldest += layout->width, features += stride) {
        memcpy(features, oldest, linear * sizeof *features);
        if (layout->squares)
            for (size_t i = 0; i < linear; i++)
                features[linear + i] = oldest[i] * oldest[i];
    }
}
