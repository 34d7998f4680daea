/* Threads to lend as `struct jobs`, for one caller at a time. They start when first needed, and
 * stay awake between runs that follow closely, so a run may be as short as some microseconds. */
#pragma once

#include "core/jobs.h"

/* `threads` counts the caller, and is cut to the cores that it may use. With one or none it gives
 * NULL, which jobs_run() takes. */
struct jobs *crew_new(const char *name, unsigned threads);
void crew_end(struct jobs **jobs);
#define crew_auto_t __attribute__((cleanup(crew_end))) struct jobs
