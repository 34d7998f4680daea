/* What the framer measures a trace with. A frame's response is mostly mask[i] * u, so one weighted
 * sum of its nodes is a reading of u, to be held against the task's. */
#pragma once

#include "core/framing/drive.h"
#include "core/framing/framing_simd.h"
#include "core/framing/store.h"

/* The latest inputs, newest first. */
#define HISTORY 4

struct demodulator {
    struct store store;
    struct aperture whole_node;
    size_t nodes;
    double nominal; /* samples a node */

    struct task *task;
    size_t input; /* the one that is followed, of several */
    bool smooth;  /* it changes little from frame to frame */
    float *mask;  /* its mask, less the mean */
    float mask_mean;
    float *probe; /* like the mask, but blind to an offset and to the mask shifted by a few nodes:
                     that is, to slow electronics and to the loop's first echoes */

    size_t probed; /* of a long frame it reads only so many nodes, and is 0 beyond */

    float *row, *inputs, *targets; /* scratch */
    uint8_t *flags;
};

/* The task stays the caller's. */
void demodulator_init(struct demodulator *demod, const struct drive *drive, struct task *task,
                      double samples_per_node);
/* Gives it a store for so many samples. */
void demodulator_make_room(struct demodulator *demod, size_t capacity);
void demodulator_release(struct demodulator *demod);
/* Takes the task and the mask of `from`, which has as many nodes and inputs. */
REALTIME void demodulator_follow(struct demodulator *demod, const struct demodulator *from);

/* The followed input, from frame `first`; 0 where the task has none. */
REALTIME void demodulator_inputs(struct demodulator *demod, int64_t first, size_t count,
                                 float *out);

/* The probe's reading of a frame, with each node averaged over `aperture` moved by `offset` nodes.
 */
REALTIME static inline float demodulator_read(struct demodulator *demod,
                                              const struct aperture *aperture,
                                              const struct timing *timing, double offset)
{
    return aperture_apply(aperture, &demod->store, timing, offset, demod->probed, demod->probe,
                          demod->row);
}

/* The probe's readings of whole nodes, for `count` frames from `first`. */
REALTIME void demodulator_read_frames(struct demodulator *demod, const struct timing *first,
                                      size_t count, float *readings);

/* Makes `value` the newest of a history. */
static inline void history_push(float history[HISTORY], float value)
{
    for (size_t i = HISTORY - 1; i > 0; i--)
        history[i] = history[i - 1];
    history[0] = value;
}

/* The history of the frame whose input is *newest, in an array that runs forwards. */
static inline void history_load(float history[HISTORY], const float *newest)
{
    for (size_t i = 0; i < HISTORY; i++)
        history[i] = *(newest - i);
}

/* Least squares on a handful of terms, small enough for the real-time path. */

#define MAX_UNKNOWNS 32

/* From this memory on, a series is smooth: other stretches of it may be much like any one. */
#define SMOOTH_MEMORY 0.475

REALTIME double mean_of(const float *values, size_t count);
/* The correlation of each value with the one before, or 0 if that is negative. */
REALTIME double memory_of(const float *values, size_t count);

/* Sums of products. The first terms explain the last. */
struct product_sums {
    double sums[MOMENT_TERMS][MOMENT_TERMS];
};

/* Fits term `target` to the first `terms`, and returns the sum of squares that is left. */
REALTIME double moments_fit(const struct product_sums *moments, size_t terms, size_t target,
                            double *model);

/* Solves (gram + ridge diag(gram)) x = b in the place of b. An unknown that nothing bears on is 0.
 */
REALTIME void solve_normal_equations(const double *gram, size_t stride, size_t unknowns,
                                     double ridge, double *b);
