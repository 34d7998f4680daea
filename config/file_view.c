#include "config/file_view.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "core/memory.h"

#define LEAST_FILE_BYTES (1 << 20)
#define WINDOW_BYTES ((size_t)2 * HUGE_PAGE)
#define MAX_VIEWS 64

struct file_view {
    _Atomic(char *) window;
    _Atomic size_t size;
    _Atomic bool taken, torn;
    int descriptor;
    uint64_t offset, end; /* of the window, and of the bytes last given */
};

/* In a fixed place, where a signal's handler can search them. */
static struct file_view views[MAX_VIEWS];
static struct sigaction usual;

/* A page that the file no longer has raises SIGBUS. Any other cause is left to strike again. */
static void replace_with_zeros(int number, siginfo_t *fault, void *context)
{
    (void)context;
    for (struct file_view *view = views; fault->si_code > 0 && view < views + MAX_VIEWS; view++) {
        char *window = view->window;
        if (window && (uintptr_t)fault->si_addr - (uintptr_t)window < view->size &&
            mmap(window, view->size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) ==
                window) {
            view->torn = true;
            return;
        }
    }
    sigaction(number, &usual, NULL);
    if (fault->si_code <= 0) /* it was sent */
        raise(number);
}

static void catch_faults(void)
{
    sigaction(SIGBUS,
              &(struct sigaction){.sa_sigaction = replace_with_zeros, .sa_flags = SA_SIGINFO},
              &usual);
}

static void unmap(struct file_view *view)
{
    char *window = atomic_exchange(&view->window, NULL);
    if (window)
        munmap(window, view->size);
}

static bool map(struct file_view *view, uint64_t offset, size_t size)
{
    unmap(view);
    view->offset = offset / HUGE_PAGE * HUGE_PAGE;
    view->size = round_up(offset - view->offset + size, HUGE_PAGE) + WINDOW_BYTES;
    char *window =
        mmap(NULL, view->size, PROT_READ, MAP_SHARED, view->descriptor, (off_t)view->offset);
    if (window == MAP_FAILED)
        return false;
    madvise(window, view->size, MADV_SEQUENTIAL);
    view->window = window;
    return true;
}

static uint64_t size_of(int descriptor)
{
    struct stat file;
    return fstat(descriptor, &file) == 0 && S_ISREG(file.st_mode) ? (uint64_t)file.st_size : 0;
}

struct file_view *file_view_new(int descriptor)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (size_of(descriptor) < LEAST_FILE_BYTES)
        return NULL;
    pthread_once(&once, catch_faults);
    for (struct file_view *view = views; view < views + MAX_VIEWS; view++) {
        if (atomic_exchange(&view->taken, true))
            continue;
        view->descriptor = descriptor;
        view->torn = false;
        view->end = 0;
        if (map(view, 0, 0))
            return view;
        file_view_free(view);
        break;
    }
    return NULL;
}

void file_view_free(struct file_view *view)
{
    if (!view)
        return;
    unmap(view);
    view->taken = false;
}

const char *file_view_at(struct file_view *view, uint64_t offset, size_t *size)
{
    const uint64_t has = size_of(view->descriptor);
    if (view->torn || has < view->end) {
        view->torn = true;
        return NULL;
    }
    *size = min_count(*size, has - min_count(has, offset));
    view->end = offset + *size;
    const bool within =
        view->window && offset >= view->offset && view->end <= view->offset + view->size;
    return within || map(view, offset, *size) ? view->window + (offset - view->offset) : NULL;
}

/* The rest of a page in which the file now ends turns to zeros without a signal. */
bool file_view_held(const struct file_view *view)
{
    return !view->torn && size_of(view->descriptor) >= view->end;
}
