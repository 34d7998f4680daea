/* `reservoir devices`: what an instrument offers, and a configuration to start from. */
#include <stdio.h>

#include "drivers/iio/instrument.h"
#include "drivers/os/process.h"
#include "proto/json.h"
#include "tools/reservoir/command.h"

static bool streams(const json_t *channel, bool output)
{
    return text_at(channel, "format") && is_true_at(channel, "output") == output &&
           !g_str_equal(text_at(channel, "id"), "timestamp");
}

/* As the configuration names them. */
static json_t *streaming_channels(const json_t *device, bool output)
{
    json_t *names = json_array(), *channel;
    size_t index;
    json_array_foreach (json_object_get(device, "channels"), index, channel) {
        const int repeat = (int)json_integer_value(json_object_get(channel, "repeat"));
        for (int i = 0; streams(channel, output) && i < repeat; i++)
            json_array_append_new(names, repeat > 1
                                             ? json_sprintf("%s/%d", text_at(channel, "id"), i)
                                             : json_string(text_at(channel, "id")));
    }
    return names;
}

static const json_t *first_converter(const json_t *devices, bool output)
{
    json_t *device;
    size_t index;
    json_array_foreach (devices, index, device) {
        json_auto_t *names = streaming_channels(device, output);
        if (json_array_size(names))
            return device;
    }
    return NULL;
}

static bool tells_rate(const json_t *owner)
{
    json_t *value, *channel;
    const char *name;
    size_t index;
    json_object_foreach (json_object_get(owner, "attributes"), name, value) {
        if (g_str_has_suffix(name, "sampling_frequency"))
            return true;
    }
    json_array_foreach (json_object_get(owner, "channels"), index, channel) {
        if (tells_rate(channel))
            return true;
    }
    return false;
}

static void suggest_dac(GString *text, const json_t *dac)
{
    json_auto_t *names = streaming_channels(dac, true);
    g_autofree char *device = g_strescape(text_at(dac, "name"), NULL);
    g_string_append_printf(text,
                           "  # To play the task, give limits that are safe for the bench, and an\n"
                           "  # ADC channel that is wired to the DAC:\n"
                           "  # dac: {device: \"%s\", channels: [%s], min: 0, max: 1, park: 0}\n"
                           "  # input: CHANNEL\n",
                           device, json_string_value(json_array_get(names, 0)));
}

/* NULL if nothing there can capture. */
static char *suggest_configuration(const char *uri, const json_t *devices)
{
    const json_t *adc = first_converter(devices, false), *dac = first_converter(devices, true);
    if (!adc)
        return NULL;
    json_auto_t *tree = json_pack("{s{ss ss ss so}}", "source", "kind", "iio", "uri", uri, "device",
                                  text_at(adc, "name"), "states", streaming_channels(adc, false));
    g_autofree char *yaml = config_tree_to_yaml(tree);
    GString *text = g_string_new(yaml);
    if (!tells_rate(adc))
        g_string_append(text, "  rate: 1000  # the device does not say; it may need a trigger\n");
    if (dac)
        suggest_dac(text, dac);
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
    instrument_close(instrument);
    g_autofree char *configuration = suggest_configuration(uri, devices);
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
