#pragma once

#include <pthread.h>

#include "config/options/run.h"

/* Priority, pinning and locked memory, as far as we are allowed; what is refused is logged once. */
void realtime_apply(const struct realtime_config *config, const pthread_t *threads, size_t count);
