#include "tools/reservoir/command.h"

static bool run(const struct invocation *invocation, struct error *error)
{
    (void)invocation;
    return error_input(error, "not built yet");
}

const struct command drive_command = {.name = "drive", .operands = "", .summary = "", .run = run};
