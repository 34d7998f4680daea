#include "tools/search/daemon_state.h"

#include <glib.h>

#include "proto/json.h"
#include "tools/search/evaluator.h"

#define ENTRY "daemon"
#define WEIGHTS "before-search"

json_t *daemon_set(const struct control_address *address, json_t *candidate, struct error *error)
{
    g_auto(GStrv) overrides = candidate_overrides(candidate);
    json_t *values = json_array();
    for (char **override = overrides; *override; override++)
        json_array_append_new(values, json_text(*override));
    return control_request(address, json_pack("{s:s, s:o}", "command", "set", "values", values),
                           error);
}

json_t *daemon_ask(const struct control_address *address, const char *command, struct error *error)
{
    return control_request(address, json_pack("{s:s}", "command", command), error);
}

/* Takes over the request. */
static bool tell(const struct control_address *address, json_t *request, struct error *error)
{
    json_auto_t *reply = control_request(address, request, error);
    return reply != NULL;
}

static json_int_t generation_of(const json_t *reply)
{
    return json_integer_value(json_object_get(reply, "generation"));
}

static json_t *touched_sections(json_t *candidate, const json_t *config)
{
    json_t *sections = json_object(), *value;
    const char *key;
    json_object_foreach (candidate, key, value) {
        g_autofree char *name = g_strndup(key, strcspn(key, "."));
        json_object_set(sections, name, json_object_get(config, name) ?: json_null());
    }
    return sections;
}

static json_t *frozen_readouts(const json_t *status)
{
    json_t *names = json_array(), *readout;
    const char *name;
    json_object_foreach (json_object_get(status, "readouts"), name, readout)
        if (g_strcmp0(text_at(readout, "state"), "testing") == 0)
            json_array_append_new(names, json_string(name));
    return names;
}

bool daemon_state_keep(const struct control_address *address, json_t *candidate,
                       struct journal *journal, struct error *error)
{
    json_auto_t *reply = daemon_ask(address, "config", error);
    json_auto_t *status = reply ? daemon_ask(address, "status", error) : NULL;
    if (!status)
        return false;
    /* After a crash the daemon still has a candidate's settings, unless it was restarted. */
    json_auto_t *earlier = journal_get(journal, ENTRY);
    if (json_is_object(earlier) && generation_of(earlier) < generation_of(reply))
        return true;
    struct error no_state_directory;
    const bool saved = tell(address, json_pack("{s:s, s:s}", "command", "save", "name", WEIGHTS),
                            &no_state_directory);
    json_auto_t *state =
        json_pack("{s:I, s:o, s:b, s:o}", "generation", generation_of(reply), "settings",
                  touched_sections(candidate, json_object_get(reply, "config")), "saved", saved,
                  "frozen", frozen_readouts(status));
    return journal_put(journal, ENTRY, state, error);
}

static bool have_same_keys(json_t *a, json_t *b)
{
    json_auto_t *shared = json_copy(a);
    return json_is_object(a) && json_is_object(b) && json_object_update(shared, b) == 0 &&
           json_object_size(shared) == json_object_size(a) &&
           json_object_size(a) == json_object_size(b);
}

/* Adds the keys that would turn `now` back into `before`. */
static void add_undoing(json_t *changes, const char *key, json_t *before, json_t *now)
{
    if (!have_same_keys(before, now)) {
        if (!json_equal(before, now))
            json_object_set(changes, key, before);
        return;
    }
    const char *name;
    json_t *value;
    json_object_foreach (before, name, value) {
        g_autofree char *inner = g_strconcat(key, ".", name, NULL);
        add_undoing(changes, inner, value, json_object_get(now, name));
    }
}

static bool restore_settings(const struct control_address *address, json_t *settings,
                             const json_t *config, struct error *error)
{
    json_auto_t *changes = json_object();
    const char *name;
    json_t *before;
    json_object_foreach (settings, name, before)
        add_undoing(changes, name, before, json_object_get(config, name));
    if (json_object_size(changes) == 0)
        return true;
    json_auto_t *done = daemon_set(address, changes, error);
    return done != NULL;
}

/* The last candidate's weights do not suit the restored settings, so at the least they retrain. */
static bool restore_readouts(const struct control_address *address, const json_t *state,
                             struct error *error)
{
    bool ok = tell(address, json_pack("{s:s}", "command", "reset"), error);
    if (!is_true_at(state, "saved"))
        return ok;
    size_t index;
    json_t *name;
    json_array_foreach (json_object_get(state, "frozen"), index, name)
        ok = ok &&
             tell(address, json_pack("{s:s, s:O}", "command", "freeze", "readout", name), error);
    return ok && tell(address, json_pack("{s:s, s:s}", "command", "load", "name", WEIGHTS), error);
}

bool daemon_state_restore(const struct control_address *address, struct journal *journal,
                          struct error *error)
{
    json_auto_t *state = journal_get(journal, ENTRY);
    if (!json_is_object(state))
        return true;
    json_auto_t *now = daemon_ask(address, "config", error);
    const bool untouched = now && generation_of(now) == generation_of(state);
    if (untouched || (now &&
                      restore_settings(address, json_object_get(state, "settings"),
                                       json_object_get(now, "config"), error) &&
                      restore_readouts(address, state, error)))
        return journal_put(journal, ENTRY, json_null(), error);
    error_prefix(error, "the daemon was not restored; if it still runs, repeat this command or use "
                        "`reservoir reload`: ");
    return false;
}
