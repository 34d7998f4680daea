#pragma once

#include <stddef.h>

/* How the caller lends its threads: `run` does jobs 0 to count - 1, in any order, and returns when
 * all are done. Work is always cut into the same jobs, so the threads change no bit. */
struct jobs {
    void (*run)(const struct jobs *jobs, size_t count, void (*job)(void *context, size_t index),
                void *context);
};
