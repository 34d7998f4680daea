#include "tools/search/workers.h"

#include <pthread.h>

#include "core/memory.h"
#include "core/simd/isa.h"
#include "tools/search/search.h"

#define RANK_POLL_MICROSECONDS 250
#define WAIT_MICROSECONDS 100000
#define FOR_EVER (3650 * G_TIME_SPAN_DAY)

/* Not GAsyncQueue, since ThreadSanitizer cannot see GLib's locks. */
struct job_queue {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    GQueue jobs;
    bool closed;
};

struct workers {
    const struct search *search;
    pthread_t *threads;
    size_t thread_count;
    struct job_queue waiting, finished;
    size_t local_room;
    int rank_count;
    struct job **remote; /* what each rank is doing; the first stays empty */
};

/* NULL closes the queue. */
static void put(struct job_queue *queue, struct job *job)
{
    pthread_mutex_lock(&queue->lock);
    if (job)
        g_queue_push_tail(&queue->jobs, job);
    else
        queue->closed = true;
    pthread_cond_broadcast(&queue->changed);
    pthread_mutex_unlock(&queue->lock);
}

/* Gives NULL once the time is up or the queue is closed. */
static struct job *take(struct job_queue *queue, int64_t microseconds)
{
    const int64_t end = g_get_real_time() + microseconds;
    const struct timespec deadline = {end / G_USEC_PER_SEC, end % G_USEC_PER_SEC * 1000};
    pthread_mutex_lock(&queue->lock);
    while (queue->jobs.length == 0 && !queue->closed &&
           pthread_cond_timedwait(&queue->changed, &queue->lock, &deadline) == 0)
        continue;
    struct job *job = g_queue_pop_head(&queue->jobs);
    pthread_mutex_unlock(&queue->lock);
    return job;
}

static void *work(void *context)
{
    struct workers *workers = context;
    const struct search *search = workers->search;
    isa_flush_denormals();
    for (struct job *job; (job = take(&workers->waiting, FOR_EVER));) {
        if (!*search->stop)
            job->result =
                search->evaluator->evaluate(search, job->candidate, job->tuning, &job->error);
        put(&workers->finished, job);
    }
    return NULL;
}

struct workers *workers_new(const struct search *search, const struct ranks *ranks)
{
    const struct job_queue empty = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
    struct workers *workers = g_new(struct workers, 1);
    *workers = (struct workers){
        .search = search,
        .waiting = empty,
        .finished = empty,
        .rank_count = ranks->count,
        .remote = NEW_ARRAY(struct job *, ranks->count),
    };
    return workers;
}

bool workers_add_threads(struct workers *workers, size_t threads, struct error *error)
{
    workers->threads = g_new(pthread_t, threads);
    for (; workers->thread_count < threads; workers->thread_count++) {
        const int problem =
            pthread_create(&workers->threads[workers->thread_count], NULL, work, workers);
        if (problem)
            return error_runtime(error, "cannot start %zu workers: %s; lower --workers", threads,
                                 g_strerror(problem));
    }
    /* A job in the queue spares a thread the wait for the next, but could leave a rank idle. */
    workers->local_room = workers->rank_count == 1 && threads > 1 ? 2 * threads : threads;
    return true;
}

void workers_free(struct workers *workers)
{
    for (int rank = 1; rank < workers->rank_count; rank++)
        ranks_send(rank, json_null());
    put(&workers->waiting, NULL);
    for (size_t i = 0; i < workers->thread_count; i++)
        pthread_join(workers->threads[i], NULL);
    g_free(workers->threads);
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
        json_auto_t *message = json_pack("[O b]", job->candidate, job->tuning);
        ranks_send(rank, message);
    } else {
        workers->local_room--;
        put(&workers->waiting, job);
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
    struct job *job = take(&workers->finished, alone ? WAIT_MICROSECONDS : RANK_POLL_MICROSECONDS);
    workers->local_room += job != NULL;
    return job;
}

void workers_serve(const struct search *search)
{
    for (;;) {
        int leader;
        json_auto_t *message = ranks_poll(&leader);
        if (json_is_null(message))
            return;
        if (!message) {
            g_usleep(RANK_POLL_MICROSECONDS);
            continue;
        }
        struct error error;
        json_auto_t *result = search->evaluator->evaluate(
            search, json_array_get(message, 0), json_is_true(json_array_get(message, 1)), &error);
        ranks_send(leader, result ?: json_null());
    }
}
