#include "config/options/source.h"

static const struct option_choice masks[] = {
    [MASK_UNIFORM] = {"uniform", "Uniform on (-1, 1): the simulated ring's mask."},
    [MASK_BINARY] = {"binary", "The signs of the uniform mask."},
    {0},
};

#define SETTINGS struct drive_settings
static const struct option_table waveform_options = {(const struct option_spec[]){
    {OPTION(COUNT, nodes), "50", .min = MIN_DRIVE_NODES, .max = MAX_NODES,
     .help = "Nodes in a frame."},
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
    {0},
}};
#undef SETTINGS

#define SETTINGS struct drive_config
const struct option_table drive_options = {(const struct option_spec[]){
    {OPTION(GIVEN, given)},
    {OPTION(INCLUDE, settings), .table = &waveform_options},
    {OPTION(PATH, mask_file), .reload = RELOAD_SOURCE,
     .help = "A table to use as the mask instead: a row for each node, a column for each input."},
    {0},
}};
