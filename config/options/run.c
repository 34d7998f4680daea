#include "config/options/run.h"

#include <math.h>
#include <sched.h>
#include <string.h>

#include "core/block.h"
#include "core/readout/weights.h"

#define SETTINGS struct schedule
static const struct option_table schedule_options = {(const struct option_spec[]){
    {OPTION(COUNT, washout), "0", .max = MAX_RUN_FRAMES, .unit = "frames", .reload = RELOAD_LIVE,
     .help =
         "Frames ignored first, while the reservoir forgets its start, and again in each trial."},
    {OPTION(COUNT, train), "always", .max = MAX_RUN_FRAMES, .word = "always", .unit = "frames",
     .reload = RELOAD_LIVE, .help = "Frames learned from next. The rest are the test."},
    {OPTION(COUNT, train_trials), "all", .min = 1, .max = MAX_RUN_FRAMES, .word = "all",
     .unit = "trials", .help = "Training also ends after this many trials."},
    {OPTION(COUNT, window), "1000", .min = 1, .max = 1e9, .unit = "frames",
     .help = "Frames in each point of the learning curve."},
    {OPTION(BOOL, validate), "false", .reload = RELOAD_LIVE,
     .help = "For tuning on a looped task: holds a quarter of the training's places out and scores "
             "those, so that the test's places stay unseen."},
    {0},
}};
#undef SETTINGS

#define SETTINGS struct run_config
const struct option_table run_options = {(const struct option_spec[]){
    {OPTION(INCLUDE, schedule), .table = &schedule_options},
    {OPTION(COUNT, frames), "unlimited", .min = 1, .max = MAX_RUN_FRAMES, .word = "unlimited",
     .unit = "frames", .reload = RELOAD_LIVE,
     .help = "Frames in all, lost ones included. The run also ends when its source does."},
    {OPTION(REAL, rate), "max", .min = 1e-3, .max = 1e12, .word = "max", .unit = "frames/s",
     .reload = RELOAD_LIVE, .help = "The pace of a source that has no clock of its own."},
    {OPTION(COUNT, block), "auto", .min = 1, .max = MAX_BLOCK_FRAMES, .word = "auto",
     .unit = "frames",
     .help = "The most frames that travel together. It trades delay for speed, and never changes "
             "a result."},
    {OPTION(BOOL, baseline), "true", .reload = RELOAD_READOUT,
     .help = "Also score a linear filter on the input alone, or with labels the same classifier, "
             "to compare the reservoir with."},
    {0},
}};
#undef SETTINGS

static bool check_endpoint(const char *key, const char *endpoint, struct error *error)
{
    return !endpoint || strstr(endpoint, "://") ||
           error_input(error,
                       "%s: \"%.100s\" is not an endpoint; write tcp://127.0.0.1:PORT, "
                       "ipc:///PATH or off",
                       key, endpoint);
}

static bool check_publish(void *settings, struct error *error)
{
    const struct publish_config *publish = settings;
    return check_endpoint("telemetry", publish->telemetry, error) &&
           check_endpoint("stream", publish->stream, error) &&
           check_endpoint("latest", publish->latest, error);
}

#define SETTINGS struct publish_config
const struct option_table publish_options = {
    (const struct option_spec[]){
        {OPTION(TEXT, telemetry), "tcp://127.0.0.1:9872", .word = "off",
         .help = "Where metrics, weights, outputs and events are published as JSON."},
        {OPTION(TEXT, stream), "tcp://127.0.0.1:9873", .word = "off",
         .help = "Where every state, target and output is published in binary blocks."},
        {OPTION(TEXT, latest), "off", .word = "off",
         .help =
             "Where metrics are also published in one part, for subscribers with ZMQ_CONFLATE."},
        {OPTION(REAL, interval), "0.1", .min = 0.001, .max = 3600, .unit = "s",
         .reload = RELOAD_LIVE, .help = "Time between telemetry messages."},
        {OPTION(BOOL, encrypt), "false",
         .help = "Serve only the subscribers in control.allowed_keys, over CURVE."},
        {0},
    },
    .check = check_publish,
};
#undef SETTINGS

static bool check_control(void *settings, struct error *error)
{
    const struct control_config *control = settings;
    if (!control->key != !control->allowed_keys)
        return error_input(error, "%s: is required with control.%s",
                           control->key ? "allowed_keys" : "key",
                           control->key ? "key" : "allowed_keys");
    const bool local = !control->endpoint || strcmp(control->endpoint, "default") == 0 ||
                       strncmp(control->endpoint, "ipc://", 6) == 0;
    if (!local && !check_endpoint("endpoint", control->endpoint, error))
        return false;
    if (!local && !control->key)
        return error_input(error, "endpoint: anything but ipc:// needs CURVE; set control.key and "
                                  "control.allowed_keys (`reservoir keygen` makes keys)");
    return true;
}

#define SETTINGS struct control_config
const struct option_table control_options = {
    (const struct option_spec[]){
        {OPTION(TEXT, endpoint), "default", .word = "off",
         .help = "Where commands are taken. The default is an ipc socket in your runtime "
                 "directory. Only you can use an ipc socket; tcp needs the next two keys."},
        {OPTION(PATH, key), .help = "The daemon's secret key, from `reservoir keygen`."},
        {OPTION(PATH, allowed_keys),
         .help = "A file with the public keys of the clients to let in, one a line."},
        {OPTION(PATH, state_directory), .reload = RELOAD_LIVE,
         .help = "Where `save` and `load` keep weights. With it, the daemon also checkpoints, and "
                 "resumes after a restart."},
        {OPTION(REAL, checkpoint_every), "60", .min = 0.1, .max = 1e6, .word = "never", .unit = "s",
         .reload = RELOAD_LIVE,
         .help = "Time between checkpoints; there is one at the end too. With never, the daemon "
                 "neither checkpoints nor resumes."},
        {0},
    },
    .check = check_control,
};
#undef SETTINGS

#define SETTINGS struct record_config
const struct option_table record_options = {(const struct option_spec[]){
    {OPTION(PATH, path), .reload = RELOAD_LIVE,
     .help = "Each recording gets a new folder inside this one. A change counts from the next "
             "`reservoir record`."},
    {OPTION(BOOL, start), "true", .reload = RELOAD_LIVE,
     .help = "Record from the first frame. Otherwise wait for `reservoir record`."},
    {OPTION(BOOL, raw), "false", .reload = RELOAD_LIVE,
     .help = "Also record the samples that the framer cuts up."},
    {0},
}};
#undef SETTINGS

static bool check_realtime(void *settings, struct error *error)
{
    const struct reals *cpus = &((struct realtime_config *)settings)->cpus;
    bool good = cpus->count <= 2;
    for (size_t i = 0; i < cpus->count; i++)
        good = good && cpus->values[i] == floor(cpus->values[i]);
    return good || error_input(error, "cpus: expected one or two whole numbers, as in [2, 3]");
}

#define SETTINGS struct realtime_config
const struct option_table realtime_options = {
    (const struct option_spec[]){
        {OPTION(COUNT, priority), "off", .min = 1, .max = 99, .word = "off",
         .help = "SCHED_FIFO priority of acquisition and learning."},
        {OPTION(REALS, cpus), .max = CPU_SETSIZE - 1,
         .help = "The CPUs to pin acquisition and learning to: one for both, or one each."},
        {OPTION(BOOL, lock_memory), "false",
         .help = "Keep the daemon's memory from being swapped."},
        {0},
    },
    .check = check_realtime,
};
#undef SETTINGS

#define SETTINGS struct fit_config
static bool read_folds(void *settings, struct error *error)
{
    struct fit_config *fit = settings;
    const json_t *written = fit->folds_as_written;
    const double folds = json_number_value(written);
    if (json_is_string(written) && strcmp(json_string_value(written), "groups") == 0)
        fit->folds = FOLDS_GROUPS;
    else if (folds >= 2 && folds <= MAX_FOLDS && folds == floor(folds))
        fit->folds = (uint64_t)folds;
    else if (written && !json_is_null(written))
        return error_input(error, "folds: must be groups, or a whole number from 2 to %d",
                           MAX_FOLDS);
    return true;
}

const struct option_table fit_options = {
    (const struct option_spec[]){
        {OPTION(COUNT, validation), "auto", .max = MAX_RUN_FRAMES, .word = "auto", .unit = "frames",
         .reload = RELOAD_LIVE,
         .help =
             "Frames between training and test, which choose the lag. With 0, cross-validation on "
             "the training frames does. Auto is 4000 if the run has no end, and otherwise 0."},
        {OPTION(COUNT, max_lag), "auto", .max = MAX_LAG, .word = "auto", .unit = "frames",
         .reload = RELOAD_LIVE,
         .help =
             "Asks for a search of the lags from 0 to this. Auto follows the first readout's lag; "
             "where that is left out too, it is 15 for the tasks channel and narma."},
        {OPTION(COUNT, networks), "1", .min = 1, .max = MAX_FIT_NETWORKS, .reload = RELOAD_LIVE,
         .help = "Simulated reservoirs to fit, with seeds that count up from source.seed."},
        {"folds", OPTION_ANY, offsetof(SETTINGS, folds_as_written), .reload = RELOAD_LIVE,
         .help = "Cross-validates on all the data, in place of a split: a number of folds, or "
                 "groups to leave out each in turn. With no split given, it is groups if there are "
                 "any, or 5 with labels."},
        {OPTION(BOOL, drift_free), "false", .reload = RELOAD_LIVE,
         .help =
             "Says that data which is sorted by class was not measured in that order, or on a "
             "bench that cannot drift. Otherwise its folds are refused if it looks like drift."},
        {0},
    },
    .check = read_folds};
