#include "drivers/drivers.h"

struct task *task_open(const struct config *config, struct error *error)
{
    return task_new(&config->task.settings, config->seed, error);
}
