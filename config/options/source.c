#include "config/options/source.h"

#define SETTINGS struct ring_settings
static const struct option_table ring_options = {(const struct option_spec[]){
    {OPTION(COUNT, nodes), "50", .min = 1, .max = MAX_NODES, .help = "Nodes in the ring."},
    {OPTION(REAL, feedback_gain), "0.45", .min = -100, .max = 100, .reload = RELOAD_LIVE,
     .help = "Gain from each node to the next."},
    {OPTION(REAL, input_gain), "0.06", .min = -1e6, .max = 1e6, .reload = RELOAD_LIVE,
     .help = "Gain of the masked input."},
    {OPTION(REAL, bias), "0.1", .min = -100, .max = 100, .unit = "rad", .reload = RELOAD_LIVE,
     .help = "Phase offset of the sine. At 0 the ring is odd and cannot cancel a square term."},
    {0},
}};
#undef SETTINGS

#define SETTINGS struct source_config
static const struct option_choice kinds[] = {
    [SOURCE_RING] = {"ring", "A simulated sine ring: an ideal delay loop.", &ring_options,
                     offsetof(SETTINGS, ring)},
    [SOURCE_OPTOELECTRONIC] = {"optoelectronic", "A delay-loop bench, simulated sample by sample.",
                               &optoelectronic_options, offsetof(SETTINGS, optoelectronic)},
    [SOURCE_ESN] = {"esn", "A simulated echo state network.", &esn_options,
                    offsetof(SETTINGS, network)},
    [SOURCE_DDN] = {"ddn", "A simulated network whose delays grow with distance.", &ddn_options,
                    offsetof(SETTINGS, network)},
    [SOURCE_IIO] = {"iio", "An ADC, and optionally a DAC, through libiio.", &iio_options,
                    offsetof(SETTINGS, iio)},
    [SOURCE_FILE] = {"file", "Measured states, a raw trace or a recording.", &file_options,
                     offsetof(SETTINGS, file)},
    [SOURCE_STREAM] = {"stream", "States or samples from standard input or a ZeroMQ socket.",
                       &stream_options, offsetof(SETTINGS, stream)},
    {0},
};

const struct option_table source_options = {(const struct option_spec[]){
    {OPTION(CHOICE, kind), .required = true, .choices = kinds, .help = "Where states come from."},
    {OPTION(COUNT, seed), .reload = RELOAD_SOURCE,
     .help = "Seeds the mask or the network alone. Left out, the experiment's seed does."},
    {0},
}};
