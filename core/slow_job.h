/* Work too slow for the real-time path, such as a matrix solve. */
#pragma once

#include "core/basics.h"

/* Frames between two looks at a job that is late. */
#define POLL_SPACING 16

struct slow_job {
    void (*run)(struct slow_job *job); /* may allocate and call BLAS */
    _Atomic bool done;
};

/* Whoever runs the pipeline decides where a job runs and when its result counts. A source that can
 * wait makes `ready` wait, so the result takes effect at the first frame asked about; a live one
 * does not. Ask only at frames that do not depend on the block size. */
struct slow_worker {
    void (*start)(void *context, struct slow_job *job);
    bool (*ready)(void *context, struct slow_job *job, uint64_t frame);
    void *context;
};

/* A worker with no `start` runs the job on the spot. */
REALTIME static inline void slow_job_start(const struct slow_worker *worker, struct slow_job *job)
{
    job->done = false;
    if (worker->start) {
        worker->start(worker->context, job);
    } else {
        job->run(job);
        job->done = true;
    }
}

REALTIME static inline bool slow_job_ready(const struct slow_worker *worker, struct slow_job *job,
                                           uint64_t frame)
{
    return !worker->start || worker->ready(worker->context, job, frame);
}
