#include "proto/json.h"

#include <glib.h>
#include <math.h>
#include <string.h>

#include "core/basics.h"

json_t *json_number_or_null(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

json_t *json_count(uint64_t count)
{
    return count == COUNT_UNSET ? json_null() : json_integer((json_int_t)count);
}

json_t *json_text(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return json_string(valid);
}

double json_number_or_nan(const json_t *value)
{
    return json_is_number(value) ? json_number_value(value) : NAN;
}

json_t *value_at(const json_t *object, const char *path)
{
    const size_t length = strcspn(path, ".");
    json_t *value = json_object_getn(object, path, length);
    return path[length] ? value_at(value, path + length + 1) : value;
}

const char *text_at(const json_t *object, const char *path)
{
    return json_string_value(value_at(object, path));
}

double number_at(const json_t *object, const char *path)
{
    return json_number_or_nan(value_at(object, path));
}

uint64_t count_at(const json_t *object, const char *path)
{
    return (uint64_t)json_integer_value(value_at(object, path));
}

bool is_true_at(const json_t *object, const char *path)
{
    return json_is_true(value_at(object, path));
}
