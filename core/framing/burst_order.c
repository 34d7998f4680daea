/* Which burst an anchor opens, where the trace is too short to tell. */
#include "core/framing/framer_state.h"

#define PUNCTUAL_BURSTS 2 /* in a row, before it takes rests of any length to be as written */

/* A short burst cannot say which it is, so one anchor that is missed would shift all later targets.
 * But if the bursts keep the times at which they were written, the time tells. */
void lock_allow_for_missed_anchors(struct framer *framer)
{
    struct lock *lock = &framer->lock;
    const struct drive *drive = &framer->drive;
    struct timing *found = &lock->anchor.timing;
    const struct timing last = lock->last_anchor;
    lock->last_anchor = *found;
    if (!has_bursts(framer) || framer->settings.placed)
        return;
    if (last.nodes == 0 || framer->repeats) {
        lock->may_have_missed |= lock->all_plays > 0;
        return;
    }
    const struct burst before =
        burst_of_position(framer, last.position + (int64_t)drive->sync_frames);
    const double elapsed = timing_since(found, last.whole) / timing_frame(found);
    const uint64_t time = before.first + before.index * (drive->sync_frames + drive->rest) +
                          (uint64_t)llrint(elapsed);
    const struct play play = drive_play_at(drive, time);
    const int64_t missed = (int64_t)play.burst.first - lock_burst_due(framer);
    /* A rest as long as a burst looks like one that was missed, so it shows no punctuality. */
    const bool on_time = play.start == time &&
                         (missed <= 0 || !drive->any_rest || lock->punctual >= PUNCTUAL_BURSTS);
    lock->punctual = on_time ? lock->punctual + 1 : 0;
    if (!on_time || missed <= 0) {
        const uint64_t both = before.frames + lock_burst_frames(framer) + 2 * drive->sync_frames;
        lock->may_have_missed |= elapsed + 1 > (double)both && (missed > 0 || !lock->punctual);
        return;
    }
    lock->burst = (int64_t)burst_holding(&drive->bursts, play.burst.first - 1).first;
    lock->plays = 1;
    lock->last_anchor.position = found->position += missed;
}

/* Where the time does not tell which short burst is which, only their number vouches for them. */
void lock_count_bursts(struct framer *framer)
{
    const struct drive *drive = &framer->drive;
    const bool unproven = has_bursts(framer) && !framer->settings.placed && cuts_on_trust(framer) &&
                          (framer->lock.may_have_missed || drive->bursts.trials);
    if (!unproven || !framer->status.ever_locked || drive->frames == COUNT_UNSET)
        return;
    if ((uint64_t)lock_burst_due(framer) < drive->frames)
        lock_refuse(framer, FAULT_FEW_BURSTS);
}
