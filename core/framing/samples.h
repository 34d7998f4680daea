/* A stretch of one ADC channel, as the instrument delivered it. */
#pragma once

#include "core/basics.h"

enum sample_type {
    SAMPLE_FLOAT32,
    SAMPLE_INT16,
};

struct samples {
    enum sample_type type;
    size_t count;
    const void *values;
    const void *marker;        /* a second channel of the same type and length, or NULL */
    double scale, offset;      /* volts = value * scale + offset */
    float clip_low, clip_high; /* values at or past these are clipped; infinite if unknown */
    /* Samples known to be missing just before these; COUNT_UNSET after a break of unknown length.
     */
    uint64_t lost;
    bool stale; /* taken before the latest change to the hardware */
};
