/* Between table.c and the formats. A format leaves the path out of its errors, and starts them with
 * "LINE:" where it has one. */
#pragma once

#include <glib.h>

#include "drivers/table/container.h"
#include "drivers/table/time_axis.h"

#define INPUT_CAPACITY (4u << 20)
#define INPUT_CHUNK (128u << 10) /* read at a time, so that it is still in the cache when used */
#define INPUT_PATIENCE_MS 100

/* A buffer over a file or a pipe. */
struct input {
    int descriptor;
    uint64_t size;        /* of a regular file; otherwise COUNT_UNSET */
    int64_t written_ns;   /* when that was last changed */
    uint64_t taken;       /* bytes that have been read */
    char *buffer, *front; /* the latter is where the latest fill began it */
    size_t capacity;
    char *next, *end; /* the unused bytes; one more may be written at `end` */
    bool ended;       /* nothing will follow them */

    GIConv decoder; /* NULL unless the bytes are UTF-16 */
    char *encoded;  /* read, but not yet decoded */
    size_t encoded_size;
};

/* It takes over the descriptor. */
struct input *input_new(int descriptor);
void input_free(struct input *input);
/* Fails if a regular file has been cut or written anew. It may grow, as a logger's does. */
bool input_check(const struct input *input, struct error *error);

static inline size_t input_available(const struct input *input)
{
    return (size_t)(input->end - input->next);
}

/* Moves the unused bytes to the front and reads more. A silent pipe adds nothing. */
bool input_fill(struct input *input, struct error *error);
/* The same, but it reads only until it has `size` bytes, which may be any number. */
bool input_fill_to(struct input *input, size_t size, struct error *error);
/* Waits for `size` bytes, or the end. */
bool input_require(struct input *input, size_t size, struct error *error);

/* A format has either `read` or `view`. */
struct table_ops {
    bool (*read)(struct table *table, double *values, size_t limit, size_t *count,
                 struct error *error);
    bool (*view)(struct table *table, const void **rows, size_t limit, size_t *count,
                 struct error *error);
    bool (*check)(const struct table *table, struct error *error); /* optional, with `view` */
    void (*free)(struct table *table);
    bool wraps; /* other tables, whose errors already have their paths */
};

/* Each owns `input` once it has succeeded. */
struct table *text_open(struct input *input, const struct table_settings *settings,
                        struct error *error);
struct table *npy_open(struct input *input, const struct table_settings *settings,
                       struct error *error);
struct table *raw_open(struct input *input, const struct table_settings *settings,
                       struct error *error);
struct table *container_open(struct input *input, container_lister *list,
                             const struct table_settings *settings, struct error *error);

/* Finds the container's format, or NULL if the input is none; false for what cannot be read at all.
 * `path` is in lower case. */
bool signature_find(const struct input *input, const char *path, container_lister **list,
                    struct error *error);

/* Gives the table `width` columns that go by their numbers. */
void table_add_columns(struct table *table, size_t width);
/* An empty name changes nothing. */
void table_name_column(struct table *table, size_t index, const char *name);

/* Marks the time columns, once they have their names. It likes to see TIME_SAMPLE values. */
void table_find_time(struct table *table, const double *first_column, size_t count);

/* For an array, whose axes have no names: notes any image, and warns if time seems to be not the
 * first axis but the last. */
void table_take_axes(struct table *table, const struct axes *axes, bool trials, bool transposed);

/* The type that `source.dtype` names. */
bool table_raw_type(const char *dtype, struct dtype *type, struct error *error);
