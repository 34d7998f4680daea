/* Weights in the state directory, saved and loaded on request. */
#include <errno.h>

#include "daemon/control/setup.h"
#include "daemon/control/steering.h"
#include "proto/json.h"
#include "proto/readout_json.h"

static const char *directory_of(const struct steering *steering)
{
    return steering->experiment->config->control.state_directory;
}

static bool check_directory(const struct steering *steering, struct error *error)
{
    return directory_of(steering) ||
           error_input(error, "there is nowhere to keep weights; put control.state_directory in "
                              "the configuration and reload");
}

char *storage_path(const struct steering *steering, const char *name, const struct lane *lane)
{
    return g_strdup_printf("%s/%s.%s.json", directory_of(steering), name, lane->name);
}

bool storage_fetch(struct steering *steering, const char *readout, struct order *order,
                   struct error *error)
{
    const struct experiment *experiment = steering->experiment;
    order->kind = ORDER_GET_WEIGHTS;
    if (!steering_choose(steering, readout, order->chosen, error))
        return false;
    for (size_t i = 0; i < experiment->config->readouts.count; i++)
        if (order->chosen[i])
            order->weights[i] = memory_new(1, readout_weights_size(experiment->lanes[i]->readout));
    return steering_order(steering, order, error);
}

static json_t *save_all(struct steering *steering, const char *name, const struct order *order,
                        struct error *error)
{
    if (g_mkdir_with_parents(directory_of(steering), 0777) != 0) {
        error_runtime(error, "cannot make %s: %s", directory_of(steering), g_strerror(errno));
        return NULL;
    }
    json_auto_t *files = json_array();
    json_auto_t *origin = json_pack("{so}", "setup", setup_of(steering->experiment->config));
    for (size_t i = 0; i < MAX_LANES; i++) {
        if (!order->weights[i])
            continue;
        const struct lane *lane = steering->experiment->lanes[i];
        g_autofree char *path = storage_path(steering, name, lane);
        if (!weights_save(path, order->weights[i], origin, error))
            return NULL;
        json_array_append_new(files, json_text(path));
    }
    return json_pack("{so sO}", "frame", json_count(order->frame), "files", files);
}

json_t *steering_save(struct steering *steering, const char *name, const char *readout,
                      struct error *error)
{
    struct order order = {0};
    const bool fetched =
        check_directory(steering, error) && storage_fetch(steering, readout, &order, error);
    json_t *reply = fetched ? save_all(steering, name, &order, error) : NULL;
    order_free_weights(&order);
    if (reply)
        steering_announce(steering, EVENT_INFO, "saved", order.frame, NULL,
                          "saved the weights as \"%s\"", name);
    return reply;
}

static bool add_loaded(const struct steering *steering, const char *path, const struct lane *lane,
                       bool force, json_t *by_readout, struct error *error)
{
    json_auto_t *origin = NULL;
    g_autofree struct weights *weights = weights_load(path, &origin, error);
    if (!weights)
        return false;
    if (!force &&
        !setup_check(steering->experiment->config, json_object_get(origin, "setup"), error)) {
        error_prefix(error, "%s: not loaded without --force: ", path);
        return false;
    }
    json_object_set_new(by_readout, lane->name, weights_to_json(weights));
    return true;
}

json_t *steering_load(struct steering *steering, const char *name, const char *readout, bool force,
                      struct error *error)
{
    const struct experiment *experiment = steering->experiment;
    bool chosen[MAX_LANES];
    if (!check_directory(steering, error) || !steering_choose(steering, readout, chosen, error))
        return NULL;
    /* One file, such as `reservoir fit` writes, goes to one readout. */
    g_autofree char *single = g_build_filename(directory_of(steering), name, NULL);
    const bool is_single = g_file_test(single, G_FILE_TEST_IS_REGULAR);
    json_auto_t *by_readout = json_object();
    for (size_t i = 0; i < experiment->config->readouts.count; i++) {
        const struct lane *lane = experiment->lanes[i];
        g_autofree char *path = is_single ? g_strdup(single) : storage_path(steering, name, lane);
        if (chosen[i] && !(is_single && json_object_size(by_readout)) &&
            !add_loaded(steering, path, lane, force, by_readout, error))
            return NULL;
    }
    return steering_set_weights(steering, by_readout, name, error);
}
