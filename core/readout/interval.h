#pragma once

#include "core/basics.h"

struct interval {
    double low, high;
};

/* The two-sided 95% Clopper-Pearson interval for the rate behind `errors` in `trials` > 0. */
struct interval error_rate_interval(uint64_t errors, uint64_t trials);
