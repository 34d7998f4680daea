#include "drivers/drivers.h"

struct task *task_open(const struct config *config, struct error *error)
{
    (void)config;
    error_input(error, "task: not built yet");
    return NULL;
}
