/* Which track each array of one experiment goes to. A reload makes a new tape for the same
 * recorder. */
#pragma once

#include "daemon/record/recorder.h"

/* It continues the tracks of `previous`, if there is one, wherever the shapes allow. */
struct tape *tape_new(struct recorder *recorder, const struct experiment *experiment,
                      const struct tape *previous, struct error *error);
void tape_free(struct tape *tape);
/* Instead, for one that was never used: also removes the files that it made. */
void tape_discard(struct tape *tape);

/* Whether to go on to tape_write(): there is room, or a disk that failed. If not, it has slept. */
REALTIME bool tape_await_room(struct tape *tape, const struct block *block);
/* All of the block and its results, or none: then the frames are counted as lost. */
REALTIME void tape_write(struct tape *tape, const struct block *block, int64_t now);
/* Takes the last weights of the readouts that leave with `from`. Either tape may be NULL. */
REALTIME void tape_switch(struct tape *from, struct tape *to, uint64_t frame);
