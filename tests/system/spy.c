/* Preloaded into the daemon to watch its real-time threads, whose names begin with "rt-".
 *
 * At exit it prints how often they and the others allocated or locked. With SPY_HANG_FILE set, the
 * learning thread hangs for good once that file exists. */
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

int pthread_mutex_lock(pthread_mutex_t *mutex)
{
    static _Atomic(int (*)(pthread_mutex_t *)) real;
    if (!real)
        real = (int (*)(pthread_mutex_t *))dlsym(RTLD_NEXT, "pthread_mutex_lock");
    count_call();
    return real(mutex);
}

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
