/* Float64 algebra on small square matrices, row by row. The daemon does without BLAS, whose threads
 * would start with it and whose results depend on them. Not real-time. */
#pragma once

#include "core/basics.h"

double dense_dot(const double *a, const double *b, size_t size);
/* sum += scale vector */
void dense_add(double *restrict sum, double scale, const double *restrict vector, size_t size);
/* matrix += scale R' R, for `count` rows R. */
void dense_add_products(double *matrix, double scale, const double *rows, size_t count,
                        size_t size);

/* Cholesky: puts L of L L' in the lower triangle. False unless the matrix is positive definite. */
bool dense_factor(double *matrix, size_t size);
/* These divide by L and by L', in place. */
void dense_forward(const double *factor, double *vector, size_t size);
void dense_backward(const double *factor, double *vector, size_t size);

/* Turns a positive definite matrix into its unit eigenvectors, one in each row, in no order. */
bool dense_eigen(double *matrix, double *values, size_t size);
