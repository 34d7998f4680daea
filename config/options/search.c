#include "config/options/search.h"

#include <glib.h>
#include <math.h>

static bool is_section(const json_t *value)
{
    return json_object_size(value) > 0 && !json_object_get(value, "min") &&
           !json_object_get(value, "max") && !json_object_get(value, "steps");
}

static void add_entries(json_t *entries, const char *prefix, json_t *mapping)
{
    const char *name;
    json_t *value;
    json_object_foreach (mapping, name, value) {
        g_autofree char *key = g_strconcat(prefix, *prefix ? "." : "", name, NULL);
        if (is_section(value))
            add_entries(entries, key, value);
        else
            json_object_set(entries, key, value);
    }
}

json_t *search_entries(json_t *mapping)
{
    json_t *entries = json_object();
    add_entries(entries, "", mapping);
    return entries;
}

struct range range_of(const json_t *entry)
{
    const bool pair = json_is_array(entry);
    const json_t *sigma = json_object_get(entry, "sigma");
    return (struct range){
        .min = json_number_value(pair ? json_array_get(entry, 0) : json_object_get(entry, "min")),
        .max = json_number_value(pair ? json_array_get(entry, 1) : json_object_get(entry, "max")),
        .log = json_is_true(json_object_get(entry, "log")),
        .whole = json_is_true(json_object_get(entry, "whole")),
        .steps = (size_t)CLAMP(json_integer_value(json_object_get(entry, "steps")), 0, INT32_MAX),
        .sigma = sigma ? json_number_value(sigma) : NAN,
    };
}

double range_value(const struct range *range, double fraction)
{
    if (range->log)
        return range->min * pow(range->max / range->min, fraction);
    const double value = (1 - fraction) * range->min + fraction * range->max;
    /* Where a range crosses zero, rounding would leave 1e-17. */
    return range->min < 0 && fabs(value) < -1e-14 * range->min ? 0 : value;
}

double range_fraction(const struct range *range, double value)
{
    if (range->log)
        return log(value / range->min) / log(range->max / range->min);
    return (value - range->min) / (range->max - range->min);
}

static bool check_bounds(const json_t *entry, struct error *error)
{
    const struct range range = range_of(entry);
    if (range.min >= range.max)
        return error_input(error, "min must be below max");
    if (range.log && range.min <= 0)
        return error_input(error, "a log scale needs a min above 0");
    return true;
}

static bool check_axis(json_t *entry, struct error *error)
{
    if (json_is_array(entry) && json_array_size(entry) == 0)
        return error_input(error, "the list of values is empty");
    if (!json_is_object(entry))
        return true;
    double bound;
    json_int_t steps;
    int flag;
    if (json_unpack(entry, "{s:F, s:F, s:I, s?b, s?b !}", "min", &bound, "max", &bound, "steps",
                    &steps, "log", &flag, "whole", &flag) != 0)
        return error_input(error, "expected a list of values, or a range such as "
                                  "{min: 0.01, max: 1, steps: 5, log: true}");
    if (steps < 2 || steps > MAX_EVALUATIONS)
        return error_input(error, "steps must be from 2 to %d", MAX_EVALUATIONS);
    return check_bounds(entry, error);
}

static bool check_evolved(json_t *entry, struct error *error)
{
    double bound, sigma = 1;
    int flag;
    if (json_unpack(entry, "[F, F !]", &bound, &bound) != 0 &&
        json_unpack(entry, "{s:F, s:F, s?b, s?b, s?F !}", "min", &bound, "max", &bound, "log",
                    &flag, "whole", &flag, "sigma", &sigma) != 0)
        return error_input(error, "expected bounds such as [0, 1], or "
                                  "{min: 0.01, max: 1, log: true, sigma: 0.1}");
    if (sigma < 1e-6 || sigma > 1)
        return error_input(error, "sigma is a fraction of the range, from 1e-6 to 1");
    return check_bounds(entry, error);
}

static bool check_entries(const char *name, json_t *mapping,
                          bool (*check)(json_t *entry, struct error *error), struct error *error)
{
    if (json_object_size(mapping) == 0)
        return error_input(error, "%s: expected a mapping, as in {source.bias: [0, 1]}", name);
    json_auto_t *entries = search_entries(mapping);
    const char *key;
    json_t *entry;
    json_object_foreach (entries, key, entry) {
        if (!check(entry, error)) {
            error_prefix(error, "%s: %.200s: ", name, key);
            return false;
        }
    }
    return true;
}

static bool check_sweep(void *settings, struct error *error)
{
    json_t *grid = ((struct sweep_config *)settings)->grid;
    return !grid || check_entries("grid", grid, check_axis, error);
}

static bool check_evolve(void *settings, struct error *error)
{
    const struct evolve_config *evolve = settings;
    return check_entries("keys", evolve->keys, check_evolved, error);
}

static bool check_characterise(void *settings, struct error *error)
{
    const struct capacity_settings *capacity = &((struct characterise_config *)settings)->capacity;
    for (size_t i = 0; i < capacity->delays.count; i++)
        if (capacity->delays.values[i] != floor(capacity->delays.values[i]))
            return error_input(error, "delays: expected whole numbers, as in [100, 30, 10]");
    return capacity->delays.count <= capacity->degree ||
           error_input(error, "delays: there are more than degrees; raise characterise.degree");
}

#define SETTINGS struct capacity_settings
static const struct option_table capacity_options = {(const struct option_spec[]){
    {OPTION(COUNT, degree), "5", .min = 1, .max = MAX_CAPACITY_DEGREE, .reload = RELOAD_LIVE,
     .help = "The highest degree of the polynomials that are tried."},
    {OPTION(REALS, delays), .max = MAX_CAPACITY_DELAY, .unit = "frames", .reload = RELOAD_LIVE,
     .help = "The longest delay at each degree; the last holds for all higher ones. Left out, the "
             "nodes, the record and the next key decide."},
    {OPTION(COUNT, targets), "10000", .min = 1, .max = MAX_CAPACITY_TARGETS, .reload = RELOAD_LIVE,
     .help = "The most polynomials that the degrees above 1 share, where delays is left out."},
    {0},
}};
#undef SETTINGS

#define SETTINGS struct characterise_config
const struct option_table characterise_options = {
    (const struct option_spec[]){
        {OPTION(COUNT, frames), "auto", .min = 100, .max = 1e9, .word = "auto", .unit = "frames",
         .reload = RELOAD_LIVE,
         .help = "Frames to read. Auto is run.frames or all of a file, but at most 100,000 from a "
                 "simulation or a bench."},
        {OPTION(INCLUDE, capacity), .table = &capacity_options},
        {0},
    },
    .check = check_characterise,
};
#undef SETTINGS

#define SETTINGS struct measurement_config
static const struct option_table measurement_options = {(const struct option_spec[]){
    {OPTION(REAL, settle), "0.1", .max = 1e5, .unit = "s", .reload = RELOAD_LIVE,
     .help = "Time for the bench to settle after the keys are set."},
    {OPTION(COUNT, train), "5000", .min = 1, .max = 1e12, .unit = "frames", .reload = RELOAD_LIVE,
     .help = "Frames that the readouts then learn from, starting afresh."},
    {OPTION(COUNT, test), "10000", .min = 1, .max = 1e12, .unit = "frames", .reload = RELOAD_LIVE,
     .help = "The least frames that they are then tested on."},
    {0},
}};
#undef SETTINGS

static const struct option_choice evaluations[] = {
    [EVALUATE_AUTO] =
        {"auto",
         "daemon with --control; else fit or characterise, if there is that section; else run."},
    [EVALUATE_RUN] = {"run", "Run the experiment as reservoird would, at full speed."},
    [EVALUATE_FIT] = {"fit", "Fit it as `reservoir fit` would."},
    [EVALUATE_DAEMON] = {"daemon", "Try it on a running daemon."},
    [EVALUATE_CHARACTERISE] = {"characterise", "Do as `reservoir characterise` would."},
    {0},
};

#define SETTINGS struct search_config
static const struct option_table search_options = {(const struct option_spec[]){
    {OPTION(COUNT, repeats), "1", .min = 1, .max = MAX_EVALUATIONS, .reload = RELOAD_LIVE,
     .help = "Evaluations of each candidate: each with another seed, or another measurement by a "
             "daemon. It is refused where they would be copies."},
    {OPTION(CHOICE, evaluate), "auto", .choices = evaluations, .reload = RELOAD_LIVE,
     .help = "What is done with each candidate."},
    {"trial", OPTION_SECTION, offsetof(SETTINGS, measurement), .table = &measurement_options,
     .help = "How a running daemon measures a candidate."},
    {0},
}};
#undef SETTINGS

#define SETTINGS struct sweep_config
const struct option_table sweep_options = {
    (const struct option_spec[]){
        {OPTION(GIVEN, given)},
        {OPTION(ANY, grid), .reload = RELOAD_LIVE,
         .help =
             "Dotted keys, each with a list of values or with {min, max, steps, log, whole}. Every "
             "combination is evaluated."},
        {OPTION(INCLUDE, search), .table = &search_options},
        {0},
    },
    .check = check_sweep,
};
#undef SETTINGS

#define SETTINGS struct evolve_config
const struct option_table evolve_options = {
    (const struct option_spec[]){
        {OPTION(ANY, keys), .required = true, .reload = RELOAD_LIVE,
         .help = "Dotted keys or patterns, each with [min, max] or {min, max, log, whole, sigma}. "
                 "A key "
                 "that holds a list stands for every number in it."},
        {OPTION(TEXT, score), .reload = RELOAD_LIVE,
         .help = "The figure to minimise, as a dotted path into the result. Left out, it is "
                 "nrmse_mean for a fit, and otherwise the first readout's NMSE; characterise "
                 "maximises capacity.total."},
        {OPTION(BOOL, maximise), "false", .reload = RELOAD_LIVE,
         .help = "Seek the highest score instead."},
        {OPTION(COUNT, generations), "50", .min = 1, .max = 100000, .reload = RELOAD_LIVE,
         .help = "Generations in all. Raise it to carry on with a finished search."},
        {OPTION(COUNT, population), "auto", .min = 4, .max = 10000, .word = "auto",
         .reload = RELOAD_LIVE,
         .help =
             "Candidates in a generation. Auto is 4 + 3 ln(keys); more cope better with noise."},
        {OPTION(REAL, sigma), "0.2", .min = 1e-6, .max = 1, .reload = RELOAD_LIVE,
         .help = "The first generation's spread about the configuration's own values, as a "
                 "fraction of each key's range."},
        {OPTION(COUNT, final_repeats), "8", .min = 1, .max = 10000, .reload = RELOAD_LIVE,
         .help = "Evaluations of each finalist, by which the best is chosen, and then of the best "
                 "in its test. A measured file has only one."},
        {OPTION(INCLUDE, search), .table = &search_options},
        {0},
    },
    .check = check_evolve,
};
