/* Weights in the state directory: saved on request, and as checkpoints. */
#include <errno.h>
#include <glib/gstdio.h>

#include "daemon/control/steering.h"
#include "drivers/recording/recording_source.h"
#include "proto/json.h"
#include "proto/readout_json.h"

#define CHECKPOINT "checkpoint"

/* What the states and the targets depend on. */
static const char *const setup_sections[] = {"seed", "task", "source", "drive", "feedback"};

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

static char *path_of(const struct steering *steering, const char *name, const struct lane *lane)
{
    return g_strdup_printf("%s/%s.%s.json", directory_of(steering), name, lane->name);
}

static json_t *origin_of(const struct steering *steering, const json_t *status,
                         const struct lane *lane)
{
    json_t *setup = json_object();
    for (size_t i = 0; i < LENGTH_OF(setup_sections); i++)
        json_object_set_new(
            setup, setup_sections[i],
            json_deep_copy(config_lookup(steering->experiment->config, setup_sections[i]))
                ?: json_null());
    const json_t *report = json_object_get(json_object_get(status, "readouts"), lane->name);
    const char *state = json_string_value(json_object_get(report, "state"));
    return json_pack("{so sb}", "setup", setup, "trained",
                     g_strcmp0(state, "testing") == 0 ||
                         (lane->skip != COUNT_UNSET && g_strcmp0(state, "washout") == 0));
}

/* Goes by the saved keys, so that a release that adds an option does not disown older files. */
static bool check_setup(const struct config *config, const json_t *saved, const char *path,
                        struct error *error)
{
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)saved, name, value) {
        g_autofree char *key = path ? g_strconcat(path, ".", name, NULL) : g_strdup(name);
        const json_t *own = config_lookup(config, key) ?: json_null();
        if (json_is_object(value) && json_is_object(own)) {
            if (!check_setup(config, value, key, error))
                return false;
        } else if (!json_equal(value, own)) {
            return error_input(error, "the weights belong to another set-up (%s differs)", key);
        }
    }
    return true;
}

static json_t *save_all(struct steering *steering, const char *name, const struct order *order,
                        const json_t *status, struct error *error)
{
    if (g_mkdir_with_parents(directory_of(steering), 0777) != 0) {
        error_runtime(error, "cannot make %s: %s", directory_of(steering), g_strerror(errno));
        return NULL;
    }
    json_auto_t *files = json_array();
    for (size_t i = 0; i < MAX_LANES; i++) {
        if (!order->weights[i])
            continue;
        const struct lane *lane = steering->experiment->lanes[i];
        g_autofree char *path = path_of(steering, name, lane);
        json_auto_t *origin = origin_of(steering, status, lane);
        if (!weights_save(path, order->weights[i], origin, error))
            return NULL;
        json_array_append_new(files, json_text(path));
    }
    return json_pack("{so sO}", "frame", json_count(order->frame), "files", files);
}

static json_t *save(struct steering *steering, const char *name, const char *readout,
                    struct error *error)
{
    const struct experiment *experiment = steering->experiment;
    struct order order = {ORDER_GET_WEIGHTS};
    if (!check_directory(steering, error) ||
        !steering_choose(steering, readout, order.chosen, error))
        return NULL;
    for (size_t i = 0; i < experiment->config->readouts.count; i++)
        if (order.chosen[i])
            order.weights[i] = memory_new(1, readout_weights_size(experiment->lanes[i]->readout));
    /* Before the weights, so that unfinished ones are never called trained. */
    json_auto_t *status = monitor_status(steering->monitor);
    json_t *reply = steering_order(steering, &order, error)
                        ? save_all(steering, name, &order, status, error)
                        : NULL;
    for (size_t i = 0; i < MAX_LANES; i++)
        free(order.weights[i]);
    return reply;
}

json_t *steering_save(struct steering *steering, const char *name, const char *readout,
                      struct error *error)
{
    json_t *reply = save(steering, name, readout, error);
    if (reply)
        steering_announce(steering, EVENT_INFO, "saved",
                          json_integer_value(json_object_get(reply, "frame")), NULL,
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
        !check_setup(steering->experiment->config, json_object_get(origin, "setup"), NULL, error)) {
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
        g_autofree char *path = is_single ? g_strdup(single) : path_of(steering, name, lane);
        if (chosen[i] && !(is_single && json_object_size(by_readout)) &&
            !add_loaded(steering, path, lane, force, by_readout, error))
            return NULL;
    }
    return steering_set_weights(steering, by_readout, name, error);
}

/* A replay must not overwrite the checkpoints of the run that it came from. */
bool steering_checkpoints(const struct steering *steering)
{
    const struct config *config = steering->experiment->config;
    return directory_of(steering) && config->control.checkpoint_every > 0 &&
           !source_is_recording(config);
}

void steering_checkpoint(struct steering *steering)
{
    struct error error;
    json_auto_t *status = monitor_status(steering->monitor);
    json_auto_t *reply = save(steering, CHECKPOINT, NULL, &error);
    if (!reply && !(steering->running && steering->pipeline->finished))
        steering_announce(steering, EVENT_ERROR, "checkpoint_failed",
                          json_integer_value(json_object_get(status, "frame")), NULL,
                          "no checkpoint: %s", error.text);
}

/* A checkpoint that cannot be used is kept under another name, since the next would replace it. */
static bool set_aside(struct steering *steering, const char *path, const struct lane *lane,
                      struct error *error)
{
    g_autofree char *name = g_strdup_printf("refused-%" G_GINT64_FORMAT, g_get_real_time() / 1000);
    g_autofree char *aside = path_of(steering, name, lane);
    if (g_rename(path, aside) != 0)
        return error_runtime(error, "cannot rename %s: %s", path, g_strerror(errno));
    steering_announce(steering, EVENT_WARNING, "checkpoint_refused", 0, NULL,
                      "%s starts afresh, and its checkpoint is now %s: %s", lane->name, aside,
                      error->text);
    return true;
}

static bool resume_lane(struct steering *steering, struct lane *lane, struct error *error)
{
    g_autofree char *path = path_of(steering, CHECKPOINT, lane);
    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        return true;
    json_auto_t *origin = NULL;
    g_autofree struct weights *weights = weights_load(path, &origin, error);
    if (!weights ||
        !check_setup(steering->experiment->config, json_object_get(origin, "setup"), NULL, error) ||
        !lane_start_from(lane, g_steal_pointer(&weights), error))
        return set_aside(steering, path, lane, error);
    const bool trained = json_is_true(json_object_get(origin, "trained"));
    const uint64_t train = steering->experiment->config->run.schedule.train;
    /* A simulation or a file starts over, and what was trained on is no test. */
    if (trained)
        lane->skip = experiment_repeats(steering->experiment) && train != COUNT_UNSET ? train : 0;
    steering_announce(steering, EVENT_INFO, "resumed", 0, json_pack("{ss}", "readout", lane->name),
                      "resumed from %s%s", path,
                      trained ? ", already trained; `reservoir train` trains it again" : "");
    return true;
}

bool steering_resume(struct steering *steering, struct error *error)
{
    if (!steering_checkpoints(steering))
        return true;
    if (g_mkdir_with_parents(directory_of(steering), 0777) != 0 ||
        g_access(directory_of(steering), W_OK) != 0)
        return error_input(error, "control.state_directory: cannot write in %s: %s",
                           directory_of(steering), g_strerror(errno));
    const struct experiment *experiment = steering->experiment;
    for (size_t i = 0; i < experiment->config->readouts.count; i++)
        /* Weights that the configuration names are what the user asked for. */
        if (!experiment->lanes[i]->first_weights &&
            !resume_lane(steering, experiment->lanes[i], error))
            return false;
    return true;
}
