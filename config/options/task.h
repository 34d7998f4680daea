#pragma once

#include "config/options/table.h"
#include "core/tasks/task.h"

struct task_config {
    bool given;
    struct task_settings settings;

    /* For the kinds that read a file. */
    const char *path;
    struct texts input, target;
    struct table_settings table;
};

extern const struct option_table task_options;
