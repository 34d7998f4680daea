#include "tools/search/grid.h"

static bool run(const struct invocation *invocation, struct error *error)
{
    return search_main(invocation, &invocation->config->sweep.search, grid_lead, error);
}

const struct command sweep_command = {
    .name = "sweep",
    .operands = "CONFIG",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Evaluate every combination of some keys' values, into a CSV table",
    .traits = TAKES_CONFIG | TAKES_CONTROL | TAKES_JSON,
    .options = search_arguments,
    .run = run,
};
