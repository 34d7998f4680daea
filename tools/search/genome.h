/* The numbers of a configuration that evolve, and how a point of CMA-ES becomes a candidate. The
 * origin is the configuration as it stands, and one unit is each number's first spread. Points
 * beyond a bound are reflected back. */
#pragma once

#include <glib.h>

#include "config/config.h"

struct gene {
    const char *key;    /* "source.weight_scale.1.3" */
    const char *option; /* "source.weight_scale" */
    int row, column;    /* within the option; -1 for a level that it lacks */
    struct range range;
    double start; /* as a fraction of the range */
};

struct genome {
    const struct config *config;
    GArray *genes;
};

/* Fills `genes`, an empty array of struct gene, as evolve.keys says. */
bool genome_select(struct genome *genome, struct error *error);

static inline const struct gene *genome_gene(const struct genome *genome, size_t index)
{
    return &g_array_index(genome->genes, struct gene, index);
}

/* Each gene's key and value. */
json_t *genome_values(const struct genome *genome, const double *point);
/* The same as a candidate, in which a list is set whole. */
json_t *genome_candidate(const struct genome *genome, const double *point);
