/* The analogue side of one real ADALM2000's output W1, as libm2k describes it. */
#pragma once

#include <stdbool.h>

struct analogue_output {
    bool on;
    double gain, offset; /* volts = gain * (the upper 12 bits + 0.5) + offset */
};

/* As its attributes and registers now stand. */
struct analogue_output adalm2000_output(const char *dac);
bool adalm2000_captures(void);
bool adalm2000_plays(const char *dac);
