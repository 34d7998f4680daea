#include "tools/search/genome.h"

#include <math.h>
#include <stdio.h>

#define DIGITS 6 /* of a gene's range, so that a person can read the result */

static bool is_numeric(const struct option_spec *spec)
{
    return spec->type == OPTION_COUNT || spec->type == OPTION_REAL || spec->type == OPTION_REALS ||
           spec->type == OPTION_MATRIX;
}

/* An entry of evolve.keys, and how many numbers it has named so far. */
struct selector {
    struct genome *genome;
    const char *pattern;
    struct range range;
    size_t matches;
};

/* A later entry overrides an earlier one, so that a pattern can have exceptions. */
static void add_gene(struct selector *selector, struct gene gene)
{
    GArray *genes = selector->genome->genes;
    selector->matches++;
    for (size_t i = 0; i < genes->len && i <= MAX_EVOLVED_KEYS; i++) {
        if (g_str_equal(g_array_index(genes, struct gene, i).key, gene.key)) {
            g_array_index(genes, struct gene, i).range = selector->range;
            return;
        }
    }
    gene.key = g_intern_string(gene.key);
    gene.option = g_intern_string(gene.option);
    gene.range = selector->range;
    g_array_append_val(genes, gene);
}

static void select_within(struct selector *selector, struct gene gene, json_t *value, bool selected)
{
    selected = selected || g_pattern_match_simple(selector->pattern, gene.key);
    size_t index;
    json_t *item;
    json_array_foreach (value, index, item) {
        g_autofree char *key = g_strdup_printf("%s.%zu", gene.key, index);
        struct gene inner = gene;
        inner.key = key;
        *(gene.row < 0 ? &inner.row : &inner.column) = (int)index;
        select_within(selector, inner, item, selected);
    }
    /* What is unset, "auto", or 0 on a log scale evolves only if it is named outright. */
    const bool has_start =
        json_is_number(value) && !(selector->range.log && json_number_value(value) == 0);
    if (has_start ? selected : !json_is_array(value) && g_str_equal(selector->pattern, gene.key))
        add_gene(selector, gene);
}

/* Within an option whose names the user chooses, such as an instrument's attributes. */
static void select_members(struct selector *selector, const char *key, json_t *value)
{
    const char *name;
    json_t *member;
    json_object_foreach (value, name, member) {
        g_autofree char *inner = g_strconcat(key, ".", name, NULL);
        select_members(selector, inner, member);
    }
    if (json_is_number(value))
        select_within(selector, (struct gene){key, key, -1, -1}, value, false);
}

static bool explain_no_match(const struct config *config, const char *key, struct error *error)
{
    if (strchr(key, '*'))
        return error_input(error, "%s: matches no number in the configuration", key);
    if (config_lookup(config, key))
        return error_input(error, "%s: holds no number that can evolve", key);
    for (const char *const *option = config_keys(config); *option; option++)
        if (g_str_has_prefix(key, *option) && key[strlen(*option)] == '.' &&
            is_numeric(config_option(config, *option)))
            return error_input(
                error,
                "%s: there is no such item; write %s out as a list, whose items count from 0", key,
                *option);
    /* The loader knows best what is wrong with a key. */
    g_autofree char *override = g_strconcat(key, "=1", NULL);
    config_auto_t *derived = config_derive(config, (const char *[]){override, NULL}, error);
    if (derived)
        return error_input(
            error, "%s: the configuration has no such key; give it a value to start from", key);
    if (g_str_has_prefix(error->text, "--set "))
        memmove(error->text, error->text + strlen("--set "), sizeof error->text - strlen("--set "));
    return false;
}

static bool select_genes(struct genome *genome, const char *pattern, const json_t *entry,
                         struct error *error)
{
    const struct config *config = genome->config;
    struct selector selector = {genome, pattern, range_of(entry), 0};
    if (isnan(selector.range.sigma))
        selector.range.sigma = config->evolve.sigma;
    for (const char *const *key = config_keys(config); *key; key++) {
        const struct option_spec *spec = config_option(config, *key);
        if (g_str_equal(*key, "seed") || g_str_has_prefix(*key, "evolve.") ||
            g_str_has_prefix(*key, "sweep."))
            continue;
        if (is_numeric(spec))
            select_within(&selector, (struct gene){*key, *key, -1, -1}, config_lookup(config, *key),
                          false);
        else if (spec->type == OPTION_ANY)
            select_members(&selector, *key, config_lookup(config, *key));
    }
    if (genome->genes->len > MAX_EVOLVED_KEYS)
        return error_input(error, "more than %d numbers would evolve", MAX_EVOLVED_KEYS);
    return selector.matches > 0 || explain_no_match(config, pattern, error);
}

static bool place_gene(const struct config *config, struct gene *gene, struct error *error)
{
    const struct option_spec *spec = config_option(config, gene->option);
    struct range *range = &gene->range;
    range->whole |= spec->type == OPTION_COUNT;
    const double least = spec->min == 0 && spec->max == 0 ? -INFINITY : spec->min;
    const double most = spec->max > spec->min ? spec->max : INFINITY;
    if (range->min < least || range->max > most)
        return error_input(error, "%s: its bounds must lie within %g and %g", gene->key, least,
                           most);
    if (range->whole && (range->min != floor(range->min) || range->max != floor(range->max)))
        return error_input(error, "%s: its bounds must be whole numbers", gene->key);
    const json_t *own = config_lookup(config, gene->key);
    const double value = json_number_value(own), start = CLAMP(value, range->min, range->max);
    gene->start = json_is_number(own) ? range_fraction(range, start) : 0.5;
    if (json_is_number(own) && start != value)
        fprintf(stderr, "%s is %g, outside its bounds, so it starts from %g\n", gene->key, value,
                start);
    return true;
}

bool genome_select(struct genome *genome, struct error *error)
{
    json_auto_t *entries = search_entries(genome->config->evolve.keys);
    bool ok = true;
    const char *pattern;
    json_t *entry;
    json_object_foreach (entries, pattern, entry)
        ok = ok && select_genes(genome, pattern, entry, error);
    for (size_t i = 0; ok && i < genome->genes->len; i++)
        ok = place_gene(genome->config, &g_array_index(genome->genes, struct gene, i), error);
    if (!ok)
        error_prefix(error, "evolve.keys: ");
    return ok || config_locate(genome->config, error);
}

static json_t *express(const struct gene *gene, double coordinate)
{
    const struct range *range = &gene->range;
    const double fraction = fabs(remainder(gene->start + range->sigma * coordinate, 2));
    const double value = range_value(range, fraction);
    if (range->whole)
        return json_integer(llround(value));
    const double extra = fmax(0, log10(fabs(value) / (range->max - range->min)));
    char text[32];
    snprintf(text, sizeof text, "%.*g", (int)fmin(DBL_DIG, DIGITS + round(extra)), value);
    return json_real(fmin(fmax(strtod(text, NULL), range->min), range->max));
}

json_t *genome_values(const struct genome *genome, const double *point)
{
    json_t *values = json_object();
    for (size_t i = 0; i < genome->genes->len; i++) {
        const struct gene *gene = genome_gene(genome, i);
        json_object_set_new(values, gene->key, express(gene, point[i]));
    }
    return values;
}

json_t *genome_candidate(const struct genome *genome, const double *point)
{
    json_t *candidate = json_object();
    for (size_t i = 0; i < genome->genes->len; i++) {
        const struct gene *gene = genome_gene(genome, i);
        json_t *value = express(gene, point[i]);
        if (gene->row < 0) {
            json_object_set_new(candidate, gene->option, value);
            continue;
        }
        if (!json_object_get(candidate, gene->option))
            json_object_set_new(candidate, gene->option,
                                json_deep_copy(config_lookup(genome->config, gene->option)));
        json_t *list = json_object_get(candidate, gene->option);
        if (gene->column < 0)
            json_array_set_new(list, gene->row, value);
        else
            json_array_set_new(json_array_get(list, gene->row), gene->column, value);
    }
    return candidate;
}
