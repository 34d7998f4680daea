/* `reservoir characterise`: the result as text. */
#include "tools/characterise/characterise.h"

#include <stdio.h>

#include "drivers/os/process.h"
#include "drivers/os/signals.h"
#include "proto/json.h"
#include "tools/reservoir/command.h"

#define DELAYS_SHOWN 10
#define NODES_SHOWN 12

static void print_count(const json_t *result, const char *path, const char *what)
{
    if (number_at(result, path) > 0)
        printf(", %.0f %s", number_at(result, path), what);
}

static void print_frames(const json_t *result)
{
    printf("frames: %.0f used of %.0f", number_at(result, "frames.used"),
           number_at(result, "frames.read"));
    print_count(result, "frames.lost", "lost");
    print_count(result, "frames.unusable", "unusable");
    print_count(result, "frames.repeated", "repeats");
    putchar('\n');
    if (json_is_object(value_at(result, "input.probe")))
        printf("input: a probe, uniform from %.4g to %.4g\n", number_at(result, "input.probe.min"),
               number_at(result, "input.probe.max"));
}

static void print_capacity(const json_t *capacity)
{
    const json_t *curve;
    size_t index;
    printf("\ndegree  capacity  delays  at delay");
    for (size_t delay = 0; delay < DELAYS_SHOWN; delay++)
        printf(delay ? "%6zu" : " %zu", delay);
    puts(" later");
    json_array_foreach (json_object_get(capacity, "by_delay"), index, curve) {
        const size_t delays = json_array_size(curve);
        if (!delays) {
            printf("%6zu  not tried\n", index + 1);
            continue;
        }
        printf("%6zu  %8.2f  0-%-8zu  ", index + 1,
               json_number_value(json_array_get(json_object_get(capacity, "by_degree"), index)),
               delays - 1);
        double later = 0;
        for (size_t delay = 0; delay < delays; delay++) {
            const double value = json_number_value(json_array_get(curve, delay));
            if (delay >= DELAYS_SHOWN)
                later += value;
            else if (value > 0)
                printf(" %5.2f", value);
            else
                printf(" %5s", "-");
        }
        printf(later > 0 ? " %5.2f\n" : "\n", later);
    }
    printf(" total  %8.2f  of polynomials that have over %.2g; linear memory %.2f\n",
           number_at(capacity, "total"), number_at(capacity, "threshold"),
           number_at(capacity, "memory"));
}

static void print_nodes(const json_t *result, const char *fault)
{
    const json_t *nodes = json_object_get(json_object_get(result, "nodes"), fault), *node;
    size_t index;
    printf("%s nodes:%s", fault, json_array_size(nodes) ? "" : " none");
    json_array_foreach (nodes, index, node) {
        if (index == NODES_SHOWN) {
            printf(" and %zu more", json_array_size(nodes) - index);
            break;
        }
        printf("%s %.0f", index ? "," : "",
               json_is_object(node) ? number_at(node, "node") : json_number_value(node));
        if (json_object_get(node, "share"))
            printf(" (%.3g%%)", 100 * number_at(node, "share"));
        if (json_object_get(node, "of"))
            printf(" (of %.0f)", number_at(node, "of"));
    }
    putchar('\n');
}

static void print_consistency(const json_t *consistency)
{
    const json_t *noise;
    size_t index;
    double least = INFINITY, most = 0;
    json_array_foreach (json_object_get(consistency, "noise"), index, noise) {
        least = fmin(least, json_number_value(noise));
        most = fmax(most, json_number_value(noise));
    }
    printf("consistency %.4f", number_at(consistency, "mean"));
    if (least <= most)
        printf("; a node's noise is from %.2g to %.2g", least, most);
    putchar('\n');
}

static void print_text(const json_t *result)
{
    print_frames(result);
    if (json_is_object(json_object_get(result, "capacity")))
        print_capacity(json_object_get(result, "capacity"));
    printf("\nrank %.0f of %.0f nodes; effective rank %.2f", number_at(result, "rank"),
           number_at(result, "nodes.count"), number_at(result, "effective_rank"));
    if (!isnan(number_at(result, "kernel_rank")))
        printf("; kernel rank %.0f; generalisation rank %.0f", number_at(result, "kernel_rank"),
               number_at(result, "generalisation_rank"));
    putchar('\n');
    if (!isnan(number_at(result, "consistency.mean")))
        print_consistency(json_object_get(result, "consistency"));
    print_nodes(result, "dead");
    print_nodes(result, "clipped");
    print_nodes(result, "duplicate");
    const json_t *note;
    size_t index;
    json_array_foreach (json_object_get(result, "notes"), index, note)
        printf("note: %s\n", json_string_value(note));
}

static bool run(const struct invocation *invocation, struct error *error)
{
    const struct characterise_request request = {
        .threads = g_get_num_processors(),
        .provenance = invocation->json,
        /* An instrument must be closed, so that its DAC is left safe. */
        .stop = source_traits(invocation->config).hardware ? signals_stop_flag() : NULL,
        .events = {command_print_warning},
    };
    json_auto_t *result = characterise(invocation->config, &request, error);
    if (result && invocation->json)
        process_print_json(result);
    else if (result)
        print_text(result);
    return result;
}

const struct command characterise_command = {
    .name = "characterise",
    .operands = "CONFIG",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Measure a reservoir's capacities and ranks, and find its faulty nodes",
    .traits = TAKES_CONFIG | TAKES_JSON,
    .run = run,
};
