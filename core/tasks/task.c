#include "core/tasks/kinds.h"

struct task *task_new(const struct task_settings *settings, uint64_t seed, struct error *error)
{
    switch (settings->kind) {
    case TASK_CHANNEL:
        return channel_task_new(settings, seed);
    case TASK_NARMA:
        return narma_task_new(settings, seed, error);
    case TASK_MEMORY:
        return memory_task_new(settings, seed);
    case TASK_MACKEY_GLASS:
        return chaos_task_new(settings, mackey_glass_new(&settings->signal), seed, error);
    case TASK_LORENZ:
        return chaos_task_new(settings, lorenz_new(&settings->signal), seed, error);
    case TASK_SINE:
        return sine_task_new(settings, error);
    case TASK_PATTERN:
        return pattern_task_new(settings, seed, error);
    case TASK_PREDICTION:
    case TASK_FILE:
        error_input(error, "task.path: this kind of task needs a file, or a source that has an "
                           "input of its own (source.input)");
        return NULL;
    }
    __builtin_unreachable();
}
