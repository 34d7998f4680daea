#include "config/options/bench.h"

#include "config/options/file.h"
#include "core/framing/samples.h"

static bool check_range(const char *key, struct reals range, struct error *error)
{
    return range.count == 0 || (range.count == 1 && range.values[0] > 0) ||
           (range.count == 2 && range.values[0] < range.values[1]) ||
           error_input(error, "%s: give one positive level, or [low, high]", key);
}

static bool check_bench(void *settings, struct error *error)
{
    struct bench_config *bench = settings;
    const struct reals image = bench->making.image;
    if (bench->nodes == COUNT_UNSET && image.count == 2)
        bench->nodes = (uint64_t)fmin(fabs(image.values[0] * image.values[1]), TABLE_MAX_COLUMNS);
    if (bench->attributes && !json_is_object(bench->attributes))
        return error_input(error, "attributes: expected a mapping, as in {bias: 0.5}");
    return check_range("clip", bench->clip, error) && check_range("limits", bench->limits, error);
}

#define SETTINGS struct bench_config
const struct option_table bench_options = {
    (const struct option_spec[]){
        {OPTION(TEXT, endpoint), "default",
         .help = "Where the program connects. The default is in your runtime directory. Only you "
                 "can use an ipc socket; tcp needs control.key and control.allowed_keys."},
        {OPTION(ANY, attributes), .reload = RELOAD_LIVE,
         .help = "A mapping that the program gets with every call."},
        {OPTION(COUNT, frames), "auto", .word = "auto", .min = 1, .max = 1e6, .unit = "frames",
         .help = "Of a call, where calls join into one run. With auto it is 1000; 250 for the rule "
                 "analogue; and 1 in a closed loop."},
        {OPTION(REAL, timeout), "never", .word = "never", .min = 0.01, .max = 1e6, .unit = "s",
         .reload = RELOAD_LIVE, .help = "A call that takes longer has failed."},
        {OPTION(COUNT, retries), "2", .max = 1e9, .reload = RELOAD_LIVE,
         .help = "How often a failed call is made again, before the program is dismissed."},
        {OPTION(REAL, rate), .min = 1e-3, .max = 1e14, .unit = "samples/s",
         .help = "With a drive: the rate of the samples that come back. Left out, drive.rate."},
        {OPTION(COUNT, channels), "1", .min = 1, .max = MAX_TRACE_CHANNELS,
         .help = "With a drive: the photodiodes."},
        {OPTION(REALS, clip), .reload = RELOAD_SOURCE,
         .help = "With a drive: the ADC's rails, as for a file."},
        {OPTION(COUNT, nodes), .min = 1, .max = TABLE_MAX_COLUMNS,
         .help = "Without a drive: the states that come back for each frame. Left out, the "
                 "pixels of the image."},
        {OPTION(INCLUDE, making), .table = &states_options},
        {OPTION(COUNT, burst), "none", .word = "none", .min = 1, .max = 1e6, .unit = "frames",
         .help = "Without a drive: as drive.burst."},
        {OPTION(COUNT, repeats), "1", .min = 1, .max = 1e6,
         .help = "Without a drive: each burst is played this many times, and averaged."},
        {OPTION(REALS, limits), .reload = RELOAD_SOURCE,
         .help = "Without a drive: the inputs never leave these, given as one level for both signs "
                 "or as [low, high]. Left out, the task's range."},
        {0},
    },
    .check = check_bench,
};
