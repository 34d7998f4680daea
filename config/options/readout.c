#include "config/options/run.h"

#include <jansson.h>
#include <math.h>
#include <string.h>

#define SETTINGS struct rule_settings

static const struct option_table schedule_options = {(const struct option_spec[]){
    {OPTION(REAL, step), "auto", .min = 0, .max = 1e12, .word = "auto", .reload = RELOAD_LIVE,
     .help = "The step size at the start. With auto, the rule picks steps that cannot diverge."},
    {OPTION(REAL, decay), "auto", .min = 0, .max = 1, .word = "auto", .reload = RELOAD_LIVE,
     .help = "Shrinks the step's distance from step_min, every decay_every frames. With auto, "
             "a step that you gave stays constant unless you also gave step_min."},
    {OPTION(COUNT, decay_every), "100", .min = 1, .max = 1e12, .unit = "frames",
     .reload = RELOAD_LIVE, .help = "Frames learned between two decays of the step."},
    {OPTION(REAL, step_min), "auto", .min = 0, .max = 1e12, .word = "auto", .reload = RELOAD_LIVE,
     .help = "The step that the decay ends at. With auto it is 0 for a step that you gave."},
    {0},
}};

static const struct option_table lms_options = {(const struct option_spec[]){
    {"", OPTION_INCLUDE, 0, .table = &schedule_options},
    {OPTION(BOOL, fixed_point), "false", .reload = RELOAD_READOUT,
     .help = "Compute as an FPGA would, in 16 bits with 11 after the point. It needs a step and "
             "standardise: false."},
    {0},
}};

static const struct option_table rls_options = {(const struct option_spec[]){
    {OPTION(REAL, ridge), "auto", .min = 1e-30, .max = 1e30, .word = "auto",
     .reload = RELOAD_READOUT,
     .help = "Penalty on the squared weights of the states as the rule sees them. With auto it "
             "falls from 0.1 to 1e-6 as frames come in; without standardising it is 1e-6."},
    {OPTION(REAL, forgetting), "1", .min = 0.5, .max = 1, .reload = RELOAD_LIVE,
     .help = "Weight of the past at each frame. The memory is 1 / (1 - forgetting) frames."},
    {0},
}};

static const struct option_table ridge_options = {(const struct option_spec[]){
    {OPTION(REAL, ridge), "auto", .min = 0, .max = 1e30, .word = "auto", .reload = RELOAD_READOUT,
     .help = "Penalty on the squared weights of the states as the rule sees them. With auto, "
             "cross-validation picks it."},
    {0},
}};

static const struct option_choice kinds[] = {
    [RULE_LMS] = {"lms", "Gradient descent on the squared error.", &lms_options},
    [RULE_NLMS] = {"nlms", "Gradient descent, with each step divided by the frame's power.",
                   &schedule_options},
    [RULE_RLS] = {"rls", "Recursive least squares: the best linear fit after every frame.",
                  &rls_options},
    [RULE_RIDGE] = {"ridge", "Ridge regression, solved away from the real-time path.",
                    &ridge_options},
    [RULE_ANALOGUE] = {"analogue", "The weights live in the hardware, and the output is measured."},
    {0},
};

static bool check_rule(void *settings, struct error *error)
{
    return rule_check(settings, error);
}

static const struct option_spec rule_specs[] = {
    {"rule", OPTION_CHOICE, offsetof(SETTINGS, kind), "rls", .choices = kinds,
     .reload = RELOAD_READOUT, .help = "How the weights are learned."},
    {OPTION(BOOL, intercept), "true", .reload = RELOAD_READOUT,
     .help = "Learn a constant term too."},
    {OPTION(BOOL, standardise), "true", .reload = RELOAD_READOUT,
     .help = "Learn on states freed of their offsets and gains. Weights are always given for the "
             "raw states."},
    {0},
};

static const struct option_table rule_options = {rule_specs, .check = check_rule};
#undef SETTINGS

#define SETTINGS struct pilots
static bool check_pilots(void *settings, struct error *error)
{
    const struct pilots *pilots = settings;
    if (pilots->every == COUNT_UNSET && pilots->length > 1)
        return error_input(error, "length: needs `every`, the frames from one burst to the next");
    if (pilots->length >= pilots->every)
        return error_input(error, "length: must be less than `every`, or nothing is left to test");
    return true;
}

static const struct option_table pilot_options = {
    (const struct option_spec[]){
        {OPTION(COUNT, every), "never", .word = "never", .min = 2, .max = 1e12, .unit = "frames",
         .reload = RELOAD_LIVE, .help = "From the start of one burst of pilots to the next."},
        {OPTION(COUNT, length), "1", .min = 1, .max = 1e12, .unit = "frames", .reload = RELOAD_LIVE,
         .help = "Pilots in each burst."},
        {OPTION(BOOL, decisions), "true", .reload = RELOAD_LIVE,
         .help = "Between pilots, learn from the readout's own decisions, if the targets are "
                 "symbols and the rule is not ridge."},
        {0},
    },
    .check = check_pilots,
};
#undef SETTINGS

#define SETTINGS struct readout_settings
/* Left out, 0 and auto all mean different things, which is one more than a number can say. */
static bool read_lag(void *context, struct error *error)
{
    struct readout_settings *settings = context;
    const json_t *written = settings->lag_as_written;
    if (!written || json_is_null(written))
        return true;
    if (json_is_string(written) && strcmp(json_string_value(written), "auto") == 0) {
        settings->lag_choice = LAG_AUTO;
        return true;
    }
    const double lag = json_number_value(written);
    if (!json_is_number(written) || lag != floor(lag) || lag < MIN_LAG || lag > MAX_LAG)
        return error_input(error, "lag: must be auto or a whole number from %d to %d", MIN_LAG,
                           MAX_LAG);
    settings->lag_choice = LAG_GIVEN;
    settings->lag = (int64_t)lag;
    return true;
}

static const struct option_choice sources[] = {
    [FROM_STATES] = {"states", "The reservoir's states."},
    [FROM_INPUTS] = {"inputs", "The input alone: with a history, a plain filter to compare with."},
    {0},
};

static const struct option_choice poolings[] = {
    [POOL_MEAN] = {"mean", "Learns on the trial's mean, or on the means of its parts."},
    [POOL_VOTE] = {"vote", "Learns on every frame, and sums the outputs over the trial."},
    [POOL_LAST] = {"last", "Learns on the trial's last frame."},
    {0},
};

static bool check_readout(void *context, struct error *error)
{
    const struct readout_settings *settings = context;
    if (settings->parts > 1 && settings->pool != POOL_MEAN)
        return error_input(error, "parts: needs pool: mean; remove one of the two");
    return read_lag(context, error);
}

const struct option_table readout_options = {
    (const struct option_spec[]){
        {OPTION(INCLUDE, rule), .table = &rule_options},
        {OPTION(CHOICE, from), "states", .choices = sources, .reload = RELOAD_READOUT,
         .help = "What the features are made of."},
        {OPTION(COUNT, history), "1", .min = 1, .max = MAX_HISTORY, .unit = "frames",
         .reload = RELOAD_READOUT, .help = "Frames in the features, the present one included."},
        {OPTION(BOOL, squares), "false", .reload = RELOAD_READOUT,
         .help = "Adds the square of every feature."},
        {OPTION(CHOICE, pool), "mean", .choices = poolings, .reload = RELOAD_READOUT,
         .help = "How a labelled trial becomes one decision."},
        {OPTION(COUNT, parts), "1", .min = 1, .max = MAX_TRIAL_PARTS, .reload = RELOAD_READOUT,
         .help = "Cuts a labelled trial into equal parts, each with its own mean and weights."},
        {OPTION(REALS, targets), .min = 0, .max = MAX_TARGETS - 1, .reload = RELOAD_READOUT,
         .help = "Which of the task's targets to learn, counted from 0. Left out, all."},
        {"lag", OPTION_ANY, offsetof(SETTINGS, lag_as_written), .unit = "frames",
         .reload = RELOAD_READOUT,
         .help = "Pairs state n with target n - lag: a whole number from -100 to 1000, or auto to "
                 "find it from training data. Left out, it is 0 or that of loaded weights."},
        {OPTION(COUNT, max_lag), "30", .min = 1, .max = MAX_LAG - 1, .unit = "frames",
         .reload = RELOAD_READOUT, .help = "The largest lag that auto tries."},
        {OPTION(REAL, retrain_above), "never", .word = "never", .min = 1e-9, .max = 1,
         .reload = RELOAD_LIVE,
         .help = "While learning, start over if the symbol error rate jumps above this, and well "
                 "above its best so far."},
        {OPTION(SECTION, pilots), .table = &pilot_options, .reload = RELOAD_LIVE,
         .help = "After training, go on learning from periodic known symbols."},
        {OPTION(PATH, weights), .reload = RELOAD_READOUT,
         .help = "A file of saved weights to start from."},
        {0},
    },
    .size = sizeof(SETTINGS),
    .check = check_readout,
};
