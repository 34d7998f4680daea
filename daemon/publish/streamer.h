/* The stream socket: the tap's chunks, as binary messages. */
#pragma once

#include "daemon/pipeline/tap.h"
#include "daemon/publish/publisher.h"

struct streamer *streamer_open(void *context, const struct experiment *experiment, struct tap *tap,
                               struct error *error);
void streamer_close(struct streamer *streamer);
void *streamer_socket(const struct streamer *streamer);

/* Takes in the subscriptions, and tells the tap and the experiment's lanes what to copy. */
void streamer_update(struct streamer *streamer, const struct experiment *experiment);
/* Sends what is queued, or some of it. True if streamer_update() is due. */
bool streamer_drain(struct streamer *streamer);
/* Messages that were wanted but reached nobody. */
uint64_t streamer_dropped(const struct streamer *streamer);
