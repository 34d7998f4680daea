/* A file of named arrays, whatever its format. A format lists the arrays and loads one when asked.
 * Those in formats/ are modules, since their libraries take longer to load than most runs take. */
#pragma once

#include <glib.h>

#include "drivers/table/table.h"

#define CONTAINER_MAX_BYTES ((uint64_t)TABLE_MAX_LOADED * sizeof(double))
#define CONTAINER_MAX_ARRAYS 200000

enum array_kind {
    ARRAY_NUMBERS,
    ARRAY_WORDS, /* loaded as float64, from word_value() */
    ARRAY_SHEET, /* loaded as text with tabs, of `place` bytes; its type then says if it has numbers
                  */
    ARRAY_LIST,  /* of other arrays, each a trial */
};

struct array {
    char *name;
    char *list; /* the name that it shares with the other cells, or elements of a struct; or NULL */
    enum array_kind kind;
    struct dtype type;
    size_t rank;
    uint64_t shape[NPY_MAX_AXES];
    bool column_major;
    size_t letters; /* of each word as it is stored, each of `type` */
    char *problem;  /* what it is and how to export it, if it cannot be read */
    void *handle;   /* the format's own */
    uint64_t place; /* likewise */
    void *values;   /* once loaded; freed with g_free */

    GPtrArray *parts; /* of an array that stands for a list */
    bool hidden;      /* of a sheet */
    bool listed;      /* it is a part of a list that can be read */
};

struct container {
    GPtrArray *arrays;
    char *format, *warning;
    double full_scale; /* the level at which the samples clip, or 0 */
    double rate;       /* samples a second, or 0 */
    int descriptor;
    void *file; /* the format's own, as are these: */
    bool (*load)(struct container *container, struct array *array, struct error *error);
    void (*close)(void *file);
};

/* What a format has to offer. The descriptor is that of a regular file. */
typedef bool container_lister(struct container *container, struct error *error);
#define MODULE_ENTRY __attribute__((visibility("default"))) container_lister
MODULE_ENTRY zip_list, matlab_list, hdf5_list, sound_list;

struct array *container_add(struct container *container, const char *name);
void container_free(struct container *container);
bool container_check_count(const struct container *container, struct error *error);

/* How many numbers or words it has; UINT64_MAX if there are more. */
uint64_t array_size(const struct array *array);
/* "40 x 3 x 2" and "float64". Release them with g_free. */
char *array_shape_text(const struct array *array);
char *array_type_text(const struct array *array);

/* From the start of a .npy file. `place` becomes the size of the header. */
bool array_describe_npy(struct array *array, const void *bytes, size_t size, struct error *error);
uint64_t array_stored_bytes(const struct array *array);
/* Gives it zeroed `values`, with room for the stored bytes. */
void array_allocate(struct array *array);
/* Replaces the letters in `values`, if it has any, by what ARRAY_WORDS promises. */
void array_decode_words(struct array *array);

/* An array's axes in the order in which they are read, and the bytes along each. */
struct axes {
    size_t rank;
    uint64_t length[NPY_MAX_AXES], step[NPY_MAX_AXES];
};

/* Axes of length 1 are left out, but for the first `kept`. At least three entries are valid. */
struct axes array_axes(const struct array *array, bool transpose, size_t kept);
/* The product of the lengths from axis `first` on; UINT64_MAX if it is more. */
uint64_t axes_size(const struct axes *axes, size_t first);
