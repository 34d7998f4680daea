#include "config/options/task.h"

static bool check_channel(void *settings, struct error *error)
{
    const struct channel_settings *channel = settings;
    if (channel->linear_gain.count > 1 && channel->switch_every == COUNT_UNSET)
        return error_input(error, "linear_gain: a list needs switch_every, the frames for each");
    return true;
}

#define SETTINGS struct channel_settings
static const struct option_table channel_options = {
    (const struct option_spec[]){
        {OPTION(REAL, noise_amplitude), .min = 0, .max = 1e3, .reload = RELOAD_LIVE,
         .help = "Uniform noise between minus and plus this. With neither this nor snr_db, there "
                 "is no noise."},
        {OPTION(REAL, snr_db), .min = -60, .max = 300, .unit = "dB", .reload = RELOAD_LIVE,
         .help = "Gaussian noise, against the variance of the clean channel at a gain of 1."},
        {OPTION(COUNT, delay), "0", .min = 0, .max = 1e6, .unit = "frames", .reload = RELOAD_SOURCE,
         .help = "The target is the symbol sent this long ago. The channel mixes in two later "
                 "symbols, so 2 gives far fewer errors than 0."},
        {OPTION(REALS, linear_gain), "1", .min = -100, .max = 100, .reload = RELOAD_LIVE,
         .help = "Gain of the channel's linear term. A list is gone through in turn, for ever."},
        {OPTION(COUNT, switch_every), "never", .min = 1, .max = 1e18, .word = "never",
         .unit = "frames", .reload = RELOAD_LIVE, .help = "How long each gain of a list lasts."},
        {OPTION(REAL, drift), "0", .min = 0, .max = 100, .reload = RELOAD_LIVE,
         .help = "Amplitude of a slow sine that is added to the linear gain."},
        {OPTION(COUNT, drift_period), "100000", .min = 2, .max = 1e18, .unit = "frames",
         .reload = RELOAD_LIVE, .help = "Period of that sine."},
        {0},
    },
    .check = check_channel,
};
#undef SETTINGS

static bool check_narma(void *settings, struct error *error)
{
    const struct narma_settings *narma = settings;
    if (narma->coefficients.count != 0 && narma->coefficients.count != 4)
        return error_input(error, "coefficients: give four, as in [0.3, 0.05, 1.5, 0.1]");
    return true;
}

#define SETTINGS struct narma_settings
static const struct option_table narma_options = {
    (const struct option_spec[]){
        {OPTION(COUNT, order), "10", .min = 1, .max = 1000, .reload = RELOAD_SOURCE,
         .help = "How many past steps the system depends on."},
        {OPTION(REALS, coefficients), .min = -100, .max = 100, .reload = RELOAD_SOURCE,
         .help = "The equation's [a, b, c, d]. Left out, they are [0.3, 0.05, 1.5, 0.1], with "
                 "b = 0.5 / order above order 10."},
        {OPTION(BOOL, saturate), "false", .reload = RELOAD_SOURCE,
         .help = "Pass each step through tanh."},
        {0},
    },
    .check = check_narma,
};
#undef SETTINGS

#define SETTINGS struct task_settings
static const struct option_choice kinds[] = {
    [TASK_CHANNEL] = {"channel", "Recover symbols from a noisy, nonlinear channel.",
                      &channel_options, offsetof(SETTINGS, channel)},
    [TASK_NARMA] = {"narma", "Imitate a nonlinear system with memory.", &narma_options,
                    offsetof(SETTINGS, narma)},
    {0},
};

static const struct option_table settings_options = {(const struct option_spec[]){
    {OPTION(CHOICE, kind), "channel", .choices = kinds, .help = "What the reservoir is to do."},
    {OPTION(COUNT, period), "never", .min = 1, .max = 1e15, .word = "never", .unit = "frames",
     .help = "The task repeats after this long, without a seam, so that a signal generator can "
             "play it in a loop."},
    {0},
}};
#undef SETTINGS

const struct option_table task_options = {(const struct option_spec[]){
    {.type = OPTION_GIVEN, .offset = offsetof(struct task_config, given)},
    {.type = OPTION_INCLUDE,
     .offset = offsetof(struct task_config, settings),
     .table = &settings_options},
    {0},
}};
