/* Which track each array of one experiment goes to. A reload makes a new set for the same
 * recorder. */
#pragma once

#include "daemon/record/recorder.h"

/* It continues the tracks of `previous`, if there is one, wherever the shapes allow. */
struct track_set *track_set_new(struct recorder *recorder, const struct experiment *experiment,
                                const struct track_set *previous, struct error *error);
void track_set_free(struct track_set *set);
/* Instead, for one that was never used: also removes the files that it made. */
void track_set_discard(struct track_set *set);

/* Whether to go on to track_set_write(): there is room, or a disk that failed. If not, it has
 * slept. */
REALTIME bool track_set_await_room(struct track_set *set, const struct block *block);
/* All of the block and its results, or none: then the frames are counted as lost. */
REALTIME void track_set_write(struct track_set *set, const struct block *block, int64_t now);
/* Takes the last weights of the readouts that leave with `from`. Either set may be NULL. */
REALTIME void track_set_switch(struct track_set *from, struct track_set *to, uint64_t frame);
