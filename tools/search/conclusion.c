/* Ends an evolution: chooses among its finalists, tests the winner and reports it. */
#include <math.h>
#include <stdio.h>

#include "proto/json.h"
#include "tools/search/evolution.h"

static const char *const finalist_names[FINALISTS] = {
    "the last generation's mean", "the recent means, averaged", "the best generation's mean",
    "the best single candidate", "the starting point"};

bool evolution_save(const struct evolution *evolution, enum finalist which, const char *comment,
                    struct error *error)
{
    const struct search *search = evolution->search;
    json_auto_t *candidate = genome_candidate(&evolution->genome, finalist(evolution, which));
    return search_save_table(search, error) && search_save_yaml(search, candidate, comment, error);
}

struct conclusion {
    enum finalist winner;
    double tuning_score;       /* by which it won */
    double score, start_score; /* in the test */
    size_t repeats;            /* of the test, that differ */
    double frames, skipped;    /* scored in the test, and left out of the run; NAN if unknown */
    bool at_chance, unverified;
};

static char *describe_test(const struct evolution *evolution, const struct conclusion *conclusion)
{
    const struct search *search = evolution->search;
    const char *data = measures_anew(search) ? "new measurements"
                       : data_is_fixed(search, search->config)
                           ? "test frames that the search never saw"
                           : "new data";
    GString *text = g_string_new("");
    g_string_printf(text, "After %zu generations: %s %.4g on %s", evolution->generation,
                    evolution->score, conclusion->score, data);
    if (conclusion->repeats > 1)
        g_string_append_printf(text, ", the mean of %zu %s", conclusion->repeats,
                               draws_seeds(search) ? "seeds" : "runs");
    if (conclusion->skipped > 0)
        g_string_append_printf(text, ". It rests on %.0f frames; the run skipped %.0f",
                               conclusion->frames, conclusion->skipped);
    if (conclusion->unverified)
        g_string_append(text, ". It is unverified: the loaded weights may know these frames");
    g_string_append(text, conclusion->at_chance ? ". That is no better than chance." : ".");
    return g_string_free(text, false);
}

static void print_result(const struct evolution *evolution, const struct conclusion *conclusion,
                         const char *description)
{
    const struct search *search = evolution->search;
    json_auto_t *values =
        genome_values(&evolution->genome, finalist(evolution, conclusion->winner));
    if (search->json) {
        search_print_json(
            search,
            json_pack("{so so so so so so so sb sb ss so so sO so so}", "figure",
                      json_text(evolution->score), "score", json_number_or_null(conclusion->score),
                      "start_score", json_number_or_null(conclusion->start_score), "tuning_score",
                      json_number_or_null(conclusion->tuning_score), "test_repeats",
                      json_count(conclusion->repeats), "test_frames",
                      json_number_or_null(conclusion->frames), "skipped_frames",
                      json_number_or_null(conclusion->skipped), "verified", !conclusion->unverified,
                      "at_chance", conclusion->at_chance, "chosen",
                      finalist_names[conclusion->winner], "generations",
                      json_count(evolution->generation), "evaluations",
                      json_count(search->progress.done), "best", values, "yaml",
                      json_text(search->yaml_path), "csv", json_text(search->csv_path)));
        return;
    }
    const char *key;
    json_t *value;
    json_object_foreach (values, key, value)
        printf("%-32s %.*g\n", key, DBL_DIG, json_number_value(value));
    printf("%s\nThe best is %s; the starting point scores %.4g.\nWrote %s and %s.\n", description,
           finalist_names[conclusion->winner], conclusion->start_score, search->yaml_path,
           search->csv_path);
}

static size_t final_repeats(const struct search *search)
{
    const bool can_repeat = measures_anew(search) || draws_seeds(search);
    return can_repeat ? search->config->evolve.final_repeats : 1;
}

static struct population final_population(const struct evolution *evolution, const char *round,
                                          const double *points, size_t count)
{
    struct population population = {evolution, round, points, count,
                                    final_repeats(evolution->search)};
    snprintf(population.stage.name, sizeof population.stage.name, "%s %zu x%zu", round,
             evolution->generation, population.repeats);
    return population;
}

static bool choose_winner(struct evolution *evolution, struct conclusion *conclusion,
                          struct error *error)
{
    struct population finalists =
        final_population(evolution, "final", evolution->finalists, FINALISTS);
    finalists.stage.tuning = true;
    if (!population_evaluate(&finalists, error))
        return false;
    double losses[FINALISTS] = {0};
    population_losses(&finalists, losses);
    conclusion->winner = (enum finalist)with_rank(losses, FINALISTS, 0);
    conclusion->tuning_score = population_mean(&finalists, conclusion->winner, evolution->score);
    return !isnan(conclusion->tuning_score) ||
           error_runtime(error,
                         "every finalist failed in some evaluation; see the errors in %s, and "
                         "narrow the bounds or raise evolve.repeats",
                         evolution->search->csv_path);
}

const char *within_readout(const char *path)
{
    const char *dot =
        g_str_has_prefix(path, "readouts.") ? strchr(path + strlen("readouts."), '.') : NULL;
    return dot ? dot + 1 : path;
}

/* Another figure of the winner, from the readout that is scored or from a fit. */
static double beside_score(const struct population *tested, const char *of_readout,
                           const char *of_fit)
{
    const char *score = tested->evolution->score;
    const int prefix = (int)(within_readout(score) - score);
    g_autofree char *figure =
        g_strdup_printf("%.*s%s", prefix, score, prefix ? of_readout : of_fit);
    return population_mean(tested, 0, figure);
}

/* The least of several scores is a lucky one too, so the winner's own comes from a test that
 * decides nothing. */
static bool test_winner(struct evolution *evolution, struct conclusion *conclusion,
                        struct error *error)
{
    const size_t bytes = evolution->size * sizeof(double);
    g_autofree double *points = g_malloc(2 * bytes);
    memcpy(points, finalist(evolution, conclusion->winner), bytes);
    memcpy(points + evolution->size, finalist(evolution, START), bytes);
    struct population tested = final_population(evolution, "test", points, 2);
    if (!population_evaluate(&tested, error))
        return false;
    conclusion->score = population_mean(&tested, 0, evolution->score);
    conclusion->start_score = population_mean(&tested, 1, evolution->score);
    conclusion->repeats = population_has_copies(&tested) ? 1 : tested.repeats;
    conclusion->at_chance = beside_score(&tested, "at_chance", "at_chance") >= 0.5;
    conclusion->unverified = beside_score(&tested, "verified", "verified") < 1;
    /* A search can gain by clipping the hard frames, which then go unscored. */
    conclusion->frames = beside_score(&tested, "test.frames", "networks.0.test.frames");
    conclusion->skipped = beside_score(&tested, "skipped_frames", "networks.0.unusable_frames");
    for (size_t repeat = 0; repeat < tested.repeats; repeat++) {
        json_auto_t *result = population_result(&tested, repeat);
        if (!json_is_number(json_object_get(result, evolution->score)))
            return error_runtime(error, "the best candidate has no score in the test: %s",
                                 result_error(result)
                                     ?: "there are no test frames; lower run.train");
    }
    return true;
}

size_t conclusion_evaluations(const struct search *search)
{
    /* The finalists, and then the winner and the start in the test. */
    return (FINALISTS + 2) * final_repeats(search);
}

bool evolution_conclude(struct evolution *evolution, struct error *error)
{
    struct search_progress *progress = &evolution->search->progress;
    progress->total = progress->done + conclusion_evaluations(evolution->search);
    struct conclusion conclusion;
    if (!choose_winner(evolution, &conclusion, error) ||
        !test_winner(evolution, &conclusion, error))
        return false;
    progress_clear(progress);
    g_autofree char *description = describe_test(evolution, &conclusion);
    if (!evolution_save(evolution, conclusion.winner, description, error))
        return false;
    print_result(evolution, &conclusion, description);
    return true;
}
