/* NumPy's types of numbers, and the header of its .npy files. */
#pragma once

#include <string.h>

#include "core/block.h"
#include "core/error.h"

#define NPY_MAGIC "\x93NUMPY"
#define NPY_HEADER_SIZE 128 /* as written here, whatever the shape */
#define NPY_PREFIX_SIZE 12  /* enough to tell the size of any header */
#define NPY_MAX_HEADER_SIZE 65536
#define NPY_MAX_AXES 32

/* How one number is stored in a binary file or message, in NumPy's terms. */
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

/* Whether float32 holds each of its numbers exactly. */
static inline bool dtype_fits_float(struct dtype type)
{
    return type.size && type.size <= (type.kind == 'f' ? 4 : 2);
}

/* Whether numbers of this type can be stored_rows. */
static inline bool dtype_is_plain(struct dtype type)
{
    return dtype_is(type, 'f', 4) || dtype_is(type, 'f', 8) ||
           ((type.kind == 'i' || type.kind == 'u') && type.size <= 4 && !type.swapped);
}

static inline const char *rows_at(const struct stored_rows *rows, size_t row, size_t column)
{
    return rows->bytes + row * rows->step + column * rows->size;
}

static inline struct stored_rows rows_part(const struct stored_rows *rows, size_t first,
                                           size_t count)
{
    return (struct stored_rows){rows_at(rows, first, 0), count, rows->step, rows->kind, rows->size};
}

REALTIME static inline double rows_cell(const struct stored_rows *rows, size_t row, size_t column)
{
    double value;
    if (rows->size == sizeof value)
        memcpy(&value, rows_at(rows, row, column), sizeof value);
    else
        dtype_convert((struct dtype){rows->kind, rows->size}, rows_at(rows, row, column), 1, &value,
                      1);
    return value;
}

/* The header of a C-ordered array of shape (rows, columns), or (rows,) if `columns` is 0. `descr`
 * is a code such as "<f4", "<i2" or "|u1". As the file grows, write it again in the same place. */
void npy_header_write(char header[NPY_HEADER_SIZE], const char *descr, uint64_t rows,
                      size_t columns);

struct npy_header {
    struct dtype type;
    bool fortran_order;
    uint64_t rows, columns; /* the first axis, and the product of the others */
    size_t size;            /* the data begins here */
    size_t rank;
    uint64_t shape[NPY_MAX_AXES];
    size_t letters;      /* of each word, in an array of words; `type` is then a letter's */
    const char *problem; /* what the array is, if it has neither numbers nor words */
};

/* The size of the header that starts with these NPY_PREFIX_SIZE bytes. */
uint64_t npy_header_size(const void *prefix);
/* The array's size in bytes is sure to fit an int64_t. */
bool npy_header_describe(const void *bytes, size_t size, struct npy_header *header,
                         struct error *error);
/* The same, but only for an array of numbers. */
bool npy_header_parse(const void *bytes, size_t size, struct npy_header *header,
                      struct error *error);
