/* How one number is stored in a binary file or message, in NumPy's terms. */
#pragma once

#include "core/basics.h"

struct dtype {
    char kind;    /* 'b'ool, 'i'nteger, 'u'nsigned, 'f'loat or 'c'omplex */
    uint8_t size; /* bytes */
    bool swapped; /* its byte order is not this machine's */
};

/* Takes a code ("<f4", ">i2", "|u1") or a name ("float32", "int16", ">int16"). Without a sign of
 * byte order it is little-endian. */
bool dtype_parse(const char *text, struct dtype *type);
/* "int16", "big-endian float32". Release it with g_free. */
char *dtype_name(struct dtype type);

/* Converts `count` real numbers that lie side by side, at any alignment, to out[0], out[step]... */
REALTIME void dtype_convert(struct dtype type, const void *from, size_t count, double *out,
                            size_t step);

static inline bool dtype_is(struct dtype type, char kind, size_t size)
{
    return type.kind == kind && type.size == size && !type.swapped;
}
