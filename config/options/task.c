#include "config/options/run.h"

#include <math.h>
#include <string.h>

#include "core/block.h"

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
        {OPTION(REAL, noise_amplitude), .instead_of = "snr_db", .min = 0, .max = 1e3,
         .reload = RELOAD_LIVE,
         .help = "Uniform noise between minus and plus this. With neither this nor snr_db, there "
                 "is no noise."},
        {OPTION(REAL, snr_db), .instead_of = "noise_amplitude", .min = -60, .max = 300,
         .unit = "dB", .reload = RELOAD_LIVE,
         .help = "Gaussian noise, against the variance of the clean channel at a gain of 1."},
        {OPTION(COUNT, delay), "0", .min = 0, .max = 1e6, .unit = "frames", .reload = RELOAD_SOURCE,
         .help = "The target is the symbol sent this long ago. The channel mixes in two later "
                 "symbols, so 2 gives far fewer errors than 0."},
        {OPTION(REALS, linear_gain), "1", .min = -100, .max = 100, .reload = RELOAD_LIVE,
         .help = "Gain of the channel's linear term. A list is gone through in turn, for ever."},
        {OPTION(COUNT, switch_every), "never", .min = 1, .max = MAX_RUN_FRAMES, .word = "never",
         .unit = "frames", .reload = RELOAD_LIVE, .help = "How long each gain of a list lasts."},
        {OPTION(REAL, drift), "0", .min = 0, .max = 100, .reload = RELOAD_LIVE,
         .help = "Amplitude of a slow sine that is added to the linear gain."},
        {OPTION(COUNT, drift_period), "100000", .min = 2, .max = MAX_RUN_FRAMES, .unit = "frames",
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

#define SETTINGS struct memory_settings
static const struct option_table memory_options = {(const struct option_spec[]){
    {OPTION(COUNT, delays), "30", .min = 1, .max = MAX_TARGETS,
     .help = "The targets are the input 1, 2, ... and this many frames ago."},
    {0},
}};
#undef SETTINGS

static bool check_bits(void *settings, struct error *error)
{
    const struct bits_settings *bits = settings;
    if (bits->levels.count != 2 || (float)bits->levels.values[0] == (float)bits->levels.values[1])
        return error_input(error, "levels: give two that differ, as in [-1, 1]");
    const size_t length = bits->header ? strlen(bits->header) : 1;
    if (bits->header && (!length || length > MAX_TASK_BITS || strspn(bits->header, "01") != length))
        return error_input(error, "header: give from 1 to %d bits, as in \"0110\"", MAX_TASK_BITS);
    return true;
}

#define SETTINGS struct bits_settings
#define LEVELS \
    { \
        OPTION(REALS, levels), "[0, 1]", .min = -1e6, .max = 1e6, .reload = RELOAD_SOURCE, \
                                         .help = "The inputs that stand for a 0 and for a 1." \
    }
#define BITS_DELAY \
    { \
        OPTION(COUNT, delay), "0", .max = 1e6, .unit = "frames", .reload = RELOAD_SOURCE, \
                                   .help = "The last of those bits was sent this long ago." \
    }

static const struct option_table xor_options = {
    (const struct option_spec[]){
        {OPTION(COUNT, delay), "1", .min = 1, .max = 1e6, .unit = "frames", .reload = RELOAD_SOURCE,
         .help = "The target is the present bit XOR the one sent this long ago."},
        LEVELS,
        {0},
    },
    .check = check_bits,
};

static const struct option_table parity_options = {
    (const struct option_spec[]){
        {OPTION(COUNT, bits), "3", .min = 1, .max = MAX_TASK_BITS, .reload = RELOAD_SOURCE,
         .help = "The target is the XOR of this many bits in a row."},
        BITS_DELAY,
        LEVELS,
        {0},
    },
    .check = check_bits,
};

static const struct option_table header_options = {
    (const struct option_spec[]){
        {OPTION(TEXT, header), "101", .reload = RELOAD_SOURCE,
         .help = "The target is 1 where the stream has these bits, in this order."},
        BITS_DELAY,
        LEVELS,
        {0},
    },
    .check = check_bits,
};
#undef SETTINGS

static bool check_probe(void *settings, struct error *error)
{
    const struct probe_settings *probe = settings;
    return probe->min < probe->max || error_input(error, "min: must be below max");
}

#define SETTINGS struct probe_settings
static const struct option_table probe_options = {
    (const struct option_spec[]){
        {OPTION(COUNT, cycle), "90000", .min = MIN_PROBE_CYCLE, .max = 1e15, .unit = "frames",
         .help = "The probe repeats after this long."},
        {OPTION(COUNT, inputs), "1", .min = 1, .max = MAX_INPUTS, .help = "Independent inputs."},
        {OPTION(REAL, min), "-1", .min = -LARGEST_READING, .max = LARGEST_READING,
         .reload = RELOAD_SOURCE, .help = "The least input."},
        {OPTION(REAL, max), "1", .min = -LARGEST_READING, .max = LARGEST_READING,
         .reload = RELOAD_SOURCE, .help = "The greatest."},
        {OPTION(COUNT, ending), "3", .min = 1, .max = PROBE_STREAM_FRAMES / 2.0, .unit = "frames",
         .help = "What the streams for the generalisation rank have in common."},
        {0},
    },
    .check = check_probe,
};
#undef SETTINGS

#define SETTINGS struct signal_settings
#define HORIZON \
    { \
        OPTION(COUNT, horizon), "1", .min = 1, .max = MAX_HORIZON, .unit = "frames", \
                                     .reload = RELOAD_SOURCE, \
                                     .help = "The target is the input this far ahead." \
    }
#define SCALE(fallback) \
    { \
        OPTION(REAL, scale), fallback, \
            .min = 1e-30, .max = 1e30, .reload = RELOAD_SOURCE, \
            .help = "Multiplies the input, and so any target that is the input ahead." \
    }

static bool check_mackey_glass(void *settings, struct error *error)
{
    const struct signal_settings *signal = settings;
    if (fabs(remainder(signal->tau, MACKEY_GLASS_STEP)) > 1e-9)
        return error_input(error, "tau: must be a multiple of %g", MACKEY_GLASS_STEP);
    if (fabs(remainder(signal->time_step, MACKEY_GLASS_STEP)) > 1e-9)
        return error_input(error, "time_step: must be a multiple of %g", MACKEY_GLASS_STEP);
    return true;
}

static const struct option_table mackey_glass_options = {
    (const struct option_spec[]){
        HORIZON,
        SCALE("1"),
        {OPTION(REAL, tau), "17", .min = 5, .max = 1000, .reload = RELOAD_SOURCE,
         .help = "The equation's delay. It is chaotic from 17 up."},
        {OPTION(REAL, time_step), "1", .min = 0.1, .max = 100, .reload = RELOAD_SOURCE,
         .help = "The equation's time from one frame to the next."},
        {0},
    },
    .check = check_mackey_glass,
};

static const struct option_table lorenz_options = {(const struct option_spec[]){
    HORIZON,
    SCALE("0.05"),
    {OPTION(COUNT, dimensions), "3", .min = 1, .max = 3,
     .help = "How many of x, y and z are inputs and targets."},
    {OPTION(REAL, time_step), "0.02", .min = 1e-4, .max = 1, .reload = RELOAD_SOURCE,
     .help = "The equations' time from one frame to the next."},
    {0},
}};

static const struct option_table sine_options = {(const struct option_spec[]){
    HORIZON,
    SCALE("1"),
    {OPTION(REAL, cycle), "20", .min = 2.001, .max = 1e9, .unit = "frames", .reload = RELOAD_SOURCE,
     .help = "Length of one cycle; it need not be whole."},
    {0},
}};

static const struct option_table pattern_options = {(const struct option_spec[]){
    HORIZON,
    SCALE("1"),
    {OPTION(COUNT, length), "10", .instead_of = "values", .min = 2, .max = 1e6, .unit = "frames",
     .reload = RELOAD_SOURCE, .help = "Length of a random pattern, uniform on (-1, 1)."},
    {OPTION(REALS, values), .instead_of = "length", .min = -1e6, .max = 1e6,
     .reload = RELOAD_SOURCE, .help = "Your own pattern, instead of a random one."},
    {0},
}};

static const struct option_table horizon_options = {(const struct option_spec[]){HORIZON, {0}}};
static const struct option_table scale_options = {(const struct option_spec[]){SCALE("1"), {0}}};
#undef SETTINGS

#define SETTINGS struct task_config
static const struct option_table reading_options = {(const struct option_spec[]){
    {OPTION(TEXTS, input),
     .help =
         "The file's input columns, by name, list or pattern. Left out, all that are not targets."},
    {OPTION(INCLUDE, settings.signal), .table = &scale_options},
    {OPTION(INCLUDE, columns), .table = &trial_options},
    {OPTION(INCLUDE, table), .table = &table_options},
    {0},
}};

static bool check_prediction(void *settings, struct error *error)
{
    struct task_config *task = settings;
    task->path = task->paths.count ? task->paths.values[0] : NULL;
    if (task->columns.label)
        return error_input(error, "label: a prediction has none; set kind: file");
    if (!task->path &&
        (task->columns.trial || task->columns.group || columns_test_key(&task->columns)))
        return error_input(error, "path: is missing; the trials and the test file of measured data "
                                  "are keys of the source");
    if (!task->path && task->input.count)
        return error_input(error, "input: names columns of task.path, which is missing; for a "
                                  "column of measured data, use source.input");
    if (!task->path && task->settings.signal.scale != 1)
        return error_input(error,
                           "scale: applies only to the series in task.path, which is missing");
    return true;
}

static const struct option_table prediction_options = {
    (const struct option_spec[]){
        {OPTION(INCLUDE, settings.signal), .table = &horizon_options},
        {"path", OPTION_PATHS, offsetof(SETTINGS, paths),
         .help = "A table that holds the series. Left out, the series is source.input."},
        {"reading", OPTION_INCLUDE, 0, .table = &reading_options},
        {0},
    },
    .check = check_prediction,
};

static bool check_file_task(void *settings, struct error *error)
{
    struct task_config *task = settings;
    task->path = task->paths.values[0];
    if (!task->target.count == !task->columns.label)
        return error_input(error, "target: name the columns to learn, or else a label");
    return symbols_parse(task->symbols, &task->settings.symbols, error);
}

static const struct option_table file_task_options = {
    (const struct option_spec[]){
        {"path", OPTION_PATHS, offsetof(SETTINGS, paths), .required = true,
         .help = "A table with a row for each frame, or several, as for a file source."},
        {OPTION(TEXTS, target), .help = "Its target columns, unless it has a label."},
        {"reading", OPTION_INCLUDE, 0, .table = &reading_options},
        {OPTION(ANY, symbols), "auto", .help = SYMBOLS_HELP},
        {0},
    },
    .check = check_file_task,
};

static const struct option_choice kinds[] = {
    [TASK_CHANNEL] = {"channel", "Recover symbols from a noisy, nonlinear channel.",
                      &channel_options, offsetof(SETTINGS, settings.channel)},
    [TASK_NARMA] = {"narma", "Imitate a nonlinear system with memory.", &narma_options,
                    offsetof(SETTINGS, settings.narma)},
    [TASK_MEMORY] = {"memory", "Recall past inputs: the linear memory capacity.", &memory_options,
                     offsetof(SETTINGS, settings.memory)},
    [TASK_MACKEY_GLASS] = {"mackey_glass", "Predict the Mackey-Glass series.",
                           &mackey_glass_options, offsetof(SETTINGS, settings.signal)},
    [TASK_LORENZ] = {"lorenz", "Predict the Lorenz system.", &lorenz_options,
                     offsetof(SETTINGS, settings.signal)},
    [TASK_SINE] = {"sine", "Predict a sine.", &sine_options, offsetof(SETTINGS, settings.signal)},
    [TASK_PATTERN] = {"pattern", "Predict a short pattern that repeats.", &pattern_options,
                      offsetof(SETTINGS, settings.signal)},
    [TASK_PREDICTION] = {"prediction", "Predict your own series.", &prediction_options},
    [TASK_FILE] = {"file", "Your own inputs and targets.", &file_task_options},
    [TASK_XOR] = {"xor", "The XOR of a random bit and an earlier one.", &xor_options,
                  offsetof(SETTINGS, settings.bits)},
    [TASK_PARITY] = {"parity", "The parity of the latest random bits.", &parity_options,
                     offsetof(SETTINGS, settings.bits)},
    [TASK_HEADER] = {"header", "Recognise a header in random bits.", &header_options,
                     offsetof(SETTINGS, settings.bits)},
    [TASK_PROBE] = {"probe", "The input that `reservoir characterise` plays.", &probe_options,
                    offsetof(SETTINGS, settings.probe)},
    {0},
};

const struct option_table task_options = {(const struct option_spec[]){
    {OPTION(GIVEN, given)},
    {"kind", OPTION_CHOICE, offsetof(SETTINGS, settings.kind), "channel", .choices = kinds,
     .help = "What the reservoir is to do."},
    {"period", OPTION_COUNT, offsetof(SETTINGS, settings.period), "never", .min = 1, .max = 1e15,
     .word = "never", .unit = "frames",
     .help = "The task repeats after this long, without a seam, so that a signal generator can "
             "play it in a loop. Beside a file's own input or targets, it says that those do."},
    {0},
}};
