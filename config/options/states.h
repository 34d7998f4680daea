/* How measured rows become states, for files, streams and benches alike. */
#pragma once

#include "config/option.h"

struct states_config {
    struct reals image, roi, binning;
    struct reals offset;
};

/* The first of a camera's keys that is given, or NULL. */
static inline const char *camera_key(const struct states_config *config)
{
    return config->roi.count       ? "roi"
           : config->binning.count ? "binning"
           : config->image.count   ? "image"
                                   : NULL;
}

extern const struct option_table states_options;
