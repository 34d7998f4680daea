/* Between table.c and the formats. A format leaves the path out of its errors, and starts them with
 * "LINE:" where it has one. */
#pragma once

#include <glib.h>

#include "drivers/table/table.h"
#include "drivers/table/time_axis.h"

#define INPUT_CAPACITY (4u << 20)
#define INPUT_CHUNK (128u << 10) /* read at a time, so that it is still in the cache when used */
#define INPUT_PATIENCE_MS 100

/* A buffer over a file or a pipe. */
struct input {
    int descriptor;
    uint64_t size; /* of a regular file; otherwise COUNT_UNSET */
    char *buffer;
    char *next, *end; /* the unused bytes; one more may be written at `end` */
    bool ended;       /* nothing will follow them */

    GIConv decoder; /* NULL unless the bytes are UTF-16 */
    char *encoded;  /* read, but not yet decoded */
    size_t encoded_size;
};

void input_free(struct input *input);

static inline size_t input_available(const struct input *input)
{
    return (size_t)(input->end - input->next);
}

/* Moves the unused bytes to the front and reads more. A silent pipe adds nothing. */
bool input_fill(struct input *input, struct error *error);
/* Waits for `size` bytes, or the end. */
bool input_require(struct input *input, size_t size, struct error *error);

/* A format has either `read` or `view`. */
struct table_ops {
    bool (*read)(struct table *table, double *values, size_t limit, size_t *count,
                 struct error *error);
    bool (*view)(struct table *table, const void **rows, size_t limit, size_t *count,
                 struct error *error);
    void (*free)(struct table *table);
};

/* Each owns `input` once it has succeeded. */
struct table *text_open(struct input *input, const struct table_settings *settings,
                        struct error *error);
struct table *npy_open(struct input *input, const struct table_settings *settings,
                       struct error *error);
struct table *raw_open(struct input *input, const struct table_settings *settings,
                       struct error *error);
struct table *matlab_open(struct input *input, const struct table_settings *settings,
                          struct error *error);

/* Gives the table `width` columns that go by their numbers. */
void table_add_columns(struct table *table, size_t width);
/* An empty name changes nothing. */
void table_name_column(struct table *table, size_t index, const char *name);

/* Marks the time columns, once they have their names. It likes to see TIME_SAMPLE values. */
void table_find_time(struct table *table, const double *first_column, size_t count);

/* Before a read from `row` on: how many of `limit` rows lie in the same trial. */
size_t table_limit_to_trial(struct table *table, uint64_t row, size_t limit);

/* For an array, whose axes have no names: warns if it has fewer rows than columns. */
void table_check_orientation(struct table *table, uint64_t rows);

/* The type that `source.dtype` names. */
bool table_raw_type(const char *dtype, struct dtype *type, struct error *error);
