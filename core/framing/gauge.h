/* What the framer measures a trace with. A frame's response is mostly mask[i] * u, so one weighted
 * sum of its nodes is a reading of u, to be held against the task's. */
#pragma once

#include "core/framing/aperture.h"
#include "core/framing/drive.h"

/* The latest inputs, newest first. */
#define HISTORY 4

struct gauge {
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
void gauge_init(struct gauge *gauge, const struct drive *drive, struct task *task,
                double samples_per_node);
/* Gives it a store for so many samples. */
void gauge_make_room(struct gauge *gauge, size_t capacity);
void gauge_release(struct gauge *gauge);
/* Takes the task and the mask of `from`, which has as many nodes and inputs. */
REALTIME void gauge_follow(struct gauge *gauge, const struct gauge *from);

/* The followed input, from frame `first`; 0 where the task has none. */
REALTIME void gauge_inputs(struct gauge *gauge, int64_t first, size_t count, float *out);

/* The probe's reading of a frame, with each node averaged over `aperture` moved by `offset` nodes.
 */
REALTIME static inline float gauge_read(struct gauge *gauge, const struct aperture *aperture,
                                        const struct timing *timing, double offset)
{
    return aperture_apply(aperture, &gauge->store, timing, offset, gauge->probed, gauge->probe,
                          gauge->row);
}

/* The probe's readings of whole nodes, for `count` frames from `first`. */
REALTIME void gauge_read_frames(struct gauge *gauge, const struct timing *first, size_t count,
                                float *readings);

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
