/* `reservoir sweep` and `reservoir evolve`. */
#include "tools/search/search.h"
#include "tools/reservoir/command.h"

#define SEARCHES (TAKES_CONFIG | TAKES_CONTROL | TAKES_JSON)

static struct {
    char *output;
    int workers;
    gboolean overwrite;
} options;

static const GOptionEntry entries[] = {
    {"output", 'o', 0, G_OPTION_ARG_FILENAME, &options.output,
     "Write NAME.csv, NAME.journal and, for evolve, NAME.yaml", "NAME"},
    {"workers", 0, 0, G_OPTION_ARG_INT, &options.workers,
     "Evaluate N candidates at once (default: one for each core)", "N"},
    {"overwrite", 0, 0, G_OPTION_ARG_NONE, &options.overwrite,
     "Start afresh, and replace those files", NULL},
    {0},
};

static bool run(const struct invocation *invocation, struct error *error)
{
    const struct search_request request = {
        .config = invocation->config,
        .control = invocation->control,
        .output = options.output,
        .workers = options.workers,
        .evolve = g_str_equal(invocation->name, "evolve"),
        .overwrite = options.overwrite,
        .json = invocation->json,
    };
    return search_run(&request, error);
}

const struct command sweep_command = {
    "sweep",  "CONFIG", 1,  1, "Evaluate every combination of some keys' values, into a CSV table",
    SEARCHES, entries,  run};
const struct command evolve_command = {
    "evolve", "CONFIG", 1,  1, "Find the best values of some keys, by CMA-ES",
    SEARCHES, entries,  run};
