#include "core/framing/comb.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/memory.h"

#define MAX_TAPS 512
#define PADDING 128            /* the matched filter works in groups */
#define FIRST_FOLD_NODES 65536 /* a longer window is folded in stages, from its end */

/* Frames `first` up to `end` are folded; the phase is that of the middle one. */
struct fold {
    size_t first, end;
    double clock_error, phase; /* the phase is in nodes */
    double contrast;
};

void comb_init(struct comb *comb, size_t nodes, size_t max_frames)
{
    const size_t size = (max_frames + 1) * nodes + PADDING;
    *comb = (struct comb){
        .nodes = NEW_ARRAY(float, size),
        .matched = {NEW_ARRAY(float, size), NEW_ARRAY(float, size)},
        .power = NEW_ARRAY(float, 2 * nodes),
    };
}

void comb_release(struct comb *comb)
{
    free(comb->nodes);
    free(comb->matched[0]);
    free(comb->matched[1]);
    free(comb->power);
}

/* Takes away the mean, scales to a unit variance, and returns the correlation of neighbours, or NAN
 * if the values are all the same. */
static float standardise(float *values, size_t count)
{
    double sum = 0, squares = 0, products = 0;
    for (size_t i = 0; i < count; i++)
        sum += values[i];
    const double mean = sum / (double)count;
    for (size_t i = 1; i < count; i++) {
        squares += (values[i] - mean) * (values[i] - mean);
        products += (values[i] - mean) * (values[i - 1] - mean);
    }
    const double deviation = sqrt(squares / (double)count);
    if (deviation <= 2e-7 * fabs(mean))
        return NAN;
    const float scale = (float)(1 / deviation);
    for (size_t i = 0; i < count; i++)
        values[i] = (values[i] - (float)mean) * scale;
    return (float)(products / squares);
}

static bool match(struct comb *comb, struct demodulator *demod, struct comb_result *result,
                  size_t frames)
{
    const size_t taps = min_count(demod->nodes, MAX_TAPS), count = frames * demod->nodes;
    for (size_t half = 0; half < 2; half++) {
        aperture_apply(&demod->whole_node, &demod->store, &result->timing, 0.5 * (double)half - 1,
                       count + taps, NULL, comb->nodes);
        const float memory = standardise(comb->nodes, count + taps);
        if (isnan(memory))
            return false;
        if (half == 0)
            result->memory = fmaxf(memory, 0);
        for (size_t i = 0; i + 1 < count + taps; i++)
            comb->nodes[i] = comb->nodes[i + 1] - result->memory * comb->nodes[i];
        demod->store.kernels->correlate(comb->nodes, count, demod->mask, taps, comb->matched[half]);
    }
    return true;
}

static double middle_of(const struct fold *fold)
{
    return (double)(fold->first + fold->end - 1) / 2;
}

static void add_power(struct comb *comb, const struct demodulator *demod, const struct fold *fold)
{
    const int64_t nodes = (int64_t)demod->nodes;
    memset(comb->power, 0, 2 * demod->nodes * sizeof *comb->power);
    for (size_t frame = fold->first; frame < fold->end; frame++) {
        const double slid = ((double)frame - middle_of(fold)) * (double)nodes * fold->clock_error;
        const int64_t start = 2 * nodes * (int64_t)frame + lrint(2 * slid); /* in half nodes */
        if (start < 0 || start + 2 * nodes > 2 * nodes * (int64_t)fold->end)
            continue;
        for (int64_t half = 0; half < 2; half++)
            demod->store.kernels->add_squares(comb->matched[(start + half) % 2] +
                                                  (start + half) / 2,
                                              demod->nodes, comb->power + half * nodes);
    }
}

static struct fold fold_at(struct comb *comb, const struct demodulator *demod, struct fold fold)
{
    const size_t nodes = demod->nodes;
    add_power(comb, demod, &fold);
    size_t best = 0;
    double sum = 0;
    for (size_t i = 0; i < 2 * nodes; i++) {
        sum += comb->power[i];
        best = comb->power[i] > comb->power[best] ? i : best;
    }
    fold.phase = best < nodes ? (double)best : (double)(best - nodes) + 0.5;
    fold.contrast = sum > 0 ? comb->power[best] * 2 * (double)nodes / sum : 0;
    return fold;
}

/* Tries clock errors within `range` of the one in `around`; of equal ones the nearest wins. */
static struct fold best_fold(struct comb *comb, const struct demodulator *demod, struct fold around,
                             double range)
{
    const double step = 0.5 / (double)((around.end - around.first) * demod->nodes);
    struct fold best = fold_at(comb, demod, around), trial = around;
    for (int i = 1; i <= (int)(range / step); i++) {
        for (int sign = -1; sign <= 1; sign += 2) {
            trial.clock_error = around.clock_error + sign * i * step;
            trial = fold_at(comb, demod, trial);
            best = trial.contrast > best.contrast ? trial : best;
        }
    }
    return best;
}

/* With a wrong rate the frames still stand out, but they slide. */
static bool is_steady(struct comb *comb, const struct demodulator *demod, const struct fold *whole)
{
    struct fold early = *whole, late = *whole;
    early.end = late.first = whole->end / 2;
    const double nodes = (double)demod->nodes;
    const double slid = (middle_of(&late) - middle_of(&early)) * nodes * whole->clock_error;
    const double moved = fold_at(comb, demod, late).phase - fold_at(comb, demod, early).phase;
    return fabs(remainder(moved - slid, nodes)) < 1.6;
}

struct comb_result comb_search(struct comb *comb, struct demodulator *demod, int64_t from,
                               size_t frames)
{
    const size_t nodes = demod->nodes;
    struct comb_result result = {.timing = {.whole = from, .node = demod->nominal, .nodes = nodes}};
    result.flat = !match(comb, demod, &result, frames);
    if (result.flat)
        return result;

    size_t used = min_count(frames, max_count(16, FIRST_FOLD_NODES / nodes));
    struct fold fold = {.first = frames - used, .end = frames};
    fold = best_fold(comb, demod, fold, COMB_MAX_CLOCK_ERROR);
    while (used < frames) {
        const double range = 1.5 / (double)(used * nodes);
        used = min_count(frames, 2 * used);
        fold.first = frames - used;
        fold = best_fold(comb, demod, fold, range);
    }
    result.clear = fold.contrast > 1 + 6 / sqrt((double)frames);
    result.steady = result.clear && is_steady(comb, demod, &fold);
    result.timing.node *= 1 + fold.clock_error;
    const double slid = middle_of(&fold) * (double)nodes * fold.clock_error;
    timing_shift(&result.timing, (fold.phase - slid) * demod->nominal);
    result.timing = timing_from(result.timing, from, 0);
    result.timing.position = 0;
    return result;
}
