#pragma once

#include "core/simd/isa.h"

#define MOMENT_TERMS 8
#define APERTURE_GROUP 4 /* nodes that are averaged together */

#define NARROW_PHASE_BITS 7 /* of taps whose stride is 16 */

struct conversion {
    float scale, offset;
    float low, high; /* before scaling */
};

/* Weights of the samples under an aperture, for each place of its start between two samples. */
struct taps {
    size_t count, stride; /* the stride is whole vectors, padded with zeros */
    unsigned phase_bits;
    float *weights; /* [1 << phase_bits][stride] */
};

struct framing_kernels {
    /* Each is false if a value is not strictly between low and high. */
    bool (*convert_int16)(const int16_t *values, size_t count, struct conversion how, float *out);
    bool (*convert_float)(const float *values, size_t count, struct conversion how, float *out);
    /* Weighs the samples after `place`, and so on at every `step`: both are fixed-point, with 32
     * bits after the point. Pads `out` with zeros to a whole group, and returns its product
     * with `probe`, which is padded likewise or NULL. */
    float (*average)(const struct taps *taps, const float *samples, uint64_t place, uint64_t step,
                     size_t count, const float *probe, float *out);

    /* The same for one place, which may be negative. */
    float (*average_one)(const struct taps *taps, const float *samples, int64_t place);

    /* Both arrays are padded to whole vectors, one of them with zeros. */
    float (*dot)(const float *a, const float *b, size_t count);
    /* sums[row * stride + i] += weights[row] * values[i], for whole vectors. */
    void (*add_scaled)(const float *values, size_t count, const float *weights, size_t rows,
                       float *sums, size_t stride);
    void (*add_products)(const float terms[MOMENT_TERMS], double sums[][MOMENT_TERMS]);
};

SIMD_DECLARE(struct framing_kernels, framing_kernels);
