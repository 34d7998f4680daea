/* Turns a candidate into figures. A candidate is a JSON object of dotted keys and their values. A
 * result is an object of dotted paths and numbers, or, if the candidate failed, of "error" (a text)
 * and "status" (its error_kind). */
#pragma once

#include "config/config.h"

struct search;

struct evaluator {
    /* Judges a candidate without evaluating it, and gives its configuration if it is sound. */
    struct config *(*configure)(const struct search *search, json_t *candidate,
                                struct error *error);
    /* Optional: before the first evaluation, with a candidate that has all the keys. */
    bool (*begin)(struct search *search, json_t *candidate, struct error *error);
    /* Gives NULL if the search cannot go on. With `tuning`, the result will steer the search, so it
     * owes nothing to test frames that would come again. A result may say under "inputs" what it
     * read. */
    json_t *(*evaluate)(const struct search *search, json_t *candidate, bool tuning,
                        struct error *error);
    /* Optional: after the last, however the search ended. */
    bool (*end)(struct search *search, struct error *error);
};

/* Any number of threads may share the first. */
extern const struct evaluator offline_evaluator, daemon_evaluator;

/* Whether each evaluation is a new measurement on the one instrument: through a daemon, or by a
 * probe that is played into it. */
bool measures_anew(const struct search *search);
/* Whether each evaluation gets the same inputs and targets, whatever its seed. */
bool data_is_fixed(const struct search *search, const struct config *config);

/* A value as YAML on one line. Release it with free(). */
char *candidate_value_text(const json_t *value);
/* The candidate as a list of "key=value". Release it with g_strfreev(). */
char **candidate_overrides(json_t *candidate);
struct config *candidate_config(const struct config *config, json_t *candidate,
                                struct error *error);

/* Every number in a summary, but for the time that it took and the faults of a live source. */
json_t *result_from_summary(json_t *summary);
json_t *result_from_error(const struct error *error);
/* Whether two results have the very same scores, as they do only if the seed plays no part. */
bool results_are_identical(json_t *a, const json_t *b);
/* The error of a candidate that failed, or NULL. */
const char *result_error(const json_t *result);
