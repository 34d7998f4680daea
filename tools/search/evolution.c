/* Tunes a genome by CMA-ES. */
#include "tools/search/evolution.h"

#include <math.h>
#include <stdio.h>

#include "core/search/cmaes.h"
#include "proto/json.h"

#define SAVE_EVERY (10 * G_TIME_SPAN_SECOND)
#define CONVERGED 1e-7 /* of a range: candidates no longer differ in the digits that they keep */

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

static void add_to_history(const struct evolution *evolution, const struct population *population,
                           const double *losses)
{
    const double sigma = spread(evolution);
    for (size_t index = 0; index < population->stage.count; index++) {
        const size_t point = index / population->repeats, repeat = index % population->repeats;
        json_auto_t *result = population_result(population, index);
        json_auto_t *labels =
            json_pack("{s:i, s:i, s:i, s:i, s:o, s:o}", "generation", (int)evolution->generation,
                      "candidate", (int)point, "repeat", (int)repeat, "rank",
                      (int)rank_of(losses, population->count, point), "score",
                      json_number_or_null(evolution->sign * losses[point]), "sigma",
                      json_number_or_null(sigma));
        population_add_seed(population, repeat, labels);
        json_object_update_new(labels, genome_values(&evolution->genome,
                                                     population->points + point * evolution->size));
        search_add_row(evolution->search, labels, result);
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
    struct population population = {evolution,
                                    "generation",
                                    cmaes_ask(evolution->cmaes),
                                    evolution->population_size,
                                    evolution->settings->search.repeats,
                                    .stage.tuning = true};
    snprintf(population.stage.name, sizeof population.stage.name, "%zu", evolution->generation);
    if (!population_evaluate(&population, error))
        return false;
    g_autofree double *losses = NEW_ARRAY(double, population.count);
    population_losses(&population, losses);
    note_records(evolution, population.points, losses);
    if (isinf(evolution->least_loss))
        return population_explain_failure(&population, error);
    if (evolution->generation == 0 && population_has_copies(&population)) {
        evolution->search->fruitless = true;
        return search_refuse_repeats(evolution->search, error);
    }
    add_to_history(evolution, &population, losses);
    cmaes_tell(evolution->cmaes, losses);
    follow_mean(evolution);
    evolution->generation++;
    return true;
}

/* The journal has everything, so a failure here loses nothing and only the final save counts. */
static void save_unfinished(struct evolution *evolution)
{
    const int64_t began = g_get_monotonic_time();
    g_autofree char *comment = g_strdup_printf(
        "Unfinished: the mean after %zu generations of `reservoir evolve`.", evolution->generation);
    struct error ignored;
    if (evolution->generation > 0)
        evolution_save(evolution, FINAL_MEAN, comment, &ignored);
    evolution->save_at = began + MAX(SAVE_EVERY, 100 * (g_get_monotonic_time() - began));
}

static bool matches_any(const char *text, const char *const *patterns)
{
    while (*patterns && !g_pattern_match_simple(*patterns, text))
        patterns++;
    return *patterns;
}

/* Data that comes only once needs a test that is the same frames for every candidate. */
static bool check_held_out(const struct evolution *evolution, struct error *error)
{
    static const char *const boundaries[] = {"run.*",    "fit.validation",      "task.period",
                                             "*.skip_*", "characterise.frames", NULL};
    static const char *const seen[] = {"train.*", "baseline.train.*", "validation_*",
                                       "lag_profile.*", NULL};
    const struct config *config = evolution->search->config;
    const struct schedule *schedule = &config->run.schedule;
    if (schedule->validate)
        return error_input(error,
                           "run.validate: evolve sets this itself while it tunes; remove it");
    if (evolution->search->evaluation == EVALUATE_DAEMON ||
        !data_is_fixed(evolution->search, config))
        return true;
    if (evolution->search->evaluation == EVALUATE_RUN &&
        (schedule->train == COUNT_UNSET || schedule->train < 4 ||
         schedule->washout + schedule->train >= config->run.frames))
        return error_input(
            error, "run.train: no seed renews this data, so evolve tunes within the training "
                   "frames and reports on the rest; give a number of frames that leaves both, or "
                   "for run.train_trials use evaluate: fit");
    if (matches_any(within_readout(evolution->score), seen))
        return error_input(error,
                           "evolve.score: \"%s\" is of frames that the search tunes to; name a "
                           "figure of the test, or leave this key out",
                           evolution->score);
    for (size_t i = 0; i < evolution->size; i++)
        if (matches_any(genome_gene(&evolution->genome, i)->option, boundaries))
            return error_input(error,
                               "evolve.keys: %s would move frames between the search and its test; "
                               "fix it, or sweep it",
                               genome_gene(&evolution->genome, i)->key);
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
    if (!check_held_out(evolution, error))
        return config_locate(search->config, error);
    json_auto_t *start = genome_candidate(&evolution->genome, finalist(evolution, START));
    const size_t total = settings->generations * a_generation + conclusion_evaluations(search);
    config_auto_t *config = search->evaluator->configure(search, start, error);
    if (!config || !search_admit(search, config, error) ||
        !search_begin(search, start, total, error))
        return false;
    bool ok = true;
    while (ok && evolution->generation < settings->generations && spread(evolution) > CONVERGED) {
        ok = run_generation(evolution, error);
        if (g_get_monotonic_time() > evolution->save_at)
            save_unfinished(evolution);
    }
    if (ok && evolution_conclude(evolution, error))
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
    if (search->evaluation == EVALUATE_CHARACTERISE)
        return g_strdup("capacity.total");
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
    g_autoptr(GArray) genes = g_array_new(false, false, sizeof(struct gene));
    struct genome genome = {search->config, genes};
    if (!genome_select(&genome, error))
        return false;
    const size_t population = settings->population == COUNT_UNSET
                                  ? cmaes_default_population(genes->len)
                                  : settings->population;
    g_autofree char *score = choose_score(search);
    g_autofree double *finalists = NEW_ARRAY(double, ((size_t)FINALISTS * genes->len));
    const bool maximise =
        settings->maximise || (!settings->score && search->evaluation == EVALUATE_CHARACTERISE);
    struct evolution evolution = {
        .search = search,
        .settings = settings,
        .genome = genome,
        .size = genes->len,
        .population_size = population,
        .score = score,
        .sign = maximise ? -1 : 1,
        .cmaes = cmaes_new(genes->len, population, random_stream(search->config->seed, "evolve")),
        .finalists = finalists,
        .least_loss = INFINITY,
        .least_median = INFINITY,
        .save_at = g_get_monotonic_time() + SAVE_EVERY,
    };
    const bool ok = run_evolution(&evolution, error);
    owner_free(evolution.cmaes);
    return ok;
}
