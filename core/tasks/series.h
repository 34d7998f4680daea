#pragma once

#include "core/tasks/task.h"

/* For a task from series_task_new(): raises this when its first frame is asked for. */
void series_task_warn(struct task *task, const char *warning);
