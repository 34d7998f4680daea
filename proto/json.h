#pragma once

#include <jansson.h>
#include <stdint.h>

/* JSON has no NaN or infinity: these give null. */
json_t *json_number_or_null(double value);
/* COUNT_UNSET gives null. */
json_t *json_count(uint64_t count);
/* Any bytes as a JSON string: what is not UTF-8 becomes U+FFFD. */
json_t *json_text(const char *text);
/* Null, or anything else that is not a number, gives NAN. */
double json_number_or_nan(const json_t *value);
