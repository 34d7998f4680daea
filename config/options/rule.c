#include "config/options/rule.h"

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
    {0},
};

static bool check(void *settings, struct error *error)
{
    return rule_check(settings, error);
}

static const struct option_spec options[] = {
    {"rule", OPTION_CHOICE, offsetof(SETTINGS, kind), "rls", .choices = kinds,
     .reload = RELOAD_READOUT, .help = "How the weights are learned."},
    {OPTION(BOOL, intercept), "true", .reload = RELOAD_READOUT,
     .help = "Learn a constant term too."},
    {OPTION(BOOL, standardise), "true", .reload = RELOAD_READOUT,
     .help = "Learn on states freed of their offsets and gains. Weights are always given for the "
             "raw states."},
    {0},
};

const struct option_table rule_options = {options, .check = check};
