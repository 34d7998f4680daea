/* Watches frames whose timing the trace does not show, so that only an anchor places them. */
#include <stdlib.h>

#include "core/framing/framer_state.h"

#define RUN_UP 1024 /* frames that show what a last, short burst should look like */

void trust_init(struct framer *framer, const struct drive *drive)
{
    struct trust *trust = &framer->trust;
    const struct framer_settings *settings = &framer->settings;
    const struct task *task = framer->task;
    trust->from = INT64_MAX;
    /* A closed loop's states do tell its next input, and no label is an input to come. */
    if (!settings->prompt && !task->classes && task->inputs == 1 && !framer->demod.smooth)
        trust->leak = leak_monitor_new(&framer->demod);
    if (settings->prompt || settings->start_known || settings->trusting)
        return;
    if (has_bursts(framer))
        trust->stretch = stretch_monitor_new(drive, task);
    const bool ordered = settings->placed || !has_bursts(framer);
    /* A burst too many shifts only the first play of each later one, and one too few the last. */
    for (size_t i = 0; i < (!ordered && drive->repeats > 1 ? 2 : 1); i++)
        trust->plays[i] = recogniser_new(drive, task, ordered);
    /* Another burst of a smooth input is alike enough to be tracked. */
    if (!ordered && framer->demod.smooth)
        trust->from = 0;
    else if (!ordered && drive->frames != COUNT_UNSET &&
             drive->frames - burst_holding(&drive->bursts, drive->frames - 1).first < SHORT_BURST)
        trust->from = (int64_t)drive->frames - RUN_UP;
}

void trust_release(struct trust *trust)
{
    free(trust->leak);
    free(trust->stretch);
    free(trust->plays[0]);
    free(trust->plays[1]);
}

void trust_follow(struct trust *trust, struct trust *successor)
{
    for (size_t i = 0; i < LENGTH_OF(trust->plays); i++) {
        struct recogniser *before = trust->plays[i];
        trust->plays[i] = successor->plays[i];
        successor->plays[i] = before;
        if (before && trust->plays[i])
            recogniser_follow(trust->plays[i], before);
    }
    trust->from = successor->from;
    struct stretch_monitor *stretch = trust->stretch;
    trust->stretch = successor->stretch;
    successor->stretch = stretch;
}

/* Where the tracker has proven the earlier bursts, a bench may hide its input from this check. */
static void heed(struct framer *framer, const struct recogniser *recogniser,
                 enum recognition verdict)
{
    if (verdict == RECOGNISED || framer->status.refused ||
        (verdict == UNPROVEN && !cuts_on_trust(framer) && !framer->demod.smooth))
        return;
    framer->trust.doubts_from = recogniser_doubts_from(recogniser);
    lock_refuse(framer, verdict == UNPROVEN ? FAULT_UNPROVEN : FAULT_UNRECOGNISED);
}

void trust_finish(struct framer *framer)
{
    if (framer->trust.stretch && stretch_shows(framer->trust.stretch))
        lock_refuse(framer, FAULT_STRETCHED);
    struct recogniser **plays = framer->trust.plays;
    for (size_t i = 0; i < LENGTH_OF(framer->trust.plays) && plays[i]; i++)
        heed(framer, plays[i], recogniser_finish(plays[i]));
}

void trust_check(struct framer *framer, size_t row, float input)
{
    const struct trust *trust = &framer->trust;
    const struct block *queue = framer->slicer.queue;
    const int64_t position = framer->slicer.timing.position;
    const uint8_t flags = queue->flags[row];
    const float *last_part =
        queue->states + row * queue->stride + (framer->settings.parts - 1) * framer->demod.nodes;
    const bool last_play = !has_bursts(framer) || framer->lock.plays >= framer->drive.repeats;
    const bool usable = !(flags & (FRAME_INVALID | FRAME_UNLOCKED));
    /* Nothing else shows that an anchor is late, or that the clock has run ahead of it. */
    if (usable && trust->leak && cuts_on_trust(framer) &&
        leak_monitor_add(trust->leak, position, flags & FRAME_TRIAL, input, last_part))
        lock_refuse(framer, FAULT_LEAK);
    if (usable && trust->stretch && cuts_on_trust(framer)) {
        const struct burst burst = burst_of_position(framer, position);
        if (stretch_monitor_add(trust->stretch, burst.index, (uint64_t)position - burst.first,
                                input, last_part))
            lock_refuse(framer, FAULT_STRETCHED);
    }
    for (size_t i = 0; usable && !(flags & FRAME_STALE) && i <= last_play && trust->plays[i]; i++)
        heed(framer, trust->plays[i],
             recogniser_add(trust->plays[i], position, flags & FRAME_TRIAL,
                            queue->inputs + row * queue->shape.inputs, last_part));
    if (last_play && ((uint64_t)position + 1 == framer->drive.frames ||
                      next_frame(framer) + 1 == framer->drive.frames))
        trust_finish(framer);
}
