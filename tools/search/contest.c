#include "tools/search/contest.h"

#include <math.h>

#include "proto/json.h"

uint64_t contest_seed(const struct contest *contest, size_t repeat)
{
    uint32_t word;
    random_words(contest->seeds, repeat, 1, &word);
    return word;
}

static json_t *contest_candidate(const void *context, size_t index)
{
    const struct contest *contest = context;
    const size_t point = index / contest->repeats;
    json_t *candidate =
        genome_candidate(contest->genome, contest->points + point * contest->genome->genes->len);
    search_seed(contest->search, candidate, contest_seed(contest, index % contest->repeats));
    return candidate;
}

bool contest_run(struct contest *contest, double *scores, struct error *error)
{
    struct search_stage *stage = &contest->stage;
    stage->count = contest->count * contest->repeats;
    stage->candidate = contest_candidate;
    stage->context = contest;
    if (!search_evaluate(contest->search, stage, error))
        return false;
    memset(scores, 0, contest->count * sizeof *scores);
    for (size_t index = 0; index < stage->count; index++) {
        json_auto_t *result = search_result(contest->search, stage, index);
        scores[index / contest->repeats] +=
            json_number_or_nan(json_object_get(result, contest->score)) / (double)contest->repeats;
    }
    return true;
}

static bool explain_missing_score(const struct contest *contest, json_t *result,
                                  struct error *error)
{
    g_autoptr(GString) names = g_string_new("");
    const char *name;
    json_t *value;
    json_object_foreach (result, name, value)
        if (json_is_number(value) && !g_ascii_isdigit(name[strlen(name) - 1]))
            g_string_append_printf(names, "%s%s", names->len ? ", " : "", name);
    contest->search->fruitless = true;
    error_input(error, "evolve.score: no candidate has a value for \"%s\"; choose from %s",
                contest->score, names->str);
    config_locate(contest->search->config, error);
    return false;
}

bool contest_explain(const struct contest *contest, struct error *error)
{
    json_auto_t *failure = NULL;
    for (size_t index = 0; index < contest->stage.count; index++) {
        json_auto_t *result = search_result(contest->search, &contest->stage, index);
        if (result_error(result) && !failure)
            failure = json_incref(result);
        else if (!result_error(result) && !json_is_number(json_object_get(result, contest->score)))
            return explain_missing_score(contest, result, error);
    }
    return search_give_up(contest->search, failure, error);
}
