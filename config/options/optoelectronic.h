#pragma once

#include "config/option.h"
#include "core/framing/optoelectronic.h"

struct optoelectronic_config {
    struct optoelectronic_settings bench;
    uint64_t nodes; /* COUNT_UNSET: the drive's */
    double latency;
};

extern const struct option_table optoelectronic_options;
