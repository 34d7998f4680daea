/* `reservoir fit`: the options, and the result as text. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "config/inputs.h"
#include "daemon/engine/fit.h"
#include "daemon/engine/summary.h"
#include "drivers/os/crew.h"
#include "drivers/os/process.h"
#include "drivers/os/signals.h"
#include "drivers/source.h"
#include "proto/json.h"
#include "proto/npy.h"
#include "proto/readout_json.h"
#include "tools/reservoir/command.h"

#define BAR_WIDTH 40
#define MAX_NETWORKS_LISTED 40

static gint64 networks = G_MININT64;
static char *output, *predictions;

static const GOptionEntry options[] = {
    {"networks", 0, 0, G_OPTION_ARG_INT64, &networks,
     "Fit N simulated reservoirs, with seeds that count up from source.seed", "N"},
    {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output,
     "Save the first network's weights, for reservoird to load", "WEIGHTS"},
    {"predictions", 0, 0, G_OPTION_ARG_FILENAME, &predictions,
     "Save the first network's held-out outputs: a row for each frame, or labelled trial",
     "FILE.npy"},
    {0},
};

static void print_frames(const json_t *result)
{
    const json_t *frames = json_object_get(result, "frames");
    if (text_at(result, "cross_validation.by"))
        printf("frames: %.0f washout, %.0f cross-validated in %.0f folds of whole %s\n",
               number_at(frames, "washout"), number_at(frames, "train"),
               number_at(result, "cross_validation.folds"), text_at(result, "cross_validation.by"));
    else
        printf("frames: %.0f washout, %.0f training, %.0f validation, %.0f test\n",
               number_at(frames, "washout"), number_at(frames, "train"),
               number_at(frames, "validation"), number_at(frames, "test"));
    const json_t *first = json_array_get(json_object_get(result, "networks"), 0);
    if (number_at(first, "unusable_frames") > 0)
        printf("left out: %.0f frames that were unusable, or had no target\n",
               number_at(first, "unusable_frames"));
    if (number_at(first, "unusable_trials") > 0)
        printf("left out: %.0f trials that were unusable, or had no label\n",
               number_at(first, "unusable_trials"));
    if (count_at(first, "known_trials") || count_at(first, "known_frames"))
        printf("not tested: %" PRIu64 " %s that were also learned from\n",
               count_at(first, "known_trials") ?: count_at(first, "known_frames"),
               count_at(first, "known_trials") ? "trials" : "frames");
    if (number_at(result, "redraws") > 0)
        printf("redrawn: %.0f stretches of input, on which the task diverged\n",
               number_at(result, "redraws"));
    const json_t *delays = json_object_get(result, "delays");
    if (number_at(delays, "max") > 1)
        printf("delays: %.0f to %.0f frames, mean %.3g, variance %.3g, on %.0f links\n",
               number_at(delays, "min"), number_at(delays, "max"), number_at(delays, "mean"),
               number_at(delays, "variance"), number_at(delays, "links"));
}

static void print_score(double nrmse, int width)
{
    if (isnan(nrmse))
        printf(" %-*s", width, "-");
    else
        printf(" %-*.4g", width, nrmse);
}

static void print_profile(const json_t *result)
{
    const json_t *profile = json_object_get(result, "lag_profile"), *point;
    if (json_array_size(profile) < 2)
        return;
    const bool held_apart = number_at(result, "frames.validation") > 0;
    size_t index;
    double worst = 0;
    json_array_foreach (profile, index, point)
        worst = fmax(worst, number_at(point, "nrmse"));
    printf("\n lag  %s NRMSE\n", held_apart ? "validation" : "cross-validated");
    json_array_foreach (profile, index, point) {
        const double nrmse = number_at(point, "nrmse");
        g_autofree char *bar = g_strnfill(nrmse > 0 ? ceil(BAR_WIDTH * nrmse / worst) : 0, '#');
        printf("%4.0f ", number_at(point, "lag"));
        print_score(nrmse, 11);
        puts(bar);
    }
}

static void print_networks(const json_t *all)
{
    const json_t *network;
    size_t index;
    printf("\n%10s  %4s  %-8s %-11s %s\n", "seed", "lag", "ridge", "validation", "test");
    json_array_foreach (all, index, network) {
        if (index == MAX_NETWORKS_LISTED) {
            printf("%10s  --json lists all %zu\n", "...", json_array_size(all));
            break;
        }
        printf("%10" JSON_INTEGER_FORMAT "  %4.0f  %-8.3g",
               json_integer_value(json_object_get(network, "seed")), number_at(network, "lag"),
               json_number_or_nan(json_array_get(json_object_get(network, "ridge"), 0)));
        print_score(number_at(network, "validation_nrmse"), 11);
        print_score(number_at(network, "nrmse"), 0);
        putchar('\n');
    }
}

static void print_verdict(const json_t *result)
{
    const json_t *all = json_object_get(result, "networks");
    const json_t *test = json_object_get(json_array_get(all, 0), "test");
    if (isnan(number_at(result, "nrmse_mean")))
        printf("\nno test NRMSE (%s)",
               number_at(test, "frames") > 0 ? "the target is constant" : "no frames to test on");
    else if (json_array_size(all) == 1)
        printf("\ntest NRMSE %.4g", number_at(result, "nrmse_mean"));
    else
        printf("\ntest NRMSE %.4g +- %.2g over %zu networks, most", number_at(result, "nrmse_mean"),
               number_at(result, "nrmse_std"), json_array_size(all));
    const double lag = number_at(result, "lag");
    printf(" at lag %.0f\n", lag);
    if (is_true_at(result, "at_chance"))
        printf("that is NO BETTER THAN CHANCE: %s\n",
               text_at(result, "likely_cause")
                   ?: "it tells the target no better than its mean does");
    else if (lag > 0 && json_array_size(json_object_get(result, "lag_profile")) > 1)
        printf("state n answers for target n - %.0f\n", lag);
    if (!isnan(number_at(result, "ser_mean")))
        printf("test SER %.3g\n", number_at(result, "ser_mean"));
    if (json_array_size(all) == 1 && !isnan(number_at(test, "ber")))
        printf("test BER %.3g\n", number_at(test, "ber"));
    if (number_at(test, "repeats") > 1)
        printf("the task is looped: the test is of %.0f distinct frames\n",
               number_at(test, "frames"));
    if (json_array_size(all) == 1 && !isnan(number_at(test, "memory_capacity")))
        printf("memory capacity %.5g\n", number_at(test, "memory_capacity"));
}

static void print_accuracy(const char *kind, const char *name, const json_t *owner)
{
    g_autoptr(GString) label = g_string_new(kind);
    for (; name && *name; name++)
        g_string_append_c(label, g_ascii_iscntrl(*name) ? '?' : *name);
    printf("%-20s", label->str);
    accuracy_print(json_object_get(owner, "test"), stdout);
}

static void print_classes(const json_t *result)
{
    const json_t *all = json_object_get(result, "networks"), *first = json_array_get(all, 0), *item;
    size_t index;
    if (!count_at(first, "test.frames")) {
        puts("\nno test accuracy (nothing with a label to test on)");
        return;
    }
    printf("\n%-20s %11s %9s %9s  %s\n", "test",
           count_at(first, "test.trials") ? "trials" : "frames", "errors", "accuracy",
           "95% interval");
    json_array_foreach (all, index, item) {
        g_autofree char *seed = g_strdup_printf("%" PRIu64, count_at(item, "seed"));
        if (index < MAX_NETWORKS_LISTED)
            print_accuracy(json_array_size(all) > 1 ? "seed " : "all",
                           json_array_size(all) > 1 ? seed : NULL, item);
    }
    json_array_foreach (value_at(result, "cross_validation.each"), index, item)
        if (text_at(item, "group") && json_array_size(all) == 1)
            print_accuracy("  group ", text_at(item, "group"), item);
    if (json_is_object(json_object_get(result, "baseline")))
        print_accuracy("no reservoir", NULL, json_object_get(result, "baseline"));
    if (json_array_size(all) > 1)
        printf("\ntest accuracy %.4f +- %.4f over %zu networks\n",
               number_at(result, "accuracy_mean"), number_at(result, "accuracy_std"),
               json_array_size(all));
    else
        confusion_print(json_object_get(first, "test"), json_object_get(result, "classes"), stdout);
    if (number_at(result, "lag") != 0)
        printf("state n answers for label n - %.0f\n", number_at(result, "lag"));
    if (is_true_at(result, "at_chance"))
        printf("that is NO BETTER THAN CHANCE: %s\n",
               text_at(result, "likely_cause") ?: "guessing does as well");
}

static void print_text(const json_t *result)
{
    print_frames(result);
    print_profile(result);
    if (json_object_get(result, "classes")) {
        print_classes(result);
    } else {
        print_networks(json_object_get(result, "networks"));
        print_verdict(result);
    }
    if (predictions)
        printf("predictions saved to %s\n", predictions);
    if (output)
        printf("weights saved to %s\n", output);
}

static bool save_predictions(const struct predictions *all, struct error *error)
{
    g_autoptr(GString) bytes = g_string_set_size(g_string_new(""), NPY_HEADER_SIZE);
    g_autoptr(GError) failure = NULL;
    npy_header_write(bytes->str, "<f4", all->values->len / all->columns, all->columns);
    g_string_append_len(bytes, all->values->data, (gssize)(all->values->len * sizeof(float)));
    return g_file_set_contents(predictions, bytes->str, (gssize)bytes->len, &failure) ||
           error_runtime(error, "%s: cannot save the predictions: %s", predictions,
                         failure->message);
}

static bool run(const struct invocation *invocation, struct error *error)
{
    const bool networks_given = networks != G_MININT64;
    if (networks_given && (networks < 1 || networks > MAX_FIT_NETWORKS))
        return error_input(error, "--networks: must be from 1 to %d", MAX_FIT_NETWORKS);
    if (output && !inputs_check_output(invocation->config, output, error))
        return false;
    if (predictions && !inputs_check_output(invocation->config, predictions, error))
        return false;
    if (predictions &&
        (!g_str_has_suffix(predictions, ".npy") || g_strcmp0(predictions, output) == 0))
        return error_input(error, "--predictions: must name a .npy file of its own");
    g_autofree struct weights *weights = NULL;
    __attribute__((cleanup(predictions_release))) struct predictions outputs = {0};
    crew_auto_t *crew = crew_new("fit", g_get_num_processors());
    const struct fit_request request = {
        .networks = networks_given ? networks : 0,
        .jobs = crew,
        /* An instrument must be closed, so that its DAC is left safe. */
        .stop = source_traits(invocation->config).hardware ? signals_stop_flag() : NULL,
        .events = {command_print_warning},
        .weights = &weights,
        .predictions = predictions ? &outputs : NULL,
        .explain = true,
    };
    json_auto_t *result = fit_evaluate(invocation->config, &request, error);
    if (!result || (output && !weights_save(output, weights, NULL, error)) ||
        (outputs.values && !save_predictions(&outputs, error)))
        return false;
    if (invocation->json)
        process_print_json(result);
    else
        print_text(result);
    return true;
}

const struct command fit_command = {
    .name = "fit",
    .operands = "CONFIG",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Fit a readout offline, by ridge regression",
    .traits = TAKES_CONFIG | TAKES_JSON,
    .options = options,
    .run = run,
};
