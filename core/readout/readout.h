/* A readout turns blocks of states into outputs: it builds features, aligns targets, follows the
 * training schedule, runs a rule, and keeps score. */
#pragma once

#include "core/readout/schedule.h"
#include "core/readout/score.h"
#include "core/readout/weights.h"
#include "core/rules/rule.h"

#define MAX_READOUTS 32

enum lag_choice {
    LAG_DEFAULT, /* 0, unless loaded weights bring another */
    LAG_GIVEN,
    LAG_AUTO, /* found from training data, unless loaded weights bring one */
};

struct readout_settings {
    struct rule_settings rule;
    enum feature_source from;
    uint64_t history; /* frames in the features, the present one included */
    bool squares;
    enum pooling pool;
    uint64_t parts;
    const struct texts *classes; /* of loaded weights, in place of the data's; or NULL */
    struct reals targets;        /* which of the task's, from 0; none means all */

    void *lag_as_written; /* the option table's, which turns it into the next two */
    enum lag_choice lag_choice;
    int64_t lag;      /* 0 unless given */
    uint64_t max_lag; /* of the search */

    double retrain_above; /* a symbol error rate; NAN or 0: never */
    struct pilots pilots;
    const char *weights; /* a file to start from, or NULL; the caller loads it */
};

/* One point of the learning curve. Recordings and the stream socket carry it as float64 columns. */
struct window {
    double end_frame, frames, errors, ser, nmse, step, learning;
};

/* On a trial, or on a frame if there are none. It is carried as a window is. Classes count from 0,
 * and are NAN if there is none. */
struct decision {
    double first_frame, frames, label, decision;
    double tested; /* 1 if it counts in the test */
};

/* What one step gave. It is valid until the next call on the readout. */
struct readout_result {
    size_t columns;
    const float *outputs; /* [block->count][columns]; NAN where there is none */
    const float *targets; /* what each output was compared with, after any lag; NAN if unknown */
    const struct window *windows; /* those that ended in this block */
    size_t window_count;
    bool diverged; /* it blew up in this block, and went back to its last good weights */
    bool learning; /* the next frame is still one of the washout or of training */
    int64_t lag;
    const bool *held_out;             /* [block->count]: the frame is one for the test */
    const struct decision *decisions; /* with classes: on what ended in this block */
    const float *verdicts;            /* [decision_count][columns]: the outputs, if held out */
    size_t decision_count;
};

enum readout_command {
    READOUT_TRAIN,  /* learn from now on, for `frames` frames or COUNT_UNSET; scores start afresh */
    READOUT_FREEZE, /* stop learning: what follows is the test */
    READOUT_RESET,  /* forget weights and scores, and begin the schedule again from now */
};

/* How a readout is doing: plain data of readout_report_size() bytes, which may be copied to another
 * thread. */
struct readout_report {
    enum phase phase;
    int64_t lag;      /* LAG_UNKNOWN while it is being sought */
    double step;      /* NAN if the rule has none */
    uint64_t skipped; /* frames after the washout that were neither trained nor tested on */
    uint64_t divergences, retrains;
    struct window latest;
    struct alphabet symbols;
    bool recalls; /* the targets are past inputs, so there is a memory capacity */
    bool finished;
    bool verified;                       /* all that the weights were learned from is on record */
    bool has_weights;                    /* it has learned, or was given some */
    uint64_t offered[PHASE_TESTING + 1]; /* frames in each phase, since the scores started afresh */
    uint64_t distinct; /* test frames of a looped task that differ; otherwise COUNT_UNSET */
    uint64_t known;    /* frames that were no test, since the weights were learned from them */
    uint64_t recurred; /* as holdout_recurrence() gives it */
    const struct texts *classes;
    bool pooled;     /* `skipped`, `known` and the moments count trials */
    bool given;      /* it started from weights */
    uint64_t trials; /* that have begun */
    size_t targets;
    /* [targets] of training, then [targets] of the test; with classes, then a confusion of each */
    struct moments moments[];
};

/* [targets], of PHASE_TRAINING or PHASE_TESTING. */
static inline const struct moments *report_moments(const struct readout_report *report,
                                                   enum phase phase)
{
    return report->moments + (phase == PHASE_TESTING ? report->targets : 0);
}

/* NULL without classes. */
static inline struct confusion *report_confusion(const struct readout_report *report,
                                                 enum phase phase)
{
    const size_t offset = phase == PHASE_TESTING ? confusion_size(report->targets) : 0;
    char *first = (char *)(report->moments + 2 * report->targets);
    return report->classes ? (struct confusion *)(first + offset) : NULL;
}

static inline struct figures report_figures(const struct readout_report *report, enum phase phase)
{
    const struct moments *moments = report_moments(report, phase);
    const uint64_t distinct = phase == PHASE_TESTING ? report->distinct : COUNT_UNSET;
    return report->classes
               ? class_figures(moments, report->targets, distinct)
               : moments_figures(moments, report->targets, report->symbols.size, distinct);
}

/* There is no test, and repeating the last label would do as well as the training did. A rule that
 * adapts quickly learns just that from noise. */
bool report_only_follows_labels(const struct readout_report *report);
/* By the test or, at the end of a run that had none, by the training. */
bool report_at_chance(const struct readout_report *report);

struct readout;

/* Zero weights for the features, targets and lag that the settings ask for. An error starts with
 * the key at fault, relative to the readout. */
struct weights *readout_describe(const struct readout_settings *settings,
                                 const struct frame_shape *shape, struct error *error);

/* The schedule counts from the first frame that the readout sees. An error starts with the key at
 * fault, relative to the readout. */
/* Whether it can learn from the states' variations alone, since its intercept takes up the rest. */
bool readout_sheds_levels(const struct readout_settings *settings);

struct readout *readout_new(const struct readout_settings *settings,
                            const struct frame_shape *shape, const struct schedule *schedule,
                            size_t block_capacity, const struct host *host, struct error *error);
void readout_free(struct readout *readout);

REALTIME const struct readout_result *readout_step(struct readout *readout,
                                                   const struct block *block);
/* The run is over: ends any training, so that the weights are final. The result is of no frames,
 * but has the decision on any last trial. */
REALTIME const struct readout_result *readout_finish(struct readout *readout);

REALTIME void readout_command(struct readout *readout, enum readout_command command,
                              uint64_t frames);
/* Takes the settings that the option table marks as live. */
REALTIME void readout_tune(struct readout *readout, const struct readout_settings *settings,
                           const struct schedule *schedule);

/* These five read only what is fixed at creation, so any thread may call them. */
const struct weights *readout_description(const struct readout *readout);
size_t readout_columns(const struct readout *readout);
size_t readout_report_size(const struct readout *readout);
size_t readout_weights_size(const struct readout *readout);
bool readout_accepts(const struct readout *readout, const struct weights *weights,
                     struct error *error);

/* For the hardware, one for each node; NULL unless the rule is analogue. */
REALTIME const float *readout_layer_weights(const struct readout *readout);

/* Looking changes no bit of any later result. */
REALTIME void readout_get_report(struct readout *readout, struct readout_report *report);
REALTIME void readout_get_weights(struct readout *readout, struct weights *weights);
REALTIME void readout_set_weights(struct readout *readout, const struct weights *weights);

/* What a batch of ridge regression found. Release the arrays with free(). */
struct regression {
    uint64_t frames; /* learned from */
    double *ridge;   /* [targets] */
    double nmse;     /* on the validation frames, or without any by cross-validation */
    int64_t first_lag;
    size_t lags;
    double *lag_nmse; /* [lags], as the search saw them */
};

/* Of a finished readout whose rule is ridge. */
struct regression readout_regression(const struct readout *readout);

/* The linear filter on the input alone that the summary sets beside `first`, on the same targets;
 * with classes, the same classifier. False if there is nothing to filter. */
bool readout_baseline_settings(const struct readout_settings *first,
                               const struct frame_shape *shape, struct readout_settings *baseline);
