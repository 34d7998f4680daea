/* The thread that does the readouts' slow work. */
#pragma once

#include "daemon/engine/experiment.h"

struct worker *worker_start(void);
/* Finishes the jobs that it has. */
void worker_stop(struct worker *worker);

/* For the learning thread. */
REALTIME void worker_submit(struct worker *worker, struct lane *lane, struct slow_job *job);
/* Sleeps until the job is done, or for a short while. */
REALTIME void worker_await(struct worker *worker, const struct slow_job *job);
