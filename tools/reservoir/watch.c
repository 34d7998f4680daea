/* `reservoir watch`: a live view on a terminal, and JSON lines anywhere else. */
#include <poll.h>
#include <unistd.h>

#include "drivers/os/process.h"
#include "drivers/os/signals.h"
#include "tools/dashboard/terminal.h"
#include "tools/reservoir/command.h"

static const char *const all_topics[] = {"metrics", "weights", "outputs", "events", NULL};
static const char *const view_topics[] = {"metrics", "events", NULL};

static struct {
    char *telemetry;
    gint64 count;
} options = {.count = G_MAXINT64};

static const GOptionEntry entries[] = {
    {"count", 'n', 0, G_OPTION_ARG_INT64, &options.count, "Stop after so many messages", "N"},
    {"telemetry", 0, 0, G_OPTION_ARG_FILENAME, &options.telemetry,
     "The telemetry socket, instead of asking the daemon", "ENDPOINT"},
    {0},
};

/* A reader that has left is noticed even while there is nothing to write. */
static bool should_go_on(gint64 messages)
{
    struct pollfd output = {STDOUT_FILENO};
    return messages < options.count && !signals_stop_wanted() && !ferror(stdout) &&
           poll(&output, 1, 0) <= 0;
}

static void show_view(struct subscriber *subscriber)
{
    struct terminal terminal = {0};
    gint64 messages = 0;
    for (bool last = false; !last;) {
        struct message message;
        if (subscriber_next(subscriber, &message)) {
            terminal_take(&terminal, &message);
            messages++;
        }
        last = !should_go_on(messages);
        const struct subscriber_status status = subscriber_status(subscriber);
        terminal_draw(&terminal, &status, last);
    }
    terminal_release(&terminal);
}

static void print_line(const struct message *message)
{
    json_auto_t *line = json_pack("{so}", "topic", json_text(message->topic));
    json_object_update(line, message->body);
    process_print_json(line);
    fflush(stdout);
}

static void print_lines(struct subscriber *subscriber)
{
    g_autofree char *told = NULL;
    for (gint64 messages = 0; should_go_on(messages);) {
        struct message message;
        if (subscriber_next(subscriber, &message)) {
            print_line(&message);
            messages++;
            g_clear_pointer(&told, g_free);
            continue;
        }
        const char *problem = subscriber_status(subscriber).problem;
        if (problem && g_strcmp0(problem, told) != 0) {
            fprintf(stderr, "%s: waiting: %s\n", g_get_prgname(), problem);
            g_free(told);
            told = g_strdup(problem);
        }
    }
}

static bool run(const struct invocation *invocation, struct error *error)
{
    if (options.count < 1)
        return error_input(error, "--count: expected 1 or more");
    for (size_t i = 0; i < invocation->operand_count; i++)
        if (!g_strv_contains(all_topics, invocation->operands[i]))
            return error_input(error,
                               "\"%s\" is not a topic; choose metrics, weights, outputs or events",
                               invocation->operands[i]);
    const bool view = isatty(STDOUT_FILENO) && !invocation->json && !invocation->operand_count;
    const struct subscriber_settings settings = {
        .control = invocation->control,
        .telemetry = options.telemetry,
        .topics = view                        ? view_topics
                  : invocation->operand_count ? invocation->operands
                                              : all_topics,
    };
    signals_connect(NULL, NULL);
    struct subscriber *subscriber = subscriber_open(&settings, error);
    if (!subscriber)
        return false;
    (view ? show_view : print_lines)(subscriber);
    subscriber_close(subscriber);
    return true;
}

const struct command watch_command = {
    .name = "watch",
    .operands = "[TOPIC...]",
    .max_operands = SIZE_MAX,
    .summary = "Follow a daemon: a live view on a terminal, JSON lines in a pipe",
    .traits = TAKES_CONTROL | TAKES_JSON,
    .options = entries,
    .run = run,
};
