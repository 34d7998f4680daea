#include "core/ridge/matrix_simd.h"

#include <math.h>
#include <string.h>

#include "core/simd/vector.h"

/* Rows of the factor that are finished together. */
#define BAND MATRIX_DEPTH
/* What one job takes of a pass over the matrix, and of a band. */
#define JOB_ROWS 32
#define JOB_COLUMNS 96

static void multiply(const struct product *product, const struct jobs *jobs)
{
    SIMD_DEFINE(product_kernels).multiply(product, jobs);
}

static double *at(const struct augmented *m, size_t row, size_t column)
{
    return m->values + row * m->stride + column;
}

static void run_parts(const struct augmented *m, size_t length, size_t each,
                      void (*job)(void *context, size_t index), void *context)
{
    jobs_run(m->size > BAND ? m->jobs : NULL, jobs_for(length, each), job, context);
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

/* Adds the outer products of `count` rows, times `sign`, to the part of m that begins on the
 * diagonal at `top`. */
static void update(const struct augmented *m, size_t top, size_t height, size_t right, double sign,
                   const double *rows, size_t count)
{
    multiply(&(struct product){height, right - top, count, true, sign, rows + top, 1, m->stride,
                               rows + top, m->stride, at(m, top, top), m->stride},
             m->jobs);
}

static void add_outer_products(const struct augmented *sum, const double *rows, size_t count)
{
    update(sum, 0, sum->size, sum->size + sum->sides, 1, rows, count);
}

struct combination {
    const struct augmented *out;
    const double *first, *second, *v;
    double sign, scale;
};

static void combine_rows(void *context, size_t index)
{
    const struct combination c = *(struct combination *)context;
    const struct augmented out = *c.out;
    for (size_t i = index * JOB_ROWS; i < min_count((index + 1) * JOB_ROWS, out.size); i++) {
        const vdouble factor = vdouble_all(c.scale * c.v[i]);
        for (size_t j = i - i % MATRIX_TILE; j < out.size + out.sides; j += DOUBLE_LANES) {
            const size_t place = i * out.stride + j;
            const vdouble sum = vdouble_fma(vdouble_all(c.sign), vdouble_load(c.second + place),
                                            vdouble_load(c.first + place));
            vdouble_store(out.values + place, vdouble_fma(factor, vdouble_load(c.v + j), sum));
        }
    }
}

static void combine(const struct augmented *out, const double *first, double sign,
                    const double *second, double scale, const double *v)
{
    run_parts(out, out->size, JOB_ROWS, combine_rows,
              &(struct combination){out, first, second, v, sign, scale});
}

/* Rows of the factor U, from which all earlier bands have been subtracted. */
struct band {
    const struct augmented *m;
    size_t top, bottom;
};

static struct band band_at(const struct augmented *m, size_t top)
{
    return (struct band){m, top, min_count(top + BAND, m->size)};
}

/* Finishes the band's square on the diagonal. */
static void factor_corner(const struct band *band, const double *least_pivot)
{
    const struct augmented *m = band->m;
    for (size_t top = band->top; top < band->bottom; top += MATRIX_TILE) {
        const size_t width = band->bottom - top;
        update(m, top, MATRIX_TILE, band->bottom, -1, at(m, band->top, 0), top - band->top);
        for (size_t i = 0; i < MATRIX_TILE; i++) {
            double *row = at(m, top + i, top);
            for (size_t k = top; k < top + i; k++)
                add_scaled(row, -*at(m, k, top + i), at(m, k, top), width);
            const double reciprocal = row[i] > least_pivot[top + i] ? 1 / sqrt(row[i]) : 0;
            scale_row(row, reciprocal, width);
            memset(row, 0, i * sizeof *row);
            row[i] = reciprocal;
        }
    }
}

/* Solves (that square)' Z = Z in place. Z has a row for each of the band's. */
static void substitute_down(const struct band *band, double *z, size_t stride, size_t width)
{
    const struct augmented *m = band->m;
    for (size_t top = band->top; top < band->bottom; top += MATRIX_TILE) {
        double *tile = z + (top - band->top) * stride;
        multiply(&(struct product){MATRIX_TILE, width, top - band->top, false, -1,
                                   at(m, band->top, top), 1, m->stride, z, stride, tile, stride},
                 NULL);
        for (size_t j = 0; j < width; j += DOUBLE_LANES) {
            vdouble done[MATRIX_TILE];
#pragma GCC unroll 8
            for (size_t i = 0; i < MATRIX_TILE; i++) {
                vdouble sum = vdouble_load(tile + i * stride + j);
#pragma GCC unroll 8
                for (size_t k = 0; k < i; k++)
                    sum = vdouble_fma(vdouble_all(-*at(m, top + k, top + i)), done[k], sum);
                done[i] = sum * *at(m, top + i, top + i);
                vdouble_store(tile + i * stride + j, done[i]);
            }
        }
    }
}

static void finish_columns(void *context, size_t index)
{
    const struct band *band = context;
    const struct augmented *m = band->m;
    const size_t left = band->bottom + index * JOB_COLUMNS;
    substitute_down(band, at(m, band->top, left), m->stride,
                    min_count(JOB_COLUMNS, m->size + m->sides - left));
}

/* `height` rows of `out`, from `top` on, lose the product of A's columns [left, right) with W. */
static void subtract_unknowns(const struct augmented *m, size_t top, size_t height, size_t left,
                              size_t right, const double *w, double *out, const struct jobs *jobs)
{
    multiply(&(struct product){height, m->sides, right - left, false, -1, at(m, top, left),
                               m->stride, 1, w + left * m->sides, m->sides, out + top * m->sides,
                               m->sides},
             jobs);
}

/* The same for row i and the rest of its own tile. */
ALWAYS_INLINE void subtract_tile_unknowns(const struct augmented *m, size_t i, const double *w,
                                          double *out)
{
    for (size_t k = i + 1; k % MATRIX_TILE; k++)
        add_scaled(out + i * m->sides, -*at(m, i, k), w + k * m->sides, m->sides);
}

/* Solves U W = W in place. */
static void substitute_up(const struct augmented *m, double *w)
{
    for (size_t end = round_up(m->size, BAND); end > 0; end -= BAND) {
        const struct band band = band_at(m, end - BAND);
        subtract_unknowns(m, band.top, band.bottom - band.top, band.bottom, m->size, w, w, m->jobs);
        for (size_t i = band.bottom; i-- > band.top;) {
            if ((i + 1) % MATRIX_TILE == 0)
                subtract_unknowns(m, i + 1 - MATRIX_TILE, MATRIX_TILE, i + 1, band.bottom, w, w,
                                  NULL);
            subtract_tile_unknowns(m, i, w, w);
            scale_row(w + i * m->sides, *at(m, i, i), m->sides);
        }
    }
}

static void copy_sides(const struct augmented *m, double *out)
{
    for (size_t i = 0; i < m->size; i++)
        memcpy(out + i * m->sides, at(m, i, m->size), m->sides * sizeof *out);
}

/* [A | B] becomes [U | Z], where U' U = A and U' Z = B. */
static void solve(const struct augmented *m, const double *least_pivot, double *w)
{
    const size_t columns = m->size + m->sides;
    for (size_t top = 0; top < m->size; top += BAND) {
        struct band band = band_at(m, top);
        factor_corner(&band, least_pivot);
        run_parts(m, columns - band.bottom, JOB_COLUMNS, finish_columns, &band);
        if (band.bottom < m->size)
            update(m, band.bottom, m->size - band.bottom, columns, -1, at(m, top, 0), BAND);
    }
    copy_sides(m, w);
    substitute_up(m, w);
}

static void solve_again(const struct augmented *m, double *w)
{
    const size_t sides = m->sides;
    for (size_t top = 0; top < m->size; top += BAND) {
        const struct band band = band_at(m, top);
        substitute_down(&band, w + top * sides, sides, sides);
        multiply(&(struct product){m->size - band.bottom, sides, BAND, false, -1,
                                   at(m, top, band.bottom), 1, m->stride, w + top * sides, sides,
                                   w + band.bottom * sides, sides},
                 m->jobs);
    }
    substitute_up(m, w);
}

struct remainders {
    const struct augmented *m;
    const double *w;
    double *rest;
};

static void find_remainders(void *context, size_t index)
{
    const struct remainders *r = context;
    for (size_t i = index * JOB_ROWS; i < min_count((index + 1) * JOB_ROWS, r->m->size); i++) {
        if (i % MATRIX_TILE == 0)
            subtract_unknowns(r->m, i, MATRIX_TILE, i + MATRIX_TILE, r->m->size, r->w, r->rest,
                              NULL);
        subtract_tile_unknowns(r->m, i, r->w, r->rest);
    }
}

/* w' A w - 2 w' b = sum over i of w[i] (A[i][i] w[i] - 2 (b[i] - sum over k > i of A[i][k] w[k]))
 */
static void add_quadratic_forms(const struct augmented *m, const double *w, double *scratch,
                                double *sums)
{
    copy_sides(m, scratch);
    run_parts(m, m->size, JOB_ROWS, find_remainders, &(struct remainders){m, w, scratch});
    for (size_t i = 0; i < m->size; i++) {
        for (size_t j = 0; j < m->sides; j += DOUBLE_LANES) {
            const vdouble weight = vdouble_load(w + i * m->sides + j);
            const vdouble slope =
                *at(m, i, i) * weight - 2 * vdouble_load(scratch + i * m->sides + j);
            vdouble_store(sums + j, vdouble_fma(weight, slope, vdouble_load(sums + j)));
        }
    }
}

const struct matrix_kernels SIMD_DEFINE(matrix_kernels) = {add_outer_products, combine, solve,
                                                           solve_again, add_quadratic_forms};
