#include "core/framing/search.h"

#include <stdlib.h>
#include <string.h>

#include "core/memory.h"
#include "core/random.h"

#define SEARCH_RANGE (1 << 26) /* frames of the sequence */
#define MOST_READINGS 512
#define FOLDED_FRAMES 3
#define FIRST_FOLD_NODES 8192 /* a longer run is folded in stages */

void search_init(struct drive_search *search, const struct drive *drive, uint64_t budget)
{
    *search = (struct drive_search){
        .folds = NEW_ARRAY(float, max_count(DEGREE * row_stride(2 * FOLDED_FRAMES * drive->nodes),
                                            8 * SYNC_NODES)),
        .marker_low = INFINITY,
        .marker_high = -INFINITY,
        .budget = budget,
    };
    locator_init(&search->locator, MOST_READINGS);
    if (drive->sync_frames == 0)
        return;
    locator_init(&search->sync_locator, SYNC_NODES);
    uint32_t symbols[SYNC_NODES];
    drive_sync_symbols(drive, 0, SYNC_NODES, symbols);
    for (size_t i = 0; i < 3 * SYNC_NODES; i++)
        search->sync_bits[i] = __builtin_parity(symbols[i / 3] & (i % 3 + 1)) ? 1 : -1;
}

void search_release(struct drive_search *search)
{
    locator_release(&search->locator);
    locator_release(&search->sync_locator);
    free(search->folds);
}

/* Noise alone spans some 9 of its mean steps, and so makes no edge. */
double search_marker(struct drive_search *search, const struct demodulator *demod, int64_t from,
                     int64_t to)
{
    const float *marker = store_at(&demod->store, demod->store.channels, from);
    double steps = 0;
    for (int64_t i = 0; i < demod->end - from; i++) {
        search->marker_low = marker[i] < search->marker_low ? marker[i] : search->marker_low;
        search->marker_high = marker[i] > search->marker_high ? marker[i] : search->marker_high;
        steps += fabsf(marker[i] - marker[i - 1]);
    }
    const float swing = search->marker_high - search->marker_low;
    const float middle = search->marker_low + swing / 2;
    bool armed = false;
    for (int64_t i = 0; swing > 15 * steps / (double)(demod->end - from) && i < to - from; i++) {
        if (armed && marker[i] > middle)
            return (double)i - (marker[i] - middle) / (marker[i] - marker[i - 1]);
        armed |= marker[i] < middle - swing / 4;
    }
    return NAN;
}

/* The share of the trace that the pattern explains, times its length, at every half node. By chance
 * that is chi-squared with 3 degrees of freedom. */
static void correlate_sync(struct drive_search *search, struct demodulator *demod,
                           const struct frame_run *run, float *scores)
{
    struct locator *locator = &search->sync_locator;
    memset(scores, 0, 2 * locator->span * sizeof *scores);
    for (size_t bit = 0; bit < 3; bit++) {
        for (size_t i = 0; i < SYNC_NODES; i++)
            locator->sequence[i] = search->sync_bits[3 * i + bit];
        locator_listen(locator, locator->sequence, SYNC_NODES, 0);
        for (size_t half = 0; half < 2; half++) {
            const size_t length = locator_length(locator, locator->span);
            memcpy(locator->sequence,
                   demodulator_changes(demod, &demod->whole_node, run, 0.5 * (double)half - 1, 1, 1,
                                       length),
                   length * sizeof(float));
            const float *fits = locator_fits(locator, locator->span);
            for (size_t i = 0; i < locator->span; i++)
                scores[2 * i + half] += fits[i] * SYNC_NODES;
        }
    }
}

/* The first trace counts, not the strongest, which may be an echo. Chance gives it at one place in
 * 10^9, so a score that chance never gives must follow. */
double search_sync(struct drive_search *search, struct demodulator *demod, int64_t from, int64_t to)
{
    enum {
        FIRST_TRACE = 45,
        CERTAIN = 80
    };
    const size_t span = search->sync_locator.span;
    const double nodes = (double)(to - from) / demod->nominal, reach = 3.0 * (double)demod->nodes;
    double first = -INFINITY;
    for (size_t done = 0; (double)done < nodes || (double)done < first + reach; done += span) {
        const struct timing timing = {.whole = from, .node = demod->nominal};
        correlate_sync(search, demod, &(struct frame_run){timing_moved(timing, (double)done)},
                       search->folds);
        for (size_t i = 0; i < 2 * span; i++) {
            const double at = (double)done + (double)i / 2;
            if (search->folds[i] > FIRST_TRACE && at > first + reach && at < nodes)
                first = at;
            if (search->folds[i] > CERTAIN && at <= first + reach)
                return (first + 0.5) * demod->nominal;
        }
    }
    return NAN;
}

/* The root mean square of the changes over `lag` samples. */
static double liveliness(const float *samples, int64_t count, int64_t lag)
{
    double squares = 0;
    for (int64_t i = 0; i < count; i++)
        squares += pow(samples[i] - samples[i - lag], 2);
    return sqrt(squares / (double)count);
}

/* A change twice as large as any of the last frame or two, which for noise is about 7 sigma, and
 * after which the trace stays lively. */
double search_end_of_silence(const struct demodulator *demod, size_t channel, int64_t from,
                             int64_t to, double share)
{
    const float *samples = store_at(&demod->store, channel, from);
    const int64_t lag = (int64_t)ceil(demod->nominal), held = demod->end - from;
    const int64_t frame = (int64_t)fmax((double)demod->nodes * demod->nominal, 16.0 * (double)lag);
    const int64_t shortest = 4 * lag + 8, blind = 2 * lag; /* a slow rise must not raise the bar */
    float earlier = 0, lately = 0;
    for (int64_t i = lag + blind, since = 0; i < to - from && i + 8 * frame < held; i++) {
        const float before = fabsf(samples[i - blind] - samples[i - blind - lag]);
        lately = before > lately ? before : lately;
        if (++since == frame) {
            earlier = lately;
            lately = 0;
            since = 0;
        }
        const float quiet = earlier > lately ? earlier : lately;
        if (i < shortest + blind || fabsf(samples[i] - samples[i - lag]) <= 2 * quiet)
            continue;
        const double later = liveliness(samples + i, 8 * frame, lag);
        if (later * share > 3 * quiet &&
            liveliness(samples + i, frame / 2, lag) > fmax(quiet, later / 20))
            return (double)i;
    }
    return NAN;
}

/* What a frame shows of its input with no knowledge of the mask or of where its nodes lie. */
enum clue {
    CLUE_STRENGTH,    /* of the changes from node to node: it follows |u| */
    CLUE_MEAN,        /* follows u, with a mask that has a mean */
    CLUE_MEAN_SQUARE, /* the same reading; it follows |u| on a quadratic bench */
    CLUE_LIKENESS,    /* to the frame before: it follows u(n) u(n-1), even if |u| never changes */
    CLUES,
};

/* Returns whether the halves of a frame are strong and weak together, which noise's are not. */
static bool read_clues(struct demodulator *demod, const struct frame_run *run,
                       float readings[CLUES][MOST_READINGS])
{
    const size_t nodes = demod->nodes;
    const float *change = demodulator_changes(demod, &demod->whole_node, run, -(double)nodes, 1, 1,
                                              (run->frames + 1) * nodes) +
                          nodes;
    float halves[2 * MOST_READINGS] = {0};
    double level = 0;
    for (size_t frame = 0; frame < run->frames; frame++) {
        double sum = 0, likeness = 0;
        for (size_t node = 0; node < nodes; node++, change++) {
            level += *change;
            sum += level;
            likeness += (double)*change * *(change - nodes);
            halves[2 * frame + (2 * node >= nodes)] += *change * *change;
        }
        readings[CLUE_STRENGTH][frame] = sqrtf(halves[2 * frame] + halves[2 * frame + 1]);
        readings[CLUE_MEAN][frame] = readings[CLUE_MEAN_SQUARE][frame] = (float)sum;
        readings[CLUE_LIKENESS][frame] = (float)likeness;
    }
    return memory_of(halves, 2 * run->frames) > 3 / sqrt((double)run->frames);
}

static void try_clue(struct locator *locator, struct demodulator *demod, enum clue clue,
                     const struct location_query *query, struct location *best)
{
    const size_t length = locator_length(locator, query->positions);
    float *u = locator->sequence;
    input_tap_read(&demod->tap, query->first - 2, length + 1, u);
    for (size_t i = 0; i < length; i++)
        u[i] = clue == CLUE_LIKENESS ? u[i] * u[i + 1]
               : clue == CLUE_MEAN   ? u[i + 1]
                                     : fabsf(u[i + 1]);
    locator_try(locator, query, best);
}

static void listen(struct locator *locator, const float *readings, size_t count)
{
    locator_listen(locator, readings, count, (float)fmin(memory_of(readings, count), 0.95));
}

/* Chance passes a significance of 50 at one place in 10^12. */
static void sweep(struct drive_search *search, struct demodulator *demod, int64_t origin,
                  struct location *best)
{
    const struct task *task = demod->tap.task;
    const uint64_t range = min_count(SEARCH_RANGE, min_count(task->period, task->length));
    const uint64_t start = search->swept, span = search->locator.span;
    for (; search->swept < start + search->budget && isinf(best->cost); search->swept += span) {
        if (search->swept >= range) {
            search->swept = 0;
            search->resting_until = 4 * search->attempts;
            return;
        }
        const struct location_query query = {origin + (int64_t)search->swept, span, origin, 50, 1};
        try_clue(&search->locator, demod, CLUE_STRENGTH, &query, best);
    }
    /* If this attempt fails later on, the next one should meet the same place again. */
    if (!isinf(best->cost))
        search->swept -= span;
}

bool search_position(struct drive_search *search, struct demodulator *demod, struct frame_run *run,
                     const int64_t hints[SEARCH_HINTS], bool far)
{
    struct locator *locator = &search->locator;
    float readings[CLUES][MOST_READINGS];
    const bool framed = read_clues(demod, run, readings);
    struct location best = NO_LOCATION;
    const int64_t reach = (int64_t)locator->span / 2;
    for (enum clue clue = 0; clue < CLUES && best.misfit > 0.5; clue++) {
        listen(locator, readings[clue], run->frames);
        for (size_t i = 0; i < SEARCH_HINTS; i++) {
            /* A false alarm, at one attempt in 100, only costs the time to refute it. */
            const struct location_query query = {hints[i] - reach, locator->span, hints[0], 25,
                                                 0.6};
            if (i == 0 || (llabs(hints[i] - hints[0]) > reach / 2 &&
                           llabs(hints[i] - hints[i - 1]) > reach / 2))
                try_clue(locator, demod, clue, &query, &best);
        }
    }
    if (far && framed && best.misfit > 1 - 50 / (double)run->frames &&
        search->attempts >= search->resting_until) {
        struct location distant = NO_LOCATION;
        listen(locator, readings[CLUE_STRENGTH], run->frames);
        sweep(search, demod, hints[SEARCH_HINTS - 1], &distant);
        best = isinf(distant.cost) ? best : distant;
    }
    run->timing.position = best.position;
    return !isinf(best.cost);
}

/* Frames `first` up to `end` of a run, folded at some error of the clock. */
struct clock_trial {
    const float *cells, *weights;
    size_t pivot, first, end;
    double error, power;
};

static struct clock_trial fold_at(struct drive_search *search, const struct demodulator *demod,
                                  struct clock_trial trial)
{
    const struct framing_kernels *kernels = demod->store.kernels;
    const size_t frame = 2 * demod->nodes, stride = row_stride(FOLDED_FRAMES * frame);
    memset(search->folds, 0, DEGREE * stride * sizeof *search->folds);
    for (size_t i = trial.first; i < trial.end; i++) {
        const double slid = ((double)i - (double)trial.pivot) * (double)frame * trial.error;
        kernels->add_scaled(trial.cells + i * frame + lrint(slid), stride,
                            trial.weights + i * DEGREE, DEGREE, search->folds, stride);
    }
    trial.power = kernels->dot(search->folds, search->folds, DEGREE * stride);
    return trial;
}

/* Tries errors within `range` of the one in `around`; of equal ones the nearest wins. */
static struct clock_trial best_fold(struct drive_search *search, const struct demodulator *demod,
                                    struct clock_trial around, double range)
{
    const double step = 0.5 / (double)((around.end - around.first) * demod->nodes);
    struct clock_trial best = fold_at(search, demod, around), trial = around;
    for (int i = 1; i <= (int)(range / step); i++) {
        for (int sign = -1; sign <= 1; sign += 2) {
            trial.error = around.error + sign * i * step;
            trial = fold_at(search, demod, trial);
            best = trial.power > best.power ? trial : best;
        }
    }
    return best;
}

/* The first of the `width` cells with the most power. */
static size_t strongest_cells(const float *folds, size_t count, size_t width)
{
    const size_t stride = row_stride(count);
    size_t best = 0;
    double sum = 0, most = 0;
    for (size_t i = 0; i < count; i++) {
        for (size_t k = 0; k < DEGREE; k++)
            sum += pow(folds[k * stride + i], 2) -
                   (i >= width ? pow(folds[k * stride + i - width], 2) : 0);
        if (i + 1 >= width && sum > most) {
            most = sum;
            best = i + 1 - width;
        }
    }
    return best;
}

/* Gives each frame's weights a random sign, and keeps their means at 0. */
static void scramble(float *weights, size_t frames)
{
    uint32_t signs[MOST_READINGS];
    float means[DEGREE] = {0};
    random_words(random_stream(0, "signs"), 0, frames, signs);
    for (size_t i = 0; i < frames * DEGREE; i++) {
        weights[i] *= signs[i / DEGREE] & 1 ? 1 : -1;
        means[i % DEGREE] += weights[i] / (float)frames;
    }
    for (size_t i = 0; i < frames * DEGREE; i++)
        weights[i] -= means[i % DEGREE];
}

bool search_clock(struct drive_search *search, struct demodulator *demod, struct frame_run *run,
                  size_t pivot, size_t nodes)
{
    const size_t frame = 2 * demod->nodes, frames = run->frames, count = (frames + 6) * frame;
    struct polynomial basis[DEGREE];
    float weights[MOST_READINGS * DEGREE];
    demodulator_basis(demod, run, 0, 0, basis, weights);
    float *cells = demodulator_cells(demod, run, -(double)frame, count);
    memset(cells + count, 0, 2 * ROW_ALIGNMENT * sizeof *cells);
    /* To a unit variance, since squares of small readings would vanish in single precision. */
    double squares = 0;
    for (size_t i = 0; i < count; i++)
        squares += (double)cells[i] * cells[i];
    const float scale = squares > 0 ? (float)sqrt((double)count / squares) : 0;
    for (size_t i = 0; i < count; i++)
        cells[i] *= scale;

    /* The mean of the frames must count too, or smearing it would pass for a response. */
    float with_mean[MOST_READINGS * DEGREE];
    for (size_t i = 0; i < frames * DEGREE; i++)
        with_mean[i] = i % DEGREE == DEGREE - 1 ? 1 : weights[i];
    struct clock_trial trial = {cells + frame, with_mean, pivot};
    double range = MAX_CLOCK_SEARCH;
    for (size_t used = max_count(24, FIRST_FOLD_NODES / demod->nodes);
         trial.end - trial.first < frames; used *= 2) {
        used = min_count(used, frames);
        trial.first = min_count(pivot - min_count(pivot, used / 2), frames - used);
        trial.end = trial.first + used;
        trial = best_fold(search, demod, trial, range);
        range = 1.0 / (double)(used * demod->nodes);
    }
    fold_at(search, demod, trial);
    const size_t stride = row_stride(FOLDED_FRAMES * frame);
    const float *mean = search->folds + (DEGREE - 1) * stride;
    const double steady =
        demod->store.kernels->dot(mean, mean, stride) / (double)(stride * frames * frames);
    trial.weights = weights;
    trial = fold_at(search, demod, trial);
    const size_t strongest = strongest_cells(search->folds, FOLDED_FRAMES * frame, 2 * nodes);
    struct timing timing = timing_after(run->timing, (int64_t)pivot);
    timing.node *= 1 + trial.error;
    run->timing = timing_moved(timing_after(timing, -(int64_t)pivot),
                               ((double)strongest - (double)frame + 1) / 2);

    /* By chance each sum has `frames` times the variance that is not steady, and about every third
     * cell is independent. The cells of another drive are far less so, which random signs show. */
    const double sums = (double)(DEGREE * stride);
    const double usual = sums * (double)frames * fmax(1 - steady, 0.01);
    scramble(weights, frames);
    const double chance = fold_at(search, demod, trial).power / usual;
    return trial.power / usual > fmax(1 + 6 * sqrt(2 * 3 / sums), 1 + 4 * (chance - 1));
}
