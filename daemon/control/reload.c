#include "daemon/control/reload.h"

#include "daemon/control/recipe.h"
#include "daemon/control/storage.h"
#include "proto/json.h"

#define MAX_KEYS_IN_MESSAGE 8
#define MAX_VALUE_IN_MESSAGE 60 /* letters */

struct changes {
    const struct config *old, *new;
    struct rebuild rebuild;
    json_t *keys;
};

static bool note_readout_change(struct changes *changes, const char *key, enum option_reload effect)
{
    g_auto(GStrv) parts = g_strsplit(key, ".", 3);
    g_autofree char *readout = g_strconcat("readouts.", parts[1], NULL);
    if (!config_lookup(changes->old, readout) || !config_lookup(changes->new, readout))
        return false;
    const struct sections *readouts = &changes->new->readouts;
    for (size_t i = 0; i < readouts->count; i++)
        if (effect != RELOAD_LIVE && g_str_equal(readouts->names[i], parts[1]))
            changes->rebuild.readouts[i] = true;
    return true;
}

static bool note_change(struct changes *changes, const char *key, const struct option_spec *spec,
                        struct error *error)
{
    if (config_key_in(key, (const char *[]){"fit", "characterise", "sweep", "evolve", NULL}))
        return true;
    if (config_key_in(key, (const char *[]){"readouts", NULL})) {
        if (!note_readout_change(changes, key, spec->reload))
            return true; /* the whole readout comes or goes, and is listed once */
    } else if (spec->reload == RELOAD_RESTART) {
        error_input(error, "%s: changing this needs a restart; nothing was changed", key);
        config_locate(changes->new, error);
        return false;
    }
    if (setup_has_key(key) ||
        (source_traits(changes->new).on_call && g_str_equal(key, "run.frames")))
        changes->rebuild.source = true;
    json_array_append_new(changes->keys, json_string(key));
    return true;
}

static void note_missing_readouts(struct changes *changes, const struct config *from,
                                  const struct config *other)
{
    for (size_t i = 0; i < from->readouts.count; i++) {
        g_autofree char *key = g_strconcat("readouts.", from->readouts.names[i], NULL);
        if (!config_lookup(other, key))
            json_array_append_new(changes->keys, json_string(key));
    }
}

static bool compare(struct changes *changes, struct error *error)
{
    const struct config *old = changes->old, *new = changes->new;
    if (old->drive.given != new->drive.given || old->feedback.given != new->feedback.given)
        return error_input(
            error,
            "%s: adding or removing the drive or the feedback needs a restart; nothing was changed",
            new->path);
    for (const char *const *key = config_keys(new); *key; key++)
        if (config_differs(old, new, *key) &&
            !note_change(changes, *key, config_option(new, *key), error))
            return false;
    for (const char *const *key = config_keys(old); *key; key++)
        if (!config_option(new, *key) && config_differs(old, new, *key) &&
            !note_change(changes, *key, config_option(old, *key), error))
            return false;
    note_missing_readouts(changes, new, old);
    note_missing_readouts(changes, old, new);
    return true;
}

static json_t *rebuilt_parts(const struct experiment *old, const struct experiment *new)
{
    json_t *parts = json_array();
    if (new->source != old->source)
        json_array_append_new(parts, json_string("source"));
    for (size_t i = 0; i < new->config->readouts.count; i++)
        if (experiment_lane(old, new->lanes[i]->name) != new->lanes[i])
            json_array_append_new(parts, json_sprintf("readouts.%s", new->lanes[i]->name));
    return parts;
}

/* A whole readout, with all its defaults, would drown the rest. */
static void describe_change(GString *text, const char *key, const json_t *value)
{
    g_string_append(text, text->len ? ", " : "");
    if (!value || json_is_object(value)) {
        g_string_append_printf(text, "%s %s", value ? "added" : "removed", key);
        return;
    }
    char *written = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    const bool fits = g_utf8_strlen(written, -1) <= MAX_VALUE_IN_MESSAGE;
    if (!fits)
        *g_utf8_offset_to_pointer(written, MAX_VALUE_IN_MESSAGE) = '\0';
    g_string_append_printf(text, "changed %s to %s%s", key, written, fits ? "" : "...");
    free(written);
}

static void announce_reload(struct session *session, const json_t *reply, json_t *recipe,
                            uint64_t frame)
{
    const json_t *keys = json_object_get(reply, "changed");
    g_autoptr(GString) text = g_string_new(json_array_size(keys) ? "" : "nothing changed");
    json_t *details = json_deep_copy(reply), *values = json_object(), *key;
    size_t index;
    json_array_foreach (keys, index, key) {
        const json_t *value = config_lookup(session->experiment->config, json_string_value(key));
        json_object_set_new(values, json_string_value(key),
                            value ? json_deep_copy(value) : json_null());
        if (index < MAX_KEYS_IN_MESSAGE)
            describe_change(text, json_string_value(key), value);
    }
    if (json_array_size(keys) > MAX_KEYS_IN_MESSAGE)
        g_string_append(text, " and more");
    json_object_set_new(details, "values", values);
    json_object_set_new(details, "replay", recipe);
    session_announce(session, EVENT_INFO, JOURNAL_RELOAD, frame, details, "reloaded: %s",
                     text->str);
}

/* The hardware changes here, and the pipeline only swaps what was built. */
static bool swap_in(struct session *session, struct order *order, struct error *error)
{
    struct source *old = session->experiment->source, *new = order->successor->source;
    if ((new == old || source_configure(new, error)) && session_order(session, order, error))
        return true;
    struct error ignored;
    if (new != old)
        source_configure(old, &ignored);
    return false;
}

json_t *reload_apply(struct session *session, struct checkpoints *checkpoints,
                     const struct config *config, const json_t *recorded, struct error *error)
{
    struct experiment *old = session->experiment;
    json_auto_t *keys = json_array();
    struct changes changes = {old->config, config, .keys = keys};
    if (!compare(&changes, error))
        return NULL;
    recipe_mark_rebuilt(recorded, config, &changes.rebuild);
    struct experiment *new = experiment_successor(old, config, &changes.rebuild, error);
    struct order order = {ORDER_RELOAD, new, config_differs(old->config, config, "run.train")};
    struct error announced;
    if (new != NULL && changes.rebuild.source) /* the weights so far are the old set-up's */
        checkpoints_write(checkpoints, session, &announced);
    bool ok = new != NULL &&recipe_prime(recorded, new, error) &&
              checkpoints_claim(checkpoints, config, error);
    json_auto_t *recipe = ok ? recipe_of(new, old) : NULL;
    if (ok && session->recorder)
        ok = (order.tracks = track_set_new(session->recorder, new, session->tracks, error)) != NULL;
    if (!ok || !swap_in(session, &order, error)) {
        track_set_discard(order.tracks);
        experiment_free(new);
        return NULL;
    }

    json_t *reply = json_pack("{so sO so}", "frame", json_count(order.frame), "changed", keys,
                              "rebuilt", rebuilt_parts(old, new));
    track_set_free(session->tracks);
    session->tracks = order.tracks;
    session->experiment = new;
    announce_reload(session, reply, g_steal_pointer(&recipe), order.frame);
    monitor_catch_up(session->monitor);
    experiment_free(old);
    return reply;
}
