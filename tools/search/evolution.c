/* Tunes a genome by CMA-ES, chooses among finalists, and tests the winner. */
#include <math.h>
#include <stdio.h>

#include "core/search/cmaes.h"
#include "drivers/source.h"
#include "proto/json.h"
#include "tools/search/genome.h"
#include "tools/search/search.h"

#define SAVE_EVERY (10 * G_TIME_SPAN_SECOND)
#define CONVERGED 1e-7 /* of a range: candidates no longer differ in the digits that they keep */

/* The best score seen was partly luck, so these are compared again at the end. Ties go to the
 * earlier. */
enum finalist {
    FINAL_MEAN,
    AVERAGED_MEAN,
    BEST_GENERATION,
    BEST_CANDIDATE,
    START,
    FINALISTS,
};

#define FINAL_POINTS (FINALISTS + 2) /* and then the winner and the start in the test */

static const char *const finalist_names[FINALISTS] = {
    "the last generation's mean", "the recent means, averaged", "the best generation's mean",
    "the best single candidate", "the starting point"};

struct evolution {
    struct search *search;
    const struct evolve_config *settings;
    struct genome genome;
    size_t size, population_size; /* numbers in a point; points in a generation */
    const char *score;            /* the figure's dotted path */
    double sign;                  /* makes a score a loss */
    struct cmaes *cmaes;
    size_t generation; /* those finished */
    double *finalists; /* [FINALISTS][size] */
    double least_loss, least_median;
    int64_t save_at;
};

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

/* Some points, each evaluated on the same few seeds, so that luck favours none of them. */
struct population {
    const struct evolution *evolution;
    const char *round; /* names the seeds */
    const double *points;
    size_t count, repeats;
    struct search_stage stage; /* the caller names it; evaluation point * repeats + repeat */
};

/* A measurement keeps its seed, since that gave the task and the mask that were played into it. */
static bool draws_seeds(const struct search *search)
{
    return search->evaluation != EVALUATE_DAEMON && source_traits(search->config).simulated;
}

static void add_seed(const struct population *population, size_t repeat, json_t *candidate)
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
    add_seed(population, index % population->repeats, candidate);
    return candidate;
}

static bool population_evaluate(struct population *population, struct error *error)
{
    struct search_stage *stage = &population->stage;
    stage->count = population->count * population->repeats;
    stage->candidate = population_candidate;
    stage->context = population;
    return search_evaluate(population->evolution->search, stage, error);
}

static json_t *result_of(const struct population *population, size_t index)
{
    return search_result(population->evolution->search, &population->stage, index);
}

/* The mean of a figure for one point; NAN if any of its evaluations failed. */
static double mean_of(const struct population *population, size_t point, const char *figure)
{
    double mean = 0;
    for (size_t repeat = 0; repeat < population->repeats; repeat++) {
        json_auto_t *result = result_of(population, point * population->repeats + repeat);
        mean += json_number_or_nan(json_object_get(result, figure)) / (double)population->repeats;
    }
    return mean;
}

/* Whether the repeats of every point that did not fail are copies. */
static bool has_copies(const struct population *population)
{
    bool copies = false;
    for (size_t point = 0; population->repeats > 1 && point < population->count; point++) {
        json_auto_t *first = result_of(population, point * population->repeats);
        json_auto_t *second = result_of(population, point * population->repeats + 1);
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

/* Says why no point has a score. */
static bool explain_failure(const struct population *population, struct error *error)
{
    const struct evolution *evolution = population->evolution;
    json_auto_t *failure = NULL;
    for (size_t index = 0; index < population->stage.count; index++) {
        json_auto_t *result = result_of(population, index);
        if (result_error(result) && !failure)
            failure = json_incref(result);
        else if (!result_error(result) &&
                 !json_is_number(json_object_get(result, evolution->score)))
            return explain_missing_score(evolution, result, error);
    }
    return search_give_up(evolution->search, failure, error);
}

static void find_losses(const struct population *population, double *losses)
{
    for (size_t point = 0; point < population->count; point++) {
        const double score = mean_of(population, point, population->evolution->score);
        losses[point] = isnan(score) ? INFINITY : population->evolution->sign * score;
    }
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
        json_auto_t *result = result_of(population, index);
        json_auto_t *labels =
            json_pack("{s:i, s:i, s:i, s:i, s:o, s:o}", "generation", (int)evolution->generation,
                      "candidate", (int)point, "repeat", (int)repeat, "rank",
                      (int)rank_of(losses, population->count, point), "score",
                      json_number_or_null(evolution->sign * losses[point]), "sigma",
                      json_number_or_null(sigma));
        add_seed(population, repeat, labels);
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
    find_losses(&population, losses);
    note_records(evolution, population.points, losses);
    if (isinf(evolution->least_loss))
        return explain_failure(&population, error);
    if (evolution->generation == 0 && has_copies(&population)) {
        evolution->search->fruitless = true;
        return search_refuse_repeats(evolution->search, error);
    }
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
    return search_save_table(search, error) && search_save_yaml(search, candidate, comment, error);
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
    find_losses(&finalists, losses);
    conclusion->winner = (enum finalist)with_rank(losses, FINALISTS, 0);
    conclusion->tuning_score = mean_of(&finalists, conclusion->winner, evolution->score);
    return !isnan(conclusion->tuning_score) ||
           error_runtime(error,
                         "every finalist failed in some evaluation; see the errors in %s, and "
                         "narrow the bounds or raise evolve.repeats",
                         evolution->search->csv_path);
}

/* What follows "readouts.NAME." in a figure's path, or else all of it. */
static const char *within_readout(const char *path)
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
    return mean_of(tested, 0, figure);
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
    conclusion->score = mean_of(&tested, 0, evolution->score);
    conclusion->start_score = mean_of(&tested, 1, evolution->score);
    conclusion->repeats = has_copies(&tested) ? 1 : tested.repeats;
    conclusion->at_chance = beside_score(&tested, "at_chance", "at_chance") >= 0.5;
    conclusion->unverified = beside_score(&tested, "verified", "verified") < 1;
    /* A search can gain by clipping the hard frames, which then go unscored. */
    conclusion->frames = beside_score(&tested, "test.frames", "networks.0.test.frames");
    conclusion->skipped = beside_score(&tested, "skipped_frames", "networks.0.unusable_frames");
    for (size_t repeat = 0; repeat < tested.repeats; repeat++) {
        json_auto_t *result = result_of(&tested, repeat);
        if (!json_is_number(json_object_get(result, evolution->score)))
            return error_runtime(error, "the best candidate has no score in the test: %s",
                                 result_error(result)
                                     ?: "there are no test frames; lower run.train");
    }
    return true;
}

static bool run_final(struct evolution *evolution, struct error *error)
{
    struct search_progress *progress = &evolution->search->progress;
    progress->total = progress->done + FINAL_POINTS * final_repeats(evolution->search);
    struct conclusion conclusion;
    if (!choose_winner(evolution, &conclusion, error) ||
        !test_winner(evolution, &conclusion, error))
        return false;
    progress_clear(progress);
    g_autofree char *description = describe_test(evolution, &conclusion);
    if (!save(evolution, conclusion.winner, description, error))
        return false;
    print_result(evolution, &conclusion, description);
    return true;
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
    const size_t total =
        settings->generations * a_generation + FINAL_POINTS * final_repeats(search);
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
