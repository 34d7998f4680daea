#include "daemon/reasons.h"

#include <glib.h>

#include "core/basics.h"
#include "proto/json.h"

/* Each of a row's kinds ends the others. Any other warning or error lasts until the next of its
 * kind. */
static const char *const subjects[][5] = {
    {"locked", "unlocked", "no_lock"},
    {"connected", "disconnected", "waiting"},
    {"running_free", "teacher_forced", "ran_away"},
    {"parked", "unparked"},
    {"probed", "responding", "no_response", "unprobed"},
    {"recording", "recorded", "record_failed", "record_loss"},
    {"reloaded", "reload_failed"},
};

static const char *subject_of(const json_t *event)
{
    for (size_t i = 0; i < LENGTH_OF(subjects); i++)
        if (g_strv_contains(subjects[i], text_at(event, "kind")))
            return subjects[i][0];
    return text_at(event, "kind");
}

static bool is_kind(const json_t *event, const char *kind)
{
    return g_str_equal(text_at(event, "kind"), kind);
}

static bool names_readout(const json_t *keys, const char *readout)
{
    json_auto_t *key = json_sprintf("readouts.%s", readout);
    for (size_t i = 0; i < json_array_size(keys); i++)
        if (json_equal(json_array_get(keys, i), key))
            return true;
    return false;
}

/* Whether the readout was removed, or has other weights now. */
static bool starts_afresh(const json_t *event, const char *readout)
{
    if (is_kind(event, "command"))
        return g_strcmp0(text_at(event, "command"), "freeze") != 0 &&
               g_str_equal(text_at(event, "readout") ?: readout, readout);
    return names_readout(value_at(event, "rebuilt"), readout) ||
           names_readout(value_at(event, "changed"), readout);
}

static bool ends(const json_t *event, const json_t *reason)
{
    const char *readout = text_at(reason, "readout");
    return (readout && starts_afresh(event, readout)) ||
           (g_str_equal(subject_of(event), subject_of(reason)) &&
            g_strcmp0(text_at(event, "readout"), readout) == 0);
}

void reasons_note(json_t *reasons, const json_t *event)
{
    for (size_t i = json_array_size(reasons); i-- > 0;)
        if (ends(event, json_array_get(reasons, i)))
            json_array_remove(reasons, i);
    /* Of good news, only that which says what the hardware was found to be. */
    static const char *const findings[] = {"locked", "connected", "probed", "responding", NULL};
    if (!g_str_equal(text_at(event, "level"), "info") ||
        g_strv_contains(findings, text_at(event, "kind")))
        json_array_append_new(reasons, json_deep_copy(event));
}

static bool is_over(const json_t *reason, const json_t *metrics)
{
    return (is_kind(reason, "clipping") && !(number_at(metrics, "framer.clipping") > 0)) ||
           (is_kind(reason, "call_failed") && !is_true_at(metrics, "source.waiting"));
}

json_t *reasons_in_force(const json_t *reasons, const json_t *metrics)
{
    json_t *in_force = json_array(), *reason;
    size_t index;
    json_array_foreach (reasons, index, reason)
        if (!is_over(reason, metrics))
            json_array_append_new(in_force, json_deep_copy(reason));
    return in_force;
}
