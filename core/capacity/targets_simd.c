#include "core/capacity/targets.h"
#include "core/simd/vector.h"

ALWAYS_INLINE void multiply(const float *const *from, const size_t count, size_t length, float *out)
{
    const float *factors[MAX_CAPACITY_DEGREE];
    for (size_t k = 0; k < count; k++)
        factors[k] = from[k];
    size_t i = 0;
    for (; i + FLOAT_LANES <= length; i += FLOAT_LANES) {
        vfloat value = vfloat_load(factors[0] + i);
        for (size_t k = 1; k < count; k++)
            value *= vfloat_load(factors[k] + i);
        vfloat_store(out + i, value);
    }
    for (; i < length; i++) {
        out[i] = factors[0][i];
        for (size_t k = 1; k < count; k++)
            out[i] *= factors[k][i];
    }
}

static void product(const float *const *factors, size_t count, size_t length, float *out)
{
    if (count == 2)
        multiply(factors, 2, length, out);
    else if (count == 3)
        multiply(factors, 3, length, out);
    else if (count == 4)
        multiply(factors, 4, length, out);
    else if (count > 0)
        multiply(factors, count, length, out);
}

static void add_sums(const float *values, const float *leverage, size_t length,
                     struct target_sums *sums)
{
    vfloat sum = {0}, squares = {0}, fourths = {0}, weighted = {0};
    for (size_t i = 0; i < length; i += FLOAT_LANES) {
        const vfloat value = vfloat_load(values + i), square = value * value;
        sum += value;
        squares += square;
        fourths = vfloat_fma(square, square, fourths);
        weighted = vfloat_fma(square, vfloat_load(leverage + i), weighted);
    }
    const double whole = vfloat_sum(sum);
    sums->sum += whole;
    sums->chunks += whole * whole;
    sums->squares += vfloat_sum(squares);
    sums->fourths += vfloat_sum(fourths);
    sums->leverage += vfloat_sum(weighted);
}

const struct target_kernels SIMD_DEFINE(target_kernels) = {product, add_sums};
