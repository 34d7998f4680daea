/* What task_new() chooses from. An error starts with the full key at fault. */
#pragma once

#include "core/tasks/task.h"

struct task *channel_new(const struct task_settings *settings, uint64_t seed);
struct task *narma_new(const struct task_settings *settings, uint64_t seed, struct error *error);
