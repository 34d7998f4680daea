#include "core/framing/search.h"

#include <math.h>
#include <stdlib.h>

#include "core/framing/tracker.h"
#include "core/memory.h"

#define ENOUGH_NODES 16384
#define FEWEST_FRAMES 24
#define REACH 6           /* frames either way */
#define DAMPING 0.03f     /* of the drive's mean power, for frequencies that it lacks */
#define EDGE_SHARE 0.47f  /* of the response, half a node earlier */
#define MAX_PRECURSOR 0.2 /* of the peak; nothing should come before the edge */

static void response_meter_init(struct response_meter *meter, size_t nodes, size_t max_frames)
{
    meter->frames = min_count(max_frames, max_count(FEWEST_FRAMES, ENOUGH_NODES / nodes));
    spectrum_init(&meter->spectrum, meter->frames * nodes + APERTURE_GROUP);
    meter->inputs = NEW_ARRAY(float, meter->frames);
    meter->response = NEW_ARRAY(float, nodes * 4 * REACH + 1);
}

static void response_meter_release(struct response_meter *meter)
{
    spectrum_release(&meter->spectrum);
    free(meter->inputs);
    free(meter->response);
}

/* Leaves in `kept` what undoes the drive. */
static void invert_drive(struct response_meter *meter, struct demodulator *demod, int64_t position,
                         size_t frames)
{
    struct spectrum *spectrum = &meter->spectrum;
    demodulator_inputs(demod, position, frames, meter->inputs);
    double power = 0;
    for (size_t frame = 0, i = 0; frame < frames; frame++) {
        for (size_t node = 0; node < demod->nodes; node++, i++) {
            spectrum->signal[i] = meter->inputs[frame] * (demod->mask[node] + demod->mask_mean);
            power += (double)spectrum->signal[i] * spectrum->signal[i];
        }
    }
    spectrum_take(spectrum, frames * demod->nodes, spectrum->kept);
    for (size_t i = 0; power > 0 && i < spectrum->bins; i++) {
        const float re = crealf(spectrum->kept[i]), im = cimagf(spectrum->kept[i]);
        spectrum->kept[i] *= 1 / (re * re + im * im + DAMPING * (float)power);
    }
}

static void measure(struct response_meter *meter, struct demodulator *demod,
                    const struct timing *timing, size_t frames)
{
    struct spectrum *spectrum = &meter->spectrum;
    const size_t count = frames * demod->nodes, reach = REACH * demod->nodes;
    invert_drive(meter, demod, timing->position, frames);
    for (size_t half = 0; half < 2; half++) {
        aperture_apply(&demod->whole_node, &demod->store, timing, 0.5 * (double)half, count, NULL,
                       spectrum->signal);
        double sum = 0;
        for (size_t i = 0; i < count; i++)
            sum += spectrum->signal[i];
        for (size_t i = 0; i < count; i++)
            spectrum->signal[i] -= (float)(sum / (double)count);
        spectrum_take(spectrum, count, spectrum->work);
        spectrum_correlate(spectrum);
        for (size_t i = 0; i < 2 * reach; i++)
            meter->response[2 * i + half] =
                spectrum->signal[i < reach ? spectrum->size + i - reach : i - reach];
    }
}

/* Judged by pairs, since a peak that falls between two half nodes would look lower than its echo.
 */
static const float *strongest(const float *first, const float *end)
{
    const float *best = first;
    for (const float *pair = first; pair < end; pair++)
        best = fabsf(pair[0] + pair[1]) > fabsf(best[0] + best[1]) ? pair : best;
    return best + (fabsf(best[1]) > fabsf(best[0]));
}

/* The root mean square of the quarter frame that ends two nodes before the edge. */
static double precursor(const float *edge, size_t nodes)
{
    const size_t count = nodes / 2;
    double squares = 0;
    for (const float *value = edge - 4 - count; value < edge - 4; value++)
        squares += (double)*value * *value;
    return sqrt(squares / (double)count);
}

/* Given `frames` frames whose position is nearly right, moves `timing` to where the direct path
 * rises. False if the response has no such edge: the trace was not made with this mask. */
static bool response_find_edge(struct response_meter *meter, struct demodulator *demod,
                               struct timing *timing, size_t frames)
{
    const size_t nodes = demod->nodes, used = min_count(frames, meter->frames);
    const struct timing middle = timing_after(*timing, (int64_t)(frames - used) / 2);
    measure(meter, demod, &middle, used);

    const float *peak =
        strongest(meter->response + 4 * nodes, meter->response + 4 * REACH * nodes - 1);
    if (*peak == 0)
        return false;
    const float *edge = peak;
    while (edge > peak - nodes && edge[-1] / edge[0] > EDGE_SHARE)
        edge--;
    /* The share is met between this half node and the next. */
    const double before = edge[-1] / edge[0], after = edge[0] / edge[1];
    const double between = after > before ? (EDGE_SHARE - before) / (after - before) : 0;
    const double half_nodes = (double)(edge - meter->response) + fmax(0, fmin(between, 1));
    timing_shift(timing, (half_nodes / 2 - (double)(REACH * nodes)) * timing->node);
    return nodes < 24 || precursor(edge, nodes) < MAX_PRECURSOR * fabsf(*peak);
}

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

static void try_hints(struct locator *locator, struct demodulator *demod)
{
    int64_t firsts[LOCATOR_HINTS];
    const size_t count = hints_blocks(&locator->hints, firsts);
    for (size_t i = 0; i < count; i++)
        locator_try(locator, demod, firsts[i], LOCATOR_BLOCK);
}

/* Looks further afield, until a place fits. */
static void sweep(struct drive_search *search, struct demodulator *demod)
{
    struct locator *locator = &search->locator;
    const uint64_t range = search_range(demod->task);
    const uint64_t stop = search->swept + search->budget;
    if (search->attempts < search->resting_until)
        return;
    for (; search->swept < stop && locator->best.candidates == 0; search->swept += LOCATOR_BLOCK) {
        if (search->swept >= range) {
            search->swept = 0;
            search->resting_until = 4 * search->attempts;
            return;
        }
        locator_try(locator, demod,
                    locator->hints.positions[LOCATOR_HINTS - 1] + (int64_t)search->swept,
                    LOCATOR_BLOCK);
    }
    /* If this attempt fails later on, the next one should meet the same place again. */
    if (locator->best.candidates > 0)
        search->swept = stop - search->budget;
}

/* As the comb saw the frames, since the probe would be blind if this is a node off. */
static void read_with_mask(struct drive_search *search, struct demodulator *demod,
                           const struct comb_result *comb, size_t frames)
{
    for (size_t i = 0; i < frames; i++) {
        const struct timing timing = timing_after(comb->timing, (int64_t)i);
        float readings[2];
        for (int before = 0; before < 2; before++)
            readings[before] = aperture_apply(&demod->whole_node, &demod->store, &timing, -before,
                                              demod->nodes, demod->mask, demod->row);
        search->readings[i] = readings[0] - comb->memory * readings[1];
    }
}

/* The probe is blind to echoes, so it gives the exact position. */
static bool look_nearby(struct drive_search *search, struct demodulator *demod, size_t frames,
                        const struct hints *hints, struct timing *timing)
{
    demodulator_read_frames(demod, timing, frames, search->readings);
    locator_start(&search->locator, search->readings, frames, hints);
    locator_try(&search->locator, demod, timing->position - NEARBY, 2 * NEARBY + 1);
    if (search->locator.best.candidates > 0)
        timing->position = search->locator.best.position;
    return search->locator.best.candidates > 0;
}

/* A smooth input nearly repeats in many places, and only readings with a precise timing tell them
 * apart. Any of those places is good enough to find that timing. */
static bool look_again(struct drive_search *search, struct demodulator *demod, int64_t from,
                       size_t frames, const struct hints *hints, struct timing *timing)
{
    struct clock_fit survey;
    if (!survey_clock(&survey, demod, *timing, frames, frames, 0))
        return false;
    *timing = timing_from(survey.timing, from, 0);
    look_nearby(search, demod, frames, hints, timing);
    try_hints(&search->locator, demod);
    sweep(search, demod);
    if (search->locator.best.candidates > 0)
        timing->position = search->locator.best.position;
    return search->locator.best.candidates > 0;
}

enum search_outcome search_attempt(struct drive_search *search, struct demodulator *demod,
                                   int64_t from, size_t frames, const struct hints *hints,
                                   struct timing *timing)
{
    const struct comb_result comb = comb_search(&search->comb, demod, from, frames);
    if (comb.flat)
        return SEARCH_FLAT;
    if (search->attempts++ % FAINT_TURN != 0 && !comb.clear)
        return SEARCH_NO_FRAMES;

    struct locator *locator = &search->locator;
    read_with_mask(search, demod, &comb, frames);
    locator_start(locator, search->readings, frames, hints);
    try_hints(locator, demod);
    if (comb.steady)
        sweep(search, demod);
    if (locator->best.candidates == 0)
        return comb.steady ? SEARCH_NO_SEQUENCE : SEARCH_NO_FRAMES;

    const bool unrivalled = locator_unrivalled(locator);
    *timing = comb.timing;
    timing->position = locator->best.position;
    if (!response_find_edge(&search->meter, demod, timing, frames))
        return SEARCH_WRONG_MASK;
    *timing = timing_from(*timing, from, 0);
    const bool nearby = look_nearby(search, demod, frames, hints, timing);
    const bool found = unrivalled ? nearby : look_again(search, demod, from, frames, hints, timing);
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
