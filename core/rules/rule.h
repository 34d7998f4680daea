/* A learning rule: a linear map from features to targets, and how it improves. The rule owns the
 * intercept and the standardising; everything that crosses this interface is in raw units. */
#pragma once

#include "core/block.h"
#include "core/error.h"
#include "core/event.h"
#include "core/jobs.h"
#include "core/slow_job.h"

enum rule_kind {
    RULE_LMS,
    RULE_NLMS,
    RULE_RLS,
    RULE_RIDGE,
    RULE_ANALOGUE,
};

/* NAN lets the rule choose. Each rule reads only its own members. */
struct rule_settings {
    enum rule_kind kind;
    bool intercept, standardise;

    double ridge;            /* rls and ridge */
    double forgetting;       /* rls */
    bool batch;              /* ridge, offline: one solve, at the end, and no outputs until then */
    const struct jobs *jobs; /* for a batch: optional threads */

    /* lms and nlms. Every `decay_every` frames: step = step_min + decay (step - step_min) */
    double step, step_min, decay;
    uint64_t decay_every;
    bool fixed_point; /* lms */
};

/* A fixed-point rule's weights are whole multiples of 2^-FIXED_POINT_BITS that fit 16 bits. */
#define FIXED_POINT_BITS 11

/* The analogue rule's features are the states and then the measured output of a layer. Its weights
 * are the layer's, in [-1, 1], and then the gain on that output. Its work grows as nodes^3. */
#define MAX_LAYER_NODES 500

/* What `{rule: KIND}` alone means. */
struct rule_settings rule_defaults(enum rule_kind kind);
/* Judges the settings together. An error starts with the key at fault. */
bool rule_check(const struct rule_settings *settings, struct error *error);

/* Frames for a rule: all finite, and when learning all with known targets. */
struct batch {
    uint64_t first; /* frame number, for events and slow work */
    size_t count;
    const float *features; /* [count][row_stride(features)], zero-padded, aligned */
    const float *targets;  /* [count][targets]; not read when predicting */
    float *outputs;        /* [count][targets] */
    /* For a rule that `decides`, in place of targets: each is the level nearest to its output. */
    const struct alphabet *symbols;
    unsigned fold;          /* of a cross-validation, from 1; 0 leaves it to the rule */
    uint64_t training_left; /* frames from `first` on, for a rule with a layer; 0 if not known */
};

struct rule;

/* All but `free` are real-time. How frames are cut into batches never changes a bit, and neither
 * do `get_weights`, `step` or being the `from` of a copy. */
struct rule_ops {
    /* Writes each frame's output from the weights before its update, then updates. */
    void (*learn)(struct rule *rule, const struct batch *batch);
    void (*predict)(struct rule *rule, const struct batch *batch);
    /* Optional: learning stops before `frame`, so bring the weights up to date. */
    void (*conclude)(struct rule *rule, uint64_t frame);

    /* [targets][features + 1], each row ending with its intercept. */
    void (*get_weights)(struct rule *rule, double *weights);
    /* Predictions use these at once, and learning goes on from them. */
    void (*set_weights)(struct rule *rule, const double *weights);

    /* Keeps the weights, but learns as fast as at the start: the channel has changed. */
    void (*restart)(struct rule *rule);
    /* Forgets everything. */
    void (*reset)(struct rule *rule);
    /* Takes the whole state of a rule made with the same arguments. */
    void (*copy)(struct rule *rule, const struct rule *from);
    /* Takes the settings that the option table marks as live. */
    void (*tune)(struct rule *rule, const struct rule_settings *settings);

    /* Optional: the current step size, and whether its schedule has run out. */
    double (*step)(const struct rule *rule);
    bool (*settled)(const struct rule *rule);
    /* Optional: what an analogue layer should now be given, one weight for each node. */
    const float *(*layer_weights)(const struct rule *rule);

    void (*free)(struct rule *rule);
    bool decides; /* it can learn from its own decisions */
};

struct rule {
    const struct rule_ops *ops;
    size_t features, targets;
};

/* What a rule or a readout needs from whoever runs it. All zeros suits an offline caller. */
struct host {
    struct event_sink events;
    struct slow_worker worker;
};

/* The latest solve of a ridge rule. Past ridge_most_frames() its first ridge is infinite. */
const struct ridge_solution *ridge_rule_solution(const struct rule *rule);

/* An error starts with the key at fault, relative to the readout. */
struct rule *rule_new(const struct rule_settings *settings, size_t features, size_t targets,
                      const struct host *host, struct error *error);
