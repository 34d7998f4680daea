/* A row of floats, kept exactly. Whole numbers that lie close together, as a camera's do,
 * take one or two bytes each. */
#pragma once

#include "core/memory.h"
#include "core/simd/isa.h"

struct packed_row {
    size_t count, width; /* bytes a value */
    int32_t least;
    _Alignas(CACHE_LINE) uint8_t bytes[]; /* so floats may be used where they lie */
};

struct packed_kernels {
    struct packed_row *(*pack)(const float *values, size_t count);
    void (*read)(const struct packed_row *row, size_t first, size_t count, float *values);
};

SIMD_DECLARE(struct packed_kernels, packed_kernels);

/* Release it with free(). */
static inline struct packed_row *packed_row_new(const float *values, size_t count)
{
    return SIMD_PICK(packed_kernels)->pack(values, count);
}

static inline void packed_row_read(const struct packed_row *row, size_t first, size_t count,
                                   float *values)
{
    SIMD_PICK(packed_kernels)->read(row, first, count, values);
}

static inline size_t packed_row_size(const struct packed_row *row)
{
    return sizeof *row + row->count * row->width;
}
