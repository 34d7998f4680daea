#include "drivers/os/crew.h"

#include <sched.h>
#include <stdatomic.h>

#include "drivers/os/clock.h"
#include "drivers/os/process.h"

/* Waking a thread takes about as long as this. */
#define AWAKE_NANOSECONDS 200000

struct crew {
    struct jobs jobs;
    const char *name;
    pthread_t *helpers;
    size_t most, started;
    pthread_mutex_t lock;
    pthread_cond_t changed;

    /* These three stand still while any job is unfinished. */
    void (*job)(void *context, size_t index);
    void *context;
    size_t count;
    _Atomic size_t untaken, unfinished;
    _Atomic bool dismissed;
};

static bool is_wanted(const struct crew *crew)
{
    return crew->untaken || crew->dismissed;
}

static bool is_done(const struct crew *crew)
{
    return !crew->unfinished;
}

static void await(struct crew *crew, bool (*holds)(const struct crew *crew))
{
    for (const int64_t end = monotonic_ns() + AWAKE_NANOSECONDS; monotonic_ns() < end;) {
        if (holds(crew))
            return;
        sched_yield();
    }
    pthread_mutex_lock(&crew->lock);
    while (!holds(crew))
        pthread_cond_wait(&crew->changed, &crew->lock);
    pthread_mutex_unlock(&crew->lock);
}

static void announce(struct crew *crew)
{
    pthread_mutex_lock(&crew->lock);
    pthread_cond_broadcast(&crew->changed);
    pthread_mutex_unlock(&crew->lock);
}

static void take_jobs(struct crew *crew)
{
    for (size_t left; (left = crew->untaken);) {
        if (!atomic_compare_exchange_weak(&crew->untaken, &left, left - 1))
            continue;
        crew->job(crew->context, crew->count - left);
        if (--crew->unfinished == 0)
            announce(crew);
    }
}

static void *help(void *context)
{
    struct crew *crew = context;
    while (!crew->dismissed) {
        take_jobs(crew);
        await(crew, is_wanted);
    }
    return NULL;
}

/* The caller works too, and never waits for a helper that has taken nothing. */
static void run(const struct jobs *jobs, size_t count, void (*job)(void *, size_t), void *context)
{
    struct crew *crew = CONTAINER_OF(jobs, struct crew, jobs);
    crew->job = job;
    crew->context = context;
    crew->count = count;
    crew->unfinished = count;
    crew->untaken = count;
    announce(crew);
    while (crew->started < crew->most && crew->started + 1 < count)
        crew->helpers[crew->started++] = thread_start(crew->name, help, crew);
    take_jobs(crew);
    await(crew, is_done);
}

struct jobs *crew_new(const char *name, unsigned threads)
{
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        threads = MIN(threads, (unsigned)CPU_COUNT(&allowed));
    if (threads < 2)
        return NULL;
    struct crew *crew = g_new(struct crew, 1);
    *crew = (struct crew){{run},
                          name,
                          g_new(pthread_t, threads - 1),
                          threads - 1,
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .changed = PTHREAD_COND_INITIALIZER};
    return &crew->jobs;
}

void crew_end(struct jobs **jobs)
{
    if (!*jobs)
        return;
    struct crew *crew = CONTAINER_OF(*jobs, struct crew, jobs);
    crew->dismissed = true;
    announce(crew);
    for (size_t i = 0; i < crew->started; i++)
        pthread_join(crew->helpers[i], NULL);
    g_free(crew->helpers);
    g_free(crew);
}
