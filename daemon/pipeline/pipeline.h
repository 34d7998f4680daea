/* The real-time path: acquisition and learning, on two threads joined by a ring of blocks, or on
 * one when the loop is closed. Everything that crosses to another thread is in this struct. */
#pragma once

#include <pthread.h>

#include "daemon/engine/summary.h"
#include "daemon/pipeline/stream_queue.h"
#include "daemon/record/track_set.h"
#include "drivers/os/clock.h"
#include "drivers/os/wakeup.h"

/* No wait is longer, so that an idle thread still shows the watchdog that it is alive. */
#define IDLE_WAIT (50 * MILLISECOND)

/* A histogram of delays, fine to 3%, that the real-time path can afford. */
#define LATENCY_STEPS 16 /* to an octave */
#define LATENCY_BINS (40 * LATENCY_STEPS)

struct latency {
    uint64_t bins[LATENCY_BINS];
    uint64_t count;
    int64_t worst;
};

REALTIME void latency_add(struct latency *latency, int64_t nanoseconds);
/* In seconds; NAN if there is nothing yet. */
double latency_quantile(const struct latency *latency, double fraction);

/* A change to the running experiment. It is prepared off the real-time path, and then travels with
 * the blocks, so that source and readouts change at one frame. */

enum order_kind {
    ORDER_RELOAD,
    ORDER_COMMAND,
    ORDER_GET_WEIGHTS,
    ORDER_SET_WEIGHTS,
    ORDER_RECORD,
};

struct order {
    enum order_kind kind;

    struct experiment *successor; /* reload */
    bool new_training;            /* reload: run.train has changed */
    struct track_set *tracks;     /* reload, record: what to record on from now; may be NULL */

    bool chosen[MAX_LANES]; /* command */
    enum readout_command command;
    uint64_t frames;

    struct weights *weights[MAX_LANES]; /* get, set: NULL leaves that lane out */

    /* The outcome. */
    uint64_t frame; /* the first under the new state of things */
    bool failed;
    struct error error;
    _Atomic bool done;
};

/* The readouts' share of the order. */
REALTIME void order_apply(const struct order *order, const struct experiment *experiment);
void order_free_weights(struct order *order);

/* A block on its way, and what travels with it. */
struct ring_slot {
    struct block *block;
    struct order *order; /* applies after the block */
    struct progress source;
    int64_t acquired;
    bool bulk; /* more is coming at once, so waking anyone for this alone would be a waste */
    bool last;
};

/* A message in a queue of events. */
struct dated_event {
    struct event event;
    uint64_t generation;
};

enum snapshot_state {
    SNAPSHOT_IDLE,
    SNAPSHOT_WANTED, /* it belongs to the learning thread */
    SNAPSHOT_READY,
};

/* The state of things between two blocks; the rest of it is in the experiment's lanes. */
struct snapshot {
    _Atomic enum snapshot_state state;
    bool with_weights;
    const struct experiment *experiment;
    struct progress progress;
    struct latency latency;
};

struct pipeline_stage {
    const struct experiment *experiment; /* as this thread sees it */
    struct queue events;
    struct wakeup *wakeup;
    _Atomic uint64_t heartbeat;
    pthread_t thread;
    struct pipeline *pipeline;
};

struct solver {
    struct fifo fifo;
    struct lane_job {
        struct lane *lane;
        struct slow_job *job;
    } jobs[8 * MAX_LANES]; /* a readout has a job or two under way at most */
    struct wakeup submitted, finished;
    _Atomic bool stopping;
    pthread_t thread;
};

/* What the learning thread asks and tells a replay. Each may be NULL. */
struct replay_hooks {
    /* Whether slow work had taken effect by this frame in the recorded run. */
    bool (*job_due)(void *context, const char *readout, uint64_t frame);
    void (*stepped)(void *context, const struct experiment *experiment, const struct block *block);
    void *context;
};

struct pipeline {
    struct experiment_host host;
    struct solver solver;
    struct replay_hooks replay;
    bool one_thread;
    int64_t start_time;

    struct pipeline_stage acquisition, learning;
    struct wakeup wakeups[2];
    struct fifo fifo;
    struct ring_slot
        *slots; /* one more than the ring holds: the spare takes what must be dropped */

    /* The learning thread's own. */
    struct track_set *tracks;
    struct progress progress;
    struct latency latency;
    bool finishing;

    /* From other threads. */
    _Atomic(struct order *) order;
    _Atomic uint64_t hold_at; /* acquisition waits before this frame */
    _Atomic bool stopping;

    /* To other threads. */
    struct wakeup monitor_wakeup, steering_wakeup;
    struct stream_queue stream;
    struct snapshot snapshot;
    _Atomic(struct source *) source;
    _Atomic uint64_t held_at; /* the latest hold that acquisition has reached */
    _Atomic bool records_trace, finished;
    bool failed;
    struct error error;
};

/* Build the first experiment with `pipeline->host`. */
struct pipeline *pipeline_new(void);
void pipeline_start(struct pipeline *pipeline, const struct experiment *experiment,
                    struct track_set *tracks);
/* For the thread that takes the snapshots, which keeps the source from being freed under it. */
void pipeline_stop(struct pipeline *pipeline);
/* Once `finished` is set. Leaves the last snapshot ready. */
void pipeline_join(struct pipeline *pipeline);
void pipeline_free(struct pipeline *pipeline);

/* For one thread only. Waits until the order is carried out; false if it failed or the run ended.
 */
bool pipeline_order(struct pipeline *pipeline, struct order *order, struct error *error);
/* Lets acquisition run up to `frame`, where it sets `held_at` and wakes the steering thread. */
void pipeline_hold_at(struct pipeline *pipeline, uint64_t frame);
void pipeline_ask_for_snapshot(struct pipeline *pipeline, bool with_weights);

/* The two threads, and what the first calls when it is the only one. */
void *acquisition_run(void *pipeline);
void *learning_run(void *pipeline);
REALTIME void learning_take(struct pipeline *pipeline, const struct ring_slot *slot);
REALTIME void learning_serve(struct pipeline *pipeline);
REALTIME void learning_snapshot(struct pipeline *pipeline);
