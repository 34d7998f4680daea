#include "tools/search/workers.h"

#include <glib.h>

#include "core/memory.h"
#include "core/simd/isa.h"

#define RANK_POLL_MICROSECONDS 250
#define WAIT_MICROSECONDS 100000

struct workers {
    struct evaluator *evaluator;
    GThreadPool *pool;
    GAsyncQueue *finished;
    size_t local_room;
    int rank_count;
    struct job **remote; /* what each rank is doing; the first stays empty */
};

static void work(void *job_pointer, void *workers_pointer)
{
    struct job *job = job_pointer;
    const struct workers *workers = workers_pointer;
    struct evaluator *evaluator = workers->evaluator;
    isa_flush_denormals();
    if (!*evaluator->stop)
        job->result = evaluator->ops->evaluate(evaluator, job->candidate, &job->error);
    g_async_queue_push(workers->finished, job);
}

struct workers *workers_new(struct evaluator *evaluator, size_t threads, const struct ranks *ranks)
{
    struct workers *workers = g_new(struct workers, 1);
    *workers = (struct workers){
        .evaluator = evaluator,
        .pool = g_thread_pool_new(work, workers, (int)threads, true, NULL),
        .finished = g_async_queue_new(),
        /* A job in the queue spares a thread the wait for the next, but could leave a rank idle. */
        .local_room = ranks->count == 1 && threads > 1 ? 2 * threads : threads,
        .rank_count = ranks->count,
        .remote = NEW_ARRAY(struct job *, ranks->count),
    };
    return workers;
}

void workers_free(struct workers *workers)
{
    for (int rank = 1; rank < workers->rank_count; rank++)
        ranks_send(rank, json_null());
    g_thread_pool_free(workers->pool, false, true);
    g_async_queue_unref(workers->finished);
    free(workers->remote);
    g_free(workers);
}

/* 0 if there is none. */
static int idle_rank(const struct workers *workers)
{
    int rank = workers->rank_count - 1;
    while (workers->remote[rank])
        rank--;
    return rank;
}

bool workers_have_room(const struct workers *workers)
{
    return workers->local_room > 0 || idle_rank(workers) != 0;
}

void workers_start(struct workers *workers, struct job *job)
{
    const int rank = idle_rank(workers);
    if (rank != 0) {
        workers->remote[rank] = job;
        ranks_send(rank, job->candidate);
    } else {
        workers->local_room--;
        g_thread_pool_push(workers->pool, job, NULL);
    }
}

struct job *workers_collect(struct workers *workers)
{
    const bool alone = workers->rank_count == 1;
    int rank;
    json_t *reply = alone ? NULL : ranks_poll(&rank);
    if (reply) {
        struct job *job = g_steal_pointer(&workers->remote[rank]);
        job->result = json_is_null(reply) ? NULL : reply;
        error_runtime(&job->error, "rank %d was interrupted", rank);
        return job;
    }
    struct job *job = g_async_queue_timeout_pop(workers->finished,
                                                alone ? WAIT_MICROSECONDS : RANK_POLL_MICROSECONDS);
    workers->local_room += job != NULL;
    return job;
}

void workers_serve(struct evaluator *evaluator)
{
    for (;;) {
        int leader;
        json_auto_t *candidate = ranks_poll(&leader);
        if (json_is_null(candidate))
            return;
        if (!candidate) {
            g_usleep(RANK_POLL_MICROSECONDS);
            continue;
        }
        struct error error;
        json_auto_t *result = evaluator->ops->evaluate(evaluator, candidate, &error);
        ranks_send(leader, result ?: json_null());
    }
}
