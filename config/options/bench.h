/* A bench that another program works, in calls. */
#pragma once

#include <jansson.h>

#include "config/options/states.h"

struct bench_config {
    const char *endpoint;
    json_t *attributes;
    uint64_t frames, retries;
    double timeout;

    double rate; /* these are for samples */
    uint64_t channels;
    struct reals clip;

    uint64_t nodes, burst, repeats; /* and these for states */
    struct reals limits;
    struct states_config making;
};

extern const struct option_table bench_options;
