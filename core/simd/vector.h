/* Vectors of the instruction set that a *_simd.c file is being compiled for. Operators work on
 * them; these are the few things that have no operator. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#if defined(__AVX512F__)
#include <immintrin.h>
#define VECTOR_BYTES 64
#define VECTOR_REGISTERS 32
#define FLOAT_FMA(a, b, c) _mm512_fmadd_ps(a, b, c)
#define DOUBLE_FMA(a, b, c) _mm512_fmadd_pd(a, b, c)
#elif defined(__AVX2__)
#include <immintrin.h>
#define VECTOR_BYTES 32
#define VECTOR_REGISTERS 16
#define FLOAT_FMA(a, b, c) _mm256_fmadd_ps(a, b, c)
#define DOUBLE_FMA(a, b, c) _mm256_fmadd_pd(a, b, c)
#elif defined(__aarch64__)
#include <arm_neon.h>
#define VECTOR_BYTES 16
#define VECTOR_REGISTERS 32
#define FLOAT_FMA(a, b, c) vfmaq_f32(c, a, b)
#define DOUBLE_FMA(a, b, c) vfmaq_f64(c, a, b)
#else
#define VECTOR_BYTES 16
#define VECTOR_REGISTERS 16
#define FLOAT_FMA(a, b, c) ((a) * (b) + (c))
#define DOUBLE_FMA(a, b, c) ((a) * (b) + (c))
#endif

#define FLOAT_LANES (VECTOR_BYTES / 4)
#define DOUBLE_LANES (VECTOR_BYTES / 8)

#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define NEVER_INLINE static __attribute__((noinline))

typedef float vfloat __attribute__((vector_size(VECTOR_BYTES)));
typedef double vdouble __attribute__((vector_size(VECTOR_BYTES)));
typedef int32_t vint __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t vuint __attribute__((vector_size(VECTOR_BYTES)));

typedef float vfloat_unaligned __attribute__((vector_size(VECTOR_BYTES), aligned(4)));
typedef double vdouble_unaligned __attribute__((vector_size(VECTOR_BYTES), aligned(8)));
typedef float vfloat_half __attribute__((vector_size(VECTOR_BYTES / 2), aligned(4)));

ALWAYS_INLINE vfloat vfloat_load(const float *from)
{
    return *(const vfloat_unaligned *)from;
}

#ifdef __x86_64__
#define KEEP_IN_REGISTER(vector) __asm__("" : "+v"(vector))
#else
#define KEEP_IN_REGISTER(vector) ((void)0)
#endif

/* For where loads are the bound: left to itself, the compiler loads again for each use. */
ALWAYS_INLINE vfloat vfloat_load_once(const float *from)
{
    vfloat value = vfloat_load(from);
    KEEP_IN_REGISTER(value);
    return value;
}

ALWAYS_INLINE void vfloat_store(float *to, vfloat value)
{
    *(vfloat_unaligned *)to = value;
}

ALWAYS_INLINE vfloat vfloat_all(float value)
{
    return value - (vfloat){0};
}

/* a * b + c */
ALWAYS_INLINE vfloat vfloat_fma(vfloat a, vfloat b, vfloat c)
{
    return FLOAT_FMA(a, b, c);
}

ALWAYS_INLINE vdouble vdouble_load(const double *from)
{
    return *(const vdouble_unaligned *)from;
}

/* Loads DOUBLE_LANES floats. */
ALWAYS_INLINE vdouble vdouble_widen(const float *from)
{
    return __builtin_convertvector(*(const vfloat_half *)from, vdouble);
}

ALWAYS_INLINE void vdouble_store(double *to, vdouble value)
{
    *(vdouble_unaligned *)to = value;
}

ALWAYS_INLINE vdouble vdouble_all(double value)
{
    return value - (vdouble){0};
}

ALWAYS_INLINE vdouble vdouble_fma(vdouble a, vdouble b, vdouble c)
{
    return DOUBLE_FMA(a, b, c);
}

/* Rounds as a lane of vdouble_fma() does. */
ALWAYS_INLINE double double_fma(double a, double b, double c)
{
#if defined(__AVX2__) || defined(__aarch64__)
    return __builtin_fma(a, b, c);
#else
    return a * b + c;
#endif
}

/* Whether any bit is set. */
ALWAYS_INLINE bool vint_any(vint value)
{
#if FLOAT_LANES == 16
    return _mm512_test_epi32_mask((__m512i)value, (__m512i)value);
#elif FLOAT_LANES == 8
    return !_mm256_testz_si256((__m256i)value, (__m256i)value);
#else
    typedef uint64_t halves __attribute__((vector_size(VECTOR_BYTES)));
    return ((halves)value)[0] | ((halves)value)[1];
#endif
}

/* Sums of all lanes, by halves. */
ALWAYS_INLINE float vfloat_sum(vfloat value)
{
#if FLOAT_LANES == 16
    const __m256 eight = _mm512_castps512_ps256(value) + _mm512_extractf32x8_ps(value, 1);
#elif FLOAT_LANES == 8
    const __m256 eight = value;
#endif
#if FLOAT_LANES >= 8
    __m128 four = _mm256_castps256_ps128(eight) + _mm256_extractf128_ps(eight, 1);
#else
    vfloat four = value;
#endif
    four += __builtin_shufflevector(four, four, 2, 3, 2, 3);
    return four[0] + four[1];
}

#if FLOAT_LANES == 16
#define EVERY_OTHER_LANE(n) \
    (n), (n) + 2, (n) + 4, (n) + 6, (n) + 8, (n) + 10, (n) + 12, (n) + 14, (n) + 16, (n) + 18, \
        (n) + 20, (n) + 22, (n) + 24, (n) + 26, (n) + 28, (n) + 30
#elif FLOAT_LANES == 8
#define EVERY_OTHER_LANE(n) (n), (n) + 2, (n) + 4, (n) + 6, (n) + 8, (n) + 10, (n) + 12, (n) + 14
#else
#define EVERY_OTHER_LANE(n) (n), (n) + 2, (n) + 4, (n) + 6
#endif

/* The sums of neighbouring lanes: those of `a`, then those of `b`. */
ALWAYS_INLINE vfloat vfloat_pair_sums(vfloat a, vfloat b)
{
    return __builtin_shufflevector(a, b, EVERY_OTHER_LANE(0)) +
           __builtin_shufflevector(a, b, EVERY_OTHER_LANE(1));
}

ALWAYS_INLINE double vdouble_sum(vdouble value)
{
#if DOUBLE_LANES == 8
    const __m256d four = _mm512_castpd512_pd256(value) + _mm512_extractf64x4_pd(value, 1);
#elif DOUBLE_LANES == 4
    const __m256d four = value;
#endif
#if DOUBLE_LANES >= 4
    const __m128d two = _mm256_castpd256_pd128(four) + _mm256_extractf128_pd(four, 1);
#else
    const vdouble two = value;
#endif
    return two[0] + two[1];
}

ALWAYS_INLINE vdouble vdouble_min(vdouble a, vdouble b)
{
#if DOUBLE_LANES == 8
    return _mm512_min_pd(a, b);
#elif DOUBLE_LANES == 4
    return _mm256_min_pd(a, b);
#else
    return (vdouble){a[0] < b[0] ? a[0] : b[0], a[1] < b[1] ? a[1] : b[1]};
#endif
}

/* The last `lanes` lanes of `before`, then the first ones of `after`. `lanes` is a literal. */
#if DOUBLE_LANES == 8
#define DOUBLE_LANES_FROM(n) (n), (n) + 1, (n) + 2, (n) + 3, (n) + 4, (n) + 5, (n) + 6, (n) + 7
#elif DOUBLE_LANES == 4
#define DOUBLE_LANES_FROM(n) (n), (n) + 1, (n) + 2, (n) + 3
#else
#define DOUBLE_LANES_FROM(n) (n), (n) + 1
#endif
#define VDOUBLE_SHIFT_IN(before, after, lanes) \
    __builtin_shufflevector(before, after, DOUBLE_LANES_FROM(DOUBLE_LANES - (lanes)))
