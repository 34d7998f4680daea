#include "config/options/source.h"

#include "core/framing/framer.h"

#define SETTINGS struct optoelectronic_settings
static const struct option_table loop_options = {(const struct option_spec[]){
    {OPTION(REAL, feedback_gain), "0.45", .min = -100, .max = 100, .reload = RELOAD_LIVE,
     .help = "Gain round the loop."},
    {OPTION(REAL, input_gain), "0.06", .min = -1e6, .max = 1e6, .reload = RELOAD_LIVE,
     .help = "Gain of the masked input, as in the ring: it does not depend on drive.scale."},
    {OPTION(REAL, bias), "0.1", .min = -100, .max = 100, .unit = "rad", .reload = RELOAD_LIVE,
     .help = "The modulator's working point, from quadrature."},
    {OPTION(REAL, bias_drift), "0", .min = -1e6, .max = 1e6, .unit = "rad/s",
     .help = "How fast the working point wanders off."},
    {OPTION(REAL, delay), "auto", .word = "auto", .min = 0.125, .max = 10 * MAX_NODES,
     .unit = "nodes",
     .help = "The length of the loop. With auto it is one node more than a frame."},
    {OPTION(REAL, low_pass), "0.125", .max = 1000, .unit = "nodes",
     .help = "Time constant of the electronics in the loop; 0 for infinite bandwidth."},
    {OPTION(REAL, ac_coupling), "none", .word = "none", .min = 0.1, .max = 1e12, .unit = "nodes",
     .help = "Time constant of a high-pass before the ADC."},
    {OPTION(REAL, gain), "1", .min = -1e6, .max = 1e6, .unit = "V", .reload = RELOAD_LIVE,
     .help = "What the ADC sees of a full swing of the sine. Below 0 it inverts; 0 is darkness."},
    {OPTION(REAL, offset), "0", .min = -1e6, .max = 1e6, .unit = "V", .reload = RELOAD_LIVE,
     .help = "Added before the ADC."},
    {OPTION(REAL, noise), "1e-4", .max = 1e6, .unit = "V", .reload = RELOAD_LIVE,
     .help = "Standard deviation of the Gaussian noise in each sample."},
    {OPTION(REAL, range), "1.25", .min = 1e-9, .max = 1e9, .unit = "V",
     .help = "The ADC clips at plus and minus this."},
    {OPTION(COUNT, bits), "14", .word = "exact", .min = 2, .max = 24,
     .help = "The ADC's resolution."},
    {OPTION(REAL, rate), "auto", .word = "auto", .min = 1e-3, .max = 1e14, .unit = "samples/s",
     .help = "The ADC's nominal rate. With auto it takes 7.3 samples a node."},
    {OPTION(REAL, clock_ppm), "0", .min = -1000, .max = 1000, .unit = "ppm",
     .help = "By how much the ADC's clock is fast, against the DAC's."},
    {OPTION(REAL, clock_drift), "0", .min = -1e9, .max = 1e9, .unit = "ppm/s",
     .help = "How fast that changes. It stops at 2000 ppm."},
    {OPTION(COUNT, lose_every), "never", .word = "never", .min = 1, .max = 1e18, .unit = "samples",
     .help = "After this many samples, again and again, the ADC loses some without saying so."},
    {OPTION(COUNT, lose_samples), "1000", .max = 1e9, .unit = "samples",
     .help = "How many it loses each time."},
    {0},
}};
#undef SETTINGS

#define SETTINGS struct optoelectronic_config
static const struct option_table optoelectronic_options = {(const struct option_spec[]){
    {OPTION(COUNT, nodes), "auto", .word = "auto", .min = 1, .max = MAX_NODES,
     .help = "Another way to give drive.nodes, as for the ring."},
    {OPTION(INCLUDE, bench), .table = &loop_options},
    {OPTION(REAL, latency), "0", .max = 1e6, .unit = "s",
     .help = "From the start of the capture until the drive reaches the modulator."},
    {0},
}};
#undef SETTINGS

static const struct option_choice masks[] = {
    [MASK_UNIFORM] = {"uniform", "Uniform on (-1, 1): the simulated ring's mask."},
    [MASK_BINARY] = {"binary", "The signs of the uniform mask."},
    [MASK_NONE] = {"none", "The input itself, for the whole frame."},
    {0},
};

#define SETTINGS struct drive_settings
static const struct option_table waveform_options = {(const struct option_spec[]){
    {OPTION(COUNT, nodes), "50", .min = 1, .max = MAX_NODES, .help = "Nodes in a frame."},
    {OPTION(REAL, rate), "1e6", .min = 1e-3, .max = 1e13, .unit = "samples/s",
     .help = "The sample rate of the DAC or signal generator that plays the drive."},
    {OPTION(COUNT, samples_per_node), "4", .min = 1, .max = MAX_SAMPLES_PER_NODE,
     .help = "DAC samples for which each node is held."},
    {OPTION(CHOICE, mask), "uniform", .choices = masks, .reload = RELOAD_SOURCE,
     .help = "How the mask is drawn from source.seed."},
    {OPTION(REAL, scale), "auto", .word = "auto", .min = 1e-12, .max = 1e12,
     .reload = RELOAD_SOURCE,
     .help = "Multiplies the masked input. With auto, the task's whole range just fits the clamp."},
    {OPTION(REAL, clamp), "1", .min = 1e-6, .max = 1, .unit = "full scale", .reload = RELOAD_SOURCE,
     .help = "The drive never leaves [-clamp, clamp]."},
    {OPTION(REAL, offset), "0", .min = -1, .max = 1, .unit = "full scale", .reload = RELOAD_SOURCE,
     .help = "Added to the masked input. It is also the level of a rest."},
    {OPTION(BOOL, sync), "false",
     .help = "Opens the drive, and each burst or period, with a known pattern of 2048 nodes. That "
             "shows the timing for any response and any input."},
    {OPTION(COUNT, burst), "none", .word = "none", .min = 1, .max = 1e12, .unit = "frames",
     .help = "The drive is played this many frames at a time, each burst a trial."},
    {OPTION(COUNT, rest), "any", .word = "any", .max = 1e9, .unit = "frames",
     .help = "The rest after each burst. With any, the drive is written without rests, and the "
             "framer looks for each burst."},
    {OPTION(COUNT, repeats), "1", .min = 1, .max = 1e6,
     .help = "Each burst, or else the whole drive, is played this many times in a row, and the "
             "states are averaged."},
    {0},
}};
#undef SETTINGS

#define SETTINGS struct drive_config
const struct option_table drive_options = {(const struct option_spec[]){
    {OPTION(GIVEN, given)},
    {OPTION(INCLUDE, settings), .table = &waveform_options},
    {OPTION(COUNT, states_per_node), "1", .min = 1, .max = MAX_NODE_PARTS,
     .help = "Cuts each node into this many parts, each a state of its own."},
    {OPTION(PATH, mask_file), .reload = RELOAD_SOURCE,
     .help = "A table to use as the mask instead: a row for each node, a column for each input."},
    {OPTION(BOOL, verify), "true",
     .help = "Where the clock cannot be followed, the run fails unless the states show the inputs "
             "that they are paired with. With false, you vouch for the timing and the bursts' "
             "order."},
    {0},
}};
#undef SETTINGS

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
    [SOURCE_BENCH] = {"bench", "Another program plays what it is sent, and returns the response.",
                      &bench_options, offsetof(SETTINGS, bench)},
    {0},
};

const struct option_table source_options = {(const struct option_spec[]){
    {OPTION(CHOICE, kind), .required = true, .choices = kinds, .help = "Where states come from."},
    {OPTION(COUNT, seed), .reload = RELOAD_SOURCE,
     .help = "Seeds the mask or the network alone. Left out, the experiment's seed does."},
    {OPTION(REAL, start), .min = -1e15, .max = 1e15, .unit = "samples",
     .help = "With a drive: the sample of the capture, or of each segment, at which the drive's "
             "first frame begins. It counts from 0 and need not be whole. The framer then does not "
             "search."},
    {OPTION(SECTION, layer), .table = &layer_options,
     .help = "The analogue output layer behind a simulated reservoir, for the rule analogue."},
    {0},
}};
