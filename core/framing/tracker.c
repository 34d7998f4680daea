#include "core/framing/tracker.h"

#include <math.h>
#include <string.h>

/* Earlier inputs are fitted too, only so that their echoes do not count as noise. */
enum {
    LAGS = HISTORY,
    EARLY = LAGS,
    PROMPT
};
#define RIDGE 0.25 /* large, since a smooth input says little about which lag is which */

#define EARLY_SHARE 0.47
#define NODES_PER_IMBALANCE 1.4 /* true within a factor of 2, from no filter to a slow one */

#define SMALLEST_JUMP 0.07 /* nodes */
#define LARGEST_ERROR 0.55
#define SLOW_SLIDE 0.09 /* samples between two corrections */
#define LEAST_SCATTER 1e-6
#define QUIET 0.05 /* of the usual power */

/* Of a second-order loop: the shares of an error that go to the phase and to the rate. */
struct loop_gains {
    double phase, rate;
};
static const struct loop_gains steady = {0.18, 0.015}, chasing = {0.65, 0.22},
                               creeping = {0.6, 0.015};

void timing_error_add(struct product_sums *moments, struct demodulator *demod,
                      const struct timing *timing, const float history[HISTORY])
{
    float terms[MOMENT_TERMS] = {
        [EARLY] = demodulator_read(demod, &demod->whole_node, timing, -0.5),
        [PROMPT] = demodulator_read(demod, &demod->whole_node, timing, 0),
    };
    memcpy(terms, history, LAGS * sizeof *terms);
    demod->store.kernels->add_products(terms, moments->sums);
}

struct timing_error timing_error_of(const struct product_sums *moments)
{
    double newest[LAGS] = {
        1}; /* becomes the row of the inverse that gives the newest input's gain */
    solve_normal_equations(moments->sums[0], MOMENT_TERMS, LAGS, RIDGE, newest);
    double early = 0, prompt = 0;
    for (size_t i = 0; i < LAGS; i++) {
        early += newest[i] * moments->sums[EARLY][i];
        prompt += newest[i] * moments->sums[PROMPT][i];
    }
    /* Where the input is predictable, the ridge shares its gain out among the lags. */
    double kept = 0;
    for (size_t i = 0; i < LAGS; i++)
        kept += newest[i] * moments->sums[0][i];
    const double sum = early + prompt;
    if (sum == 0 || kept <= 0)
        return (struct timing_error){0};
    const double late = NODES_PER_IMBALANCE * (early - EARLY_SHARE * prompt) / sum;
    return (struct timing_error){fmax(-1, fmin(late, 1)), sum / kept, moments->sums[0][0]};
}

void tracker_start(struct tracker *tracker, double scatter, double power)
{
    *tracker = (struct tracker){
        .scatter = 1.5 * scatter * scatter,
        .usual_power = power * TRACKER_READINGS,
    };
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
    const struct loop_gains calm =
        swing > SMALLEST_JUMP / 2 && slid < SLOW_SLIDE ? creeping : steady;
    /* Errors that keep their sign mean a drifting clock, which a quicker loop follows closer. */
    const double lag = fmax(fabs(tracker->lag) - swing / 2, 0);
    const double excess = lag * lag / (tracker->scatter + LEAST_SCATTER);
    const double haste = excess * excess / (excess * excess + 1);
    return (struct loop_gains){calm.phase + haste * (chasing.phase - calm.phase),
                               calm.rate + haste * (chasing.rate - calm.rate)};
}

bool tracker_correct(struct tracker *tracker, struct timing *timing, size_t frames)
{
    const struct timing_error error = timing_error_of(&tracker->moments);
    tracker->moments = (struct product_sums){0};
    if (!(error.power > QUIET * tracker->usual_power))
        return true;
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

#define MAX_SEGMENT 32 /* frames that give one timing error */
#define MAX_SEGMENTS (SURVEY_MAX_FRAMES / 8)
#define PULL_INS 4
#define WEAKEST 0.4        /* of the usual gain */
#define SMALLEST_BREAK 0.1 /* nodes */
#define TRAINING_FRAMES 256
#define SETTLING_FRAMES 4 /* left out after the last one that does not follow the drive */

struct course {
    struct demodulator *demod;
    struct timing timing; /* of segment 0 */
    size_t length;        /* of a segment */
    size_t first, end;    /* the segments that follow the drive */
    double gain, scatter, rate_doubt;
    struct timing_error errors[MAX_SEGMENTS];
};

static void measure(struct course *course, size_t first, size_t end)
{
    for (size_t segment = first; segment < end; segment++) {
        struct timing timing = timing_after(course->timing, (int64_t)(segment * course->length));
        float inputs[HISTORY + MAX_SEGMENT], history[HISTORY];
        demodulator_inputs(course->demod, timing.position - HISTORY, HISTORY + course->length,
                           inputs);
        struct product_sums moments = {0};
        for (size_t i = 0; i < course->length; i++, timing = timing_after(timing, 1)) {
            history_load(history, inputs + HISTORY + i);
            timing_error_add(&moments, course->demod, &timing, history);
        }
        course->errors[segment] = timing_error_of(&moments);
    }
}

/* The upper quartile by size, since up to half the segments may be dark or misaligned. */
static double usual_gain(const struct timing_error *errors, size_t count)
{
    double usual = 0;
    for (size_t i = 0; i < count; i++) {
        size_t larger = 0;
        for (size_t j = 0; j < count; j++)
            larger += fabs(errors[j].gain) > fabs(errors[i].gain);
        if (larger == count / 4)
            usual = errors[i].gain;
    }
    return usual;
}

static bool follows(const struct course *course, size_t segment)
{
    const double share = course->errors[segment].gain / course->gain;
    return share > WEAKEST && share < 1 / WEAKEST;
}

/* The first segment of the longest run is left out, as it may be only partly good; so is the last,
 * if a bad one follows. */
static bool choose_run(struct course *course, size_t count)
{
    course->gain = usual_gain(course->errors, count);
    for (size_t i = 0, start = 0; i < count && course->gain != 0; i++) {
        if (!follows(course, i)) {
            start = i + 1;
        } else if (i + 1 - start > course->end - course->first) {
            course->first = start;
            course->end = i + 1;
        }
    }
    if (2 * (course->end - course->first) < count)
        return false;
    course->first++;
    course->end -= course->end < count;
    return true;
}

/* Fits a line to the errors, and takes it out of the timing. A `node` other than 0 fixes its slope.
 */
static void straighten(struct course *course, double node)
{
    const double count = (double)(course->end - course->first);
    const double middle = (double)(course->first + course->end - 1) / 2;
    const double spread = count * (count * count - 1) / 12;
    double mean = 0, slope = 0, squares = 0;
    for (size_t i = course->first; i < course->end; i++) {
        const double late = course->errors[i].late;
        mean += late / count;
        slope += late * ((double)i - middle) / spread;
        squares += late * late;
    }
    squares -= count * mean * mean + spread * slope * slope;
    struct timing *timing = &course->timing;
    const double nodes = (double)(course->length * timing->nodes);
    course->scatter = sqrt(fmax(squares, 0) / fmax(count - 2, 1));
    course->rate_doubt = course->scatter / sqrt(spread) / nodes;
    if (node > 0)
        slope = (1 - node / timing->node) * nodes;
    timing_shift(timing, (slope * (middle + 0.5) - mean) * timing->node);
    timing->node *= 1 - slope / nodes;
}

/* False if the fit ran off to where the store has no samples. */
static bool refine(struct course *course, const struct timing *rough, size_t times, double node)
{
    for (size_t i = 0; i < times; i++) {
        measure(course, course->first, course->end);
        straighten(course, node);
        const double moved = timing_since(&course->timing, rough->whole) / rough->node;
        if (!(fabs(moved) < 3 + 1 / rough->node) ||
            !(fabs(course->timing.node / course->demod->nominal - 1) < SURVEY_MAX_CLOCK_ERROR))
            return false;
    }
    return true;
}

/* Adds segments up to `end`. False if it met one that does not carry on from the one before. */
static bool extend(struct course *course, size_t end)
{
    const double jump = fmax(SMALLEST_BREAK, 6 * course->scatter);

    measure(course, course->end - 1, end);
    for (; course->end < end; course->end++) {
        const struct timing_error *error = course->errors + course->end;
        if (!follows(course, course->end) ||
            fabs(error->late - error[-1].late) >
                fmax(jump, 2 * timing_swing(course->timing.node))) {
            course->end -= course->end - course->first > 2;
            return false;
        }
    }
    return true;
}

static void conclude(struct clock_fit *survey, const struct course *course)
{
    const size_t frames = (course->end - course->first) * course->length;
    *survey = (struct clock_fit){
        .timing = timing_after(course->timing, (int64_t)(course->first * course->length)),
        .frames = frames,
        .scatter = course->scatter,
        .inverted = course->gain < 0,
    };
    for (size_t i = course->first; i < course->end; i++)
        survey->power += course->errors[i].power / (double)frames;
}

bool survey_clock(struct clock_fit *survey, struct demodulator *demod, struct timing rough,
                  size_t seen, size_t held, double known_node)
{
    struct course course = {.demod = demod, .timing = rough};
    course.length = min_count(MAX_SEGMENT, seen / 8);
    const size_t segments = min_count(held / course.length, MAX_SEGMENTS);
    measure(&course, 0, seen / course.length);
    if (!choose_run(&course, seen / course.length) || !refine(&course, &rough, PULL_INS, 0))
        return false;
    for (bool unbroken = true; unbroken && course.end < segments;) {
        unbroken = extend(&course, min_count(segments, 2 * course.end - course.first));
        if (!refine(&course, &rough, 2, 0))
            return false;
    }
    /* The tracker knew the rate better than a short window does, unless it has changed since. */
    const double change = fabs(course.timing.node / known_node - 1);
    if (known_node > 0 && change < 4 * course.rate_doubt && !refine(&course, &rough, 2, known_node))
        return false;
    conclude(survey, &course);
    return true;
}

static float read_frame(struct demodulator *demod, const struct aperture *aperture,
                        const struct timing *timing, float history[HISTORY])
{
    float inputs[HISTORY];
    demodulator_inputs(demod, timing->position - (HISTORY - 1), HISTORY, inputs);
    history_load(history, inputs + HISTORY - 1);
    return demodulator_read(demod, aperture, timing, 0);
}

bool survey_find_start(struct clock_fit *survey, struct demodulator *demod,
                       const struct aperture *aperture, struct slip_detector *detector,
                       int64_t earliest)
{
    float history[HISTORY];
    slip_detector_restart(detector, demod);
    for (size_t i = 0; i < min_count(survey->frames, TRAINING_FRAMES); i++) {
        const struct timing timing = timing_after(survey->timing, (int64_t)i);
        const float reading = read_frame(demod, aperture, &timing, history);
        slip_detector_learn(detector, history, reading);
    }
    if (!slip_detector_refit(detector))
        return false;

    /* Backwards, the score leaves 0 for good at the last frame that is bad. */
    const struct timing start = survey->timing;
    const struct timing first = timing_from(start, earliest, -1 - aperture->start * start.node);
    const int64_t most = start.position - (first.position > 0 ? first.position : 0);
    int64_t good = 0, back = 1;
    for (; back <= most; back++) {
        const struct timing timing = timing_after(start, -back);
        const float reading = read_frame(demod, aperture, &timing, history);
        if (slip_detector_judge(detector, history, reading) == VERDICT_SLIPPED)
            break;
        good = slip_detector_unease(detector) == 0 ? back : good;
    }
    if (back > most && slip_detector_unease(detector) < 0.25)
        good = most;
    else
        good = good > SETTLING_FRAMES ? good - SETTLING_FRAMES : 0;
    slip_detector_calm(detector);
    survey->timing = timing_after(start, -good);
    return true;
}
