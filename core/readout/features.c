#include "core/readout/features.h"

#include <string.h>

const char *feature_source_name(enum feature_source from)
{
    return from == FROM_INPUTS ? "inputs" : "states";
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
