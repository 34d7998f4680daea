#include "tools/search/search.h"

#include <math.h>
#include <stdio.h>

#include "proto/json.h"

/* Enough to find a sound point in any grid that is worth running. */
#define POINTS_CHECKED 2000

/* Evaluation repeat * points + point: every point is done once before any is repeated. */
struct grid {
    struct search *search;
    json_t *axes; /* each key's list of values */
    size_t points, repeats;
    struct search_stage stage;
};

static json_t *range_values(const json_t *entry, const struct option_spec *spec)
{
    const struct range range = range_of(entry);
    const bool whole = range.whole || (spec && spec->type == OPTION_COUNT);
    json_t *values = json_array();
    for (size_t step = 0; step < range.steps; step++) {
        const double value = range_value(&range, (double)step / (double)(range.steps - 1));
        json_auto_t *item = whole ? json_integer(llround(value)) : json_number_or_null(value);
        if (!json_equal(item, json_array_get(values, json_array_size(values) - 1)))
            json_array_append(values, item);
    }
    return values;
}

static json_t *axis_values(const struct config *config, const char *key, json_t *entry)
{
    if (json_is_object(entry))
        return range_values(entry, config_option(config, key));
    return json_is_array(entry) ? json_incref(entry) : json_pack("[O]", entry);
}

/* The loader would take a misspelt name for a new readout. */
static bool check_readout(const struct grid *grid, const char *key, struct error *error)
{
    g_auto(GStrv) names = g_strsplit(key, ".", 3);
    if (g_strv_length(names) < 3 || !g_str_equal(names[0], "readouts"))
        return true;
    g_autofree char *readout = g_strconcat("readouts.", names[1], NULL);
    if (config_lookup(grid->search->config, readout) || json_object_get(grid->axes, readout) ||
        json_object_get(grid->axes, "readouts"))
        return true;
    return error_input(error, "sweep.grid: %s: there is no readout named \"%s\"", key, names[1]);
}

static bool lay_out(struct grid *grid, struct error *error)
{
    const struct config *config = grid->search->config;
    json_auto_t *entries = search_entries(config->sweep.grid);
    const char *key;
    json_t *entry;
    json_object_foreach (entries, key, entry) {
        if (!check_readout(grid, key, error))
            return false;
        json_object_set_new(grid->axes, key, axis_values(config, key, entry));
        grid->points *= json_array_size(json_object_get(grid->axes, key));
        if (grid->points * grid->repeats > MAX_EVALUATIONS)
            return error_input(error,
                               "sweep.grid: that is more than %d evaluations; use fewer "
                               "values, or `reservoir evolve`",
                               MAX_EVALUATIONS);
    }
    if (grid->repeats > 1 && json_object_get(grid->axes, "seed"))
        return error_input(error, "sweep.repeats: repeats change the seed, which the grid sets; "
                                  "use one of the two");
    return true;
}

/* The last key changes fastest. */
static json_t *point_values(const struct grid *grid, size_t point)
{
    json_t *values = json_object(), *axis;
    size_t stride = grid->points;
    const char *key;
    json_object_foreach (grid->axes, key, axis) {
        stride /= json_array_size(axis);
        json_object_set(values, key, json_array_get(axis, point / stride % json_array_size(axis)));
    }
    return values;
}

/* A fit's networks take the seeds that follow its own, and repeats must share none of them. */
static uint64_t seed_stride(const struct grid *grid)
{
    if (grid->search->evaluation != EVALUATE_FIT)
        return 1;
    double most = (double)grid->search->config->fit.networks;
    size_t index;
    json_t *networks;
    json_array_foreach (json_object_get(grid->axes, "fit.networks"), index, networks)
        most = fmax(most, fmin(json_number_value(networks), UINT32_MAX));
    return (uint64_t)most;
}

static json_t *grid_candidate(const void *context, size_t index)
{
    const struct grid *grid = context;
    const struct config *config = grid->search->config;
    json_t *candidate = point_values(grid, index % grid->points);
    if (!json_object_get(candidate, "seed") && !measures_anew(grid->search))
        json_object_set_new(candidate, "seed",
                            json_count(config->seed + index / grid->points * seed_stride(grid)));
    return candidate;
}

static bool is_all_numbers(json_t *axes)
{
    const char *key;
    size_t index;
    json_t *axis, *value;
    json_object_foreach (axes, key, axis)
        json_array_foreach (axis, index, value)
            if (!json_is_number(value))
                return false;
    return true;
}

/* Gives a sound candidate. Some points may be invalid, and are then failed rows; a misspelt key
 * spoils them all. Points that differ in more than numbers may each read other files. */
static json_t *admit_points(const struct grid *grid, struct error *error)
{
    struct search *search = grid->search;
    const size_t prime = 1000003; /* above any number of points, so it visits them all, scattered */
    const bool one_will_do = is_all_numbers(grid->axes);
    json_auto_t *sound = NULL;
    struct error later;
    for (size_t i = 0; i < grid->points && (sound ? !one_will_do : i < POINTS_CHECKED); i++) {
        json_auto_t *candidate = grid_candidate(grid, i * prime % grid->points);
        config_auto_t *config =
            search->evaluator->configure(search, candidate, i == 0 ? error : &later);
        if (config && !search_admit(search, config, error))
            return NULL;
        if (config && !sound)
            sound = json_incref(candidate);
    }
    return json_incref(sound);
}

struct row_counts {
    size_t sound, sound_repeats, copies;
};

/* A repeat that only copies the first would pass for a scatter of 0, so it gives no figures. */
static struct row_counts tabulate(const struct grid *grid)
{
    struct row_counts counts = {0};
    struct error copy;
    error_input(&copy, "the same as repeat 0: another seed changes nothing here");
    json_auto_t *in_its_place = result_from_error(&copy);
    for (size_t point = 0; point < grid->points; point++) {
        json_auto_t *first = search_result(grid->search, &grid->stage, point);
        for (size_t repeat = 0; repeat < grid->repeats; repeat++) {
            const size_t index = repeat * grid->points + point;
            json_auto_t *result =
                repeat ? search_result(grid->search, &grid->stage, index) : json_incref(first);
            if (!result)
                continue;
            const bool copied = repeat && results_are_identical(result, first);
            const bool sound = !copied && !result_error(result);
            json_auto_t *labels = grid_candidate(grid, index);
            json_object_set_new(labels, "repeat", json_count(repeat));
            search_add_row(grid->search, labels, copied ? in_its_place : result);
            counts.sound += sound;
            counts.sound_repeats += sound && repeat;
            counts.copies += copied;
        }
    }
    return counts;
}

static void print_result(const struct grid *grid, size_t failed)
{
    const char *path = grid->search->csv_path;
    const size_t count = grid->stage.count, resumed = grid->search->progress.resumed;
    if (grid->search->json) {
        search_print_json(grid->search,
                          json_pack("{s:o, s:o, s:o, s:o}", "evaluations", json_count(count),
                                    "failed", json_count(failed), "resumed", json_count(resumed),
                                    "csv", json_text(path)));
    } else {
        printf("Wrote %s: %zu evaluations, %zu failed", path, count, failed);
        if (resumed)
            printf(", %zu from an earlier run (--overwrite starts afresh)", resumed);
        puts(".");
    }
}

static bool run_grid(struct grid *grid, struct error *error)
{
    struct search *search = grid->search;
    grid->stage = (struct search_stage){"grid", grid->points * grid->repeats, grid_candidate, grid};
    json_auto_t *example = admit_points(grid, error);
    if (!example || !search_begin(search, example, grid->stage.count, error))
        return false;
    bool ok = search_evaluate(search, &grid->stage, error);
    progress_clear(&search->progress);

    const struct row_counts counts = tabulate(grid);
    if (counts.sound > 0) {
        ok = search_save_table(search, error) && ok;
    } else if (ok) {
        json_auto_t *first = search_result(search, &grid->stage, 0);
        ok = search_give_up(search, first, error);
    }
    if (ok && counts.copies && !counts.sound_repeats)
        return search_refuse_repeats(search, error);
    if (ok)
        print_result(grid, grid->stage.count - counts.sound);
    return ok;
}

bool grid_lead(struct search *search, struct error *error)
{
    const struct config *config = search->config;
    if (!config_given(config, "sweep"))
        return error_input(error,
                           "%s has no sweep section; add one, or try "
                           "--set 'sweep.grid={task.snr_db: [12, 20, 28]}'",
                           config->path);
    json_auto_t *axes = json_object();
    struct grid grid = {search, axes, 1, search->settings->repeats};
    return lay_out(&grid, error) ? run_grid(&grid, error) : config_locate(config, error);
}
