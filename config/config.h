/* An experiment as the user described it: checked, and with every default filled in. */
#pragma once

#include <jansson.h>

#include "config/options/run.h"
#include "config/options/search.h"
#include "config/options/source.h"

/* It never changes once loaded, so any thread may read it. */
struct config {
    uint64_t seed;
    struct task_config task;
    struct source_config source;
    struct drive_config drive;
    struct feedback_config feedback;
    struct sections readouts; /* of struct readout_settings */
    struct run_config run;
    struct publish_config publish;
    struct control_config control;
    struct record_config record;
    struct realtime_config realtime;
    struct fit_config fit;
    struct characterise_config characterise;
    struct sweep_config sweep;
    struct evolve_config evolve;

    const char *path; /* as the user gave it */
    json_t *resolved; /* the same, as a tree; loading it again gives an equal configuration */
};

/* Each override is "dotted.key=YAML"; an item of a list goes by its index, as in
 * "source.leak.0=0.3". The list ends with NULL, and may itself be NULL. */
struct config *config_load(const char *path, const char *const *overrides, struct error *error);
/* The same for text that is already in memory; `path` names it in messages and anchors its paths.
 */
struct config *config_parse(const char *text, size_t size, const char *path,
                            const char *const *overrides, struct error *error);
/* The text that `config` came from and its overrides, with more overrides on top. */
struct config *config_derive(const struct config *config, const char *const *overrides,
                             struct error *error);

struct config *config_ref(const struct config *config);
void config_unref(struct config *config);

static inline void config_unrefp(struct config **config)
{
    config_unref(*config);
}

/* Like json_auto_t: the reference ends with the variable's scope. */
#define config_auto_t __attribute__((cleanup(config_unrefp))) struct config

/* The resolved value of a dotted key, borrowed, or NULL. */
json_t *config_lookup(const struct config *config, const char *key);
/* The table entry behind a dotted key, or NULL if this configuration has no such key. */
const struct option_spec *config_option(const struct config *config, const char *key);
/* The paths that a key holds, if any. The resolved value loses bytes that are not UTF-8. */
struct texts config_paths(const struct config *config, const char *key);
/* Whether a key is, or lies in, a section that has no part in any result. */
bool config_is_operational(const struct config *config, const char *key);
/* Every key that holds a value, in the order of the tables; the list ends with NULL. */
const char *const *config_keys(const struct config *config);
/* If the error starts with a key ("source.states: ..."), puts its file and line in front. It is
 * false, like error_input(). */
bool config_locate(const struct config *config, struct error *error);

/* Whether a key, or a whole section, has another value in the one than in the other. */
bool config_differs(const struct config *a, const struct config *b, const char *key);
/* Whether a dotted key lies in one of these top-level sections; the list ends with NULL. */
bool config_key_in(const char *key, const char *const *sections);
/* Whether the user wrote the key, in the file or in an override. */
bool config_given(const struct config *config, const char *key);
/* What the user wrote, with the overrides and without the defaults. Release it with json_decref. */
json_t *config_as_written(const struct config *config);
/* A tree as YAML text. Release it with g_free. */
char *config_tree_to_yaml(const json_t *tree);

/* The table of the whole file, and every option in it as a Markdown page (release with g_free). */
extern const struct option_table config_options;
char *config_reference(void);

static inline const struct readout_settings *config_readout(const struct config *config,
                                                            size_t index)
{
    return (const struct readout_settings *)config->readouts.items + index;
}
