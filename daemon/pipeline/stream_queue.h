/* Copies the arrays that someone wants out of the real-time path, for the stream socket. */
#pragma once

#include "daemon/engine/experiment.h"
#include "daemon/sync/fifo.h"

#define MAX_CHUNK_BYTES (128 << 10)

/* Strongest first. Nothing is lost before the publisher has had its first look, since zero means
 * all. */
enum demand {
    DEMAND_ALL,
    DEMAND_PREVIEW,
    DEMAND_NONE,
};

/* A message in the stream's queue; the packed rows follow it. */
struct chunk {
    struct array_view view;
    char readout[NAME_SIZE];
    uint64_t generation;
    bool preview; /* it is among the few for the preview topics */
};

struct stream_queue {
    struct queue queue;
    _Atomic uint8_t demand[ARRAY_KINDS];
    int64_t preview_from;
    size_t preview_frames; /* since then */
};

/* Whether it queued anything. What does not fit is counted in queue.refused. */
REALTIME bool stream_queue_add(struct stream_queue *stream, const struct experiment *experiment,
                               const struct block *block, int64_t now);

REALTIME static inline bool stream_queue_wants_trace(const struct stream_queue *stream)
{
    return stream->demand[ARRAY_SAMPLES] != DEMAND_NONE ||
           stream->demand[ARRAY_TIMING] != DEMAND_NONE;
}
