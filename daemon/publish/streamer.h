/* The stream socket: the stream's chunks, as binary messages. */
#pragma once

#include "daemon/pipeline/stream_queue.h"
#include "daemon/publish/publisher.h"

struct streamer *streamer_open(void *context, const struct experiment *experiment,
                               struct stream_queue *stream, struct error *error);
void streamer_close(struct streamer *streamer);
void *streamer_socket(const struct streamer *streamer);

/* Takes in the subscriptions, and tells the queue and the experiment's lanes what to copy. */
void streamer_update(struct streamer *streamer, const struct experiment *experiment);
/* Sends what is queued, or some of it. True if streamer_update() is due. */
bool streamer_drain(struct streamer *streamer);
/* Messages that were wanted but reached nobody. */
uint64_t streamer_dropped(const struct streamer *streamer);
