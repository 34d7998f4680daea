#include <stdio.h>

#include "daemon/daemon.h"
#include "daemon/engine/summary.h"
#include "drivers/os/process.h"

static struct {
    char **overrides;
    gboolean check, json, reference, version;
} options;

static const GOptionEntry entries[] = {
    {"set", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options.overrides,
     "Override a dotted key with a YAML value; it outlasts reloads", "KEY=VALUE"},
    {"check", 0, 0, G_OPTION_ARG_NONE, &options.check,
     "Check the configuration and print it with its defaults, without running it", NULL},
    {"json", 0, 0, G_OPTION_ARG_NONE, &options.json, "Print the summary as one JSON object", NULL},
    {"reference", 0, 0, G_OPTION_ARG_NONE, &options.reference,
     "Print every key of a configuration, as Markdown", NULL},
    {"version", 0, 0, G_OPTION_ARG_NONE, &options.version, "Print the version", NULL},
    {0},
};

/* Builds all that can be built without touching an instrument or a socket. */
static bool check(const char *path, struct error *error)
{
    const struct experiment_host host = {.check_only = true};
    struct config *config = config_load(path, (const char *const *)options.overrides, error);
    struct experiment *experiment = config ? experiment_new(config, &host, error) : NULL;
    if (experiment && options.json) {
        process_print_json(config->resolved);
    } else if (experiment) {
        g_autofree char *yaml = config_tree_to_yaml(config->resolved);
        fputs(yaml, stdout);
    }
    const bool ok = experiment;
    experiment_free(experiment);
    config_unref(config);
    return ok;
}

static bool run(const char *path, struct error *error)
{
    json_auto_t *summary = NULL;
    const bool ok = daemon_run(path, (const char *const *)options.overrides, &summary, error);
    /* Figures from the first part of a bad file could be taken for those of the whole. */
    if (!summary || (!ok && error->kind == ERROR_INPUT))
        return ok;
    if (options.json)
        process_print_json(summary);
    else
        summary_print(summary, stdout);
    return ok;
}

static bool dispatch(char **argv, struct error *error)
{
    g_auto(GStrv) arguments = g_strdupv(argv);
    g_autoptr(GOptionContext) context = g_option_context_new("CONFIG");
    g_option_context_set_summary(context, "Run a reservoir computing experiment: acquire states, "
                                          "train readouts online, and publish the results.");
    g_option_context_add_main_entries(context, entries, NULL);
    if (!process_parse_arguments(context, &arguments, "CONFIG", 0, 1, error))
        return false;
    if (options.version || options.reference) {
        g_autofree char *page = options.reference ? config_reference() : NULL;
        fputs(page ?: "reservoird " RESERVOIRD_VERSION "\n", stdout);
        return true;
    }
    if (!arguments[1])
        return error_input(error, "expected a CONFIG file; see --help");
    return options.check ? check(arguments[1], error) : run(arguments[1], error);
}

int main(int argc, char **argv)
{
    (void)argc;
    struct error error = {0};
    return process_end(process_start("reservoird", &error) && dispatch(argv, &error), &error);
}
