/* Evaluates points of a genome on shared seeds, and ranks them. */
#include <math.h>

#include "core/random.h"
#include "drivers/source.h"
#include "proto/json.h"
#include "tools/search/evolution.h"

bool draws_seeds(const struct search *search)
{
    return search->evaluation != EVALUATE_DAEMON && source_traits(search->config).simulated;
}

void population_add_seed(const struct population *population, size_t repeat, json_t *candidate)
{
    const struct evolution *evolution = population->evolution;
    const struct random seeds = random_stream(evolution->search->config->seed, population->round);
    uint32_t word;
    random_words(random_fork(seeds, evolution->generation), repeat, 1, &word);
    if (draws_seeds(evolution->search))
        json_object_set_new(candidate, "seed", json_count(word));
}

static json_t *population_candidate(const void *context, size_t index)
{
    const struct population *population = context;
    const struct evolution *evolution = population->evolution;
    json_t *candidate = genome_candidate(
        &evolution->genome, population->points + index / population->repeats * evolution->size);
    population_add_seed(population, index % population->repeats, candidate);
    return candidate;
}

bool population_evaluate(struct population *population, struct error *error)
{
    struct search_stage *stage = &population->stage;
    stage->count = population->count * population->repeats;
    stage->candidate = population_candidate;
    stage->context = population;
    return search_evaluate(population->evolution->search, stage, error);
}

json_t *population_result(const struct population *population, size_t index)
{
    return search_result(population->evolution->search, &population->stage, index);
}

double population_mean(const struct population *population, size_t point, const char *figure)
{
    double mean = 0;
    for (size_t repeat = 0; repeat < population->repeats; repeat++) {
        json_auto_t *result = population_result(population, point * population->repeats + repeat);
        mean += json_number_or_nan(json_object_get(result, figure)) / (double)population->repeats;
    }
    return mean;
}

bool population_has_copies(const struct population *population)
{
    bool copies = false;
    for (size_t point = 0; population->repeats > 1 && point < population->count; point++) {
        json_auto_t *first = population_result(population, point * population->repeats);
        json_auto_t *second = population_result(population, point * population->repeats + 1);
        if (results_are_identical(first, second))
            copies = true;
        else if (!result_error(first))
            return false;
    }
    return copies;
}

static bool explain_missing_score(const struct evolution *evolution, json_t *result,
                                  struct error *error)
{
    g_autoptr(GString) names = g_string_new("");
    const char *name;
    json_t *value;
    json_object_foreach (result, name, value)
        if (json_is_number(value) && !g_ascii_isdigit(name[strlen(name) - 1]))
            g_string_append_printf(names, "%s%s", names->len ? ", " : "", name);
    evolution->search->fruitless = true;
    error_input(error, "evolve.score: no candidate has a value for \"%s\"; choose from %s",
                evolution->score, names->str);
    return config_locate(evolution->search->config, error);
}

bool population_explain_failure(const struct population *population, struct error *error)
{
    const struct evolution *evolution = population->evolution;
    json_auto_t *failure = NULL;
    for (size_t index = 0; index < population->stage.count; index++) {
        json_auto_t *result = population_result(population, index);
        if (result_error(result) && !failure)
            failure = json_incref(result);
        else if (!result_error(result) &&
                 !json_is_number(json_object_get(result, evolution->score)))
            return explain_missing_score(evolution, result, error);
    }
    return search_give_up(evolution->search, failure, error);
}

void population_losses(const struct population *population, double *losses)
{
    for (size_t point = 0; point < population->count; point++) {
        const double score = population_mean(population, point, population->evolution->score);
        losses[point] = isnan(score) ? INFINITY : population->evolution->sign * score;
    }
}

size_t rank_of(const double *losses, size_t count, size_t index)
{
    size_t rank = 0;
    for (size_t i = 0; i < count; i++)
        rank += losses[i] < losses[index] || (losses[i] == losses[index] && i < index);
    return rank;
}

size_t with_rank(const double *losses, size_t count, size_t rank)
{
    size_t index = 0;
    while (rank_of(losses, count, index) != rank)
        index++;
    return index;
}
