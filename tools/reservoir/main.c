/* `reservoir COMMAND`: everything but running the experiment. */
#include <cblas.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "drivers/os/process.h"
#include "tools/reservoir/command.h"

/* Their libraries take longer to load than most commands take to run. So `reservoir` is linked
 * without them, and hands what it does not know to a second program that has them all. */
#pragma weak characterise_command
#pragma weak dashboard_command
#pragma weak evolve_command
#pragma weak sweep_command
#pragma weak openblas_set_num_threads
#define FULL_PROGRAM "reservoir-full"
/* OpenBLAS starts a thread for each core as it is loaded, unless this says otherwise. */
#define BLAS_THREADS "GOTO_NUM_THREADS"

static const struct command *const commands[] = {
    &status_command,       &watch_command,  &dashboard_command, &reload_command,  &set_command,
    &train_command,        &freeze_command, &reset_command,     &save_command,    &load_command,
    &record_command,       &keygen_command, &inspect_command,   &devices_command, &drive_command,
    &characterise_command, &fit_command,    &sweep_command,     &evolve_command,
};

/* What GLib parses the common options into. */
static struct {
    gboolean json;
    char **overrides;
    char *control, *key, *server_key;
} common;

static const GOptionEntry json_entries[] = {
    {"json", 0, 0, G_OPTION_ARG_NONE, &common.json, "Print the result as JSON", NULL},
    {0},
};

static const GOptionEntry config_entries[] = {
    {"set", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &common.overrides,
     "Override a dotted key of CONFIG with a YAML value", "KEY=VALUE"},
    {0},
};

static const GOptionEntry control_entries[] = {
    {"control", 0, 0, G_OPTION_ARG_FILENAME, &common.control, "The daemon's control socket",
     "ENDPOINT"},
    {"key", 0, 0, G_OPTION_ARG_FILENAME, &common.key, "Your secret key, for CURVE", "FILE"},
    {"server-key", 0, 0, G_OPTION_ARG_FILENAME, &common.server_key,
     "The daemon's public key, for CURVE", "FILE"},
    {0},
};

void command_print_warning(void *context, const struct event *event)
{
    (void)context;
    if (event->level != EVENT_INFO)
        fprintf(stderr, "%s: frame %" PRIu64 ": %s\n", g_get_prgname(), event->frame,
                event->message);
}

static void print_usage(FILE *out)
{
    fputs("Usage: reservoir COMMAND [OPTION...]\n\n"
          "Watch and steer reservoird, look into files and instruments, and design experiments.\n\n"
          "Commands:\n",
          out);
    for (size_t i = 0; i < LENGTH_OF(commands); i++) {
        g_autofree char *call = g_strjoin(" ", commands[i]->name, commands[i]->operands, NULL);
        fprintf(out, "  %-20s %s\n", call, commands[i]->summary);
    }
    fputs("\n`reservoir COMMAND --help` lists a command's options.\n", out);
}

static bool parse(const struct command *command, char ***arguments, struct error *error)
{
    g_autoptr(GOptionContext) context = g_option_context_new(command->operands);
    g_option_context_set_summary(context, command->summary);
    if (command->options)
        g_option_context_add_main_entries(context, command->options, NULL);
    if (command->traits & TAKES_CONFIG)
        g_option_context_add_main_entries(context, config_entries, NULL);
    if (command->traits & TAKES_CONTROL)
        g_option_context_add_main_entries(context, control_entries, NULL);
    if (command->traits & TAKES_JSON)
        g_option_context_add_main_entries(context, json_entries, NULL);
    return process_parse_arguments(context, arguments, command->operands, command->min_operands,
                                   command->max_operands, error);
}

static bool run(const struct command *command, char **argv, struct error *error)
{
    static const char *const no_overrides[] = {NULL};
    g_auto(GStrv) arguments = g_strdupv(argv);
    if (!parse(command, &arguments, error))
        return false;
    struct invocation invocation = {
        .name = command->name,
        .operands = (const char *const *)arguments + 1,
        .operand_count = g_strv_length(arguments) - 1,
        .overrides = common.overrides ? (const char *const *)common.overrides : no_overrides,
        .control = {common.control, common.key, common.server_key},
        .json = common.json,
    };
    if (!(command->traits & TAKES_CONFIG))
        return command->run(&invocation, error);
    config_auto_t *config = config_load(arguments[1], invocation.overrides, error);
    invocation.config = config;
    return config && command->run(&invocation, error);
}

static const struct command *find_command(const char *name)
{
    for (size_t i = 0; i < LENGTH_OF(commands); i++)
        if (commands[i] && g_str_equal(name, commands[i]->name))
            return commands[i];
    return NULL;
}

/* "reservoir --control X status" is as natural as the other order: the command comes first. */
static void move_command_first(int argc, char **argv)
{
    for (int i = 2; i < argc && argv[1][0] == '-'; i++) {
        char *name = argv[i];
        if (find_command(name)) {
            memmove(argv + 2, argv + 1, (size_t)(i - 1) * sizeof *argv);
            argv[1] = name;
        }
    }
}

static int hand_over(char **argv)
{
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *folder = g_path_get_dirname(program ?: "/");
    g_autofree char *built = g_build_filename(folder, FULL_PROGRAM, NULL);
    g_autofree char *installed = g_canonicalize_filename(HELPERS_FOLDER "/" FULL_PROGRAM, folder);
    g_setenv(BLAS_THREADS, "1", true);
    execv(built, argv);
    execv(installed, argv);
    fprintf(stderr, "reservoir: %s: %s; install the program again\n", installed, g_strerror(errno));
    return ERROR_RUNTIME;
}

int main(int argc, char **argv)
{
    if (!&sweep_command && (argc < 2 || !find_command(argv[1])))
        return hand_over(argv);
    if (argc < 2) {
        print_usage(stderr);
        return ERROR_INPUT;
    }
    move_command_first(argc, argv);
    if (&sweep_command) {
        g_unsetenv(BLAS_THREADS); /* a bench's program is not held to it */
        /* Results must not depend on the number of cores, and searches bring their own threads. */
        openblas_set_num_threads(1);
    }
    const struct command *command = find_command(argv[1]);
    g_autofree char *name = g_strconcat("reservoir", command ? " " : NULL, argv[1], NULL);
    struct error error = {0};
    if (!process_start(name, &error))
        return process_end(false, &error);

    if (command)
        return process_end(run(command, argv + 1, &error), &error);
    if (g_strv_contains((const char *[]){"--help", "-h", "help", NULL}, argv[1]))
        print_usage(stdout);
    else if (g_str_equal(argv[1], "--version"))
        puts("reservoir " RESERVOIRD_VERSION);
    else
        error_input(&error, "\"%s\" is not a command; `reservoir --help` lists them", argv[1]);
    return process_end(error.kind == ERROR_NONE, &error);
}
