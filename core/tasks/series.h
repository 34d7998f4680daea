/* A task that plays rows of numbers from memory. */
#pragma once

#include "core/tasks/task.h"

struct series {
    size_t rows;
    size_t inputs, targets; /* with no targets, the task is to predict the inputs */
    const double *values;   /* [rows][inputs + targets]; what is missing is NAN */
};

/* It ends with the rows, unless the settings have a period. Where an input is missing, the last one
 * is held and the frame is flagged as invalid. */
struct task *series_task_new(const struct task_settings *settings, const struct series *series,
                             struct error *error);
