#include "core/framing/framing_simd.h"

#include <math.h>

#include "core/simd/vector.h"

static bool convert_int16(const int16_t *values, size_t count, struct conversion how, float *out)
{
    int16_t least = INT16_MAX, most = INT16_MIN;
    for (size_t i = 0; i < count; i++) {
        out[i] = (float)values[i] * how.scale + how.offset;
        least = values[i] < least ? values[i] : least;
        most = values[i] > most ? values[i] : most;
    }
    return (float)least > how.low && (float)most < how.high;
}

static bool convert_float(const float *values, size_t count, struct conversion how,
                          float *restrict out)
{
    int within = 1;
    for (size_t i = 0; i < count; i++) {
        out[i] = values[i] * how.scale + how.offset;
        within &= (values[i] > how.low) & (values[i] < how.high);
    }
    return within;
}

typedef float vgroup __attribute__((vector_size(APERTURE_GROUP * sizeof(float)), aligned(4)));

ALWAYS_INLINE vgroup group_pair_sums(vgroup a, vgroup b)
{
    return __builtin_shufflevector(a, b, 0, 2, 4, 6) + __builtin_shufflevector(a, b, 1, 3, 5, 7);
}

/* The same within each four lanes, since shuffles across those are several times slower. */
#define PAIRS(at) (at), (at) + 2, FLOAT_LANES + (at), FLOAT_LANES + (at) + 2
#if FLOAT_LANES == 16
#define ALL_PAIRS(at) PAIRS(at), PAIRS((at) + 4), PAIRS((at) + 8), PAIRS((at) + 12)
#elif FLOAT_LANES == 8
#define ALL_PAIRS(at) PAIRS(at), PAIRS((at) + 4)
#else
#define ALL_PAIRS(at) PAIRS(at)
#endif

ALWAYS_INLINE vfloat pair_sums(vfloat a, vfloat b)
{
    return __builtin_shufflevector(a, b, ALL_PAIRS(0)) +
           __builtin_shufflevector(a, b, ALL_PAIRS(1));
}

/* The sum of the lanes of each. */
ALWAYS_INLINE vgroup group_sums(const vfloat sums[APERTURE_GROUP])
{
    const vfloat all = pair_sums(pair_sums(sums[0], sums[1]), pair_sums(sums[2], sums[3]));
    vgroup total = __builtin_shufflevector(all, all, 0, 1, 2, 3);
#if FLOAT_LANES >= 8
    total += __builtin_shufflevector(all, all, 4, 5, 6, 7);
#endif
#if FLOAT_LANES == 16
    total += __builtin_shufflevector(all, all, 8, 9, 10, 11) +
             __builtin_shufflevector(all, all, 12, 13, 14, 15);
#endif
    return total;
}

/* The same sums in the same order, without the lanes that would hold only zeros. */
ALWAYS_INLINE vgroup average_short_group(struct taps taps, const float *samples, uint64_t place,
                                         uint64_t step)
{
    vgroup sums[APERTURE_GROUP];
    for (size_t k = 0; k < APERTURE_GROUP; k++, place += step)
        sums[k] = *(const vgroup *)(samples + (place >> 32) + 1) *
                  *(const vgroup *)(taps.weights +
                                    ((uint32_t)place >> (32 - taps.phase_bits)) * taps.stride);
    return group_pair_sums(group_pair_sums(sums[0], sums[1]), group_pair_sums(sums[2], sums[3]));
}

ALWAYS_INLINE vgroup average_group(struct taps taps, const float *samples, uint64_t place,
                                   uint64_t step)
{
    if (taps.count <= APERTURE_GROUP)
        return average_short_group(taps, samples, place, step);
    const float *from[APERTURE_GROUP], *weights[APERTURE_GROUP];
    vfloat sums[APERTURE_GROUP];
    for (size_t k = 0; k < APERTURE_GROUP; k++, place += step) {
        from[k] = samples + (place >> 32) + 1;
        weights[k] = taps.weights + ((uint32_t)place >> (32 - taps.phase_bits)) * taps.stride;
        sums[k] = vfloat_load(from[k]) * vfloat_load(weights[k]);
    }
    for (size_t i = FLOAT_LANES; i < taps.count; i += FLOAT_LANES) {
        for (size_t k = 0; k < APERTURE_GROUP; k++)
            sums[k] = vfloat_fma(vfloat_load(from[k] + i), vfloat_load(weights[k] + i), sums[k]);
    }
    return group_sums(sums);
}

ALWAYS_INLINE float average_groups(struct taps taps, const float *samples, uint64_t place,
                                   uint64_t step, size_t count, const float *probe, float *out)
{
    vgroup product = {0};
    for (size_t node = 0; node < count; node += APERTURE_GROUP, place += APERTURE_GROUP * step) {
        const vgroup group = average_group(taps, samples, place, step);
        *(vgroup *)(out + node) = group;
        if (probe)
            product += group * *(const vgroup *)(probe + node);
    }
    for (size_t node = count; node % APERTURE_GROUP != 0; node++)
        out[node] = 0;
    return product[0] + product[1] + (product[2] + product[3]);
}

static float average(const struct taps *taps, const float *samples, uint64_t place, uint64_t step,
                     size_t count, const float *probe, float *out)
{
    /* The usual case gets a copy of its own, with constants in place of variables. */
    const struct taps narrow = {FLOAT_LANES, 16, NARROW_PHASE_BITS, taps->weights};
    const struct taps least = {APERTURE_GROUP, 16, NARROW_PHASE_BITS, taps->weights};
    if (taps->count <= least.count && taps->stride == least.stride)
        return probe ? average_groups(least, samples, place, step, count, probe, out)
                     : average_groups(least, samples, place, step, count, NULL, out);
    if (taps->count <= narrow.count && taps->stride == narrow.stride)
        return probe ? average_groups(narrow, samples, place, step, count, probe, out)
                     : average_groups(narrow, samples, place, step, count, NULL, out);
    return average_groups(*taps, samples, place, step, count, probe, out);
}

static float dot(const float *a, const float *b, size_t count)
{
    vfloat sum = {0};
    for (size_t i = 0; i < count; i += FLOAT_LANES)
        sum = vfloat_fma(vfloat_load(a + i), vfloat_load(b + i), sum);
    return vfloat_sum(sum);
}

static float average_one(const struct taps *taps, const float *samples, int64_t place)
{
    return dot(samples + (place >> 32) + 1,
               taps->weights + ((uint32_t)place >> (32 - taps->phase_bits)) * taps->stride,
               taps->count);
}

static void add_scaled(const float *values, size_t count, const float *weights, size_t rows,
                       float *sums, size_t stride)
{
    for (size_t row = 0; row < rows; row++, sums += stride) {
        const vfloat weight = vfloat_all(weights[row]);
        for (size_t i = 0; i < count; i += FLOAT_LANES)
            vfloat_store(sums + i,
                         vfloat_fma(weight, vfloat_load(values + i), vfloat_load(sums + i)));
    }
}

static void add_products(const float terms[MOMENT_TERMS], double sums[][MOMENT_TERMS])
{
    for (size_t i = 0; i < MOMENT_TERMS; i += DOUBLE_LANES) {
        const vdouble some = vdouble_widen(terms + i);
        for (size_t row = 0; row < MOMENT_TERMS; row++)
            vdouble_store(sums[row] + i,
                          vdouble_fma(vdouble_all(terms[row]), some, vdouble_load(sums[row] + i)));
    }
}

const struct framing_kernels SIMD_DEFINE(framing_kernels) = {
    convert_int16, convert_float, average, average_one, dot, add_scaled, add_products,
};
