#include "config/config.h"

static bool check(void *settings, struct error *error)
{
    struct config *config = settings;
    if (config->source.seed == COUNT_UNSET)
        config->source.seed = config->seed;
    if (config->readouts.count < 1 || config->readouts.count > MAX_READOUTS)
        return error_input(error, "readouts: there are %zu; give from 1 to %d",
                           config->readouts.count, MAX_READOUTS);
    if (config->publish.encrypt && !config->control.key)
        return error_input(error, "publish.encrypt: needs control.key and control.allowed_keys; "
                                  "`reservoir keygen` makes keys");
    return true;
}

#define SETTINGS struct config
const struct option_table config_options = {
    (const struct option_spec[]){
        {OPTION(COUNT, seed), "1", .reload = RELOAD_SOURCE,
         .help = "Seeds the task, the noise, and the mask or network."},
        {OPTION(SECTION, task), .table = &task_options,
         .help = "The input, and what should come out. A file may supply both instead."},
        {OPTION(SECTION, source), .required = true, .table = &source_options,
         .help = "Where the states come from. This is the only section that is required."},
        {OPTION(SECTION, drive), .table = &drive_options,
         .help = "With this section the source yields raw samples, which the framer cuts into "
                 "states."},
        {OPTION(SECTION, feedback), .table = &feedback_options,
         .help = "Sends a readout's output back into the experiment."},
        {OPTION(NAMED, readouts), "{main: {}}", .table = &readout_options,
         .help = "Readouts under names of your choice, side by side on the same states. A reload "
                 "may add and remove them."},
        {OPTION(SECTION, run), .table = &run_options, .help = "The schedule and the pace."},
        {OPTION(SECTION, publish), .table = &publish_options, .help = "The ZeroMQ publishers."},
        {OPTION(SECTION, control), .table = &control_options,
         .help = "The control socket, and where weights are kept."},
        {OPTION(SECTION, record), .table = &record_options, .help = "Recording to disk."},
        {OPTION(SECTION, realtime), .table = &realtime_options,
         .help = "Scheduling. Without the privilege, the daemon says so once and runs on."},
        {OPTION(SECTION, fit), .table = &fit_options, .help = "For `reservoir fit`."},
        {OPTION(SECTION, sweep), .table = &sweep_options, .help = "For `reservoir sweep`."},
        {OPTION(SECTION, evolve), .table = &evolve_options, .help = "For `reservoir evolve`."},
        {0},
    },
    .check = check,
};
