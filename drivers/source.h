/* Where frames come from: a simulation, an instrument, a file or another program. */
#pragma once

#include "config/config.h"
#include "core/event.h"
#include "core/framing/samples.h"
#include "core/tasks/forecast.h"
#include "core/tasks/task.h"

enum source_result {
    SOURCE_MORE,   /* perhaps with nothing in it: a source returns at least every second or so */
    SOURCE_END,    /* with nothing in it */
    SOURCE_FAILED, /* for good; a fault that may pass is an event */
};

/* What the metrics say of a source. Only the thread that reads the source touches it. */
struct source_status {
    bool waiting; /* for the instrument: disconnected or silent */
    uint64_t lost_samples, underruns, reconnects;
    uint64_t malformed; /* messages of a stream, or blank lines among data, that were passed over */
    struct forecast forecast;
    uint64_t calls, failed_calls; /* to a bench's program: answered well, and not */
    char error[256];              /* why the latest of those failed */

    int64_t task_offset; /* the task's frame, less the run's */

    bool framed; /* the rest is the framer's */
    bool locked, inverted;
    double latency; /* seconds from drive to response, as far as it can be known; else NAN */
    double ppm, correlation, clipping, clipped_samples;
    double consistency, repeats; /* of frames that were averaged; 0 or NAN without any */
};

/* The outputs of the readout named by `feedback.readout`, for the block that was just read. */
struct response {
    uint64_t first;
    size_t count, columns;
    const float *outputs; /* NAN where there is none */
    bool learning;        /* the readout is still in washout or training */
    bool diverged;
    bool unlocked; /* the frames' numbers are a guess; source_respond() sets it */
};

struct feedback;
struct source;

/* All but `configure`, `interrupt` and `close` are called by the one thread that reads the source.
 */
struct source_ops {
    /* Fills at most `limit` frames and sets block->count. block->first arrives as the next frame
     * number; after a loss, move it on. source_read() then sets FRAME_GAP. */
    enum source_result (*read)(struct source *source, struct block *block, size_t limit,
                               struct error *error);
    /* Instead of `read`, when the configuration has a drive: about `wanted` samples for the framer,
     * which stay valid until the next call. */
    enum source_result (*read_samples)(struct source *source, struct samples *samples,
                                       size_t wanted, struct error *error);
    /* Optional, for a closed loop. */
    void (*respond)(struct source *source, const struct response *response);
    /* Optional, on the steering thread: the one way to change hardware during a run. It makes the
     * bench follow this source's configuration, and may take long. A successor gets it just before
     * `take_over`. If either fails, the running source gets it, while it is being read. Frames in
     * between must be flagged as stale. */
    bool (*configure)(struct source *source, struct error *error);
    /* Optional. A reload has built `source` to follow `old`, which is of the same kind and shape:
     * take what should carry on (the reservoir's state, the open file, the connection), without
     * locking, allocating or freeing. After false, `old` goes on; after true, it is only closed. */
    bool (*take_over)(struct source *source, struct source *old, struct error *error);
    /* Optional, from another thread: the run is ending, so make `read` return soon, and for good.
     */
    void (*interrupt)(struct source *source);
    /* Leaves any hardware safe, and frees the source but not its task. */
    void (*close)(struct source *source);
    /* Optional, before the first read: exactly so many frames will be read, offline. The source may
     * then compute them at once, and point block->states at its own memory. */
    void (*expect)(struct source *source, uint64_t frames);
    /* With a framer, before the first read: cut the nodes as loaded weights expect, and keep to it.
     */
    void (*adopt_cut)(struct source *source, const struct node_cut *cut);
    /* Optional, with `read_samples` and shape.layer: fills block->measured, for frames that begin
     * at the task's frame `first`. Without it, the output is a trace after the last photodiode. */
    void (*read_measured)(struct source *source, uint64_t first, struct block *block);
};

/* A driver embeds this in its own struct. */
struct source {
    const struct source_ops *ops;
    struct frame_shape shape;
    bool live;                /* it has a clock of its own and cannot wait */
    bool closed_loop;         /* it wants `respond` after every block, before the next `read` */
    double frame_rate;        /* nominal, of a live source; 0 if unknown */
    double sample_rate;       /* nominal, of one with `read_samples` */
    bool placed;              /* it plays the drive, and its segments say what they hold */
    double start;             /* if so, or if simulated: where source.start is when left out */
    bool outdates;            /* after `take_over`, what its predecessor measured is stale */
    size_t samples_per_frame; /* at most; not 0 if it can fill block->trace */
    struct task *task;        /* NULL if the data brings its own targets; source_close() frees it */
    uint64_t length;          /* frames that its data has, lost ones included; 0 if unknown */
    size_t lookahead;         /* frames that it takes from the task beyond those it has delivered */
    struct feedback *feedback; /* the same object as `task`, if outputs come back as inputs */
    uint64_t mask;             /* as in struct node_cut */
    const struct delay_statistics *delays; /* of a simulated network, or NULL */
    float trace_level;  /* with shape.levelled: what `read_samples` has taken off, for good */
    struct source *raw; /* the source that its framer reads, or NULL */
    /* With shape.layer, during a read: for the layer, one in [-1, 1] a node; NULL parks them. */
    const float *weights;
    struct event_sink events;
    struct source_status status;
    struct error failure; /* of the run, for `close` to pass on; see source_note_failure() */
    uint64_t next_frame;  /* kept by source_read() */
    int64_t acquired_ns;  /* CLOCK_MONOTONIC when the latest data arrived; 0 if it cannot say */
};

struct source_request {
    const struct config *config; /* outlives the source */
    struct event_sink events;    /* for the thread that reads the source; not for use in `open` */
    /* On a reload, the running source. Another thread is reading it, so look only at what is fixed,
     * and leave devices, sockets and files alone until `configure` or `take_over`. */
    struct source *predecessor;
    bool check_only; /* it will never be read: touch no instrument, socket or standard input */
};

/* What a source is, known before it is opened. Nothing else asks for `source.kind`. A trait that a
 * driver leaves out is the cautious one: a measurement that comes once and never ends. */
struct source_traits {
    bool simulated;      /* computed from the seeds, so another seed gives fresh data */
    bool repeatable;     /* opening it again gives the same frames */
    bool finite;         /* its data ends by itself */
    bool piped;          /* opening it waits for another program's first rows */
    bool recorded;       /* a recording, which has been through any framer and feedback */
    bool raw;            /* it yields samples for the framer */
    bool plays_task;     /* no other instrument does, so it can be given any */
    bool takes_feedback; /* an output can go back into it */
    bool hardware;       /* it holds an instrument, which takes settings and must be left safe */
    bool on_call;        /* it measures only what it is asked for, and stops at run.frames */
};

struct source_traits source_traits(const struct config *config);

struct source *source_open(const struct source_request *request, struct error *error);
void source_close(struct source *source);
bool source_configure(struct source *source, struct error *error);

/* The driver's own source, behind any framer. */
static inline struct source *source_driver(struct source *source)
{
    return source->raw ?: source;
}

/* Before it is closed, so that a program at the other end learns why the run failed. */
static inline void source_note_failure(struct source *source, const struct error *error)
{
    source_driver(source)->failure = *error;
}

REALTIME enum source_result source_read(struct source *source, struct block *block, size_t limit,
                                        struct error *error);
REALTIME void source_respond(struct source *source, const struct response *response);
REALTIME bool source_take_over(struct source *source, struct source *old, struct error *error);
void source_interrupt(struct source *source);
