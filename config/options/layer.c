#include "config/options/layer.h"

#define SETTINGS struct layer_config
const struct option_table layer_options = {(const struct option_spec[]){
    {OPTION(GIVEN, given)},
    {OPTION(REAL, decay), "0.03", .min = 1e-4, .max = 10, .unit = "1/node",
     .help = "The time of a node over that of the RC circuit which sums them. Early nodes fade, "
             "and exp(-decay * nodes) of the output carries over to the next frame."},
    {OPTION(REAL, bias), "0.1", .min = -100, .max = 100, .unit = "rad", .reload = RELOAD_LIVE,
     .help = "The modulator multiplies a node by sin(pi/2 * weight + bias)."},
    {OPTION(REAL, bias_drift), "0", .min = -1, .max = 1, .unit = "rad/frame",
     .help = "How fast that bias wanders off."},
    {OPTION(REAL, saturation), "5", .word = "none", .min = 1e-9, .max = 1e9,
     .help = "The sum levels off here, as a tanh does."},
    {OPTION(REAL, gain), "1", .min = -1e9, .max = 1e9, .reload = RELOAD_LIVE,
     .help = "From the sum to the output. Below 0 it inverts; 0 is a dead layer."},
    {OPTION(REAL, offset), "0", .min = -1e9, .max = 1e9, .reload = RELOAD_LIVE,
     .help = "Added to the output."},
    {OPTION(REAL, noise), "1e-3", .max = 1e9, .reload = RELOAD_LIVE,
     .help = "Standard deviation of the Gaussian noise on the output."},
    {OPTION(REAL, state_noise), "1e-3", .max = 1e9, .reload = RELOAD_LIVE,
     .help = "The same on each state as the readouts see it. The layer sees it without."},
    {OPTION(COUNT, bits), "10", .word = "exact", .min = 2, .max = 24,
     .help = "The resolution of the weights' DAC."},
    {OPTION(COUNT, update_every), "100", .min = 1, .max = 1e9, .unit = "frames",
     .help = "The layer takes new weights only this often."},
    {OPTION(COUNT, delay), "200", .max = 1e4, .unit = "frames",
     .help = "They apply this much later. Those that a run starts with apply at once."},
    {0},
}};
