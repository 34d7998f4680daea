#pragma once

#include <stddef.h>

/* How the caller lends its threads: `run` does jobs 0 to count - 1, in any order, and returns when
 * all are done. Work is always cut into the same jobs, so the threads change no bit. */
struct jobs {
    void (*run)(const struct jobs *jobs, size_t count, void (*job)(void *context, size_t index),
                void *context);
};

/* How many it takes for `count` things, at `each` a job. */
static inline size_t jobs_for(size_t count, size_t each)
{
    return (count + each - 1) / each;
}

/* Without `jobs`, the calling thread does them all. */
static inline void jobs_run(const struct jobs *jobs, size_t count,
                            void (*job)(void *context, size_t index), void *context)
{
    if (jobs && count > 1)
        jobs->run(jobs, count, job, context);
    else
        for (size_t i = 0; i < count; i++)
            job(context, i);
}
