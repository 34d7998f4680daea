#include "proto/npy/npy.h"

#include <glib.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define MAX_AXES 32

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
    g_auto(GStrv) items = g_strsplit(shape, ",", MAX_AXES + 1);
    size_t count = g_strv_length(items);
    if (count > 0 && !*g_strstrip(items[count - 1]))
        count--;
    uint64_t axes[2] = {1, 1};
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        guint64 length;
        const char *digits = g_strstrip(g_strdelimit(items[i], "L", ' ')); /* Python 2 wrote 3L */
        if (!g_ascii_string_to_unsigned(digits, 10, 0, INT64_MAX, &length, NULL))
            return error_input(error, "the .npy header has a damaged shape (%s)", shape);
        if (count > 2 && length == 1)
            continue;
        if (kept == 2)
            return error_input(
                error, "the array has shape (%s); reshape it to (rows, columns) first", shape);
        axes[kept++] = length;
    }
    header->rows = axes[0];
    header->columns = axes[1];
    int64_t bytes;
    if (__builtin_mul_overflow(axes[0], axes[1], &bytes) ||
        __builtin_mul_overflow(bytes, header->type.size, &bytes))
        return error_input(error, "the .npy header has an impossible shape (%s)", shape);
    return true;
}

static bool parse_dictionary(const char *dictionary, struct npy_header *header, struct error *error)
{
    g_autofree char *descr = dictionary_value(dictionary, "descr", "['\"]?(\\[|[^'\"]*)");
    g_autofree char *order = dictionary_value(dictionary, "fortran_order", "(True|False)");
    g_autofree char *shape = dictionary_value(dictionary, "shape", "\\(([\\dL, ]*)\\)");
    if (!descr || !order || !shape)
        return error_input(error, "the .npy header is damaged: it lacks the type, order or shape");
    if (!dtype_parse(descr, &header->type))
        return error_input(error,
                           "the array holds records, text or objects, not plain numbers; save "
                           "a numeric array of shape (rows, columns)");
    header->fortran_order = *order == 'T';
    return parse_shape(shape, header, error);
}

bool npy_header_parse(const void *bytes, size_t size, struct npy_header *header,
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
    header->size = header_size;
    const size_t offset = dictionary_offset(prefix);
    g_autofree char *dictionary = g_strndup((const char *)prefix + offset, header->size - offset);
    return parse_dictionary(dictionary, header, error);
}
