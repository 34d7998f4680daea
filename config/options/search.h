#pragma once

#include <jansson.h>

#include "config/option.h"
#include "core/capacity/settings.h"

#define MAX_EVALUATIONS 1000000
#define MAX_EVOLVED_KEYS 1000

struct characterise_config {
    uint64_t frames; /* COUNT_UNSET: chosen to suit the source */
    struct capacity_settings capacity;
};

enum evaluation {
    EVALUATE_AUTO,
    EVALUATE_RUN,
    EVALUATE_FIT,
    EVALUATE_DAEMON,
    EVALUATE_CHARACTERISE,
};

/* How a running daemon measures one candidate. */
struct measurement_config {
    double settle;
    uint64_t train, test;
};

/* What sweep and evolve share. */
struct search_config {
    enum evaluation evaluate;
    struct measurement_config measurement; /* the key `trial` */
    uint64_t repeats;
};

struct sweep_config {
    bool given;
    json_t *grid;
    struct search_config search;
};

struct evolve_config {
    json_t *keys;
    const char *score;
    bool maximise;
    uint64_t generations, population, final_repeats;
    double sigma;
    struct search_config search;
};

struct range {
    double min, max;
    bool log, whole;
    size_t steps; /* in a sweep */
    double sigma; /* in an evolution; NAN if not given */
};

/* The entries of `grid` or `keys` under whole dotted keys, however the user nested them. */
json_t *search_entries(json_t *mapping);
/* The range in an entry of a loaded configuration. */
struct range range_of(const json_t *entry);
/* The value `fraction` of the way from min to max, and the reverse. */
double range_value(const struct range *range, double fraction);
double range_fraction(const struct range *range, double value);

extern const struct option_table characterise_options;
extern const struct option_table sweep_options;
extern const struct option_table evolve_options;
