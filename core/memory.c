#include "core/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *memory_new(size_t count, size_t size)
{
    size_t bytes = 0;
    void *memory = NULL;
    if (__builtin_mul_overflow(count, size, &bytes) ||
        posix_memalign(&memory, CACHE_LINE, bytes ? bytes : 1) != 0) {
        fprintf(stderr, "out of memory: could not allocate %zu items of %zu bytes\n", count, size);
        _Exit(EXIT_FAILURE);
    }
    return memset(memory, 0, bytes);
}

void *memory_copy(const void *from, size_t count, size_t size)
{
    void *copy = memory_new(count, size);
    return count ? memcpy(copy, from, count * size) : copy;
}
