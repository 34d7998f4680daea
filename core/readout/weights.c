#include "core/readout/weights.h"

#include <stdio.h>
#include <string.h>

#include "core/memory.h"

#define DESCRIPTION_SIZE 100

size_t weights_size(const struct feature_layout *layout, size_t targets)
{
    return sizeof(struct weights) + targets * (feature_count(layout) + 1) * sizeof(double);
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
    snprintf(text, DESCRIPTION_SIZE, "%zu %s, history %zu, %s squares", layout->width,
             feature_source_name(layout->from), layout->history, layout->squares ? "with" : "no");
    return text;
}

bool weights_fit(const struct weights *weights, const struct weights *wanted, struct error *error)
{
    const struct feature_layout *a = &weights->layout, *b = &wanted->layout;
    char theirs[DESCRIPTION_SIZE], ours[DESCRIPTION_SIZE];
    if (a->from != b->from || a->width != b->width || a->history != b->history ||
        a->squares != b->squares)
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

const char *feature_source_name(enum feature_source from)
{
    return from == FROM_INPUTS ? "inputs" : from == FROM_LAYER ? "layer" : "states";
}

void features_build(const struct feature_layout *layout, const float *frames, size_t count,
                    float *features)
{
    const size_t linear = layout->width * layout->history;
    const size_t stride = row_stride(feature_count(layout));
    const float *oldest = frames - (layout->history - 1) * layout->width;
    for (size_t row = 0; row < count; row++, oldest += layout->width, features += stride) {
        memcpy(features, oldest, linear * sizeof *features);
        if (layout->squares)
            for (size_t i = 0; i < linear; i++)
                features[linear + i] = oldest[i] * oldest[i];
    }
}
