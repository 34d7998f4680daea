#include "daemon/control/storage.h"

#include <errno.h>

#include "config/inputs.h"
#include "proto/json.h"
#include "proto/readout_json.h"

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
    remember(setup, config, "run.train_trials");
    return setup;
}

bool setup_check(const struct config *config, const json_t *saved, struct error *error)
{
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)saved, key, value) {
        /* It changes no state or target, and the first release wrote it in another way. */
        if (!g_str_equal(key, "source.symbols") &&
            !json_equal(value, config_lookup(config, key) ?: json_null()))
            return error_input(error, "the weights belong to another set-up (%s differs)", key);
    }
    return true;
}

static const char *directory_of(const struct session *session)
{
    return session->experiment->config->control.state_directory;
}

static bool check_directory(const struct session *session, struct error *error)
{
    return directory_of(session) ||
           error_input(error, "there is nowhere to keep weights; put control.state_directory in "
                              "the configuration and reload");
}

char *storage_path(const struct session *session, const char *name, const struct lane *lane)
{
    return g_strdup_printf("%s/%s.%s.json", directory_of(session), name, lane->name);
}

bool storage_write(const struct session *session, const char *path, const struct weights *weights,
                   const json_t *origin, struct error *error)
{
    return inputs_check_output(session->experiment->config, path, error) &&
           weights_save(path, weights, origin, error);
}

static json_t *save_all(struct session *session, const char *name, const struct order *order,
                        struct error *error)
{
    if (g_mkdir_with_parents(directory_of(session), 0777) != 0) {
        error_runtime(error, "cannot make %s: %s", directory_of(session), g_strerror(errno));
        return NULL;
    }
    json_auto_t *files = json_array();
    json_auto_t *origin = json_pack("{so}", "setup", setup_of(session->experiment->config));
    for (size_t i = 0; i < MAX_LANES; i++) {
        if (!order->weights[i])
            continue;
        const struct lane *lane = session->experiment->lanes[i];
        g_autofree char *path = storage_path(session, name, lane);
        if (!storage_write(session, path, order->weights[i], origin, error))
            return NULL;
        json_array_append_new(files, json_text(path));
    }
    return json_pack("{so sO}", "frame", json_count(order->frame), "files", files);
}

json_t *storage_save(struct session *session, const char *name, const char *readout,
                     struct error *error)
{
    struct order order = {0};
    const bool fetched =
        check_directory(session, error) && session_fetch_weights(session, readout, &order, error);
    json_t *reply = fetched ? save_all(session, name, &order, error) : NULL;
    order_free_weights(&order);
    if (reply)
        session_announce(session, EVENT_INFO, "saved", order.frame, NULL,
                         "saved the weights as \"%s\"", name);
    return reply;
}

static bool add_loaded(const struct session *session, const char *path, const struct lane *lane,
                       bool force, json_t *by_readout, struct error *error)
{
    json_auto_t *origin = NULL;
    g_autofree struct weights *weights = weights_load(path, &origin, error);
    if (!weights)
        return false;
    if (!force &&
        !setup_check(session->experiment->config, json_object_get(origin, "setup"), error)) {
        error_prefix(error, "%s: not loaded without --force: ", path);
        return false;
    }
    json_object_set_new(by_readout, lane->name, weights_to_json(weights));
    return true;
}

json_t *storage_load(struct session *session, const char *name, const char *readout, bool force,
                     struct error *error)
{
    const struct experiment *experiment = session->experiment;
    bool chosen[MAX_LANES];
    if (!check_directory(session, error) || !session_choose(session, readout, chosen, error))
        return NULL;
    /* One file, such as `reservoir fit` writes, goes to one readout. */
    g_autofree char *single = g_build_filename(directory_of(session), name, NULL);
    const bool is_single = g_file_test(single, G_FILE_TEST_IS_REGULAR);
    json_auto_t *by_readout = json_object();
    for (size_t i = 0; i < experiment->config->readouts.count; i++) {
        const struct lane *lane = experiment->lanes[i];
        g_autofree char *path = is_single ? g_strdup(single) : storage_path(session, name, lane);
        if (chosen[i] && !(is_single && json_object_size(by_readout)) &&
            !add_loaded(session, path, lane, force, by_readout, error))
            return NULL;
    }
    return session_set_weights(session, by_readout, name, error);
}
