#include "tools/reservoir/command.h"

static bool run(const struct invocation *invocation, struct error *error)
{
    (void)invocation;
    return error_input(error, "not built yet");
}

const struct command sweep_command = {.name = "sweep", .operands = "", .summary = "", .run = run};
