/* What task_new() chooses from. An error starts with the full key at fault. */
#pragma once

#include "core/tasks/flow.h"
#include "core/tasks/task.h"

struct task *channel_task_new(const struct task_settings *settings, uint64_t seed);
struct task *narma_task_new(const struct task_settings *settings, uint64_t seed,
                            struct error *error);
struct task *memory_task_new(const struct task_settings *settings, uint64_t seed);
/* It owns `flow` even if it fails. */
struct task *chaos_task_new(const struct task_settings *settings, struct flow *flow, uint64_t seed,
                            struct error *error);
struct task *sine_task_new(const struct task_settings *settings, struct error *error);
struct task *pattern_task_new(const struct task_settings *settings, uint64_t seed,
                              struct error *error);
