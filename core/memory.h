#pragma once

#include <stddef.h>

#define CACHE_LINE 64
#define HUGE_PAGE (2 << 20)

/* Zeroed, aligned for any vector and already paged in, so that the real-time path takes no faults.
 * Release it with free(). Sizes are bounded by the option tables; running out ends the process. */
__attribute__((malloc, returns_nonnull)) void *memory_new(size_t count, size_t size);
/* The same, but neither zeroed nor paged in: for room that may never be used. */
__attribute__((malloc, returns_nonnull)) void *memory_reserve(size_t count, size_t size);
__attribute__((malloc, returns_nonnull)) void *memory_copy(const void *from, size_t count,
                                                           size_t size);

#define NEW(type) ((type *)memory_new(1, sizeof(type)))
#define NEW_ARRAY(type, count) ((type *)memory_new((count), sizeof(type)))
