#include "proto/npy/dtype.h"

#include <glib.h>
#include <math.h>
#include <string.h>

#define BIG_ENDIAN_HOST (G_BYTE_ORDER == G_BIG_ENDIAN)

static const struct {
    const char *name, *code;
    uint8_t size;
} known[] = {
    {"bool", "b1", 1},       {"int8", "i1", 1},         {"int16", "i2", 2},   {"int32", "i4", 4},
    {"int64", "i8", 8},      {"uint8", "u1", 1},        {"uint16", "u2", 2},  {"uint32", "u4", 4},
    {"uint64", "u8", 8},     {"float16", "f2", 2},      {"float32", "f4", 4}, {"float64", "f8", 8},
    {"complex64", "c8", 8},  {"complex128", "c16", 16},
#if __SIZEOF_LONG_DOUBLE__ == 16
    {"float128", "f16", 16}, {"complex256", "c32", 32},
#endif
};

bool dtype_parse(const char *text, struct dtype *type)
{
    const bool big = *text == '>';
    if (*text && strchr("<>|=", *text))
        text++;
    for (size_t i = 0; i < LENGTH_OF(known); i++) {
        if (strcmp(text, known[i].name) == 0 || strcmp(text, known[i].code) == 0) {
            const uint8_t size = known[i].size;
            *type = (struct dtype){known[i].code[0], size, size > 1 && big != BIG_ENDIAN_HOST};
            return true;
        }
    }
    return false;
}

char *dtype_name(struct dtype type)
{
    const bool big = type.size > 1 && type.swapped != BIG_ENDIAN_HOST;
    for (size_t i = 0; i < LENGTH_OF(known); i++)
        if (known[i].code[0] == type.kind && known[i].size == type.size)
            return g_strconcat(big ? "big-endian " : "", known[i].name, NULL);
    return g_strdup("unknown");
}

static double from_half(uint16_t bits)
{
    const int exponent = bits >> 10 & 31, fraction = bits & 1023;
    double magnitude = ldexp(exponent ? fraction + 1024 : fraction, MAX(exponent, 1) - 25);
    if (exponent == 31)
        magnitude = fraction ? NAN : INFINITY;
    return bits >> 15 ? -magnitude : magnitude;
}

#define TYPE_KEY(kind, size) ((kind) << 8 | (size))
#define CONVERT(kind, stored, to_double) \
    case TYPE_KEY(kind, sizeof(stored)): \
        for (size_t i = 0; i < count; i++) { \
            stored value; \
            memcpy(&value, from + i * sizeof value, sizeof value); \
            out[i * step] = to_double(value); \
        } \
        break

static void convert_native(struct dtype type, const uint8_t *restrict from, size_t count,
                           double *restrict out, size_t step)
{
    switch (TYPE_KEY(type.kind, type.size)) {
        CONVERT('b', uint8_t, !!);
        CONVERT('i', int8_t, (double));
        CONVERT('i', int16_t, (double));
        CONVERT('i', int32_t, (double));
        CONVERT('i', int64_t, (double));
        CONVERT('u', uint8_t, (double));
        CONVERT('u', uint16_t, (double));
        CONVERT('u', uint32_t, (double));
        CONVERT('u', uint64_t, (double));
        CONVERT('f', uint16_t, from_half);
        CONVERT('f', float, (double));
        CONVERT('f', double, (double));
#if __SIZEOF_LONG_DOUBLE__ == 16
        CONVERT('f', long double, (double));
#endif
    }
}

void dtype_convert(struct dtype type, const void *from, size_t count, double *out, size_t step)
{
    if (!type.swapped) {
        convert_native(type, from, count, out, step);
        return;
    }
    const uint8_t *bytes = from;
    uint8_t native[1024];
    while (count > 0) {
        const size_t part = min_count(count, sizeof native / type.size);
        /* Sizes are powers of two, so this reverses the bytes of each number. */
        for (size_t i = 0; i < part * type.size; i++)
            native[i] = bytes[i ^ (type.size - 1u)];
        convert_native(type, native, part, out, step);
        bytes += part * type.size;
        out += part * step;
        count -= part;
    }
}
