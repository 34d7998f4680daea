#include "tools/dashboard/fields.h"

#include "proto/json.h"

const char *text_or_empty(const json_t *object, const char *path)
{
    return text_at(object, path) ?: "";
}

bool note_new_run(json_t *events, size_t limit, const json_t *before, const json_t *after)
{
    const double start = number_at(after, "timestamp") - number_at(after, "seconds");
    const double missed = number_at(after, "seq") - number_at(before, "seq") - 1;
    /* The clock alone does not tell, since it may be set during a run. */
    const bool another = missed < 0 || number_at(after, "seconds") < number_at(before, "seconds") ||
                         (missed > 0 && start > number_at(before, "timestamp"));
    if (another) {
        json_auto_t *event =
            json_pack("{so si ss ss ss}", "timestamp", json_number_or_null(start), "frame", 0,
                      "kind", "new_run", "level", "info", "message", "a new run began");
        append_keeping(events, event, limit);
    }
    return another;
}

bool is_news(const json_t *event)
{
    return !g_str_equal(text_or_empty(event, "kind"), "running");
}

void append_keeping(json_t *list, json_t *item, size_t limit)
{
    json_array_append(list, item);
    if (json_array_size(list) > limit)
        json_array_remove(list, 0);
}
