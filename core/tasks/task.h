/* A task is an input signal and what should come out, for any frame number. */
#pragma once

#include "core/block.h"
#include "core/error.h"
#include "core/event.h"
#include "core/owner.h"
#include "core/tasks/probe.h"
#include "core/tasks/symbols.h"

#define MAX_HORIZON 10000
#define MAX_TASK_BITS 64
#define MACKEY_GLASS_STEP 0.1

enum task_kind {
    TASK_CHANNEL,
    TASK_NARMA,
    TASK_MEMORY,
    TASK_MACKEY_GLASS,
    TASK_LORENZ,
    TASK_SINE,
    TASK_PATTERN,
    TASK_PREDICTION,
    TASK_FILE,
    TASK_XOR,
    TASK_PARITY,
    TASK_HEADER,
    TASK_PROBE,
};

struct channel_settings {
    double noise_amplitude; /* uniform, or NAN */
    double snr_db;          /* Gaussian, or NAN; counts only if noise_amplitude is NAN */
    uint64_t delay;
    struct reals linear_gain; /* empty: 1 */
    uint64_t switch_every;
    double drift;
    uint64_t drift_period;
};

struct narma_settings {
    uint64_t order;
    struct reals coefficients; /* four, or none for those that suit the order */
    bool saturate;
};

struct memory_settings {
    uint64_t delays;
};

struct bits_settings {
    struct reals levels; /* the inputs for a 0 and for a 1 */
    uint64_t delay;
    uint64_t bits;      /* parity */
    const char *header; /* "0" and "1", the oldest first */
};

/* For the kinds that play a signal. Each reads the first two fields and its own. */
struct signal_settings {
    uint64_t horizon;
    double scale;
    double time_step;    /* Mackey-Glass and Lorenz */
    double tau;          /* Mackey-Glass */
    uint64_t dimensions; /* Lorenz */
    double cycle;        /* sine */
    uint64_t length;     /* pattern */
    struct reals values;
};

/* Only the member for `kind` is read. */
struct task_settings {
    enum task_kind kind;
    uint64_t period; /* frames after which the task repeats without a seam, or COUNT_UNSET */
    struct channel_settings channel;
    struct narma_settings narma;
    struct memory_settings memory;
    struct signal_settings signal;
    struct bits_settings bits;
    struct probe_settings probe;
    struct symbol_settings symbols; /* of a file */
};

struct task;

struct task_ops {
    /* The same frame always gives the same bits. Going on from the last call is fastest, but any
     * `first` is allowed. Flags are overwritten, with FRAME_TARGET_KNOWN where it is. */
    void (*fill)(struct task *task, uint64_t first, size_t count, float *inputs, float *targets,
                 uint8_t *flags);
    /* Optional. Without it, the task is the first member of an owner (core/owner.h). */
    void (*free)(struct task *task);
};

/* A task serves one thread. Two made from the same settings and seed give the same frames. */
struct task {
    const struct task_ops *ops;
    size_t inputs, targets;
    struct alphabet symbols;
    enum target_kind target_kind;
    uint64_t length;  /* frames, or COUNT_UNSET if it never ends */
    uint64_t period;  /* as in the settings */
    uint64_t horizon; /* the targets are the inputs this far ahead; 0 if they are something else */
    float input_min, input_max; /* the range that a drive must cover */
    uint64_t redraws;         /* stretches so far whose input was drawn again, as NARMA diverged */
    struct event_sink events; /* its owner may set this, to hear of them */

    /* Of a file, as in struct frame_shape. With `trials`, `fill` sets FRAME_TRIAL. */
    const struct texts *classes, *groups;
    bool trials;
    uint64_t longest_trial, test_from;
    const uint16_t *group_of; /* with groups: for each frame of its length or its period */
};

struct task *task_new(const struct task_settings *settings, uint64_t seed, struct error *error);

/* The largest Lyapunov exponent of a built-in chaotic series, for each frame. Otherwise NAN. */
double task_lyapunov(const struct task_settings *settings);

REALTIME static inline void task_fill(struct task *task, uint64_t first, size_t count,
                                      float *inputs, float *targets, uint8_t *flags)
{
    task->ops->fill(task, first, count, inputs, targets, flags);
}

/* Of the frames that a reservoir with so many nodes makes of the task. */
static inline struct frame_shape task_shape(const struct task *task, size_t nodes)
{
    return (struct frame_shape){nodes,
                                task->inputs,
                                task->targets,
                                task->symbols,
                                .target_kind =
                                    task->horizon ? TARGETS_PREDICTED : task->target_kind,
                                .from_task = true,
                                .period = task->period == COUNT_UNSET ? 0 : task->period,
                                .classes = task->classes,
                                .groups = task->groups,
                                .trials = task->trials,
                                .longest_trial = task->longest_trial,
                                .test_from = task->test_from};
}

static inline void task_free(struct task *task)
{
    if (task && task->ops->free)
        task->ops->free(task);
    else
        owner_free(task);
}

/* A task that plays rows of numbers from memory. */

struct series {
    size_t rows;
    size_t inputs, targets; /* with no targets, the task is to predict the inputs */
    const double *values;   /* [rows][inputs + targets]; what is missing is NAN */
    const uint8_t *flags;   /* optional: FRAME_TRIAL for the rows that begin one */
};

/* It ends with the rows, unless the settings have a period. Where an input is missing, the last one
 * is held and the frame is flagged as invalid. */
struct task *series_task_new(const struct task_settings *settings, const struct series *series,
                             struct error *error);
