#include "config/options/fit.h"

#include "core/block.h"
#include "core/readout/weights.h"

#define SETTINGS struct fit_config
const struct option_table fit_options = {(const struct option_spec[]){
    {OPTION(COUNT, validation), "auto", .max = MAX_RUN_FRAMES, .word = "auto", .unit = "frames",
     .reload = RELOAD_LIVE,
     .help = "Frames between training and test, which choose the lag. With 0, cross-validation on "
             "the training frames does. Auto is 4000 if the run has no end, and otherwise 0."},
    {OPTION(COUNT, max_lag), "auto", .max = MAX_LAG, .word = "auto", .unit = "frames",
     .reload = RELOAD_LIVE,
     .help = "Lags from 0 to this are tried. Auto is 15, but keeps a lag that the first readout "
             "gives, and lag 0 where the target is the input at another time."},
    {OPTION(COUNT, networks), "1", .min = 1, .max = MAX_FIT_NETWORKS, .reload = RELOAD_LIVE,
     .help = "Simulated reservoirs to fit, with seeds that count up from source.seed."},
    {0},
}};
