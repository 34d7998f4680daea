/* `reservoir sweep` and `reservoir evolve`. */
#include "tools/search/search.h"

#include "drivers/os/signals.h"
#include "tools/reservoir/command.h"

#define MAX_WORKERS 1024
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

static char *without_extension(const char *path)
{
    static const char *const extensions[] = {".csv", ".yaml", ".yml", ".journal", NULL};
    const char *dot = strrchr(path, '.');
    return dot && g_strv_contains(extensions, dot) ? g_strndup(path, dot - path) : g_strdup(path);
}

static void name_files(struct search *search)
{
    g_autofree char *file = g_path_get_basename(search->config->path);
    g_autofree char *experiment = without_extension(file);
    g_autofree char *stem = options.output ? without_extension(options.output)
                                           : g_strconcat(experiment, "-", search->name, NULL);
    const bool yml = options.output && g_str_has_suffix(options.output, ".yml");
    search->csv_path = g_strconcat(stem, ".csv", NULL);
    search->journal_path = g_strconcat(stem, ".journal", NULL);
    search->yaml_path = search->evolve ? g_strconcat(stem, yml ? ".yml" : ".yaml", NULL) : NULL;
}

static void choose_evaluator(struct search *search)
{
    const struct config *config = search->config;
    search->evaluation = search->settings->evaluate != EVALUATE_AUTO ? search->settings->evaluate
                         : search->control.endpoint                  ? EVALUATE_DAEMON
                         : config_given(config, "fit")               ? EVALUATE_FIT
                         : config_given(config, "characterise")      ? EVALUATE_CHARACTERISE
                                                                     : EVALUATE_RUN;
    const bool daemon = search->evaluation == EVALUATE_DAEMON;
    search->evaluator = daemon ? &daemon_evaluator : &offline_evaluator;
    if (daemon && !search->control.endpoint &&
        g_str_has_prefix(config->control.endpoint ?: "", "ipc://"))
        search->control.endpoint = config->control.endpoint;
}

static bool check_arguments(const struct search *search, const struct ranks *ranks,
                            struct error *error)
{
    const bool daemon = search->evaluation == EVALUATE_DAEMON;
    if (options.workers < 0 || options.workers > MAX_WORKERS)
        return error_input(error, "--workers: must be from 1 to %d", MAX_WORKERS);
    if (measures_anew(search) && (ranks->count > 1 || options.workers > 1))
        return error_input(
            error, "a daemon or an instrument tries one candidate at a time; do without --workers "
                   "and mpirun");
    if (!daemon && search->control.endpoint)
        return error_input(error,
                           "--control: %s.evaluate says not to use a daemon; remove one of "
                           "the two",
                           search->name);
    if (options.output && (g_str_equal(options.output, "-") ||
                           g_str_has_suffix(options.output, "/") || !*options.output))
        return error_input(error, "--output: expected a file's name, as in results/scan");
    return true;
}

static bool lead_search(struct search *search, const struct ranks *ranks, struct error *error)
{
    const bool single = ranks->count > 1 || measures_anew(search);
    const size_t cores = single ? 1 : g_get_num_processors();
    search->workers = workers_new(search, ranks);
    bool ok = check_arguments(search, ranks, error) &&
              workers_add_threads(search->workers, (size_t)options.workers ?: cores, error) &&
              (search->evolve ? evolution_lead : grid_lead)(search, error);
    progress_clear(&search->progress);
    workers_free(search->workers);

    struct error ending;
    if (search->journal && search->evaluator->end && !search->evaluator->end(search, &ending)) {
        if (!ok)
            fprintf(stderr, "%s: %s\n", g_get_prgname(), error->text);
        *error = ending;
        ok = search->fruitless = false;
    }
    journal_close(search->journal, search->fruitless);
    return ok;
}

/* Leads the search on the first rank, and serves it on the others. */
static bool run(const struct invocation *invocation, struct error *error)
{
    const struct config *config = invocation->config;
    const bool evolve = g_str_equal(invocation->name, "evolve");
    const struct search_config *settings = evolve ? &config->evolve.search : &config->sweep.search;
    struct ranks ranks;
    if (!ranks_join(&ranks, error))
        return false;
    json_auto_t *inputs = json_object();
    json_auto_t *columns = json_object();
    g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func(g_free);
    struct search search = {
        .name = invocation->name,
        .evolve = evolve,
        .overwrite = options.overwrite,
        .json = invocation->json,
        .control = invocation->control,
        .config = config,
        .settings = settings,
        .stop = signals_stop_flag(),
        .inputs = inputs,
        .columns = columns,
        .rows = rows,
    };
    choose_evaluator(&search);
    name_files(&search);
    bool ok = true;
    if (ranks.self == 0)
        ok = lead_search(&search, &ranks, error);
    else
        workers_serve(&search);
    g_free(search.csv_path);
    g_free(search.yaml_path);
    g_free(search.journal_path);
    ranks_leave();
    return ok;
}

const struct command sweep_command = {
    "sweep",  "CONFIG", 1,  1, "Evaluate every combination of some keys' values, into a CSV table",
    SEARCHES, entries,  run};
const struct command evolve_command = {
    "evolve", "CONFIG", 1,  1, "Find the best values of some keys, by CMA-ES",
    SEARCHES, entries,  run};
