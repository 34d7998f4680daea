#pragma once

#include "core/basics.h"

#define MAX_CAPACITY_DEGREE 12
#define MAX_CAPACITY_DELAY 10000
#define MAX_CAPACITY_TARGETS 1000000

/* Which polynomials of the input are tried. */
struct capacity_settings {
    uint64_t degree;
    struct reals delays; /* the longest at each degree, the last for all above; none: chosen */
    uint64_t targets;    /* about how many, where the delays are chosen */
};
