#include "tools/search/search.h"

#include <math.h>
#include <stdio.h>

#include "core/memory.h"
#include "core/random.h"
#include "core/search/cmaes.h"
#include "drivers/os/process.h"
#include "proto/json.h"
#include "tools/search/genome.h"
#include "tools/search/results.h"

#define SAVE_EVERY (10 * G_TIME_SPAN_SECOND)
#define CONVERGED 1e-7 /* of a range: candidates no longer differ in the digits that they keep */

/* The best score seen was partly luck, so these are compared afresh at the end. Ties go to the
 * earlier. */
enum finalist {
    FINAL_MEAN,
    AVERAGED_MEAN,
    BEST_GENERATION,
    BEST_CANDIDATE,
    START,
    FINALISTS,
};

static const char *const finalist_names[FINALISTS] = {
    "the last generation's mean", "the recent means, averaged", "the best generation's mean",
    "the best single candidate", "the starting point"};

struct evolution {
    struct search *search;
    const struct evolve_config *settings;
    struct genome genome;
    size_t size, population_size; /* numbers in a point; points in a generation */
    char *score;
    double sign; /* makes a score a loss */
    struct cmaes *cmaes;
    size_t generation; /* those finished */
    double *finalists; /* [FINALISTS][size] */
    double least_loss, least_median;
    struct results_csv *history;
    int64_t save_at;
};

/* Some points, each evaluated on the same few seeds, so that luck favours none of them. */
struct population {
    struct search *search;
    const struct genome *genome;
    const char *score; /* the figure's dotted path */
    const double *points;
    size_t count, repeats;
    struct random seeds;
    struct search_stage stage; /* the caller names it; evaluation point * repeats + repeat */
};

static uint64_t population_seed(const struct population *population, size_t repeat)
{
    uint32_t word;
    random_words(population->seeds, repeat, 1, &word);
    return word;
}

static json_t *population_candidate(const void *context, size_t index)
{
    const struct population *population = context;
    const size_t point = index / population->repeats;
    json_t *candidate = genome_candidate(
        population->genome, population->points + point * population->genome->genes->len);
    search_seed(population->search, candidate,
                population_seed(population, index % population->repeats));
    return candidate;
}

/* Gives each point's mean score, or NAN if any of its evaluations failed. */
static bool population_score(struct population *population, double *scores, struct error *error)
{
    struct search_stage *stage = &population->stage;
    stage->count = population->count * population->repeats;
    stage->candidate = population_candidate;
    stage->context = population;
    if (!search_evaluate(population->search, stage, error))
        return false;
    memset(scores, 0, population->count * sizeof *scores);
    for (size_t index = 0; index < stage->count; index++) {
        json_auto_t *result = search_result(population->search, stage, index);
        scores[index / population->repeats] +=
            json_number_or_nan(json_object_get(result, population->score)) /
            (double)population->repeats;
    }
    return true;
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

/* Says why no point has a score. */
static bool population_explain(const struct population *population, struct error *error)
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

static double *finalist(const struct evolution *evolution, enum finalist which)
{
    return evolution->finalists + which * evolution->size;
}

static void nominate(const struct evolution *evolution, enum finalist which, const double *point)
{
    memcpy(finalist(evolution, which), point, evolution->size * sizeof *point);
}

/* The root mean square of the genes' deviations, each as a fraction of its range. */
static double spread(const struct evolution *evolution)
{
    double sum = 0;
    for (size_t i = 0; i < evolution->size; i++)
        sum += pow(genome_gene(&evolution->genome, i)->range.sigma *
                       cmaes_deviation(evolution->cmaes, i),
                   2);
    return sqrt(sum / (double)evolution->size);
}

static struct population new_population(const struct evolution *evolution, const char *round,
                                        const double *points, size_t count, size_t repeats)
{
    const struct random seeds = random_stream(evolution->search->config->seed, round);
    return (struct population){evolution->search,
                               &evolution->genome,
                               evolution->score,
                               points,
                               count,
                               repeats,
                               random_fork(seeds, evolution->generation)};
}

static double loss_of(const struct evolution *evolution, double score)
{
    return isnan(score) ? INFINITY : evolution->sign * score;
}

/* From 0, for the least; ties go to the earlier. */
static size_t rank_of(const double *losses, size_t count, size_t index)
{
    size_t rank = 0;
    for (size_t i = 0; i < count; i++)
        rank += losses[i] < losses[index] || (losses[i] == losses[index] && i < index);
    return rank;
}

static size_t with_rank(const double *losses, size_t count, size_t rank)
{
    size_t index = 0;
    while (rank_of(losses, count, index) != rank)
        index++;
    return index;
}

static void add_to_history(const struct evolution *evolution, const struct population *population,
                           const double *losses)
{
    const double sigma = spread(evolution);
    for (size_t index = 0; index < population->stage.count; index++) {
        const size_t point = index / population->repeats, repeat = index % population->repeats;
        json_auto_t *result = search_result(evolution->search, &population->stage, index);
        json_auto_t *labels =
            json_pack("{s:i, s:i, s:i, s:i, s:o, s:o}", "generation", (int)evolution->generation,
                      "candidate", (int)point, "repeat", (int)repeat, "rank",
                      (int)rank_of(losses, population->count, point), "score",
                      json_number_or_null(evolution->sign * losses[point]), "sigma",
                      json_number_or_null(sigma));
        search_seed(evolution->search, labels, population_seed(population, repeat));
        json_object_update_new(labels, genome_values(&evolution->genome,
                                                     population->points + point * evolution->size));
        results_csv_add(evolution->history, labels, result);
    }
}

static void note_records(struct evolution *evolution, const double *points, const double *losses)
{
    const size_t count = evolution->population_size, best = with_rank(losses, count, 0);
    const double median = losses[with_rank(losses, count, count / 2)];
    if (losses[best] < evolution->least_loss) {
        evolution->least_loss = losses[best];
        nominate(evolution, BEST_CANDIDATE, points + best * evolution->size);
    }
    if (median < evolution->least_median) {
        evolution->least_median = median;
        nominate(evolution, BEST_GENERATION, cmaes_mean(evolution->cmaes));
    }
    struct search_progress *progress = &evolution->search->progress;
    snprintf(progress->note, sizeof progress->note, "generation %zu: best %.4g, median %.4g",
             evolution->generation, evolution->sign * losses[best], evolution->sign * median);
}

/* Under noise the mean wanders about the optimum, and an average of the last tenth lies nearer. */
static void follow_mean(const struct evolution *evolution)
{
    const double *mean = cmaes_mean(evolution->cmaes);
    const double weight = 10.0 / (double)(evolution->generation + 10);
    double *average = finalist(evolution, AVERAGED_MEAN);
    for (size_t i = 0; i < evolution->size; i++)
        average[i] += weight * (mean[i] - average[i]);
    nominate(evolution, FINAL_MEAN, mean);
}

static bool run_generation(struct evolution *evolution, struct error *error)
{
    struct population population =
        new_population(evolution, "generation", cmaes_ask(evolution->cmaes),
                       evolution->population_size, evolution->settings->search.repeats);
    snprintf(population.stage.name, sizeof population.stage.name, "%zu", evolution->generation);
    g_autofree double *losses = g_new(double, population.count);
    if (!population_score(&population, losses, error))
        return false;
    for (size_t i = 0; i < population.count; i++)
        losses[i] = loss_of(evolution, losses[i]);
    note_records(evolution, population.points, losses);
    if (isinf(evolution->least_loss))
        return population_explain(&population, error);
    add_to_history(evolution, &population, losses);
    cmaes_tell(evolution->cmaes, losses);
    follow_mean(evolution);
    evolution->generation++;
    return true;
}

static bool save(const struct evolution *evolution, enum finalist which, const char *comment,
                 struct error *error)
{
    const struct search *search = evolution->search;
    json_auto_t *candidate = genome_candidate(&evolution->genome, finalist(evolution, which));
    return results_csv_save(evolution->history, search->csv_path, error) &&
           best_yaml_save(search->config, candidate, comment, search->yaml_path, error);
}

/* The journal has everything, so a failure here loses nothing and only the final save counts. */
static void save_unfinished(struct evolution *evolution)
{
    const int64_t began = g_get_monotonic_time();
    g_autofree char *comment = g_strdup_printf(
        "Unfinished: the mean after %zu generations of `reservoir evolve`.", evolution->generation);
    struct error ignored;
    if (evolution->generation > 0)
        save(evolution, FINAL_MEAN, comment, &ignored);
    evolution->save_at = began + MAX(SAVE_EVERY, 100 * (g_get_monotonic_time() - began));
}

static void print_result(const struct evolution *evolution, enum finalist winner,
                         const double *scores, const char *verdict)
{
    const struct search *search = evolution->search;
    json_auto_t *values = genome_values(&evolution->genome, finalist(evolution, winner));
    if (search->request->json) {
        json_auto_t *result =
            json_pack("{s:o, s:o, s:o, s:s, s:o, s:o, s:O, s:o, s:o}", "figure",
                      json_text(evolution->score), "score", json_number_or_null(scores[winner]),
                      "start_score", json_number_or_null(scores[START]), "chosen",
                      finalist_names[winner], "generations", json_count(evolution->generation),
                      "evaluations", json_count(search->progress.done), "best", values, "yaml",
                      json_text(search->yaml_path), "csv", json_text(search->csv_path));
        process_print_json(result);
        return;
    }
    const char *key;
    json_t *value;
    json_object_foreach (values, key, value)
        printf("%-32s %.*g\n", key, DBL_DIG, json_number_value(value));
    printf("%s\nThe best is %s; the starting point scores %.4g.\nWrote %s and %s.\n", verdict,
           finalist_names[winner], scores[START], search->yaml_path, search->csv_path);
}

static bool run_final(struct evolution *evolution, struct error *error)
{
    struct population population = new_population(evolution, "final", evolution->finalists,
                                                  FINALISTS, evolution->settings->final_repeats);
    snprintf(population.stage.name, sizeof population.stage.name, "final %zu x%zu",
             evolution->generation, population.repeats);
    struct search_progress *progress = &evolution->search->progress;
    progress->total = progress->done + FINALISTS * population.repeats;
    double scores[FINALISTS], losses[FINALISTS];
    if (!population_score(&population, scores, error))
        return false;
    progress_clear(progress);
    for (size_t i = 0; i < FINALISTS; i++)
        losses[i] = loss_of(evolution, scores[i]);
    const enum finalist winner = (enum finalist)with_rank(losses, FINALISTS, 0);
    if (isnan(scores[winner]))
        return error_runtime(error,
                             "every finalist failed on some seed; see the errors in %s, and "
                             "narrow the bounds or raise evolve.repeats",
                             evolution->search->csv_path);
    g_autofree char *verdict = g_strdup_printf(
        "After %zu generations: %s %.4g, the mean of %zu fresh evaluations.", evolution->generation,
        evolution->score, scores[winner], population.repeats);
    if (!save(evolution, winner, verdict, error))
        return false;
    print_result(evolution, winner, scores, verdict);
    return true;
}

static bool run_evolution(struct evolution *evolution, struct error *error)
{
    const struct evolve_config *settings = evolution->settings;
    struct search *search = evolution->search;
    const size_t a_generation = evolution->population_size * settings->search.repeats;
    if (a_generation > MAX_EVALUATIONS)
        return error_input(error,
                           "evolve.repeats: a generation would take more than %d evaluations",
                           MAX_EVALUATIONS);
    json_auto_t *start = genome_candidate(&evolution->genome, finalist(evolution, START));
    const size_t total = settings->generations * a_generation + FINALISTS * settings->final_repeats;
    if (!search->evaluator->ops->check(search->evaluator, start, error) ||
        !search_begin(search, start, total, error))
        return false;
    bool ok = true;
    while (ok && evolution->generation < settings->generations && spread(evolution) > CONVERGED) {
        ok = run_generation(evolution, error);
        if (g_get_monotonic_time() > evolution->save_at)
            save_unfinished(evolution);
    }
    if (ok && run_final(evolution, error))
        return true;
    save_unfinished(evolution);
    return false;
}

static char *choose_score(const struct search *search)
{
    const struct config *config = search->config;
    if (config->evolve.score)
        return g_strdup(config->evolve.score);
    if (search->evaluation == EVALUATE_FIT)
        return g_strdup("nrmse_mean");
    const bool tested =
        search->evaluation == EVALUATE_DAEMON || config->run.schedule.train != COUNT_UNSET;
    return g_strdup_printf("readouts.%s.%s.nmse",
                           config->readouts.count ? config->readouts.names[0] : "main",
                           tested ? "test" : "train");
}

bool evolution_lead(struct search *search, struct error *error)
{
    const struct evolve_config *settings = &search->config->evolve;
    if (!settings->keys)
        return error_input(error,
                           "%s has no evolve section; add one, or try "
                           "--set 'evolve.keys={source.bias: [0, 1]}'",
                           search->config->path);
    struct evolution evolution = {search,
                                  settings,
                                  .sign = settings->maximise ? -1 : 1,
                                  .least_loss = INFINITY,
                                  .least_median = INFINITY,
                                  .save_at = g_get_monotonic_time() + SAVE_EVERY};
    if (!genome_init(&evolution.genome, search->config, error))
        return false;
    evolution.size = evolution.genome.genes->len;
    evolution.population_size = settings->population == COUNT_UNSET
                                    ? cmaes_default_population(evolution.size)
                                    : settings->population;
    evolution.score = choose_score(search);
    evolution.cmaes = cmaes_new(evolution.size, evolution.population_size,
                                random_stream(search->config->seed, "evolve"));
    evolution.finalists = NEW_ARRAY(double, (FINALISTS * evolution.size));
    evolution.history = results_csv_new();
    const bool ok = run_evolution(&evolution, error);
    results_csv_free(evolution.history);
    free(evolution.finalists);
    cmaes_free(evolution.cmaes);
    g_free(evolution.score);
    genome_clear(&evolution.genome);
    return ok;
}
