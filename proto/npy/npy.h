/* The header of NumPy's .npy files. */
#pragma once

#include "core/error.h"
#include "proto/npy/dtype.h"

#define NPY_MAGIC "\x93NUMPY"
#define NPY_HEADER_SIZE 128 /* as written here, whatever the shape */
#define NPY_PREFIX_SIZE 12  /* enough to tell the size of any header */
#define NPY_MAX_HEADER_SIZE 65536

/* The header of a C-ordered array of shape (rows, columns), or (rows,) if `columns` is 0. `descr`
 * is a code such as "<f4", "<i2" or "|u1". As the file grows, write it again in the same place. */
void npy_header_write(char header[NPY_HEADER_SIZE], const char *descr, uint64_t rows,
                      size_t columns);

struct npy_header {
    struct dtype type;
    bool fortran_order;
    uint64_t rows, columns; /* shape (n,) has one column; further axes of length 1 are ignored */
    size_t size;            /* the data begins here */
};

/* The size of the header that starts with these NPY_PREFIX_SIZE bytes. */
uint64_t npy_header_size(const void *prefix);
/* The array's size in bytes is sure to fit an int64_t. */
bool npy_header_parse(const void *bytes, size_t size, struct npy_header *header,
                      struct error *error);
