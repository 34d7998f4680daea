#include "core/framing/search.h"

#include <stdlib.h>

#include "core/framing/survey.h"
#include "core/memory.h"

#define FAINT_TURN 4 /* frames that hardly stand out are looked up at every so many attempts */
#define NEARBY 12    /* frames by which an echo may have misled the first look-up */

void search_init(struct drive_search *search, size_t nodes, size_t max_frames, uint64_t budget)
{
    *search = (struct drive_search){.readings = NEW_ARRAY(float, max_frames), .budget = budget};
    comb_init(&search->comb, nodes, max_frames);
    locator_init(&search->locator, max_frames);
    response_meter_init(&search->meter, nodes, max_frames);
}

void search_release(struct drive_search *search)
{
    comb_release(&search->comb);
    locator_release(&search->locator);
    response_meter_release(&search->meter);
    free(search->readings);
}

void search_restart(struct drive_search *search)
{
    search->swept = search->attempts = search->resting_until = 0;
}

static void try_hints(struct locator *locator, struct gauge *gauge)
{
    int64_t firsts[LOCATOR_HINTS];
    const size_t count = hints_blocks(&locator->hints, firsts);
    for (size_t i = 0; i < count; i++)
        locator_try(locator, gauge, firsts[i], LOCATOR_BLOCK);
}

/* Looks further afield, until a place fits. */
static void sweep(struct drive_search *search, struct gauge *gauge)
{
    struct locator *locator = &search->locator;
    const uint64_t range = search_range(gauge->task);
    const uint64_t stop = search->swept + search->budget;
    if (search->attempts < search->resting_until)
        return;
    for (; search->swept < stop && locator->best.rivals == 0; search->swept += LOCATOR_BLOCK) {
        if (search->swept >= range) {
            search->swept = 0;
            search->resting_until = 4 * search->attempts;
            return;
        }
        locator_try(locator, gauge,
                    locator->hints.positions[LOCATOR_HINTS - 1] + (int64_t)search->swept,
                    LOCATOR_BLOCK);
    }
    /* If this attempt fails later on, the next one should meet the same place again. */
    if (locator->best.rivals > 0)
        search->swept = stop - search->budget;
}

/* As the comb saw the frames, since the probe would be blind if this is a node off. */
static void read_with_mask(struct drive_search *search, struct gauge *gauge,
                           const struct comb_result *comb, size_t frames)
{
    for (size_t i = 0; i < frames; i++) {
        const struct timing timing = timing_after(comb->timing, (int64_t)i);
        float readings[2];
        for (int before = 0; before < 2; before++)
            readings[before] = aperture_apply(&gauge->whole_node, &gauge->store, &timing, -before,
                                              gauge->nodes, gauge->mask, gauge->row);
        search->readings[i] = readings[0] - comb->memory * readings[1];
    }
}

/* The probe is blind to echoes, so it gives the exact position. */
static bool look_nearby(struct drive_search *search, struct gauge *gauge, size_t frames,
                        const struct hints *hints, struct timing *timing)
{
    gauge_read_frames(gauge, timing, frames, search->readings);
    locator_start(&search->locator, search->readings, frames, hints);
    locator_try(&search->locator, gauge, timing->position - NEARBY, 2 * NEARBY + 1);
    if (search->locator.best.rivals > 0)
        timing->position = search->locator.best.position;
    return search->locator.best.rivals > 0;
}

/* A smooth input nearly repeats in many places, and only readings with a precise timing tell them
 * apart. Any of those places is good enough to find that timing. */
static bool look_again(struct drive_search *search, struct gauge *gauge, int64_t from,
                       size_t frames, const struct hints *hints, struct timing *timing)
{
    struct survey survey;
    if (!survey_clock(&survey, gauge, *timing, frames, frames, 0))
        return false;
    *timing = timing_from(survey.timing, from, 0);
    look_nearby(search, gauge, frames, hints, timing);
    try_hints(&search->locator, gauge);
    sweep(search, gauge);
    if (search->locator.best.rivals > 0)
        timing->position = search->locator.best.position;
    return search->locator.best.rivals > 0;
}

enum search_outcome search_attempt(struct drive_search *search, struct gauge *gauge, int64_t from,
                                   size_t frames, const struct hints *hints, struct timing *timing)
{
    const struct comb_result comb = comb_search(&search->comb, gauge, from, frames);
    if (comb.flat)
        return SEARCH_FLAT;
    if (search->attempts++ % FAINT_TURN != 0 && !comb.clear)
        return SEARCH_NO_FRAMES;

    struct locator *locator = &search->locator;
    read_with_mask(search, gauge, &comb, frames);
    locator_start(locator, search->readings, frames, hints);
    try_hints(locator, gauge);
    if (comb.steady)
        sweep(search, gauge);
    if (locator->best.rivals == 0)
        return comb.steady ? SEARCH_NO_SEQUENCE : SEARCH_NO_FRAMES;

    const bool unrivalled = locator_unrivalled(locator);
    *timing = comb.timing;
    timing->position = locator->best.position;
    if (!response_find_edge(&search->meter, gauge, timing, frames))
        return SEARCH_WRONG_MASK;
    *timing = timing_from(*timing, from, 0);
    const bool nearby = look_nearby(search, gauge, frames, hints, timing);
    const bool found = unrivalled ? nearby : look_again(search, gauge, from, frames, hints, timing);
    return found ? SEARCH_FOUND : SEARCH_UNSTEADY;
}

const char *search_explain(enum search_outcome outcome)
{
    static const char *const reasons[] = {
        [SEARCH_TOO_SHORT] = "the trace has no unbroken stretch of 70 frames; capture more, and "
                             "check source.rate",
        [SEARCH_FLAT] = "the trace is flat; check the light, the cables and the channel",
        [SEARCH_NO_FRAMES] = "the mask does not repeat in the trace; check that the drive is "
                             "playing, the light is on and the modulator is not at a turning "
                             "point, and that source.rate, drive.rate, drive.samples_per_node and "
                             "drive.nodes are right to 0.05%",
        [SEARCH_NO_SEQUENCE] = "the trace has frames of the right length, but they do not follow "
                               "the task's input; write the drive again from this configuration, "
                               "with the same seed and task",
        [SEARCH_WRONG_MASK] = "the trace follows the task's input, but not through this mask; "
                              "check source.seed, drive.mask and drive.mask_file",
        [SEARCH_UNSTEADY] = "the drive is in the trace, but never steadily for 100 frames; look "
                            "for lost samples, a flickering light or too much noise",
        [SEARCH_AMBIGUOUS] =
            "the input is so smooth that the trace fits it in more than one place; "
            "capture the start of the drive, with the generator's sync output as "
            "source.marker, and lose no samples for 4000 frames",
        [SEARCH_FOUND] = "the drive was found",
    };
    return reasons[outcome];
}
