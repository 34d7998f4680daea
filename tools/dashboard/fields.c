#include "tools/dashboard/fields.h"

#include "proto/json.h"

json_t *value_at(const json_t *object, const char *path)
{
    const size_t length = strcspn(path, ".");
    json_t *value = json_object_getn(object, path, length);
    return path[length] ? value_at(value, path + length + 1) : value;
}

double number_at(const json_t *object, const char *path)
{
    return json_number_or_nan(value_at(object, path));
}

const char *text_at(const json_t *object, const char *path)
{
    return json_string_value(value_at(object, path)) ?: "";
}

bool is_another_run(const json_t *before, const json_t *after)
{
    /* A run that began after the earlier message cannot have sent it. */
    return !before || number_at(after, "seq") <= number_at(before, "seq") ||
           number_at(after, "seconds") < number_at(before, "seconds") ||
           (number_at(after, "seq") != number_at(before, "seq") + 1 &&
            number_at(after, "timestamp") - number_at(after, "seconds") >
                number_at(before, "timestamp"));
}

bool is_news(const json_t *event)
{
    return !g_str_equal(text_at(event, "kind"), "running");
}

void append_keeping(json_t *list, json_t *item, size_t limit)
{
    json_array_append(list, item);
    if (json_array_size(list) > limit)
        json_array_remove(list, 0);
}
