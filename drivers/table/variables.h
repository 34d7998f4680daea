/* Which arrays of a container stand side by side as a table. */
#pragma once

#include "drivers/table/container.h"

/* One of them, as trials x rows x columns. Without trials, there is one. */
struct variable {
    struct array *array;
    size_t kept;      /* for array_axes(), of it or of its parts */
    size_t time_axis; /* among those */
    bool per_trial;   /* it has one value for each trial, which every row of that repeats */
    uint64_t trials, columns;
};

struct variables {
    GArray *chosen; /* of struct variable */
    struct variable lead;
    bool in_trials;
    size_t width;
    char *warning;
};

/* Adds the container's lists to it, and chooses. What it leaves in `variables` is the caller's to
 * free, even if it fails. */
bool variables_choose(struct variables *variables, struct container *container,
                      const struct table_settings *settings, struct error *error);
/* The axes of one trial's array. */
struct axes variable_axes(const struct variable *variable, size_t trial, bool transpose);

/* The sheet of a workbook that is to be read, which is then loaded. */
struct array *variables_choose_sheet(struct container *container,
                                     const struct table_settings *settings, struct error *error);
