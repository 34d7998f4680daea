/* Preloaded into the daemon to watch its real-time threads, whose names begin with "rt-".
 *
 * At exit it prints how often they and the others allocated, freed or locked. With SPY_HANG_FILE
 * set, the learning thread hangs for good once that file exists. */
#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

/* NOLINTBEGIN(bugprone-reserved-identifier): glibc's own allocator, under its other names */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *memory, size_t size);
void *__libc_memalign(size_t alignment, size_t size);
void __libc_free(void *memory);
/* NOLINTEND(bugprone-reserved-identifier) */

static _Atomic unsigned long calls[2]; /* by ordinary threads, and by real-time ones */

static bool thread_is(const char *prefix)
{
    char name[16] = "";
    prctl(PR_GET_NAME, name);
    return strncmp(name, prefix, strlen(prefix)) == 0;
}

static void count_call(void)
{
    calls[thread_is("rt-")]++;
}

void *malloc(size_t size)
{
    count_call();
    return __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    count_call();
    return __libc_calloc(count, size);
}

void *realloc(void *memory, size_t size)
{
    count_call();
    return __libc_realloc(memory, size);
}

int posix_memalign(void **memory, size_t alignment, size_t size)
{
    count_call();
    *memory = __libc_memalign(alignment, size);
    return !*memory;
}

void *aligned_alloc(size_t alignment, size_t size)
{
    count_call();
    return __libc_memalign(alignment, size);
}

void free(void *memory)
{
    if (memory)
        count_call();
    __libc_free(memory);
}

#define FORWARD(name) \
    static _Atomic(__typeof__(name) *) real; \
    if (!real) \
        real = (__typeof__(name) *)dlsym(RTLD_NEXT, #name); \
    count_call()

int pthread_mutex_lock(pthread_mutex_t *mutex)
{
    FORWARD(pthread_mutex_lock);
    return real(mutex);
}

/* GLib builds its locks on the kernel's futex, and not on those of pthreads. */
#define GLIB_LOCK(name) \
    void name(void *lock); \
    void name(void *lock) \
    { \
        FORWARD(name); \
        real(lock); \
    }

GLIB_LOCK(g_mutex_lock)
GLIB_LOCK(g_rec_mutex_lock)
GLIB_LOCK(g_rw_lock_reader_lock)
GLIB_LOCK(g_rw_lock_writer_lock)

static int (*real_ppoll)(struct pollfd *, nfds_t, const struct timespec *, const sigset_t *);

int ppoll(struct pollfd *descriptors, nfds_t count, const struct timespec *timeout,
          const sigset_t *mask)
{
    const char *file = getenv("SPY_HANG_FILE");
    if (file && thread_is("rt-learn") && unlink(file) == 0)
        for (;;)
            pause();
    return real_ppoll(descriptors, count, timeout, mask);
}

__attribute__((constructor)) static void begin(void)
{
    real_ppoll = (__typeof__(real_ppoll))dlsym(RTLD_NEXT, "ppoll");
}

__attribute__((destructor)) static void report(void)
{
    fprintf(stderr, "spy: ordinary %lu, real-time %lu\n", calls[0], calls[1]);
}
