/* Between table.c and the formats. A format leaves the path out of its errors, and starts them with
 * "LINE:" where it has one. */
#pragma once

#include "drivers/table/input.h"
#include "drivers/table/table.h"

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

/* How many of the first column's values table_find_time() likes to see. */
#define TIME_SAMPLE 256
/* Marks the time columns, once they have their names. */
void table_find_time(struct table *table, const double *first_column, size_t count);

/* For an array, whose axes have no names: warns if it has fewer rows than columns. */
void table_check_orientation(struct table *table, uint64_t rows);

/* The type that `source.dtype` names. */
bool table_raw_type(const char *dtype, struct dtype *type, struct error *error);
