#pragma once

#include "config/option.h"
#include "core/tasks/task.h"

struct task_config {
    bool given;
    struct task_settings settings;
};

extern const struct option_table task_options;
