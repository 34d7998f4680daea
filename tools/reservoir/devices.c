/* `reservoir devices`: what an instrument offers, and a configuration to start from. */
#include <math.h>
#include <stdio.h>

#include "drivers/iio/adalm2000.h"
#include "drivers/iio/attributes.h"
#include "drivers/iio/volts.h"
#include "drivers/os/process.h"
#include "proto/json.h"
#include "tools/reservoir/command.h"

/* The fastest that is proposed: a frame for each sample is more than most readouts can take. */
#define FASTEST_RATE 1e5

struct candidate {
    struct device device;
    const json_t *description;
    json_t *channels;     /* those that the daemon can stream, as the configuration names them */
    struct column column; /* the first of them */
};

static struct candidate examine(struct instrument *instrument, const json_t *description,
                                bool output)
{
    struct candidate found = {
        {instrument, text_at(description, "id"), output}, description, json_array()};
    json_t *channel;
    size_t index;
    json_array_foreach (json_object_get(description, "channels"), index, channel) {
        const char *id = text_at(channel, "id");
        const int repeat = (int)json_integer_value(json_object_get(channel, "repeat"));
        for (int i = 0;
             is_true_at(channel, "output") == output && !g_str_equal(id, "timestamp") && i < repeat;
             i++) {
            json_auto_t *name = repeat > 1 ? json_sprintf("%s/%d", id, i) : json_string(id);
            struct column column = {0};
            struct error unfit;
            if (json_array_size(found.channels) == MAX_NODES ||
                !device_find_column(found.device, json_string_value(name), &column, &unfit))
                continue;
            if (json_array_size(found.channels) == 0)
                found.column = column;
            json_array_append(found.channels, name);
        }
    }
    return found;
}

/* The one with the most bits, so that a logic analyser is passed over. It has none if none is. */
static struct candidate best_converter(struct instrument *instrument, const json_t *devices,
                                       bool output)
{
    struct candidate best = {0};
    json_t *device;
    size_t index;
    json_array_foreach (devices, index, device) {
        const struct candidate next = examine(instrument, device, output);
        const bool better = next.column.format.bits > best.column.format.bits;
        json_decref(better ? best.channels : next.channels);
        if (better)
            best = next;
    }
    return best;
}

/* Its name, unless another device has that too. */
static const char *unique_name(const json_t *devices, const json_t *device)
{
    json_t *other;
    size_t index;
    json_array_foreach (devices, index, other) {
        if (other != device && g_str_equal(text_at(other, "name"), text_at(device, "name")))
            return text_at(device, "id");
    }
    return text_at(device, "name");
}

/* The ADC's own, which is named after it, or else the first. */
static const char *choose_trigger(const json_t *devices, const struct candidate *adc)
{
    const char *chosen = NULL;
    json_t *device;
    size_t index;
    json_array_foreach (devices, index, device) {
        const char *name = text_at(device, "name");
        if (is_true_at(device, "trigger") &&
            (!chosen || g_str_has_prefix(name, text_at(adc->description, "name"))))
            chosen = name;
    }
    return chosen;
}

/* The fastest that it lists up to FASTEST_RATE, or 0. */
static double listed_rate(const struct candidate *adc)
{
    const char *const name = "sampling_frequency_available";
    char text[ATTRIBUTE_SIZE];
    if (attribute_read(adc->device, NULL, name, text) < 0)
        attribute_read(adc->device, adc->column.channel, name, text);
    g_auto(GStrv) words = g_strsplit(*text == '[' ? "" : text, " ", 0); /* that would be a range */
    double best = 0;
    for (char **word = words; *word; word++) {
        if (g_ascii_strtod(*word, NULL) <= FASTEST_RATE)
            best = fmax(best, g_ascii_strtod(*word, NULL));
    }
    return best;
}

static void suggest_rate(GString *text, const struct candidate *adc)
{
    const double listed = listed_rate(adc);
    double rate = NAN;
    struct error ignored;
    device_settle_rate(adc->device, adc->column.channel, NAN, &rate, &ignored);
    if (!(rate <= FASTEST_RATE) && listed >= 1)
        g_string_append_printf(text, "  rate: %.10g  # one of those that it offers\n", listed);
    else if (isnan(rate))
        g_string_append(text, "  rate: 1000  # the device does not say: put its true rate here\n");
}

/* Why its volts are not known, or NULL. */
static const char *doubt_of(struct candidate *converter)
{
    struct error ignored;
    if (adalm2000_has(converter->device)) /* known once the daemon has set it up */
        return NULL;
    return column_read_scale(converter->device, &converter->column, NAN, &ignored)
               ? converter->column.doubt
               : "has a scale that cannot be read";
}

static void suggest_dac(GString *text, const char *name, struct candidate *dac)
{
    g_autofree char *device = g_strescape(name, NULL);
    const char *doubt = doubt_of(dac);
    g_string_append_printf(
        text,
        "  # To play the task, give limits that are safe for the bench:\n"
        "  # dac: {device: \"%s\", channels: [%s], min: VOLTS, max: VOLTS, park: VOLTS%s}\n",
        device, json_string_value(json_array_get(dac->channels, 0)), doubt ? ", scale: VOLTS" : "");
    if (doubt)
        g_string_append_printf(text, "  # Measure that scale, as the DAC %s.\n", doubt);
    if (adalm2000_has(dac->device))
        g_string_append(
            text,
            "  # Its rates are not the ADC's, so it needs a drive section: see adalm2000.yaml.\n");
}

/* It asks the instrument what the daemon would, but changes nothing. NULL if nothing can capture.
 */
static char *suggest_configuration(struct instrument *instrument, const char *uri,
                                   const json_t *devices)
{
    struct candidate adc = best_converter(instrument, devices, false);
    if (!adc.channels)
        return NULL;
    const bool untriggered = device_lacks_trigger(adc.device);
    const char *trigger = untriggered ? choose_trigger(devices, &adc) : NULL,
               *doubt = doubt_of(&adc);
    json_auto_t *tree = json_pack("{s{ss ss ss so ss*}}", "source", "kind", "iio", "uri", uri,
                                  "device", unique_name(devices, adc.description), "states",
                                  adc.channels, "trigger", trigger);
    g_autofree char *yaml = config_tree_to_yaml(tree);
    GString *text = g_string_new(yaml);
    suggest_rate(text, &adc);
    if (untriggered && !trigger)
        g_string_append(text,
                        "  # You must add a trigger, which this instrument lacks. On it, as root:\n"
                        "  #   mkdir /sys/kernel/config/iio/triggers/hrtimer/timer0\n"
                        "  # trigger: timer0\n");
    if (doubt)
        g_string_append_printf(text, "  # scale: VOLTS  # for a step of the code, as the ADC %s\n",
                               doubt);
    g_string_append(
        text,
        "  # To pair the samples with their targets, add the task, and take out of the states\n"
        "  # a channel that is wired to its input:\n"
        "  # input: CHANNEL\n");
    struct candidate dac = best_converter(instrument, devices, true);
    if (dac.channels)
        suggest_dac(text, unique_name(devices, dac.description), &dac);
    json_decref(dac.channels);
    return g_string_free(text, false);
}

static void print_attributes(const json_t *owner, int indent)
{
    const char *name;
    json_t *value;
    json_object_foreach (json_object_get(owner, "attributes"), name, value) {
        g_autofree char *shown = g_strescape(json_string_value(value) ?: "(unreadable)", "\"");
        printf("#%*s%s = %s\n", indent, "", name, shown);
    }
}

static void print_device(const json_t *device)
{
    printf("# %s (%s%s)\n", text_at(device, "name"), text_at(device, "id"),
           is_true_at(device, "trigger") ? ", a trigger" : "");
    print_attributes(device, 3);
    json_t *channel;
    size_t index;
    json_array_foreach (json_object_get(device, "channels"), index, channel) {
        const int repeat = (int)json_integer_value(json_object_get(channel, "repeat"));
        printf("#   %s: %s, %s", text_at(channel, "id"),
               is_true_at(channel, "output") ? "output" : "input",
               text_at(channel, "format") ?: "not buffered");
        if (repeat > 1)
            printf(", %d values", repeat);
        putchar('\n');
        print_attributes(channel, 5);
    }
    puts("#");
}

/* The list is a comment, so that the whole output can be saved as a configuration. */
static void print_all(const json_t *devices, const char *configuration)
{
    json_t *device;
    size_t index;
    json_array_foreach (devices, index, device)
        print_device(device);
    if (configuration)
        printf("# A configuration to start from:\n%s", configuration);
    else
        puts("# No device here has a buffered input.");
}

static bool run(const struct invocation *invocation, struct error *error)
{
    const char *uri = invocation->operands[0];
    struct instrument *instrument = instrument_open(uri, error);
    if (!instrument)
        return false;
    json_auto_t *devices = instrument_describe(instrument);
    g_autofree char *configuration = suggest_configuration(instrument, uri, devices);
    instrument_close(instrument);
    json_auto_t *result =
        json_pack("{ss sO ss?}", "uri", uri, "devices", devices, "configuration", configuration);
    if (invocation->json)
        process_print_json(result);
    else
        print_all(devices, configuration);
    return true;
}

const struct command devices_command = {
    .name = "devices",
    .operands = "URI",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "List what an IIO instrument offers, with a configuration to start from",
    .traits = TAKES_JSON,
    .run = run,
};
