/* The waveform that carries a task's input into a delay loop. Each frame holds, node after node,
 *
 *   level[i] = clamp(offset + scale * mask[i] * u)
 *
 * summed over the inputs if there are several. It is played as [sync pattern, burst, rest], again
 * and again, where each part but the burst may be missing. A drive has no state: any thread may use
 * it. */
#pragma once

#include "core/framing/bursts.h"
#include "core/reservoirs/optoelectronic.h"

#define SYNC_NODES \
    2048 /* a direct path with 4% of the trace's power then stands out by 9 sigma \
          */
/* Frames between a task's trials, in which a feedback of 0.9 falls to a thirtieth. Trials are often
 * sorted by class, so what is left of one would tell the label of the next. */
#define TRIAL_REST 32
#define MAX_SAMPLES_PER_NODE 10000
#define MAX_FRAME_SAMPLES 1000000 /* of the DAC, and of the ADC */

enum mask_kind {
    MASK_UNIFORM,
    MASK_BINARY,
    MASK_NONE,
};

struct drive_settings {
    uint64_t nodes;
    double rate;               /* the DAC's, in samples a second */
    uint64_t samples_per_node; /* the DAC's */
    enum mask_kind mask;
    double scale; /* NAN: the task's whole range just fits in [-clamp, clamp] */
    double clamp, offset;
    bool sync;
    uint64_t burst, rest; /* frames, or COUNT_UNSET */
    uint64_t repeats;
};

struct drive {
    size_t nodes, inputs, samples_per_node;
    double rate, scale;
    float clamp, offset;
    float *mask, *weights; /* [inputs][nodes]; the second is scale * mask */
    float *twin;   /* the mask that is most easily taken for it: its signs, or what they are of */
    uint64_t hash; /* of the mask */

    uint64_t frames; /* of the task, in all, or COUNT_UNSET */
    struct bursts bursts;
    uint64_t rest; /* the frames that are played after each burst */
    bool any_rest; /* whoever plays it may wait for longer */
    uint64_t repeats;
    size_t sync_frames;
    float sync_levels[4];
};

/* `mask` is [task->inputs][nodes], or NULL to draw one from `seed`. It does not keep the task. */
struct drive *drive_new(const struct drive_settings *settings, const struct task *task,
                        uint64_t frames, uint64_t seed, const float *mask);
void drive_free(struct drive *drive);

/* `inputs` is [frames][drive->inputs], as from task_fill(). One that is not finite gives 0.
 * It writes one level a node. */
REALTIME void drive_levels(const struct drive *drive, const float *inputs, size_t frames,
                           float *levels);

/* Which of the four levels each node of the sync pattern has. Each mask has its own pattern, so
 * finding it proves the mask. */
REALTIME void drive_sync_symbols(const struct drive *drive, uint64_t first, size_t count,
                                 uint32_t *symbols);

/* The frames of time that the whole drive takes, with its patterns and rests; or COUNT_UNSET. */
uint64_t drive_duration(const struct drive *drive);

/* One playing of a burst, with its pattern and its rest. Without bursts it never ends. */
struct play {
    struct burst burst;
    uint64_t start, duration; /* in frames of time */
};

REALTIME struct play drive_play_at(const struct drive *drive, uint64_t time);
/* Writes the DAC's samples from frame `time` on, for up to block->capacity frames, and returns for
 * how many. `block` gets those that are the task's: all or none. */
REALTIME size_t drive_play(const struct drive *drive, struct task *task, uint64_t time,
                           size_t frames, struct block *block, float *samples);

static inline bool drive_has_bursts(const struct drive *drive)
{
    return drive->bursts.longest != COUNT_UNSET;
}

static inline size_t drive_samples_per_frame(const struct drive *drive)
{
    return drive->nodes * drive->samples_per_node;
}

static inline struct dac_format drive_dac_format(const struct drive *drive)
{
    return (struct dac_format){drive->nodes, drive->samples_per_node, drive->rate, drive->scale};
}

static inline double drive_node_rate(const struct drive *drive)
{
    return drive->rate / (double)drive->samples_per_node;
}

static inline double drive_frame_rate(const struct drive *drive)
{
    return drive_node_rate(drive) / (double)drive->nodes;
}
