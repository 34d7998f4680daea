/* NARMA's equation, for the task and for a measured input:
 *
 *   y(n+1) = a y(n) + b y(n) [y(n) + ... + y(n-k+1)] + c u(n-k+1) u(n) + d
 */
#pragma once

#include "core/tasks/task.h"

#define NARMA_MAX_INPUT 0.5F

struct narma_equation {
    size_t order;
    double a, b, c, d;
    bool saturate;
};

struct narma_equation narma_equation_of(const struct narma_settings *settings);
/* Goes on from y[from] up to y[to]. Both series reach order - 1 steps further back. */
REALTIME void narma_run(const struct narma_equation *equation, const float *u, double *y,
                        size_t from, size_t to);
