#include "daemon/pipeline/worker.h"

#include <stdlib.h>

#include "daemon/sync/bell.h"
#include "daemon/sync/fifo.h"
#include "drivers/clock.h"
#include "drivers/thread.h"

/* A readout has a job or two under way at most. */
#define MAX_JOBS (8 * MAX_LANES)

struct worker {
    struct fifo fifo;
    struct {
        struct lane *lane;
        struct slow_job *job;
    } jobs[MAX_JOBS];
    struct bell submitted, finished;
    _Atomic bool stopping;
    pthread_t thread;
};

static void *work(void *argument)
{
    struct worker *worker = argument;
    while (!worker->stopping || fifo_used(&worker->fifo)) {
        BELL_SLEEP_UNLESS(&worker->submitted, worker->stopping || fifo_used(&worker->fifo),
                          60 * SECOND);
        if (fifo_used(&worker->fifo)) {
            const size_t index = fifo_read_index(&worker->fifo);
            struct slow_job *job = worker->jobs[index].job;
            job->run(job);
            job->done = true;
            worker->jobs[index].lane->jobs--;
            fifo_consume(&worker->fifo, 1);
            bell_ring(&worker->finished);
        }
    }
    return NULL;
}

struct worker *worker_start(void)
{
    struct worker *worker = NEW(struct worker);
    worker->fifo.size = MAX_JOBS;
    bell_init(&worker->submitted);
    bell_init(&worker->finished);
    worker->thread = thread_start("solver", work, worker);
    return worker;
}

void worker_stop(struct worker *worker)
{
    worker->stopping = true;
    bell_ring(&worker->submitted);
    pthread_join(worker->thread, NULL);
    bell_destroy(&worker->submitted);
    bell_destroy(&worker->finished);
    free(worker);
}

void worker_submit(struct worker *worker, struct lane *lane, struct slow_job *job)
{
    while (!fifo_room(&worker->fifo))
        BELL_SLEEP_UNLESS(&worker->finished, fifo_room(&worker->fifo), SECOND);
    const size_t index = fifo_write_index(&worker->fifo);
    worker->jobs[index].lane = lane;
    worker->jobs[index].job = job;
    lane->jobs++;
    fifo_produce(&worker->fifo, 1);
    bell_ring(&worker->submitted);
}

void worker_await(struct worker *worker, const struct slow_job *job)
{
    BELL_SLEEP_UNLESS(&worker->finished, job->done, 100 * MILLISECOND);
}
