#include "daemon/control/setup.h"

#include <glib.h>

bool setup_has_key(const char *key)
{
    static const char *const sections[] = {"seed", "task", "source", "drive", "feedback", NULL};
    return config_key_in(key, sections);
}

/* A key without a value counts too: giving it one makes another set-up. */
static void remember(json_t *setup, const struct config *config, const char *key)
{
    json_object_set_new(setup, key, json_deep_copy(config_lookup(config, key)) ?: json_null());
}

json_t *setup_of(const struct config *config)
{
    json_t *setup = json_object();
    for (const char *const *key = config_keys(config); *key; key++)
        if (setup_has_key(*key))
            remember(setup, config, *key);
    return setup;
}

json_t *setup_of_training(const struct config *config, const char *readout)
{
    json_t *setup = json_object();
    g_autofree char *prefix = g_strconcat("readouts.", readout, ".", NULL);
    for (const char *const *key = config_keys(config); *key; key++)
        if (g_str_has_prefix(*key, prefix) && !g_str_has_suffix(*key, ".weights"))
            remember(setup, config, *key);
    remember(setup, config, "run.washout");
    remember(setup, config, "run.train");
    return setup;
}

bool setup_check(const struct config *config, const json_t *saved, struct error *error)
{
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)saved, key, value) {
        if (!json_equal(value, config_lookup(config, key) ?: json_null()))
            return error_input(error, "the weights belong to another set-up (%s differs)", key);
    }
    return true;
}
