#include "proto/npy.h"

#include <glib.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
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

/* Magic, two bytes of version, and the length of the rest: two bytes in version 1, later four. */
static size_t dictionary_offset(const uint8_t *prefix)
{
    return prefix[6] == 1 ? 10 : 12;
}

void npy_header_write(char header[NPY_HEADER_SIZE], const char *descr, uint64_t rows,
                      size_t columns)
{
    static const char prefix[10] = NPY_MAGIC "\x01\x00\x76\x00";
    _Static_assert(0x76 == NPY_HEADER_SIZE - sizeof prefix, "the length in the prefix");
    char second_axis[24] = "";
    if (columns)
        snprintf(second_axis, sizeof second_axis, " %zu", columns);
    memcpy(header, prefix, sizeof prefix);
    const size_t used =
        sizeof prefix + snprintf(header + sizeof prefix, NPY_HEADER_SIZE - sizeof prefix,
                                 "{'descr': '%.8s', 'fortran_order': False, 'shape': (%" PRIu64
                                 ",%s), }",
                                 descr, rows, second_axis);
    memset(header + used, ' ', NPY_HEADER_SIZE - used);
    header[NPY_HEADER_SIZE - 1] = '\n';
}

uint64_t npy_header_size(const void *prefix)
{
    const uint8_t *bytes = prefix;
    const size_t offset = dictionary_offset(bytes);
    uint64_t length = 0;
    for (size_t i = offset; i > 8; i--)
        length = length << 8 | bytes[i - 1];
    return offset + length;
}

/* What the pattern's group matches after `'key':`, or NULL. */
static char *dictionary_value(const char *dictionary, const char *key, const char *pattern)
{
    g_autofree char *entry = g_strdup_printf("['\"]%s['\"]\\s*:\\s*%s", key, pattern);
    g_autoptr(GRegex) regex = g_regex_new(entry, G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    return g_regex_match(regex, dictionary, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
}

static bool parse_shape(const char *shape, struct npy_header *header, struct error *error)
{
    g_auto(GStrv) items = g_strsplit(shape, ",", NPY_MAX_AXES);
    header->rank = g_strv_length(items);
    if (header->rank > 0 && !*g_strstrip(items[header->rank - 1]))
        header->rank--;
    int64_t bytes = (int64_t)(header->type.size * max_count(header->letters, 1)) ?: 1;
    header->rows = header->columns = 1;
    for (size_t i = 0; i < header->rank; i++) {
        guint64 length;
        const char *digits = g_strstrip(g_strdelimit(items[i], "L", ' ')); /* Python 2 wrote 3L */
        if (!g_ascii_string_to_unsigned(digits, 10, 0, INT64_MAX, &length, NULL))
            return error_input(error, "the .npy header has a damaged shape (%s)", shape);
        if (__builtin_mul_overflow(bytes, MAX(length, 1), &bytes))
            return error_input(error, "the .npy header has an impossible shape (%s)", shape);
        header->shape[i] = length;
        *(i ? &header->columns : &header->rows) *= length;
    }
    return true;
}

/* Words are "<U5", five letters of UTF-32, or "|S5", five bytes. */
static void parse_type(const char *descr, struct npy_header *header)
{
    const char *code = descr + (*descr && strchr("<>|=", *descr));
    guint64 letters;
    if (dtype_parse(descr, &header->type))
        return;
    if ((*code == 'U' || *code == 'S') &&
        g_ascii_string_to_unsigned(code + 1, 10, 1, UINT16_MAX, &letters, NULL)) {
        dtype_parse(*code == 'S' ? "u1" : *descr == '>' ? ">u4" : "<u4", &header->type);
        header->letters = letters;
    } else if (*code == 'O') {
        header->problem = "made of pickled Python objects, which only Python can read; save "
                          "a.astype(float) or a.astype(str), and join trials of unequal length "
                          "with numpy.concatenate, beside an array that numbers them";
    } else if (*code == '[') {
        header->problem = "made of records; save each field as an array of its own, with "
                          "numpy.savez";
    } else {
        header->problem = "made of neither numbers nor words; save a.astype(float)";
    }
}

static bool parse_dictionary(const char *dictionary, struct npy_header *header, struct error *error)
{
    g_autofree char *descr = dictionary_value(dictionary, "descr", "['\"]?(\\[|[^'\"]*)");
    g_autofree char *order = dictionary_value(dictionary, "fortran_order", "(True|False)");
    g_autofree char *shape = dictionary_value(dictionary, "shape", "\\(([\\dL, ]*)\\)");
    if (!descr || !order || !shape)
        return error_input(error, "the .npy header is damaged: it lacks the type, order or shape");
    parse_type(descr, header);
    header->fortran_order = *order == 'T';
    return parse_shape(shape, header, error);
}

bool npy_header_describe(const void *bytes, size_t size, struct npy_header *header,
                         struct error *error)
{
    const uint8_t *prefix = bytes;
    if (size < NPY_PREFIX_SIZE)
        return error_input(error, "truncated: the file ends inside its .npy header");
    if (memcmp(prefix, NPY_MAGIC, strlen(NPY_MAGIC)) != 0 || prefix[6] < 1 || prefix[6] > 3)
        return error_input(error, "not a .npy file of version 1, 2 or 3");
    const uint64_t header_size = npy_header_size(prefix);
    if (header_size > NPY_MAX_HEADER_SIZE)
        return error_input(error, "the .npy header is longer than the limit of %d bytes",
                           NPY_MAX_HEADER_SIZE);
    if (header_size > size)
        return error_input(error, "truncated: the file ends inside its .npy header");
    *header = (struct npy_header){.size = header_size};
    const size_t offset = dictionary_offset(prefix);
    g_autofree char *dictionary = g_strndup((const char *)prefix + offset, header->size - offset);
    return parse_dictionary(dictionary, header, error);
}

bool npy_header_parse(const void *bytes, size_t size, struct npy_header *header,
                      struct error *error)
{
    return npy_header_describe(bytes, size, header, error) &&
           (!(header->letters || header->problem) ||
            error_input(error, "the array is %s", header->problem ?: "made of words, not numbers"));
}
