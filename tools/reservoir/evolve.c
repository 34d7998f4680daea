#include "tools/search/evolution.h"

static bool run(const struct invocation *invocation, struct error *error)
{
    return search_main(invocation, &invocation->config->evolve.search, evolution_lead, error);
}

const struct command evolve_command = {
    .name = "evolve",
    .operands = "CONFIG",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Find the best values of some keys, by CMA-ES",
    .traits = TAKES_CONFIG | TAKES_CONTROL | TAKES_JSON,
    .options = search_arguments,
    .run = run,
};
