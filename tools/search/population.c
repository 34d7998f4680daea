#include "tools/search/population.h"

#include "drivers/source.h"
#include "proto/json.h"

bool population_draws_seeds(const struct search *search)
{
    return search->evaluation != EVALUATE_DAEMON && source_traits(search->config).simulated;
}

void population_add_seed(const struct population *population, size_t repeat, json_t *candidate)
{
    uint32_t word;
    random_words(population->seeds, repeat, 1, &word);
    if (population_draws_seeds(population->search))
        json_object_set_new(candidate, "seed", json_count(word));
}

static json_t *population_candidate(const void *context, size_t index)
{
    const struct population *population = context;
    const size_t point = index / population->repeats;
    json_t *candidate = genome_candidate(
        population->genome, population->points + point * population->genome->genes->len);
    population_add_seed(population, index % population->repeats, candidate);
    return candidate;
}

double population_mean(const struct population *population, size_t point, const char *figure)
{
    double mean = 0;
    for (size_t repeat = 0; repeat < population->repeats; repeat++) {
        json_auto_t *result = search_result(population->search, &population->stage,
                                            point * population->repeats + repeat);
        mean += json_number_or_nan(json_object_get(result, figure)) / (double)population->repeats;
    }
    return mean;
}

bool population_score(struct population *population, double *scores, struct error *error)
{
    struct search_stage *stage = &population->stage;
    stage->count = population->count * population->repeats;
    stage->candidate = population_candidate;
    stage->context = population;
    if (!search_evaluate(population->search, stage, error))
        return false;
    for (size_t point = 0; point < population->count; point++)
        scores[point] = population_mean(population, point, population->score);
    return true;
}

bool population_has_copies(const struct population *population)
{
    bool copies = false;
    for (size_t point = 0; population->repeats > 1 && point < population->count; point++) {
        const size_t index = point * population->repeats;
        json_auto_t *first = search_result(population->search, &population->stage, index);
        json_auto_t *second = search_result(population->search, &population->stage, index + 1);
        if (results_are_identical(first, second))
            copies = true;
        else if (!result_error(first))
            return false;
    }
    return copies;
}

static bool explain_missing_score(const struct population *population, json_t *result,
                                  struct error *error)
{
    g_autoptr(GString) names = g_string_new("");
    const char *name;
    json_t *value;
    json_object_foreach (result, name, value)
        if (json_is_number(value) && !g_ascii_isdigit(name[strlen(name) - 1]))
            g_string_append_printf(names, "%s%s", names->len ? ", " : "", name);
    population->search->fruitless = true;
    error_input(error, "evolve.score: no candidate has a value for \"%s\"; choose from %s",
                population->score, names->str);
    config_locate(population->search->config, error);
    return false;
}

bool population_explain(const struct population *population, struct error *error)
{
    json_auto_t *failure = NULL;
    for (size_t index = 0; index < population->stage.count; index++) {
        json_auto_t *result = search_result(population->search, &population->stage, index);
        if (result_error(result) && !failure)
            failure = json_incref(result);
        else if (!result_error(result) &&
                 !json_is_number(json_object_get(result, population->score)))
            return explain_missing_score(population, result, error);
    }
    return search_give_up(population->search, failure, error);
}
