/* Times our code beside its peers in one run, and prints the ratios. */
#pragma once

#include "core/basics.h"

struct contender {
    const char *name;
    void (*run)(void *context); /* does the same `items` of work at every call */
    void *context;
};

/* The first contender is ours. They take turns, and each keeps its best time. Prints nanoseconds an
 * item for each, and returns how many times faster we are than the fastest peer. */
double bench_compare(const char *title, size_t items, double target_ratio,
                     const struct contender *contenders, size_t count);

double bench_seconds(void);
/* Honours RESERVOIRD_ISA, flushes denormals and keeps OpenBLAS to one thread. */
void bench_start(void);
