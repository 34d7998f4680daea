#include "proto/json.h"

#include <glib.h>
#include <math.h>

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
