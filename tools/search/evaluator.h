/* Turns a candidate into figures. A candidate is a JSON object of dotted keys and their values. A
 * result is an object of dotted paths and numbers, or, if the candidate failed, of "error" (a text)
 * and "status" (its error_kind). */
#pragma once

#include "config/config.h"
#include "proto/control_client.h"
#include "tools/search/journal.h"

struct evaluator;

struct evaluator_ops {
    /* Judges a candidate without evaluating it. */
    bool (*check)(struct evaluator *evaluator, json_t *candidate, struct error *error);
    /* Optional: before the first evaluation, with a candidate that has all the keys. */
    bool (*begin)(struct evaluator *evaluator, json_t *candidate, struct journal *journal,
                  struct error *error);
    /* Gives NULL if the search cannot go on. */
    json_t *(*evaluate)(struct evaluator *evaluator, json_t *candidate, struct error *error);
    /* Optional: after the last, however the search ended. */
    bool (*end)(struct evaluator *evaluator, struct journal *journal, struct error *error);
};

/* Release it with g_free(). */
struct evaluator {
    const struct evaluator_ops *ops;
    const struct config *config;
    const _Atomic bool *stop;
};

/* Any number of threads may share it. With `validation_only`, a fit never sees its test frames. */
struct evaluator *offline_evaluator_new(const struct config *config, enum evaluation evaluation,
                                        bool validation_only, const _Atomic bool *stop);
struct evaluator *daemon_evaluator_new(const struct config *config,
                                       const struct measurement_config *measurement,
                                       const struct control_address *address,
                                       const _Atomic bool *stop);

/* A value as YAML on one line. Release it with free(). */
char *candidate_value_text(const json_t *value);
/* The candidate as a list of "key=value". Release it with g_strfreev(). */
char **candidate_overrides(json_t *candidate);
struct config *candidate_config(const struct config *config, json_t *candidate,
                                struct error *error);

/* Every number in a summary, but for the time that it took and the faults of a live source. */
json_t *result_from_summary(json_t *summary);
json_t *result_from_error(const struct error *error);
/* The error of a candidate that failed, or NULL. */
const char *result_error(const json_t *result);
