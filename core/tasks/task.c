#include "core/tasks/kinds.h"

struct task *task_new(const struct task_settings *settings, uint64_t seed, struct error *error)
{
    switch (settings->kind) {
    case TASK_CHANNEL:
        return channel_new(settings, seed);
    case TASK_NARMA:
        return narma_new(settings, seed, error);
    }
    __builtin_unreachable();
}
