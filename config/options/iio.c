#include "config/options/iio.h"

#include <math.h>
#include <string.h>

#include "core/block.h"

static bool check_dac(void *settings, struct error *error)
{
    struct dac_config *dac = settings;
    if (dac->min >= dac->max)
        return error_input(error, "min: must be below max");
    if (dac->park < dac->min || dac->park > dac->max)
        return error_input(
            error, "park: %g V is outside min and max; give a safe level between them", dac->park);
    if (dac->scale == 0)
        return error_input(error, "scale: must not be 0");
    return true;
}

#define SETTINGS struct dac_config
static const struct option_table dac_options = {
    (const struct option_spec[]){
        {OPTION(GIVEN, given)},
        {OPTION(TEXT, device), .required = true, .help = "The DAC's name or id."},
        {OPTION(TEXTS, channels),
         .help = "The channel that plays the drive. Without a drive section, one for each input of "
                 "the task."},
        {OPTION(TEXT, weights),
         .help = "For the rule analogue: the channel that plays each node's weight, in step with "
                 "the drive. Weights of -1 and 1 play min and max."},
        {OPTION(REAL, min), .required = true, .min = -1e6, .max = 1e6, .unit = "V",
         .reload = RELOAD_SOURCE,
         .help = "No channel ever goes below this. A drive of -1, or the task's lowest input, "
                 "plays it."},
        {OPTION(REAL, max), .required = true, .min = -1e6, .max = 1e6, .unit = "V",
         .reload = RELOAD_SOURCE, .help = "The same for the upper limit."},
        {OPTION(REAL, park), "0", .unit = "V", .reload = RELOAD_SOURCE,
         .help = "The safe level: on stop, on a fault, and when a closed loop diverges."},
        {OPTION(REAL, scale), .unit = "V",
         .help = "Volts for one step of the code, as you have measured them, in place of the scale "
                 "that the DAC states."},
        {OPTION(TEXT, trigger), .help = "The trigger that clocks the DAC, if it needs one."},
        {OPTION(BOOL, lockstep), "false",
         .help = "The ADC converts once for each sample that the DAC plays, and at no other time."},
        {0},
    },
    .check = check_dac,
};
#undef SETTINGS

static bool check_channels(const char *key, struct texts names, size_t most, struct error *error)
{
    if (names.count > most)
        return error_input(error, "%s: there are %zu channels; the limit is %zu", key, names.count,
                           most);
    for (size_t i = 0; i < names.count; i++) {
        if (strchr(names.values[i], '*'))
            return error_input(error,
                               "%s: an instrument's channels go by name, not by pattern; "
                               "`reservoir devices URI` prints the list",
                               key);
    }
    return true;
}

static bool check_attributes(json_t *attributes, bool nested, struct error *error)
{
    const char *name;
    json_t *value;
    json_object_foreach (attributes, name, value) {
        if (json_is_object(value) && !nested) {
            if (check_attributes(value, true, error))
                continue;
            error_prefix(error, "%s.", name);
            return false;
        }
        if (!json_is_string(value) && !json_is_number(value) && !json_is_boolean(value))
            return error_input(error, "%s: expected a number or a text", name);
    }
    return true;
}

static bool check(void *settings, struct error *error)
{
    const struct iio_config *iio = settings;
    if (iio->states.count == 0)
        return error_input(error, "states: name at least one channel");
    if (iio->scale == 0)
        return error_input(error, "scale: must not be 0");
    if (iio->attributes && !json_is_object(iio->attributes))
        return error_input(error, "attributes: expected a mapping, as in {in_voltage0_scale: 0.5}");
    if (!check_attributes(iio->attributes, false, error)) {
        error_prefix(error, "attributes.");
        return false;
    }
    return check_channels("states", iio->states, MAX_NODES, error) &&
           check_channels("input", iio->input, MAX_INPUTS, error) &&
           check_channels("target", iio->target, MAX_TARGETS, error);
}

#define SETTINGS struct iio_config
const struct option_table iio_options = {
    (const struct option_spec[]){
        {OPTION(TEXT, uri), "\"local:\"",
         .help = "\"local:\", ip:HOST[:PORT] or usb:BUS.ADDRESS.INTERFACE."},
        {OPTION(TEXT, device), .required = true, .help = "The ADC's name or id."},
        {OPTION(TEXTS, states), .required = true,
         .help = "One channel for each node; with a drive section, the trace of each detector. "
                 "voltage0/2 is the third value of a channel that repeats."},
        {OPTION(TEXTS, input),
         .help = "A channel wired to the task's input, by which parallel channels are aligned "
                 "with the task. With `target`, the channels that hold the inputs."},
        {OPTION(TEXTS, target), .help = "Channels that hold the targets, in place of a task."},
        {OPTION(TEXT, marker), .help = "A channel that rises where the drive's sequence starts."},
        {OPTION(TEXT, output), .help = "For the rule analogue: the channel that holds the layer's "
                                       "output. It is read during each frame's last node."},
        {OPTION(TEXT, counter), "auto",
         .help = "The timestamp or counter channel that shows lost samples. `auto` takes the "
                 "timestamp if there is one, and `none` leaves it to the clock."},
        {OPTION(REAL, rate), .min = 1, .max = 1e11, .unit = "samples/s", .reload = RELOAD_SOURCE,
         .help = "Written to the ADC's sampling_frequency, if it has one and `attributes` does not "
                 "set it. Left out, it is read from there."},
        {OPTION(REAL, scale), .unit = "V", .reload = RELOAD_SOURCE,
         .help = "Volts for one step of the ADC's code, in place of the scale that it states."},
        {OPTION(TEXT, trigger), .help = "The trigger that clocks the ADC, if it needs one."},
        {OPTION(COUNT, block), "auto", .min = 1, .max = MAX_IIO_BLOCK, .word = "auto",
         .unit = "samples", .reload = RELOAD_SOURCE,
         .help = "Samples in one transfer. `auto` is 10 ms, or a quarter of feedback.delay."},
        {OPTION(COUNT, kernel_buffers), "32", .min = 2, .max = 4096, .reload = RELOAD_SOURCE,
         .help = "Blocks that the kernel queues, each way. A longer stall loses samples. With DMA "
                 "the same queue moves in two halves."},
        {OPTION(REAL, timeout), "1", .min = 0.05, .max = 8, .unit = "s", .reload = RELOAD_SOURCE,
         .help = "When a block is this late, the daemon parks the DAC and reconnects."},
        {OPTION(ANY, attributes), .reload = RELOAD_LIVE,
         .help = "Written in order and read back, by their names in sysfs: {NAME: value} for the "
                 "ADC, and {DEVICE: {NAME: value}} for any device."},
        {OPTION(SECTION, dac), .table = &dac_options,
         .help = "A DAC at the same URI. Without it, another instrument plays the drive."},
        {0},
    },
    .check = check,
};
#undef SETTINGS

static bool check_feedback(void *settings, struct error *error)
{
    struct feedback_config *feedback = settings;
    if (isnan(feedback->noise))
        feedback->noise = fmin(0.001 * (double)feedback->delay, 0.02);
    if (!feedback->input && !feedback->channel)
        return error_input(error, "input: with this false and no channel, the output goes nowhere; "
                                  "name a DAC channel or remove the section");
    return true;
}

#define SETTINGS struct feedback_config
const struct option_table feedback_options = {
    (const struct option_spec[]){
        {OPTION(GIVEN, given)},
        {OPTION(TEXT, readout), .help = "The readout whose output is used. Left out, the first."},
        {OPTION(COUNT, delay), "1", .min = 1, .max = MAX_FEEDBACK_DELAY, .unit = "frames",
         .help = "The output of frame n comes back in frame n + delay. The readout is trained to "
                 "predict that far ahead."},
        {OPTION(BOOL, input), "true",
         .help = "Once training has ended, the output takes the place of the task's input."},
        {OPTION(REAL, noise), "auto", .min = 0, .max = 1, .word = "auto", .reload = RELOAD_LIVE,
         .help = "Deviation of the noise on the teacher's input, as a fraction of the input's "
                 "range. It teaches the readout to steer back to the orbit. `auto` is 0.001 for "
                 "each frame of delay, up to 0.02."},
        {OPTION(REAL, tolerance), "0.4", .min = 1e-9, .max = 1e3,
         .help =
             "A prediction is valid until its error exceeds this many of the teacher's standard "
             "deviations."},
        {OPTION(COUNT, starts), "1", .min = 1, .max = 1e9,
         .help = "How often the valid prediction time is measured. After each start but the last, "
                 "the teacher brings the loop back."},
        {OPTION(COUNT, teach), "500", .min = 1, .max = 1e9, .unit = "frames",
         .help = "How long it does that."},
        {OPTION(TEXT, channel),
         .help = "A channel of source.dac.device that plays the readout's first output."},
        {OPTION(REAL, gain), "1", .min = -1e6, .max = 1e6, .unit = "V", .reload = RELOAD_LIVE,
         .help = "That channel plays offset + gain * output, within the DAC's limits."},
        {OPTION(REAL, offset), "0", .min = -1e6, .max = 1e6, .unit = "V", .reload = RELOAD_LIVE,
         .help = "What that channel plays for an output of 0."},
        {0},
    },
    .check = check_feedback,
};
