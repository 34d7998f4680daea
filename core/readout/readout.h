/* A readout turns blocks of states into outputs: it builds features, aligns targets, follows the
 * training schedule, runs a rule, and keeps score. */
#pragma once

#include "core/rules/rule.h"

#define MAX_READOUTS 32

struct readout_settings {
    struct rule_settings rule;
    bool on_inputs;      /* reads the inputs instead of the states: the linear baseline */
    const char *weights; /* a file to start from, or NULL; the caller loads it */
};

/* By frame number: ignore `washout` frames, learn from the next `train`, test on the rest. */
struct schedule {
    uint64_t washout;
    uint64_t train;  /* COUNT_UNSET: keep learning */
    uint64_t window; /* frames in each point of the learning curve */
};

/* One point of the learning curve. Recordings and the stream socket carry it as float64 columns. */
struct window {
    double end_frame, frames, errors, ser, nmse, step, learning;
};

/* What one step gave. It is valid until the next call on the readout. */
struct readout_result {
    size_t columns;
    const float *outputs; /* [block->count][columns]; NAN where there is none */
    const float *targets; /* what each output was compared with, after any lag; NAN if unknown */
    const struct window *windows; /* those that ended in this block */
    size_t window_count;
    bool diverged; /* it blew up in this block, and went back to its last good weights */
};

enum readout_command {
    READOUT_TRAIN,  /* learn from now on, for `frames` frames or COUNT_UNSET; scores start afresh */
    READOUT_FREEZE, /* stop learning: what follows is the test */
    READOUT_RESET,  /* forget weights and scores, and begin the schedule again from now */
};

/* Plain data of readout_report_size() and readout_weights_size() bytes, which may be copied to
 * another thread: see core/readout/report.h and core/readout/weights.h. */
struct readout_report;
struct weights;

struct readout;

/* The schedule counts from the first frame that the readout sees. An error starts with the key at
 * fault, relative to the readout. */
struct readout *readout_new(const struct readout_settings *settings,
                            const struct frame_shape *shape, const struct schedule *schedule,
                            size_t block_capacity, const struct host *host, struct error *error);
void readout_free(struct readout *readout);

REALTIME const struct readout_result *readout_step(struct readout *readout,
                                                   const struct block *block);
/* The run is over: ends any training, so that the weights are final. */
REALTIME void readout_finish(struct readout *readout);

REALTIME void readout_command(struct readout *readout, enum readout_command command,
                              uint64_t frames);
/* Takes the settings that the option table marks as live. */
REALTIME void readout_tune(struct readout *readout, const struct readout_settings *settings,
                           const struct schedule *schedule);

/* These four read only what is fixed at creation, so any thread may call them. */
size_t readout_columns(const struct readout *readout);
size_t readout_report_size(const struct readout *readout);
size_t readout_weights_size(const struct readout *readout);
bool readout_accepts(const struct readout *readout, const struct weights *weights,
                     struct error *error);

/* Looking changes no bit of any later result. */
REALTIME void readout_get_report(struct readout *readout, struct readout_report *report);
REALTIME void readout_get_weights(struct readout *readout, struct weights *weights);
REALTIME void readout_set_weights(struct readout *readout, const struct weights *weights);

/* The linear filter on the input alone that the summary sets beside `first`, on the same targets.
 * False if there is nothing to filter. */
bool readout_baseline_settings(const struct readout_settings *first,
                               const struct frame_shape *shape, struct readout_settings *baseline);
