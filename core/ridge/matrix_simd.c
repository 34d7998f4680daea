#include "core/ridge/matrix_simd.h"

#include <math.h>
#include <string.h>

#include "core/simd/vector.h"

/* A tile's sums take three quarters of the registers. */
#define TILE_ROWS (VECTOR_REGISTERS / 4)
#define TILE_VECTORS 3
/* So deep a strip of B stays in the first-level cache. */
#define STRIP_DEPTH 128
#define CHOLESKY_ROWS 64

/* c[i][j] += sign sum over k of a[i a_row + k a_step] b[k][j] */
struct product {
    size_t rows, columns, depth;
    bool upper; /* skip the tiles below the diagonal */
    double sign;
    const double *a;
    size_t a_row, a_step;
    const double *b;
    size_t b_stride;
    double *c;
    size_t c_stride;
};

ALWAYS_INLINE void multiply_tile(const struct product *p, size_t row, size_t column, size_t first,
                                 size_t depth, const size_t vectors)
{
    const size_t a_row = p->a_row, a_step = p->a_step, b_stride = p->b_stride;
    const double *a = p->a + row * a_row + first * a_step;
    const double *b = p->b + first * b_stride + column;
    vdouble sums[TILE_ROWS][TILE_VECTORS] = {0};
    for (size_t k = 0; k < depth; k++, a += a_step, b += b_stride) {
#pragma GCC unroll 8
        for (size_t i = 0; i < TILE_ROWS; i++) {
#pragma GCC unroll 3
            for (size_t j = 0; j < vectors; j++)
                sums[i][j] = vdouble_fma(vdouble_all(a[i * a_row]),
                                         vdouble_load(b + j * DOUBLE_LANES), sums[i][j]);
        }
    }
    const vdouble sign = vdouble_all(p->sign);
    const size_t c_stride = p->c_stride;
    double *c = p->c + row * c_stride + column;
#pragma GCC unroll 8
    for (size_t i = 0; i < TILE_ROWS; i++, c += c_stride) {
#pragma GCC unroll 3
        for (size_t j = 0; j < vectors; j++) {
            double *to = c + j * DOUBLE_LANES;
            vdouble_store(to, vdouble_fma(sign, sums[i][j], vdouble_load(to)));
        }
    }
}

static void multiply_strip(const struct product *p, size_t left, size_t first, size_t depth)
{
    const size_t right = min_count(left + TILE_VECTORS * DOUBLE_LANES, p->columns);
    const size_t rows = p->upper ? min_count(p->rows, right) : p->rows;
    for (size_t row = 0; row < rows; row += TILE_ROWS) {
        const size_t column = p->upper ? max_count(left, row) : left;
        const size_t vectors = (right - column) / DOUBLE_LANES;
        if (vectors == 3)
            multiply_tile(p, row, column, first, depth, 3);
        else if (vectors == 2)
            multiply_tile(p, row, column, first, depth, 2);
        else
            multiply_tile(p, row, column, first, depth, 1);
    }
}

static void multiply(const struct product *p)
{
    for (size_t first = 0; first < p->depth; first += STRIP_DEPTH)
        for (size_t left = 0; left < p->columns; left += TILE_VECTORS * DOUBLE_LANES)
            multiply_strip(p, left, first, min_count(STRIP_DEPTH, p->depth - first));
}

ALWAYS_INLINE void add_scaled(double *to, double scale, const double *from, size_t count)
{
    for (size_t i = 0; i < count; i += DOUBLE_LANES)
        vdouble_store(
            to + i, vdouble_fma(vdouble_all(scale), vdouble_load(from + i), vdouble_load(to + i)));
}

ALWAYS_INLINE void scale_row(double *row, double scale, size_t count)
{
    for (size_t i = 0; i < count; i += DOUBLE_LANES)
        vdouble_store(row + i, vdouble_load(row + i) * scale);
}

/* Adds the outer products of `count` rows, times `sign`, to `height` rows of m from `top` on. */
static void update_rows(const struct augmented *m, size_t top, size_t height, double sign,
                        const double *rows, size_t count)
{
    multiply(&(struct product){
        .rows = height,
        .columns = m->size + m->sides - top,
        .depth = count,
        .upper = true,
        .sign = sign,
        .a = rows + top,
        .a_row = 1,
        .a_step = m->stride,
        .b = rows + top,
        .b_stride = m->stride,
        .c = m->values + top * m->stride + top,
        .c_stride = m->stride,
    });
}

static void add_outer_products(const struct augmented *sum, const double *rows, size_t count)
{
    update_rows(sum, 0, sum->size, 1, rows, count);
}

static void combine(const struct augmented *out, const double *first, double sign,
                    const double *second, double scale, const double *v)
{
    const size_t columns = out->size + out->sides, stride = out->stride;
    double *values = out->values;
    for (size_t i = 0; i < out->size; i++) {
        const vdouble factor = vdouble_all(scale * v[i]);
        for (size_t j = i - i % MATRIX_TILE; j < columns; j += DOUBLE_LANES) {
            const size_t at = i * stride + j;
            const vdouble sum =
                vdouble_fma(vdouble_all(sign), vdouble_load(second + at), vdouble_load(first + at));
            vdouble_store(values + at, vdouble_fma(factor, vdouble_load(v + j), sum));
        }
    }
}

/* Finishes MATRIX_TILE rows of U, from which all earlier tiles have been subtracted. The diagonal
 * gets its reciprocal, which is 0 for an unknown that is left out. */
static void factor_tile(const struct augmented *m, size_t top, const double *least_pivot)
{
    const size_t width = m->size + m->sides - top;
    double *corner = m->values + top * m->stride + top;
    for (size_t i = 0; i < MATRIX_TILE; i++) {
        double *row = corner + i * m->stride;
        for (size_t k = 0; k < i; k++)
            add_scaled(row, -corner[k * m->stride + i], corner + k * m->stride, width);
        const double reciprocal = row[i] > least_pivot[top + i] ? 1 / sqrt(row[i]) : 0;
        scale_row(row, reciprocal, width);
        memset(row, 0, i * sizeof *row);
        row[i] = reciprocal;
    }
}

/* [A | B] becomes [U | Z], where U' U = A and U' Z = B. */
static void factor(const struct augmented *m, const double *least_pivot)
{
    for (size_t band = 0; band < m->size; band += CHOLESKY_ROWS) {
        const size_t height = min_count(CHOLESKY_ROWS, m->size - band);
        update_rows(m, band, height, -1, m->values, band);
        for (size_t top = band; top < band + height; top += MATRIX_TILE) {
            update_rows(m, top, MATRIX_TILE, -1, m->values + band * m->stride, top - band);
            factor_tile(m, top, least_pivot);
        }
    }
}

/* For a tile's rows: out = B - (the part of the triangle right of the tile) W. */
static void subtract_later_unknowns(const struct augmented *m, size_t top, const double *w,
                                    double *out)
{
    const size_t later = top + MATRIX_TILE;
    const double *rows = m->values + top * m->stride;
    for (size_t i = 0; i < MATRIX_TILE; i++)
        memcpy(out + i * m->sides, rows + i * m->stride + m->size, m->sides * sizeof *out);
    multiply(&(struct product){
        .rows = MATRIX_TILE,
        .columns = m->sides,
        .depth = m->size - later,
        .sign = -1,
        .a = rows + later,
        .a_row = m->stride,
        .a_step = 1,
        .b = w + later * m->sides,
        .b_stride = m->sides,
        .c = out,
        .c_stride = m->sides,
    });
}

/* The same for row i and the rest of its own tile. */
ALWAYS_INLINE void subtract_tile_unknowns(const struct augmented *m, size_t i, const double *w,
                                          double *out)
{
    for (size_t k = i + 1; k % MATRIX_TILE; k++)
        add_scaled(out, -m->values[i * m->stride + k], w + k * m->sides, m->sides);
}

static void solve(const struct augmented *system, const double *least_pivot, double *w)
{
    const size_t sides = system->sides;
    factor(system, least_pivot);
    for (size_t end = system->size; end > 0; end -= MATRIX_TILE) {
        const size_t top = end - MATRIX_TILE;
        subtract_later_unknowns(system, top, w, w + top * sides);
        for (size_t i = end; i-- > top;) {
            subtract_tile_unknowns(system, i, w, w + i * sides);
            scale_row(w + i * sides, system->values[i * system->stride + i], sides);
        }
    }
}

/* w' A w - 2 w' b = sum over i of w[i] (A[i][i] w[i] - 2 (b[i] - sum over k > i of A[i][k] w[k]))
 */
static void add_quadratic_forms(const struct augmented *system, const double *w, double *scratch,
                                double *sums)
{
    const size_t sides = system->sides;
    for (size_t i = 0; i < system->size; i++) {
        if (i % MATRIX_TILE == 0)
            subtract_later_unknowns(system, i, w, scratch);
        double *rest = scratch + i % MATRIX_TILE * sides;
        subtract_tile_unknowns(system, i, w, rest);
        const double diagonal = system->values[i * system->stride + i];
        for (size_t j = 0; j < sides; j += DOUBLE_LANES) {
            const vdouble weight = vdouble_load(w + i * sides + j);
            const vdouble slope = diagonal * weight - 2 * vdouble_load(rest + j);
            vdouble_store(sums + j, vdouble_fma(weight, slope, vdouble_load(sums + j)));
        }
    }
}

const struct matrix_kernels SIMD_DEFINE(matrix_kernels) = {add_outer_products, combine, solve,
                                                           add_quadratic_forms};
