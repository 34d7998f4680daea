/* One subcommand of `reservoir`. main() parses the line, loads any CONFIG and reports any error. */
#pragma once

#include <glib.h>

#include "config/config.h"
#include "core/event.h"
#include "proto/control_client.h"

enum command_trait {
    TAKES_CONFIG = 1 << 0,  /* the first operand is a configuration, and --set applies to it */
    TAKES_CONTROL = 1 << 1, /* --control, --key and --server-key */
    TAKES_JSON = 1 << 2,    /* --json */
};

struct invocation {
    const char *name; /* of the command */
    const char *const *operands;
    size_t operand_count;
    const struct config *config;
    const char *const *overrides; /* each --set; ends with NULL */
    struct control_address control;
    bool json;
};

struct command {
    const char *name;
    const char *operands; /* as shown in the help: "CONFIG" */
    size_t min_operands, max_operands;
    const char *summary;
    unsigned traits;
    const GOptionEntry *options; /* its own, or NULL */
    bool (*run)(const struct invocation *invocation, struct error *error);
};

/* An event sink that shows warnings and errors on standard error. */
void command_print_warning(void *context, const struct event *event);

extern const struct command characterise_command, dashboard_command, devices_command, drive_command,
    evolve_command, fit_command, freeze_command, inspect_command, keygen_command, load_command,
    record_command, reload_command, reset_command, save_command, set_command, status_command,
    sweep_command, train_command, watch_command;
