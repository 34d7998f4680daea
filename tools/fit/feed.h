/* A source's frames for one pass of offline work: their flags are final, and their number can be
 * asked for in advance. */
#pragma once

#include "core/reservoirs/network.h"
#include "drivers/source.h"

struct feed;

/* A thread may have one open at a time. `stop` may be NULL. */
struct feed *feed_open(const struct config *config, struct event_sink events,
                       const _Atomic bool *stop, struct error *error);
void feed_close(struct feed *feed);

const struct frame_shape *feed_shape(const struct feed *feed);
/* NULL unless the source is an `esn` or a `ddn`. */
const struct network *feed_network(const struct feed *feed);
uint64_t feed_redraws(const struct feed *feed);
bool source_is_simulated(const struct source_config *source);

/* Whether the frames end by themselves. */
bool feed_ends(const struct feed *feed);
/* Lowers `length`, which may be COUNT_UNSET, to the number of frames that there are, lost ones
 * included. Call it before reading. */
bool feed_measure(struct feed *feed, uint64_t *length, struct error *error);

/* The next of the frames before `end`, which is the same at every call and may be COUNT_UNSET.
 * Frames count from the source's first. The block is valid until the next call. */
enum source_result feed_read(struct feed *feed, uint64_t end, const struct block **block,
                             struct error *error);
