/* The commands that are one request to a running daemon, and the keys that they may need. */
#include <stdio.h>

#include "daemon/engine/summary.h"
#include "drivers/os/process.h"
#include "proto/endpoint.h"
#include "proto/json.h"
#include "tools/reservoir/command.h"

#define STEERS (TAKES_CONTROL | TAKES_JSON)

static struct {
    char *readout;
    gboolean force, config;
} options;

#define READOUT_ENTRY \
    { \
        "readout", 0, 0, G_OPTION_ARG_STRING, &options.readout, "Only this readout", "NAME" \
    }

static const GOptionEntry readout_entries[] = {READOUT_ENTRY, {0}};

static const GOptionEntry load_entries[] = {
    READOUT_ENTRY,
    {"force", 0, 0, G_OPTION_ARG_NONE, &options.force, "Even weights from another set-up", NULL},
    {0},
};

static const GOptionEntry status_entries[] = {
    {"config", 0, 0, G_OPTION_ARG_NONE, &options.config, "Print the configuration in force", NULL},
    {0},
};

static void print_list(const json_t *reply, const char *key)
{
    size_t index;
    json_t *item;
    json_array_foreach (json_object_get(reply, key), index, item)
        printf("%s: %s\n", key, json_string_value(item));
}

static void print_outcome(const json_t *reply)
{
    printf("done at frame %lld, generation %lld\n",
           json_integer_value(json_object_get(reply, "frame")),
           json_integer_value(json_object_get(reply, "generation")));
    print_list(reply, "changed");
    print_list(reply, "rebuilt");
    print_list(reply, "files");
    if (json_object_get(reply, "path"))
        printf("recording: %s\n", text_at(reply, "path"));
}

static void print_status(const json_t *reply)
{
    g_autofree char *line = status_line(reply);
    printf("generation %lld | %s\n", json_integer_value(json_object_get(reply, "generation")),
           line);
    summary_print(reply, stdout);
}

static void print_config(const json_t *reply)
{
    g_autofree char *yaml = config_tree_to_yaml(json_object_get(reply, "config"));
    fputs(yaml, stdout);
}

/* Takes over `fields`, which may be NULL. */
static bool ask(const struct invocation *invocation, const char *verb, json_t *fields,
                void (*print)(const json_t *), struct error *error)
{
    json_t *request = json_pack("{ss ss*}", "command", verb, "readout", options.readout);
    json_object_update_new(request, fields);
    json_auto_t *reply = control_request(&invocation->control, request, error);
    if (reply)
        (invocation->json ? process_print_json : print)(reply);
    return reply;
}

static bool status(const struct invocation *invocation, struct error *error)
{
    return options.config ? ask(invocation, "config", NULL, print_config, error)
                          : ask(invocation, "status", NULL, print_status, error);
}

static bool plain(const struct invocation *invocation, struct error *error)
{
    return ask(invocation, invocation->name, NULL, print_outcome, error);
}

static bool set(const struct invocation *invocation, struct error *error)
{
    json_t *values = json_array();
    for (size_t i = 0; i < invocation->operand_count; i++)
        json_array_append_new(values, json_text(invocation->operands[i]));
    return ask(invocation, "set", json_pack("{so}", "values", values), print_outcome, error);
}

static bool train(const struct invocation *invocation, struct error *error)
{
    if (invocation->operand_count == 0)
        return plain(invocation, error);
    char *end;
    const double frames = g_ascii_strtod(invocation->operands[0], &end);
    if (*end || !(frames >= 1 && frames <= MAX_RUN_FRAMES) || frames != (double)(uint64_t)frames)
        return error_input(error, "\"%s\" is not a number of frames", invocation->operands[0]);
    return ask(invocation, "train", json_pack("{so}", "frames", json_count((uint64_t)frames)),
               print_outcome, error);
}

static bool save_or_load(const struct invocation *invocation, struct error *error)
{
    json_t *fields = json_object();
    if (invocation->operand_count)
        json_object_set_new(fields, "name", json_text(invocation->operands[0]));
    if (options.force)
        json_object_set_new(fields, "force", json_true());
    return ask(invocation, invocation->name, fields, print_outcome, error);
}

static bool record(const struct invocation *invocation, struct error *error)
{
    const char *action = invocation->operands[0] ?: "start";
    const bool stop = g_str_equal(action, "stop");
    if (!stop && !g_str_equal(action, "start"))
        return error_input(error, "expected start or stop, not \"%s\"", action);
    return ask(invocation, "record", json_pack("{sb}", "stop", stop), print_outcome, error);
}

const struct command status_command = {
    "status", "", 0, 0, "Show how a running daemon is doing", STEERS, status_entries, status};
const struct command reload_command = {
    "reload", "", 0, 0, "Apply the edited configuration file", STEERS, NULL, plain};
const struct command set_command = {
    "set", "KEY=VALUE...", 1, SIZE_MAX, "Change keys until the next reload", STEERS, NULL, set};
const struct command train_command = {
    "train",
    "[FRAMES]",
    0,
    1,
    "Learn from now on, or for so many frames; scores start afresh",
    STEERS,
    readout_entries,
    train};
const struct command freeze_command = {
    "freeze", "", 0, 0, "Stop learning; what follows is the test", STEERS, readout_entries, plain};
const struct command reset_command = {
    "reset",         "",   0, 0, "Forget weights and scores, and start the schedule again", STEERS,
    readout_entries, plain};
const struct command save_command = {
    "save", "[NAME]",        0,           1, "Save the weights in the daemon's state directory",
    STEERS, readout_entries, save_or_load};
const struct command load_command = {
    "load", "[NAME]",     0,           1, "Load weights from the daemon's state directory",
    STEERS, load_entries, save_or_load};
const struct command record_command = {
    "record", "[start|stop]", 0, 1, "Start or stop a recording", STEERS, NULL, record};

static bool keygen(const struct invocation *invocation, struct error *error)
{
    const char *path = invocation->operands[0];
    char public_key[KEY_TEXT_SIZE];
    if (!keys_generate(path, public_key, error))
        return false;
    json_auto_t *result = json_pack("{ss}", "public_key", public_key);
    if (invocation->json)
        process_print_json(result);
    else
        printf("The secret key is in %s, and the public key in %s.pub\n", path, path);
    return true;
}

const struct command keygen_command = {
    "keygen",   "FILE",        1, 1, "Make a CURVE key pair, as FILE and FILE.pub",
    TAKES_JSON, .run = keygen,
};
