#include "config/options/source.h"

#define SETTINGS struct optoelectronic_settings
static const struct option_table bench_options = {(const struct option_spec[]){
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
const struct option_table optoelectronic_options = {(const struct option_spec[]){
    {OPTION(COUNT, nodes), "auto", .word = "auto", .min = MIN_DRIVE_NODES, .max = MAX_NODES,
     .help = "Another way to give drive.nodes, as for the ring."},
    {OPTION(INCLUDE, bench), .table = &bench_options},
    {OPTION(REAL, latency), "0", .max = 1e6, .unit = "s",
     .help = "From the start of the capture until the drive reaches the modulator."},
    {0},
}};
