/* Small things that every part uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Marks a function of the real-time path: it never locks, allocates, logs or calls BLAS. */
#define REALTIME

/* A count that was left out or given as a word ("never", "auto"). For a real number that is NAN. */
#define COUNT_UNSET UINT64_MAX

#define LENGTH_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

/* Lists in settings belong to the configuration: copy what must outlive it. */
struct reals {
    size_t count;
    const double *values;
};

struct matrix {
    size_t rows, columns;
    const double *values; /* row by row */
};

struct texts {
    size_t count;
    const char *const *values;
};

static inline uint64_t min_count(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t max_count(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static inline size_t round_up(size_t value, size_t multiple)
{
    return (value + multiple - 1) / multiple * multiple;
}
