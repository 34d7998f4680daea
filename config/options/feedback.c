#include "config/options/iio.h"

#include <math.h>

static bool check(void *settings, struct error *error)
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
        {OPTION(TEXT, channel),
         .help = "A channel of source.dac.device that plays the readout's first output."},
        {OPTION(REAL, gain), "1", .min = -1e6, .max = 1e6, .unit = "V", .reload = RELOAD_LIVE,
         .help = "That channel plays offset + gain * output, within the DAC's limits."},
        {OPTION(REAL, offset), "0", .min = -1e6, .max = 1e6, .unit = "V", .reload = RELOAD_LIVE,
         .help = "What that channel plays for an output of 0."},
        {0},
    },
    .check = check,
};
