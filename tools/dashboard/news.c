#include "tools/dashboard/news.h"

#include <glib.h>

const char *text_or_empty(const json_t *object, const char *path)
{
    return text_at(object, path) ?: "";
}

void append_keeping(json_t *list, json_t *item, size_t limit)
{
    json_array_append(list, item);
    if (json_array_size(list) > limit)
        json_array_remove(list, 0);
}

bool has_event(const json_t *events, const json_t *event)
{
    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *other = json_array_get(events, i);
        if (number_at(other, "timestamp") == number_at(event, "timestamp") &&
            g_str_equal(text_or_empty(other, "readout"), text_or_empty(event, "readout")) &&
            g_str_equal(text_or_empty(other, "kind"), text_or_empty(event, "kind")))
            return true;
    }
    return false;
}

const char *layer_state(const json_t *metrics, const char *readout)
{
    if (g_strcmp0(text_at(metrics, "analogue"), readout) != 0)
        return NULL;
    size_t index;
    json_t *reason;
    json_array_foreach (value_at(metrics, "reasons"), index, reason) {
        const char *kind = text_or_empty(reason, "kind");
        if (g_str_equal(kind, "no_response") || g_str_equal(kind, "unprobed"))
            return g_str_equal(kind, "unprobed") ? "unprobed" : "no response";
        if (g_str_equal(kind, "probed") || g_str_equal(kind, "responding"))
            return "in use";
    }
    const json_t *report = json_object_get(value_at(metrics, "readouts"), readout);
    return g_str_equal(text_or_empty(report, "state"), "testing") ? "in use" : "probing";
}

const json_t *scores_so_far(const json_t *report)
{
    const bool testing = g_str_equal(text_or_empty(report, "state"), "testing");
    return value_at(report, testing ? "test" : "train");
}

/* Not its details, which can be as large as a configuration. */
static void add_event(struct news *news, const json_t *event)
{
    static const char *const keys[] = {"timestamp", "frame",   "kind", "level",
                                       "readout",   "message", "error"};
    json_auto_t *kept = json_object();
    for (size_t i = 0; i < LENGTH_OF(keys); i++)
        json_object_set(kept, keys[i], json_object_get(event, keys[i]));
    append_keeping(news->events, kept, news->limit);
}

static void take_reasons(struct news *news, json_t *reasons)
{
    size_t index;
    json_t *reason;
    json_array_foreach (reasons, index, reason)
        if (!has_event(news->reasons, reason) && !has_event(news->events, reason))
            add_event(news, reason);
    json_decref(news->reasons);
    news->reasons = json_incref(reasons);
}

bool news_take(struct news *news, const struct message *message)
{
    const double started = json_number_value(value_at(message->body, "started"));
    const bool another = !news->events || started != news->started;
    if (another) {
        news_release(news);
        news->events = json_array();
        news->started = started;
    }
    if (g_str_equal(message->topic, "metrics"))
        take_reasons(news, value_at(message->body, "reasons"));
    /* Everyone gets the greeting whenever anyone subscribes. */
    if (g_str_equal(message->topic, "events") &&
        !g_str_equal(text_or_empty(message->body, "kind"), "running"))
        add_event(news, message->body);
    return another;
}

void news_release(struct news *news)
{
    g_clear_pointer(&news->events, json_decref);
    g_clear_pointer(&news->reasons, json_decref);
}
