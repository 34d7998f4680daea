/* The one matrix product. Each element is summed in the same order however the work is cut. */
#include "core/ridge/matrix_simd.h"

#include <string.h>

#include "core/memory.h"
#include "core/simd/vector.h"

/* A tile's sums take three quarters of the registers. */
#define TILE_ROWS (VECTOR_REGISTERS / 4)
#define TILE_VECTORS 3
#define TILE_COLUMNS (TILE_VECTORS * DOUBLE_LANES)
#define LINE_DOUBLES (CACHE_LINE / sizeof(double))
/* A job's part of A stays in the second-level cache, and a strip of B in the first. */
#define JOB_ROWS 192
#define JOB_COLUMNS 1920
#define FEWEST_JOBS 8
/* Multiplications, below which other threads cost more than they give. */
#define SHARED_WORK 500000
/* Rows of A that are further apart than this come too slowly, so they are copied together. */
#define NEAR_STEP 256

typedef uint64_t vpair __attribute__((vector_size(VECTOR_BYTES)));

ALWAYS_INLINE vfloat pair_all(const double *from)
{
    uint64_t pair;
    memcpy(&pair, from, sizeof pair);
    return (vfloat)(pair + (vpair){0});
}

ALWAYS_INLINE vdouble join_pairs(vfloat pairs)
{
    float sums[FLOAT_LANES];
    vfloat_store(sums, vfloat_pair_sums(pairs, pairs));
    return vdouble_widen(sums);
}

/* `p` is the tile alone. */
ALWAYS_INLINE void multiply_tile(const struct product *p, const size_t vectors, const bool paired)
{
    const double *a = p->a, *b = p->b;
    double *c = p->c;
#pragma GCC unroll 8
    for (size_t i = 0; i < TILE_ROWS; i++)
        for (size_t j = 0; j < TILE_COLUMNS; j += LINE_DOUBLES)
            __builtin_prefetch(c + i * p->c_stride + j);
    vdouble sums[TILE_ROWS][TILE_VECTORS] = {0};
    vfloat pairs[TILE_ROWS][TILE_VECTORS] = {0};
#pragma GCC unroll 4
    for (size_t k = 0; k < p->depth; k++, a += p->a_step, b += p->b_stride) {
#pragma GCC unroll 8
        for (size_t i = 0; i < TILE_ROWS; i++) {
#pragma GCC unroll 3
            for (size_t j = 0; j < vectors; j++) {
                const vdouble right = vdouble_load(b + j * DOUBLE_LANES);
                if (paired)
                    pairs[i][j] =
                        vfloat_fma(pair_all(a + i * p->a_row), (vfloat)right, pairs[i][j]);
                else
                    sums[i][j] = vdouble_fma(vdouble_all(a[i * p->a_row]), right, sums[i][j]);
            }
        }
    }
    const vdouble sign = vdouble_all(p->sign);
#pragma GCC unroll 8
    for (size_t i = 0; i < TILE_ROWS; i++, c += p->c_stride) {
#pragma GCC unroll 3
        for (size_t j = 0; j < vectors; j++) {
            double *to = c + j * DOUBLE_LANES;
            const vdouble sum = paired ? join_pairs(pairs[i][j]) : sums[i][j];
            vdouble_store(to, vdouble_fma(sign, sum, vdouble_load(to)));
        }
    }
}

struct part {
    size_t top, bottom, left, right, first, depth;
};

/* `packed` is NULL, or the part's A as [tile][depth][TILE_ROWS]. */
ALWAYS_INLINE void multiply_strip(const struct product *p, const struct part *part, size_t left,
                                  const double *packed, const bool paired)
{
    const size_t right = min_count(left + TILE_COLUMNS, part->right);
    const size_t bottom = p->upper ? min_count(part->bottom, right) : part->bottom;
    const double *b = p->b + part->first * p->b_stride;
    size_t fetched = packed && right < part->right ? 0 : part->depth;
    for (size_t row = part->top; row < bottom; row += TILE_ROWS) {
        for (const size_t end = min_count(fetched + TILE_ROWS, part->depth); fetched < end;
             fetched++)
            for (size_t j = 0; j < TILE_COLUMNS; j += LINE_DOUBLES)
                __builtin_prefetch(b + fetched * p->b_stride + right + j, 0, 2);
        const size_t column = p->upper ? max_count(left, row) : left;
        const struct product tile = {
            .depth = part->depth,
            .sign = p->sign,
            .a = packed ? packed + (row - part->top) * part->depth
                        : p->a + row * p->a_row + part->first * p->a_step,
            .a_row = packed ? 1 : p->a_row,
            .a_step = packed ? TILE_ROWS : p->a_step,
            .b = b + column,
            .b_stride = p->b_stride,
            .c = p->c + row * p->c_stride + column,
            .c_stride = p->c_stride,
        };
        const size_t vectors = (right - column) / DOUBLE_LANES;
        if (vectors == 3)
            multiply_tile(&tile, 3, paired);
        else if (vectors == 2)
            multiply_tile(&tile, 2, paired);
        else
            multiply_tile(&tile, 1, paired);
    }
}

/* Not inlined, so that only large products need so much of the stack. */
NEVER_INLINE void multiply_packed(const struct product *p, const struct part *part)
{
    _Alignas(CACHE_LINE) double packed[JOB_ROWS * MATRIX_DEPTH];
    const size_t height = part->bottom - part->top, depth = part->depth, step = p->a_step;
    const double *a = p->a + part->first * step + part->top;
    for (size_t first = 0; first < depth; first += MATRIX_TILE)
        for (size_t row = 0; row < height; row += TILE_ROWS)
            for (size_t k = first; k < min_count(first + MATRIX_TILE, depth); k++) {
                __builtin_prefetch(a + (k + MATRIX_TILE) * step + row, 0, 2);
                memcpy(packed + row * depth + k * TILE_ROWS, a + k * step + row,
                       TILE_ROWS * sizeof *a);
            }
    for (size_t left = part->left; left < part->right; left += TILE_COLUMNS)
        if (p->paired)
            multiply_strip(p, part, left, packed, true);
        else
            multiply_strip(p, part, left, packed, false);
}

struct cut {
    const struct product *product;
    size_t rows, across; /* in a job; jobs side by side */
};

static void multiply_part(void *context, size_t index)
{
    const struct cut *cut = context;
    const struct product *p = cut->product;
    const size_t top = index / cut->across * cut->rows;
    const size_t start = (p->upper ? top : 0) + index % cut->across * JOB_COLUMNS;
    struct part part = {top, min_count(top + cut->rows, p->rows), start,
                        min_count(start + JOB_COLUMNS, p->columns)};
    for (; part.left < part.right && part.first < p->depth; part.first += MATRIX_DEPTH) {
        part.depth = min_count(MATRIX_DEPTH, p->depth - part.first);
        if (p->paired || (p->a_row == 1 && p->a_step > NEAR_STEP && p->rows > MATRIX_TILE))
            multiply_packed(p, &part);
        else
            for (size_t left = part.left; left < part.right; left += TILE_COLUMNS)
                multiply_strip(p, &part, left, NULL, false);
    }
}

static void multiply(const struct product *p, const struct jobs *jobs)
{
    if (!p->rows || !p->depth)
        return;
    if (p->rows * p->columns * p->depth < SHARED_WORK)
        jobs = NULL;
    const size_t share = jobs || p->a_step == 1 ? (p->rows - 1) / FEWEST_JOBS + 1 : p->rows;
    struct cut cut = {p, min_count(round_up(share, MATRIX_TILE), JOB_ROWS),
                      (p->columns - 1) / JOB_COLUMNS + 1};
    jobs_run(jobs, ((p->rows - 1) / cut.rows + 1) * cut.across, multiply_part, &cut);
}

const struct product_kernels SIMD_DEFINE(product_kernels) = {multiply};
