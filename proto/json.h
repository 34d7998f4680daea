#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* JSON has no NaN or infinity: these give null. */
json_t *json_number_or_null(double value);
/* COUNT_UNSET gives null. */
json_t *json_count(uint64_t count);
/* Any bytes as a JSON string: what is not UTF-8 becomes U+FFFD. */
json_t *json_text(const char *text);
/* Null, or anything else that is not a number, gives NAN. */
double json_number_or_nan(const json_t *value);

/* Reading objects in which any field may be missing. A path is keys joined by dots, and what is
 * missing or of another type gives NULL, NAN, 0 or false. */
json_t *value_at(const json_t *object, const char *path);
const char *text_at(const json_t *object, const char *path);
double number_at(const json_t *object, const char *path);
uint64_t count_at(const json_t *object, const char *path);
bool is_true_at(const json_t *object, const char *path);
