#include "daemon/pipeline/worker.h"

#include <stdlib.h>

#include "daemon/sync/fifo.h"
#include "drivers/os/clock.h"
#include "drivers/os/process.h"
#include "drivers/os/wakeup.h"

/* A readout has a job or two under way at most. */
#define MAX_JOBS (8 * MAX_LANES)

struct worker {
    struct fifo fifo;
    struct {
        struct lane *lane;
        struct slow_job *job;
    } jobs[MAX_JOBS];
    struct wakeup submitted, finished;
    _Atomic bool stopping;
    pthread_t thread;
};

static void *work(void *argument)
{
    struct worker *worker = argument;
    while (!worker->stopping || fifo_used(&worker->fifo)) {
        WAKEUP_SLEEP_UNLESS(&worker->submitted, worker->stopping || fifo_used(&worker->fifo),
                            60 * SECOND);
        if (fifo_used(&worker->fifo)) {
            const size_t index = fifo_read_index(&worker->fifo);
            struct slow_job *job = worker->jobs[index].job;
            job->run(job);
            job->done = true;
            worker->jobs[index].lane->jobs--;
            fifo_consume(&worker->fifo, 1);
            wakeup_signal(&worker->finished);
        }
    }
    return NULL;
}

struct worker *worker_start(void)
{
    struct worker *worker = NEW(struct worker);
    worker->fifo.size = MAX_JOBS;
    wakeup_init(&worker->submitted);
    wakeup_init(&worker->finished);
    worker->thread = thread_start("solver", work, worker);
    return worker;
}

void worker_stop(struct worker *worker)
{
    worker->stopping = true;
    wakeup_signal(&worker->submitted);
    pthread_join(worker->thread, NULL);
    wakeup_destroy(&worker->submitted);
    wakeup_destroy(&worker->finished);
    free(worker);
}

void worker_submit(struct worker *worker, struct lane *lane, struct slow_job *job)
{
    while (!fifo_room(&worker->fifo))
        WAKEUP_SLEEP_UNLESS(&worker->finished, fifo_room(&worker->fifo), SECOND);
    const size_t index = fifo_write_index(&worker->fifo);
    worker->jobs[index].lane = lane;
    worker->jobs[index].job = job;
    lane->jobs++;
    fifo_produce(&worker->fifo, 1);
    wakeup_signal(&worker->submitted);
}

void worker_await(struct worker *worker, const struct slow_job *job)
{
    WAKEUP_SLEEP_UNLESS(&worker->finished, job->done, 100 * MILLISECOND);
}
