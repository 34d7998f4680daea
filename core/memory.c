#include "core/memory.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

void *memory_reserve(size_t count, size_t size)
{
    size_t bytes = 0;
    void *memory = NULL;
    const bool overflow = __builtin_mul_overflow(count, size, &bytes);
    const bool huge = bytes >= 2 * HUGE_PAGE;
    if (overflow ||
        posix_memalign(&memory, huge ? HUGE_PAGE : CACHE_LINE, bytes ? bytes : 1) != 0) {
        fprintf(stderr, "out of memory: could not allocate %zu items of %zu bytes\n", count, size);
        _Exit(EXIT_FAILURE);
    }
    if (huge) /* far fewer faults now, and fewer misses later */
        madvise(memory, bytes / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
    return memory;
}

void *memory_new(size_t count, size_t size)
{
    return memset(memory_reserve(count, size), 0, count * size);
}

void *memory_copy(const void *from, size_t count, size_t size)
{
    void *copy = memory_new(count, size);
    return count ? memcpy(copy, from, count * size) : copy;
}
