/* Chaotic systems, integrated a frame at a time. */
#pragma once

#include "core/random.h"
#include "core/tasks/task.h"

#define MAX_FLOW_DIMENSIONS 3
#define MACKEY_GLASS_STEP 0.1

/* Release it with free(). */
struct flow {
    size_t dimensions;
    float low, high; /* of every output */
    /* Goes to a random point of the attractor. */
    REALTIME void (*restart)(struct flow *flow, struct random stream);
    REALTIME void (*next)(struct flow *flow, double *outputs);
};

struct flow *mackey_glass_new(const struct signal_settings *settings);
struct flow *lorenz_new(const struct signal_settings *settings);
