#include "core/framing/tracker.h"

#include <string.h>

/* Earlier inputs are fitted too, only so that their echoes do not count as noise. */
enum {
    ONE,
    NEWEST,
    IN_PHASE = NEWEST + HISTORY,
    QUADRATURE
};
#define LEARNED_FRAMES 512
#define QUIET 0.05 /* of the feature's usual variance, which is 1 */

void discriminator_features(const struct discriminator *discriminator, struct demodulator *demod,
                            int64_t first, size_t count, float *features)
{
    input_tap_read(&demod->tap, first, count, features);
    for (size_t i = 0; i < count; i++)
        features[i] = polynomial_at(&discriminator->feature, features[i]);
}

void discriminator_add(const struct discriminator *discriminator, struct demodulator *demod,
                       const struct timing *timing, const float history[HISTORY],
                       struct product_sums *moments)
{
    const size_t count = discriminator->cells + 2;
    if (timing_since(timing, demod->first) < 1.5 * timing->node + 1 ||
        timing_since(timing, demod->end) + ((double)count / 2 - 1) * timing->node > -1)
        return;
    float terms[MOMENT_TERMS] = {1};
    /* A smooth input cannot say which of its lags is which, so their gains count together. */
    for (size_t i = 0; i < HISTORY; i++)
        terms[NEWEST + i] = history[i] - (i > 0 && demod->smooth ? history[0] : 0);
    aperture_apply(&demod->whole_node, &demod->store, 0, timing, -1.5, 0.5, count, NULL,
                   demod->cells);
    terms[IN_PHASE] = demod->store.kernels->dot(demod->cells, discriminator->in_phase, count);
    terms[QUADRATURE] = demod->store.kernels->dot(demod->cells, discriminator->quadrature, count);
    demod->store.kernels->add_products(terms, moments->sums);
}

/* What a few frames say about their timing. */
struct timing_error {
    double late; /* nodes; it holds to about 0.5 */
    double gain; /* of the pattern: 1 as it was learned */
    bool quiet;  /* the input hardly changed, so they say nothing */
};

static struct timing_error timing_error_of(const struct discriminator *discriminator,
                                           const struct product_sums *moments)
{
    const double(*sums)[MOMENT_TERMS] = moments->sums, count = sums[ONE][ONE];
    if (count < HISTORY + 3 ||
        sums[NEWEST][NEWEST] - sums[ONE][NEWEST] * sums[ONE][NEWEST] / count < QUIET * count)
        return (struct timing_error){.quiet = true};
    double newest[IN_PHASE] = {[NEWEST] = 1}; /* becomes that input's row of the inverse */
    solve_normal_equations(sums[0], MOMENT_TERMS, IN_PHASE, 0.01, newest);
    double gain = 0, slope = 0;
    for (size_t i = NEWEST; i < IN_PHASE; i++) { /* about the means, which the ridge would keep */
        gain += newest[i] * (sums[IN_PHASE][i] - sums[IN_PHASE][ONE] * sums[ONE][i] / count);
        slope += newest[i] * (sums[QUADRATURE][i] - sums[QUADRATURE][ONE] * sums[ONE][i] / count);
    }
    const double late = discriminator->nodes_per_ratio * (slope / gain - discriminator->bias);
    return (struct timing_error){gain == 0 ? 0 : fmax(-1, fmin(late, 1)), gain};
}

static struct timing_error measure(const struct discriminator *discriminator,
                                   struct demodulator *demod, struct timing timing, size_t frames)
{
    float features[HISTORY + MAX_SURVEY_FRAMES], history[HISTORY];
    discriminator_features(discriminator, demod, timing.position - HISTORY, HISTORY + frames,
                           features);
    struct product_sums moments = {0};
    for (size_t i = 0; i < frames; i++, timing = timing_after(timing, 1)) {
        history_load(history, features + HISTORY + i);
        discriminator_add(discriminator, demod, &timing, history, &moments);
    }
    return timing_error_of(discriminator, &moments);
}

/* The mixture of the folds that has the most power, by power iteration. */
static void principal_mixture(const float *folds, size_t count, double mixture[DEGREE])
{
    const size_t stride = row_stride(count);
    double products[DEGREE][DEGREE] = {{0}};
    for (size_t i = 0; i < DEGREE * DEGREE; i++) {
        for (size_t cell = 0; cell < count; cell++)
            products[i / DEGREE][i % DEGREE] +=
                (double)folds[i / DEGREE * stride + cell] * folds[i % DEGREE * stride + cell];
        mixture[i % DEGREE] = 1;
    }
    for (int turn = 0; turn < 20; turn++) {
        double next[DEGREE] = {0}, squares = 0;
        for (size_t i = 0; i < DEGREE; i++) {
            for (size_t j = 0; j < DEGREE; j++)
                next[i] += products[i][j] * mixture[j];
            squares += next[i] * next[i];
        }
        for (size_t i = 0; i < DEGREE; i++)
            mixture[i] = squares > 0 ? next[i] / sqrt(squares) : 0;
    }
}

/* `pattern` has a cell more on either side. The quadrature is its slope, less any likeness to it.
 */
static bool design_weights(struct discriminator *discriminator, const double *pattern)
{
    double power = 0, likeness = 0;
    for (size_t i = 1; i <= discriminator->cells; i++) {
        power += pattern[i] * pattern[i];
        likeness += pattern[i] * (pattern[i + 1] - pattern[i - 1]);
    }
    for (size_t i = 0; power > 0 && i < discriminator->cells; i++) {
        const double own = pattern[i + 1];
        const double slope = pattern[i + 2] - pattern[i] - likeness / power * own;
        discriminator->pattern[i] = (float)(own / sqrt(power));
        discriminator->in_phase[i + 2] += (float)(own / power);
        discriminator->in_phase[i] -= (float)(own / power);
        discriminator->quadrature[i + 2] += (float)(slope / power);
        discriminator->quadrature[i] -= (float)(slope / power);
    }
    return power > 0;
}

bool discriminator_learn(struct discriminator *discriminator, struct demodulator *demod,
                         const struct frame_run *run)
{
    const struct frame_run learned = {run->timing, min_count(run->frames, LEARNED_FRAMES)};
    const size_t count = 2 * min_count(demod->nodes, TRACKED_NODES) + 2, stride = row_stride(count);
    struct polynomial basis[DEGREE];
    float weights[LEARNED_FRAMES * DEGREE], folds[(DEGREE + 1) * TRACKER_CELLS];
    demodulator_basis(demod, &learned, 0, 0, basis, weights);
    demodulator_fold(demod, &learned, -1, count, weights, DEGREE, folds);

    double mixture[DEGREE], pattern[TRACKER_CELLS] = {0};
    principal_mixture(folds, count, mixture);
    *discriminator = (struct discriminator){{basis->middle, basis->scale}, count - 2};
    for (size_t k = 0; k < DEGREE; k++) {
        for (size_t p = 0; p <= DEGREE; p++)
            discriminator->feature.coefficients[p] += (float)mixture[k] * basis[k].coefficients[p];
        for (size_t i = 0; i < count; i++)
            pattern[i] += mixture[k] * folds[k * stride + i] / (double)learned.frames;
    }
    /* Cells that chance could have made would only bring noise. */
    for (size_t i = 0; i < count; i++) {
        const double power = pattern[i] * pattern[i];
        const double chance = folds[DEGREE * stride + i] / (double)learned.frames;
        pattern[i] *= power > 0 ? power / (power + 4 * chance) : 0;
    }
    if (!design_weights(discriminator, pattern))
        return false;

    const double trial = 0.2, small = 0.1; /* nodes; and a scale at which no error saturates */
    const size_t few = min_count(learned.frames, 128);
    discriminator->nodes_per_ratio = small;
    const struct timing middle = timing_after(run->timing, (int64_t)(learned.frames - few) / 2);
    const double rise = measure(discriminator, demod, timing_moved(middle, trial), few).late -
                        measure(discriminator, demod, timing_moved(middle, -trial), few).late;
    discriminator->bias = measure(discriminator, demod, run->timing, run->frames).late / small;
    discriminator->nodes_per_ratio = 2 * trial * small / rise;
    return discriminator->nodes_per_ratio > 0 && discriminator->nodes_per_ratio < 100;
}

size_t discriminator_align(const struct discriminator *discriminator, struct demodulator *demod,
                           const struct frame_run *run, float *folds, double places[MAX_ALIGNMENTS])
{
    const size_t nodes = demod->nodes, lags = 8 * nodes + 1, count = lags + discriminator->cells;
    float features[MAX_SURVEY_FRAMES];
    discriminator_features(discriminator, demod, run->timing.position, run->frames, features);
    const float mean = (float)mean_of(features, run->frames);
    for (size_t i = 0; i < run->frames; i++)
        features[i] -= mean;
    demodulator_fold(demod, run, -2 * (double)nodes - 0.5, count, features, 1, folds);

    float *matches = demod->cells, strongest = 0;
    for (size_t lag = 0; lag < lags; lag++) {
        matches[lag] = fabsf(
            demod->store.kernels->dot(folds + lag, discriminator->pattern, discriminator->cells));
        strongest = fmaxf(strongest, matches[lag]);
    }
    /* An echo may be stronger than the direct path, and a side lobe comes within a node and a half.
     */
    size_t found = 0;
    for (size_t lag = 0; lag < lags && found < MAX_ALIGNMENTS; lag++) {
        bool peak = matches[lag] > 0.6F * strongest;
        for (size_t near = lag - min_count(lag, 3); peak && near < min_count(lags, lag + 4); near++)
            peak = matches[near] <= matches[lag];
        double power = 0;
        for (size_t i = 0; peak && i < discriminator->cells; i++)
            power += (double)folds[lag + i] * folds[lag + i];
        if (peak && matches[lag] > 0.45 * sqrt(power))
            places[found++] = (double)lag / 2 - 2 * (double)nodes;
    }
    return found;
}

#define LONGEST_SEGMENT 32 /* frames that give one timing error */
#define MAX_SEGMENTS (MAX_SURVEY_FRAMES / 8)
#define WEAKEST 0.35       /* of the usual gain */
#define SMALLEST_JUMP 0.07 /* nodes */
#define LARGEST_SCATTER 0.35

struct segments {
    const struct discriminator *discriminator;
    struct demodulator *demod;
    struct timing timing; /* of segment 0 */
    size_t length;        /* of a segment */
    size_t first, end;    /* those that follow the drive */
    double gain, scatter, rate_doubt;
    struct timing_error errors[MAX_SEGMENTS];
};

static void measure_segments(struct segments *segments, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++)
        segments->errors[i] = measure(
            segments->discriminator, segments->demod,
            timing_after(segments->timing, (int64_t)(i * segments->length)), segments->length);
}

/* The upper quartile by size, since most segments may be dark or misaligned. */
static double usual_gain(const struct timing_error *errors, size_t count)
{
    double usual = 0;
    for (size_t i = 0; i < count; i++) {
        size_t larger = 0;
        for (size_t j = 0; j < count; j++)
            larger += fabs(errors[j].gain) > fabs(errors[i].gain);
        if (larger <= count / 4 && (usual == 0 || fabs(errors[i].gain) < fabs(usual)))
            usual = errors[i].gain;
    }
    return usual;
}

static bool follows(const struct segments *segments, size_t i)
{
    const double share = segments->errors[i].gain / segments->gain;
    return segments->errors[i].quiet || (share > WEAKEST && share < 1 / WEAKEST);
}

/* The longest run, less the segment at either end that may be only partly good. */
static bool choose_run(struct segments *segments, size_t count)
{
    segments->gain = usual_gain(segments->errors, count);
    for (size_t i = 0, start = 0; i < count && segments->gain != 0; i++) {
        if (!follows(segments, i) || (i == start && segments->errors[i].quiet)) {
            start = i + 1;
        } else if (i + 1 - start > segments->end - segments->first) {
            segments->first = start;
            segments->end = i + 1;
        }
    }
    if (segments->end - segments->first < 5)
        return false;
    segments->first++;
    segments->end -= segments->end < count;
    return true;
}

/* Fits a line to the errors, and takes it out of the timing. A `node` other than 0 fixes its slope.
 * Returns the largest correction. */
static double straighten(struct segments *segments, double node)
{
    const double middle = (double)(segments->first + segments->end - 1) / 2;
    struct least_squares problem = {2};
    for (size_t i = segments->first; i < segments->end; i++) {
        if (!segments->errors[i].quiet)
            least_squares_add(&problem, (double[]){1, (double)i - middle},
                              segments->errors[i].late);
    }
    double line[2];
    const double left = least_squares_solve(&problem, 2, line), count = problem.gram[0][0];
    struct timing *timing = &segments->timing;
    const double nodes = (double)(segments->length * timing->nodes);
    segments->scatter = count > 2 ? sqrt(left / (count - 2)) : INFINITY;
    segments->rate_doubt = segments->scatter / sqrt(problem.gram[1][1]) / nodes;
    if (node > 0)
        line[1] = (1 - node / timing->node) * nodes;
    timing_shift(timing, (line[1] * (middle + 0.5) - line[0]) * timing->node);
    timing->node *= 1 - line[1] / nodes;
    return fabs(line[0]) + fabs(line[1]) * (middle - (double)segments->first);
}

/* Until a correction is so small that the discriminator's gain hardly matters. */
static bool refine(struct segments *segments, double node)
{
    for (int turn = 0; straighten(segments, node) > 0.02 && turn < 4; turn++) {
        if (!(fabs(segments->timing.node / segments->demod->nominal - 1) < 10 * MAX_CLOCK_FIT))
            return false;
        measure_segments(segments, segments->first, segments->end);
    }
    return segments->scatter < LARGEST_SCATTER;
}

/* Adds segments up to `end`. False if it met one that does not follow the drive. */
static bool extend(struct segments *segments, size_t end)
{
    measure_segments(segments, segments->first, end);
    for (; segments->end < end; segments->end++) {
        if (!follows(segments, segments->end)) {
            segments->end -= segments->end - segments->first > 3;
            return false;
        }
    }
    return true;
}

/* Ends the run before the first jump in its timing, as when a few samples were lost, or begins it
 * after one that comes very soon. A jump may be split between two errors. False if there was one.
 */
static bool cut_at_jump(struct segments *segments)
{
    const struct timing_error *errors = segments->errors;
    double steps[MAX_SEGMENTS];
    size_t count = 0;
    for (size_t i = segments->first + 2; i < segments->end; i++) {
        size_t at = count++; /* sorted as they come, since qsort() may allocate */
        const double step = errors[i].late - errors[i - 2].late;
        for (; at > 0 && steps[at - 1] > step; at--)
            steps[at] = steps[at - 1];
        steps[at] = step;
    }
    if (count < 8)
        return true;
    const double usual = steps[count / 2], noise = 6 * (steps[3 * count / 4] - steps[count / 4]);
    const double jump = fmax(fmax(SMALLEST_JUMP, 2.4 * timing_swing(segments->timing.node)), noise);
    for (size_t i = segments->first + 2; i < segments->end; i++) {
        if (errors[i].quiet || errors[i - 2].quiet ||
            fabs(errors[i].late - errors[i - 2].late - usual) < jump)
            continue;
        if (i >= segments->first + 5)
            segments->end = i - 1;
        else
            segments->first = i + 1;
        return false;
    }
    return true;
}

bool clock_fit(struct clock_fit *fit, const struct discriminator *discriminator,
               struct demodulator *demod, const struct frame_run *rough, size_t most,
               double known_node)
{
    struct segments segments = {discriminator, demod, rough->timing};
    segments.length = max_count(8, min_count(LONGEST_SEGMENT, rough->frames / 8));
    const size_t seen = rough->frames / segments.length;
    const size_t all = min_count(most, MAX_SURVEY_FRAMES) / segments.length;
    measure_segments(&segments, 0, seen);
    if (!choose_run(&segments, seen) || !refine(&segments, 0))
        return false;
    for (bool more = true; more;) {
        more = extend(&segments, max_count(segments.end,
                                           min_count(all, 3 * segments.end - 2 * segments.first)));
        more &= cut_at_jump(&segments) && segments.end < all;
        if (!refine(&segments, 0))
            return false;
    }
    /* A rate that was known better stands, unless it has plainly changed. So does the nominal one,
     * where so few nodes say nothing about it. */
    if (known_node == 0 && segments.rate_doubt > MAX_CLOCK_FIT / 8)
        known_node = demod->nominal;
    if (known_node > 0 && fabs(segments.timing.node / known_node - 1) < 5 * segments.rate_doubt) {
        measure_segments(&segments, segments.first, segments.end);
        refine(&segments, known_node);
    }
    *fit = (struct clock_fit){
        {timing_after(segments.timing, (int64_t)(segments.first * segments.length)),
         (segments.end - segments.first) * segments.length},
        segments.scatter * sqrt((double)segments.length / TRACKER_READINGS),
        segments.gain < 0,
    };
    return fabs(segments.timing.node / demod->nominal - 1) < MAX_CLOCK_FIT;
}

#define LARGEST_ERROR 0.55
#define SLOW_SLIDE 0.09 /* samples between two corrections */
#define LEAST_SCATTER 1e-6

/* Of a second-order loop: the shares of an error that go to the phase and to the rate. */
struct loop_gains {
    double phase, rate;
};
static const struct loop_gains steady = {0.18, 0.015}, chasing = {0.65, 0.22},
                               creeping = {0.6, 0.015};

void tracker_start(struct tracker *tracker, double scatter)
{
    *tracker = (struct tracker){.scatter = 1.5 * scatter * scatter};
}

/* A jump may be split between two errors. */
static bool jumped(const struct tracker *tracker, double late, double samples_per_node)
{
    const double noise = 6 * sqrt(2 * tracker->scatter);
    const double swing = timing_swing(samples_per_node);
    return fabs(late - tracker->errors[1]) > fmax(fmax(SMALLEST_JUMP, 2.4 * swing), noise) ||
           fabs(late) > fmax(LARGEST_ERROR + swing, noise);
}

static struct loop_gains choose_gains(const struct tracker *tracker, const struct timing *timing,
                                      size_t frames)
{
    /* A swing too slow to average out must not wind up the rate. Following it in phase is right:
     * the error swings just when a sample crosses an edge. */
    const double slid = fabs(remainder(timing->node, 1)) * (double)(frames * timing->nodes);
    const double swing = slid < 3 * SLOW_SLIDE ? timing_swing(timing->node) : 0;
    struct loop_gains calm = swing > SMALLEST_JUMP / 2 && slid < SLOW_SLIDE ? creeping : steady;
    /* The timing jitters by a third of the errors' scatter, so noisy ones get a slower loop. */
    const double patience = fmax(0.25, fmin(1, 0.02 / sqrt(tracker->scatter + LEAST_SCATTER)));
    /* Clocks wander with time, of which frames of a few nodes take little. */
    const double pace = fmin(1, (double)(frames * timing->nodes) / 400);
    calm = (struct loop_gains){calm.phase * patience, calm.rate * patience * patience * pace};
    /* Errors that keep their sign mean a drifting clock, which a quicker loop follows closer. */
    const double lag = fmax(fabs(tracker->lag) - swing / 2, 0);
    const double excess = patience * lag * lag / (tracker->scatter + LEAST_SCATTER);
    const double haste = pace * excess * excess / (excess * excess + 1);
    return (struct loop_gains){calm.phase + haste * (chasing.phase - calm.phase),
                               calm.rate + haste * haste * (chasing.rate - calm.rate)};
}

bool tracker_correct(struct tracker *tracker, const struct discriminator *discriminator,
                     struct timing *timing, size_t frames)
{
    struct timing_error error = timing_error_of(discriminator, &tracker->moments);
    tracker->moments = (struct product_sums){0};
    if (error.quiet)
        return true;
    /* An error is a ratio, which is wild when the frames happen to show little of the pattern. */
    error.late *= fmin(1, fabs(error.gain) / fmax(0.8 * tracker->gain, 1e-30));
    tracker->gain += (fabs(error.gain) - tracker->gain) / (tracker->gain > 0 ? 8 : 1);
    if (jumped(tracker, error.late, timing->node))
        return false;

    const double change = error.late - tracker->errors[0];
    tracker->scatter += (change * change / 2 - tracker->scatter) / 32;
    tracker->lag += (error.late - tracker->lag) / 6;
    tracker->errors[1] = tracker->errors[0];
    tracker->errors[0] = error.late;

    const struct loop_gains gains = choose_gains(tracker, timing, frames);
    timing_shift(timing, -gains.phase * error.late * timing->node);
    timing->node *= 1 - gains.rate * error.late / (double)(frames * timing->nodes);
    return true;
}
