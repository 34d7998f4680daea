/* Cuts a raw trace into frames of states, which end before the next input shows. Frames are
 * numbered from 0 at the first lock. How the samples are chunked changes no bit of them. */
#pragma once

#include "core/event.h"
#include "core/framing/drive.h"
#include "core/framing/samples.h"

#define MAX_NODE_PARTS 32
#define SHORT_BURST 64 /* frames; fewer do not show their own timing */

struct framer_settings {
    double sample_rate; /* nominal: at least one sample a node */
    bool live;          /* samples are lost if it thinks for long, so it searches in small pieces */
    bool prompt;        /* a closed loop: frames are never held back */
    bool own_drive;     /* the daemon plays it, so it starts just after the capture does */
    bool endless;       /* flagged frames go on while it has no lock, so that the run can end */
    bool placed;        /* every segment is, as in struct samples */

    size_t channels, parts; /* photodiodes, and states for each node of each */
    bool layer; /* one more trace is an analogue layer's output, read at each frame's last node */
    bool marker;
    double start;     /* the sample of each segment at which the drive begins, or NAN */
    bool start_known; /* that is no user's word, so a trace that ignores the drive is a fault */
    bool trusting;    /* the user vouches for frames that do not show their inputs */
    uint64_t washout; /* as for repeats_new() */
};

struct framer_status {
    bool ever_locked, locked, inverted;
    double latency; /* seconds from the marker, or the first sample, to the drive's start; or NAN */
    double ppm;     /* by which the ADC's clock is fast */
    double correlation;
    double clipping, clipped_samples; /* shares of recent frames, and of their samples */
    double consistency, repeats;      /* as in repeats.h; NAN without repeats */
    bool refused;                     /* for good: framer_explain() says what is wrong */
    uint64_t lost_samples;            /* that only the signal showed */
    uint64_t samples;                 /* taken in so far, and known to be lost */
};

enum framer_result {
    FRAMER_BLOCK_DONE, /* it is full, or the next frame does not follow on */
    FRAMER_HUNGRY,
    FRAMER_FINISHED, /* the samples or the task have ended */
};

struct framer;

/* `task` fills the frames and `scout` is searched; they give the same frames, and may be the same
 * object. Both stay the caller's. */
struct framer *framer_new(const struct framer_settings *settings, const struct drive *drive,
                          struct task *task, struct task *scout);
void framer_free(struct framer *framer);

/* Adds frames to `block` until it has `limit`. It sets block->first along with the first.
 * Before the first lock, a block may have a trace but no frames. */
REALTIME enum framer_result framer_cut(struct framer *framer, struct block *block, size_t limit,
                                       const struct event_sink *events);

/* Once it is hungry, call one of these two. The values must stay until it is hungry again. */
REALTIME void framer_feed(struct framer *framer, const struct samples *samples);
REALTIME void framer_finish(struct framer *framer);
/* About how many samples it needs to make so many more frames, or for its next search. */
REALTIME size_t framer_appetite(const struct framer *framer, size_t frames);

/* Carries on with the tasks and the mask of `successor`, which has the same nodes and rates, and
 * lets go of the values last fed. The bench may have changed, so it learns its response afresh.
 * With `stale`, that is the flag of all frames for which it already has the samples. */
REALTIME void framer_follow(struct framer *framer, struct framer *successor, bool stale);

REALTIME struct framer_status framer_status(const struct framer *framer);
/* The task's frame for a frame of the latest block. */
REALTIME uint64_t framer_position(const struct framer *framer, uint64_t frame);
/* Cuts the nodes as these weights expect, from now on, if the trace shows how. */
REALTIME void framer_adopt(struct framer *framer, const struct node_cut *cut);
/* As in struct node_cut. */
uint64_t framer_mask(const struct framer *framer);
/* Why it has no lock, and what to do about it. */
REALTIME void framer_explain(const struct framer *framer, char *text, size_t size);
size_t framer_max_samples_per_frame(const struct framer *framer);
