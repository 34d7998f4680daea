#include "daemon/control/checkpoint.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "config/inputs.h"
#include "daemon/control/storage.h"
#include "proto/json.h"
#include "proto/readout_json.h"

#define CHECKPOINT "checkpoint"

/* A replay must not overwrite the checkpoints of the run that it came from. */
static bool wants_checkpoints(const struct config *config)
{
    return config->control.state_directory && config->control.checkpoint_every > 0 &&
           !source_traits(config).recorded;
}

void checkpoints_release(struct checkpoints *checkpoints)
{
    if (!checkpoints->directory)
        return;
    close(checkpoints->lock);
    g_hash_table_unref(checkpoints->digests);
    json_decref(checkpoints->data);
    g_clear_pointer(&checkpoints->directory, g_free);
}

/* A descriptor that keeps other daemons out until it is closed, or -1. */
static int lock_directory(const char *directory, struct error *error)
{
    const bool writable =
        g_mkdir_with_parents(directory, 0777) == 0 && g_access(directory, W_OK) == 0;
    const int lock = writable ? open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (lock < 0) {
        error_input(error, "control.state_directory: cannot write in %s: %s", directory,
                    g_strerror(errno));
    } else if (flock(lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        close(lock);
        error_runtime(error,
                      "control.state_directory: another reservoird keeps its checkpoints in %s; "
                      "stop that or choose another directory",
                      directory);
        return -1;
    }
    return lock;
}

static json_t *hash_data(const struct config *config)
{
    json_auto_t *inputs = inputs_json(config);
    json_t *hashes = json_object(), *input;
    const char *key;
    json_object_foreach (inputs, key, input) {
        if (setup_has_key(key))
            json_object_set(hashes, key, json_object_get(input, "xxh128"));
    }
    return hashes;
}

static bool check_data(const struct checkpoints *checkpoints, json_t *saved, struct error *error)
{
    const char *key;
    json_t *hash;
    json_object_foreach (saved, key, hash) {
        if (!json_equal(hash, json_object_get(checkpoints->data, key)))
            return error_input(error, "the weights were learned from other data (%s has changed)",
                               key);
    }
    return true;
}

bool checkpoints_claim(struct checkpoints *checkpoints, const struct config *config,
                       struct error *error)
{
    const char *directory = config->control.state_directory;
    if (!wants_checkpoints(config) || g_strcmp0(checkpoints->directory, directory) == 0)
        return true;
    const int lock = lock_directory(directory, error);
    if (lock < 0)
        return false;
    checkpoints_release(checkpoints);
    *checkpoints = (struct checkpoints){
        g_strdup(directory), lock, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        hash_data(config)};
    return true;
}

static bool is_blank(const struct weights *weights)
{
    for (size_t i = 0; i < weights_count(weights); i++)
        if (weights->values[i] != 0)
            return false;
    return true;
}

static char *digest_of(const struct weights *weights, bool trained)
{
    g_autofree char *sum = g_compute_checksum_for_data(
        G_CHECKSUM_SHA1, (const guchar *)weights->values, weights_count(weights) * sizeof(double));
    return g_strconcat(sum, trained ? "+" : "-", NULL);
}

/* A checkpoint that is not used is kept under another name, since the next would replace it. */
static bool set_aside(struct session *session, const struct lane *lane, uint64_t frame,
                      const char *reason, struct error *error)
{
    g_autofree char *name = g_strdup_printf("refused-%" G_GINT64_FORMAT, g_get_real_time() / 1000);
    g_autofree char *path = storage_path(session, CHECKPOINT, lane);
    g_autofree char *aside = storage_path(session, name, lane);
    if (g_rename(path, aside) != 0)
        return error_runtime(error, "cannot rename %s: %s", path, g_strerror(errno));
    session_announce(session, EVENT_WARNING, "checkpoint_refused", frame,
                     json_pack("{ss}", "readout", lane->name),
                     "its checkpoint is not used, and is now %s: %s", aside, reason);
    return true;
}

static bool is_trained(const json_t *status, const struct lane *lane)
{
    const json_t *report = json_object_get(json_object_get(status, "readouts"), lane->name);
    const char *state = text_at(report, "state");
    return g_strcmp0(state, "testing") == 0 ||
           (lane->skip != COUNT_UNSET && g_strcmp0(state, "washout") == 0);
}

/* Weights that have not changed keep their file, and so the set-up that they were learned under. */
static bool write_lane(struct checkpoints *checkpoints, struct session *session,
                       const struct order *order, size_t index, const json_t *status,
                       struct error *error)
{
    const struct config *config = session->experiment->config;
    const struct lane *lane = session->experiment->lanes[index];
    const bool trained = is_trained(status, lane) && !is_blank(order->weights[index]);
    g_autofree char *path = storage_path(session, CHECKPOINT, lane);
    g_autofree char *digest = digest_of(order->weights[index], trained);
    const char *before = g_hash_table_lookup(checkpoints->digests, path);
    const bool exists = g_file_test(path, G_FILE_TEST_EXISTS);
    if (exists && g_strcmp0(digest, before) == 0)
        return true;
    if (exists && !before && !set_aside(session, lane, order->frame, "only a start resumes", error))
        return false;
    json_auto_t *origin = json_pack("{so so sO sb}", "setup", setup_of(config), "training",
                                    setup_of_training(config, lane->name), "data",
                                    checkpoints->data, "trained", trained);
    if (!storage_write(session, path, order->weights[index], origin, error))
        return false;
    g_hash_table_insert(checkpoints->digests, g_strdup(path), g_strdup(digest));
    return true;
}

bool checkpoints_write(struct checkpoints *checkpoints, struct session *session,
                       struct error *error)
{
    const struct config *config = session->experiment->config;
    if (!wants_checkpoints(config))
        return true;
    /* Before the weights, so that unfinished ones are never called trained. */
    monitor_catch_up(session->monitor);
    json_auto_t *status = monitor_status(session->monitor);
    struct order order = {0};
    bool ok = checkpoints_claim(checkpoints, config, error) &&
              session_fetch_weights(session, NULL, &order, error);
    for (size_t i = 0; ok && i < config->readouts.count; i++)
        ok = write_lane(checkpoints, session, &order, i, status, error);
    order_free_weights(&order);
    if (!ok && !(session->running && session->pipeline->finished))
        session_announce(session, EVENT_ERROR, "checkpoint_failed", count_at(status, "frame"), NULL,
                         "no checkpoint: %s", error->text);
    return ok;
}

/* Whether the configuration asks for the training that the checkpoint had. On an instrument, where
 * training again has a price, what a reload would apply to trained weights may differ. */
static bool check_training(const struct experiment *experiment, json_t *saved, struct error *error)
{
    const struct config *config = experiment->config;
    const bool lenient = !experiment->traits.repeatable || config->run.schedule.train == 0;
    const char *key;
    json_t *value;
    void *next;
    json_object_foreach_safe (saved, next, key, value) {
        const struct option_spec *spec = config_option(config, key);
        if (lenient && spec && spec->reload == RELOAD_LIVE)
            json_object_del(saved, key);
    }
    return setup_check(config, saved, error);
}

static bool resume_lane(struct checkpoints *checkpoints, struct session *session, struct lane *lane,
                        struct error *error)
{
    const struct experiment *experiment = session->experiment;
    g_autofree char *path = storage_path(session, CHECKPOINT, lane);
    g_hash_table_insert(checkpoints->digests, g_strdup(path), g_strdup(""));
    /* Weights that the configuration names are what the user asked for. */
    if (lane->first_weights || !g_file_test(path, G_FILE_TEST_EXISTS))
        return true;
    json_auto_t *origin = NULL;
    struct error reason;
    g_autofree struct weights *weights = weights_load(path, &origin, &reason);
    if (weights && is_blank(weights))
        return true;
    if (!weights || !setup_check(experiment->config, json_object_get(origin, "setup"), &reason) ||
        !check_data(checkpoints, json_object_get(origin, "data"), &reason) ||
        !check_training(experiment, json_object_get(origin, "training"), &reason) ||
        !lane_start_from(lane, g_steal_pointer(&weights), &reason))
        return set_aside(session, lane, 0, reason.text, error);

    const bool trained = is_true_at(origin, "trained");
    const uint64_t train = experiment->config->run.schedule.train;
    /* A simulation or a file starts over, and what was trained on is no test. */
    if (trained)
        lane->skip = experiment->traits.repeatable && train != COUNT_UNSET ? train : 0;
    readout_get_weights(lane->readout, lane->weights);
    g_hash_table_insert(checkpoints->digests, g_strdup(path), digest_of(lane->weights, trained));
    session_announce(session, EVENT_INFO, "resumed", 0, json_pack("{ss}", "readout", lane->name),
                     "resumed from %s%s", path,
                     trained ? ", already trained; `reservoir train` trains it again" : "");
    return true;
}

bool checkpoints_resume(struct checkpoints *checkpoints, struct session *session,
                        struct error *error)
{
    const struct experiment *experiment = session->experiment;
    for (size_t i = 0; checkpoints->directory && i < experiment->config->readouts.count; i++)
        if (!resume_lane(checkpoints, session, experiment->lanes[i], error))
            return false;
    return true;
}
