/* What lies between the rig's DAC and its ADC. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "converter.h"

#define LONGEST_DELAY 1024

enum physics_kind {
    PHYSICS_TABLE,   /* the ADC reads rows of codes from a file, round and round */
    PHYSICS_RING,    /* a channel for each node of a sine ring, and the last wired to the DAC */
    PHYSICS_OPTICAL, /* a Mach-Zehnder modulator in a delay loop, seen on every channel */
    PHYSICS_LAYER, /* the same, but the second channels are the weights and the output of a layer */
};

struct physics {
    enum physics_kind kind;
    const int64_t *table;
    size_t table_size;

    double level, weight; /* of the DAC's first channel and its last, in [-1, 1] */
    double sum;           /* on the layer's capacitor */
    double nodes[MOST_VALUES], wrapped;
    double loop[LONGEST_DELAY], light;
    size_t loop_at, delay; /* in samples of the DAC */
    double full_scale;     /* codes for a signal of 1 */
};

/* At each tick of the DAC's clock, whether or not it had a new sample. */
void physics_drive(struct physics *physics);
/* At each tick of the ADC's: a code for each voltage. */
void physics_sample(struct physics *physics, uint64_t tick, size_t voltages, int64_t *codes);
