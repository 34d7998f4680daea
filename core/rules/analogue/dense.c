#include "core/rules/analogue/dense.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/memory.h"
#include "core/ridge/matrix_simd.h"

#define LANES 8
#define MOST_SWEEPS 30
#define ORTHOGONAL 1e-9 /* the cosine between two rows */

double dense_dot(const double *a, const double *b, size_t size)
{
    double sums[LANES] = {0}, sum = 0;
    size_t i = 0;
    for (; i + LANES <= size; i += LANES)
        for (size_t lane = 0; lane < LANES; lane++)
            sums[lane] += a[i + lane] * b[i + lane];
    for (; i < size; i++)
        sum += a[i] * b[i];
    return sum + ((sums[0] + sums[2]) + (sums[4] + sums[6])) +
           ((sums[1] + sums[3]) + (sums[5] + sums[7]));
}

void dense_add(double *restrict sum, double scale, const double *restrict vector, size_t size)
{
    for (size_t i = 0; i < size; i++)
        sum[i] += scale * vector[i];
}

void dense_add_products(double *matrix, double scale, const double *rows, size_t count, size_t size)
{
    const size_t stride = round_up(size, MATRIX_TILE);
    double *sums = NEW_ARRAY(double, ((stride + count) * stride)), *padded = sums + stride * stride;
    for (size_t row = 0; row < count; row++)
        memcpy(padded + row * stride, rows + row * size, size * sizeof *rows);
    SIMD_PICK(matrix_kernels)
        ->add_outer_products(&(struct augmented){stride, 0, stride, sums}, padded, count);
    for (size_t i = 0; i < size; i++)
        for (size_t j = 0; j < size; j++)
            matrix[i * size + j] += scale * sums[j < i ? j * stride + i : i * stride + j];
    free(sums);
}

bool dense_factor(double *matrix, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        double *row = matrix + i * size;
        for (size_t j = 0; j < i; j++)
            row[j] = (row[j] - dense_dot(row, matrix + j * size, j)) / matrix[j * (size + 1)];
        const double pivot = row[i] - dense_dot(row, row, i);
        if (!(pivot > 0 && isfinite(pivot)))
            return false;
        row[i] = sqrt(pivot);
    }
    return true;
}

void dense_forward(const double *factor, double *vector, size_t size)
{
    for (size_t i = 0; i < size; i++)
        vector[i] = (vector[i] - dense_dot(factor + i * size, vector, i)) / factor[i * (size + 1)];
}

void dense_backward(const double *factor, double *vector, size_t size)
{
    for (size_t i = size; i-- > 0;) {
        vector[i] /= factor[i * (size + 1)];
        dense_add(vector, -vector[i], factor + i * size, i);
    }
}

/* Turns two rows until they are orthogonal, and keeps their squared lengths. False if they were. */
static bool rotate(double *restrict a, double *restrict b, double *square_a, double *square_b,
                   size_t size)
{
    const double shared = dense_dot(a, b, size);
    if (!(shared * shared > ORTHOGONAL * ORTHOGONAL * *square_a * *square_b))
        return false;
    const double ratio = (*square_b - *square_a) / (2 * shared);
    const double tangent = copysign(1, ratio) / (fabs(ratio) + sqrt(1 + ratio * ratio));
    const double cosine = 1 / sqrt(1 + tangent * tangent), sine = cosine * tangent;
    for (size_t i = 0; i < size; i++) {
        const double turned = cosine * a[i] - sine * b[i];
        b[i] = sine * a[i] + cosine * b[i];
        a[i] = turned;
    }
    *square_a -= tangent * shared;
    *square_b += tangent * shared;
    return true;
}

/* One-sided Jacobi on the columns of the Cholesky factor (Veselic and Hari). */
bool dense_eigen(double *matrix, double *values, size_t size)
{
    if (!dense_factor(matrix, size))
        return false;
    for (size_t i = 0; i < size; i++) {
        for (size_t j = 0; j < i; j++) {
            matrix[j * size + i] = matrix[i * size + j];
            matrix[i * size + j] = 0;
        }
    }
    for (int sweep = 0, turned = 1;; sweep++) {
        for (size_t i = 0; i < size; i++)
            values[i] = dense_dot(matrix + i * size, matrix + i * size, size);
        if (!turned || sweep == MOST_SWEEPS)
            break;
        turned = 0;
        for (size_t i = 0; i < size; i++)
            for (size_t j = i + 1; j < size; j++)
                turned +=
                    rotate(matrix + i * size, matrix + j * size, values + i, values + j, size);
    }
    for (size_t i = 0; i < size; i++)
        for (size_t j = 0; j < size; j++)
            matrix[i * size + j] /= sqrt(values[i]);
    return true;
}
