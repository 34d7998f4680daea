/* A configuration brought to life: its source and its readouts, with no threads. The daemon runs
 * these pieces on its pipeline; offline commands run them with experiment_run(). */
#pragma once

#include "drivers/source.h"
#include "proto/arrays.h"

/* The user's readouts, and the baseline. */
#define MAX_LANES (MAX_READOUTS + 1)

struct lane;

/* How the pieces reach whoever runs them. All zeros suits an offline run. */
struct experiment_host {
    struct event_sink source_events, readout_events;
    /* Its context is the lane, which points back to this host. */
    struct slow_worker worker;
    void *context;
    bool check_only;
};

/* A readout under its name. Experiments share the lanes that a reload leaves alone. */
struct lane {
    char name[NAME_SIZE];
    bool baseline;
    uint64_t mask; /* of the source that it was built for */
    /* If it resumed from a finished training: the frames that it ignores instead of training on
     * them. Otherwise COUNT_UNSET. */
    uint64_t skip;
    struct readout *readout;
    struct readout_plan {
        struct readout_settings settings;
        struct frame_shape shape;
        struct schedule schedule;
        size_t block_frames;
    } plan;                        /* what it was built from; of use only until it runs */
    struct weights *first_weights; /* those that it was given before its first frame, or NULL */
    const struct experiment_host *host;
    const struct readout_result *result; /* of the latest block */

    float *latest; /* the latest frame's outputs, then its targets */

    /* Filled by lane_look(), for another thread to read. */
    struct readout_report *report;
    struct weights *weights;
    float *seen; /* a copy of `latest` */

    _Atomic uint8_t demand[ARRAY_KINDS]; /* the stream's: enum demand */
    _Atomic unsigned jobs;               /* slow work still using the readout */
};

/* Fixed once built: a reload builds a successor. */
struct experiment {
    struct config *config;
    uint64_t generation; /* from 1 */
    const struct experiment_host *host;
    size_t block_frames;
    uint64_t end; /* run.frames, or what a fit settles on */
    struct source_traits traits;
    struct frame_shape shape; /* as the readouts see it; these two outlast the source */
    uint64_t task_length;
    struct frame_hash *hash; /* of frames that come only once, or NULL; successors share it */

    struct source *source;
    struct source_owner *source_owner;

    struct lane *lanes[MAX_LANES]; /* in the order of config->readouts, then any baseline */
    size_t lane_count;
    size_t feedback_lane;
};

struct progress {
    uint64_t frames; /* lost ones included, so also the number of the next frame */
    uint64_t dropped_frames;
    uint64_t redraws;
    double seconds;
    struct source_status source;
};

REALTIME static inline void progress_count(struct progress *progress, const struct block *block)
{
    progress->dropped_frames += block->first - progress->frames;
    progress->frames = block->first + block->count;
}

REALTIME static inline void progress_note_source(struct progress *progress,
                                                 const struct source *source)
{
    progress->source = source->status;
    progress->redraws = source->task ? source->task->redraws : 0;
}

/* What a successor builds anew; it shares the rest. */
struct rebuild {
    bool source;
    bool readouts[MAX_READOUTS]; /* by index in the new configuration; new names need no mark */
};

struct experiment *experiment_new(const struct config *config, const struct experiment_host *host,
                                  struct error *error);
/* The same in two steps, for a fit, which settles its schedule in between. */
struct experiment *experiment_open(const struct config *config, const struct experiment_host *host,
                                   struct error *error);
bool experiment_add_readout(struct experiment *experiment, const char *name,
                            const struct readout_settings *settings,
                            const struct schedule *schedule, struct error *error);
/* Touches nothing that is running. */
struct experiment *experiment_successor(const struct experiment *old, const struct config *config,
                                        const struct rebuild *rebuild, struct error *error);
/* Early, when only the readouts are still needed. */
void experiment_close_source(struct experiment *experiment);
void experiment_free(struct experiment *experiment);

/* The configuration's, with training up to the user's own test data, if there is any. */
REALTIME struct schedule experiment_schedule(const struct experiment *experiment);

/* One of the user's readouts, or NULL. */
struct lane *experiment_lane(const struct experiment *experiment, const char *name);

/* Whether the weights suit the lane, and the mask by which its states are cut. */
bool lane_accepts(const struct lane *lane, const struct weights *weights, struct error *error);
/* For the thread that reads the source: it cuts the nodes as these weights expect. */
REALTIME void experiment_adopt_cut(const struct experiment *experiment,
                                   const struct weights *weights);
/* For a lane that is not running yet. It takes over `weights`; NULL is a failure to get them. */
bool lane_start_from(struct lane *lane, struct weights *weights, struct error *error);

/* Reads a block of at most `limit` frames, and ends the source at run.frames. */
REALTIME enum source_result experiment_read(const struct experiment *experiment,
                                            struct block *block, size_t limit, struct error *error);
/* The whole of learning, as a plain function of a block. It also closes any loop. */
REALTIME void experiment_step(const struct experiment *experiment, const struct block *block);
/* Hands the live settings to the lanes that a successor shares. */
REALTIME void experiment_tune(const struct experiment *experiment);
REALTIME void experiment_finish(const struct experiment *experiment);
REALTIME void lane_look(struct lane *lane, bool with_weights);

/* The rest work on the calling thread, unpaced and unpublished. `stop` may be NULL; once it is
 * true, they fail. */

/* Hands each block that has frames to `take`, until that is false (SOURCE_MORE) or they end. */
enum source_result experiment_drain(const struct experiment *experiment,
                                    bool (*take)(void *context, const struct block *block),
                                    void *context, const _Atomic bool *stop,
                                    struct progress *progress, struct error *error);
/* Steps through the frames that are left, and finishes. */
bool experiment_run_out(const struct experiment *experiment, const _Atomic bool *stop,
                        struct progress *progress, struct error *error);
/* Gives the summary that `reservoird --json` prints. */
json_t *experiment_run(const struct config *config, const _Atomic bool *stop, struct error *error);
/* Of a run on this configuration, lost ones included: COUNT_UNSET if it has no end. It reads
 * through a source that is `finite`, which must be `repeatable` too. */
bool experiment_count_frames(const struct config *config, uint64_t *frames, struct error *error);
