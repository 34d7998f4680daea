/* Why the framer has no lock, in words. */
#include <inttypes.h>
#include <stdio.h>

#include "core/framing/framer_state.h"

/* Chance alone makes a few of them find the drive unsteady. */
enum lock_fault usual_fault(const struct lock *lock)
{
    uint64_t total = 0;
    for (enum lock_fault fault = FAULT_NO_RESPONSE; fault < FAULT_NONE; fault++)
        total += lock->faults[fault];
    enum lock_fault usual = FAULT_NONE - 1;
    while (usual > FAULT_TOO_SHORT &&
           lock->faults[usual] <= (usual == FAULT_UNSTEADY ? total / 5 : 0))
        usual--;
    return usual;
}

static void explain_few_bursts(const struct framer *framer, char *text, size_t size)
{
    const struct drive *drive = &framer->drive;
    const uint64_t bursts = burst_holding(&drive->bursts, drive->frames - 1).index + 1;
    snprintf(text, size,
             "%" PRIu64 " of %" PRIu64 " bursts were found, and one that was missed would give the "
             "later ones wrong targets; capture them all, or set run.frames to %" PRId64
             " if only the end is lacking",
             framer->lock.all_plays, bursts * drive->repeats, lock_burst_due(framer));
}

static void explain_mismatch(const struct framer *framer, char *text, size_t size)
{
    const int64_t from = framer->trust.doubts_from;
    char place[96];
    if (framer->lock.refusal == FAULT_UNPROVEN)
        snprintf(place, sizeof place, "the states do not prove that they follow");
    else if (has_bursts(framer))
        snprintf(place, sizeof place, "from about burst %" PRIu64 " on, the states do not follow",
                 burst_of_position(framer, from).index + 1);
    else
        snprintf(place, sizeof place, "from about frame %" PRId64 " on, the states do not follow",
                 from);
    snprintf(text, size,
             "%s what was played; look for %sa capture that begins late or early, and check the "
             "light and the rates. If you are sure of the timing, and the response is only faint "
             "or short, set drive.verify: false",
             place,
             has_bursts(framer) && !framer->settings.placed
                 ? "a false or missed marker, an extra or missing file, or "
                 : "");
}

void framer_explain(const struct framer *framer, char *text, size_t size)
{
    static const char *const reasons[] = {
        [FAULT_TOO_SHORT] =
            "the trace is too short; capture more, and check source.rate and any source.start",
        [FAULT_FLAT] =
            "the trace is flat or has no readings; check the light, the cables and the channel",
        [FAULT_NO_SYNC] = "the trace does not hold the sync pattern of this mask; capture the "
                          "start of the drive, and check source.seed, drive.mask and the rates",
        [FAULT_NO_RESPONSE] = "the trace does not follow the task's input; check that the drive is "
                              "playing with the same seed and task, that the light is on, and "
                              "source.rate, drive.rate and drive.nodes, to 0.05%",
        [FAULT_UNSTEADY] = "the drive is never steadily in the trace for 100 frames; look for "
                           "lost samples or much noise, and check source.rate and drive.nodes",
        [FAULT_NO_ONSET] = "the trace does not show when an input first arrives, as the input is "
                           "too smooth or the response too faint",
        [FAULT_MASK_DOUBTFUL] = "the trace follows the task's input, but does not prove the mask, "
                                "as with few nodes or a strongly nonlinear bench",
        [FAULT_MASK_WRONG] = "the trace follows the task's input, but not through this mask, or "
                             "not in a simple way; check source.seed, drive.mask and "
                             "drive.mask_file",
        [FAULT_SKEW] = "another photodiode responds long before the first; name the quickest one "
                       "first in source.states",
        [FAULT_LEAK] = "a frame's states tell the next input, which no bench can; look for "
                       "electrical pick-up of the drive ahead of the light, or a capture that "
                       "begins late, and check source.start and the rates",
        [FAULT_NO_CLOCK] = "the trace shows no clock that can be followed; check the light, the "
                           "seed, the task, drive.nodes, and the rates to 0.05%. If the ADC and "
                           "the DAC share a clock, and the response is only faint or has few "
                           "nodes, set drive.verify: false",
        [FAULT_STRETCHED] = "the mask's pattern moves along the frames of each burst, so a rate is "
                            "wrong; check source.rate, drive.rate and drive.nodes. If you are sure "
                            "of them, set drive.verify: false",
        [FAULT_OTHER_CUT] = "this capture does not show the timing that the weights were trained "
                            "with; give it in the same way as then, or train again",
    };
    enum lock_fault fault = framer->lock.refusal ?: usual_fault(&framer->lock);
    if (fault == FAULT_UNPROVEN || fault == FAULT_UNRECOGNISED) {
        explain_mismatch(framer, text, size);
        return;
    }
    if (fault == FAULT_FEW_BURSTS) {
        explain_few_bursts(framer, text, size);
        return;
    }
    if (fault == FAULT_LATE_START && framer->settings.placed && framer->settings.start == 0) {
        snprintf(text, size,
                 "the capture begins at least %.1f samples after the drive, so frames would see "
                 "later inputs; begin it sooner, or give that as a negative source.start",
                 framer->lock.late_samples);
        return;
    }
    if (fault == FAULT_LATE_START) {
        snprintf(text, size,
                 "source.start is at least %.1f samples after the trace responds, so frames would "
                 "see later inputs; give where the response first moves, or leave the key out",
                 framer->lock.late_samples);
        return;
    }
    if (fault >= FAULT_NO_RESPONSE && fault <= FAULT_UNSTEADY && framer->demod.smooth &&
        !framer->settings.start_known)
        fault = FAULT_NO_ONSET;
    const char *cure = framer->settings.marker
                           ? ". The marker must rise within the capture, or else give source.start"
                           : ". For any response, give the timing with source.start or "
                             "source.marker, or write the drive with drive.sync: true";
    const bool curable = fault != FAULT_FLAT && fault < FAULT_LATE_START &&
                         isnan(framer->settings.start) && framer->drive.sync_frames == 0;
    snprintf(text, size, "%s%s", reasons[fault], curable ? cure : "");
}
