#include "core/framing/survey.h"

#include <math.h>

#include "core/framing/tracker.h"

#define MAX_SEGMENT 32 /* frames that give one timing error */
#define MAX_SEGMENTS (SURVEY_MAX_FRAMES / 8)
#define PULL_INS 4
#define WEAKEST 0.4       /* of the usual gain */
#define SMALLEST_JUMP 0.1 /* nodes */
#define TRAINING_FRAMES 256
#define SETTLING_FRAMES 4 /* left out after the last one that does not follow the drive */

struct course {
    struct gauge *gauge;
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
        gauge_inputs(course->gauge, timing.position - HISTORY, HISTORY + course->length, inputs);
        struct product_sums moments = {0};
        for (size_t i = 0; i < course->length; i++, timing = timing_after(timing, 1)) {
            history_load(history, inputs + HISTORY + i);
            timing_error_add(&moments, course->gauge, &timing, history);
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
            !(fabs(course->timing.node / course->gauge->nominal - 1) < SURVEY_MAX_CLOCK_ERROR))
            return false;
    }
    return true;
}

/* Adds segments up to `end`. False if it met one that does not carry on from the one before. */
static bool extend(struct course *course, size_t end)
{
    const double jump = fmax(SMALLEST_JUMP, 6 * course->scatter);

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

static void conclude(struct survey *survey, const struct course *course)
{
    const size_t frames = (course->end - course->first) * course->length;
    *survey = (struct survey){
        .timing = timing_after(course->timing, (int64_t)(course->first * course->length)),
        .frames = frames,
        .scatter = course->scatter,
        .inverted = course->gain < 0,
    };
    for (size_t i = course->first; i < course->end; i++)
        survey->power += course->errors[i].power / (double)frames;
}

bool survey_clock(struct survey *survey, struct gauge *gauge, struct timing rough, size_t seen,
                  size_t held, double known_node)
{
    struct course course = {.gauge = gauge, .timing = rough};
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

static float read_frame(struct gauge *gauge, const struct aperture *aperture,
                        const struct timing *timing, float history[HISTORY])
{
    float inputs[HISTORY];
    gauge_inputs(gauge, timing->position - (HISTORY - 1), HISTORY, inputs);
    history_load(history, inputs + HISTORY - 1);
    return gauge_read(gauge, aperture, timing, 0);
}

bool survey_find_start(struct survey *survey, struct gauge *gauge, const struct aperture *aperture,
                       struct watch *watch, int64_t earliest)
{
    float history[HISTORY];
    watch_restart(watch, gauge);
    for (size_t i = 0; i < min_count(survey->frames, TRAINING_FRAMES); i++) {
        const struct timing timing = timing_after(survey->timing, (int64_t)i);
        const float reading = read_frame(gauge, aperture, &timing, history);
        watch_learn(watch, history, reading);
    }
    if (!watch_refit(watch))
        return false;

    /* Backwards, the score leaves 0 for good at the last frame that is bad. */
    const struct timing start = survey->timing;
    const struct timing first = timing_from(start, earliest, -1 - aperture->start * start.node);
    const int64_t most = start.position - (first.position > 0 ? first.position : 0);
    int64_t good = 0, back = 1;
    for (; back <= most; back++) {
        const struct timing timing = timing_after(start, -back);
        const float reading = read_frame(gauge, aperture, &timing, history);
        if (watch_judge(watch, history, reading) == VERDICT_SLIPPED)
            break;
        good = watch_unease(watch) == 0 ? back : good;
    }
    if (back > most && watch_unease(watch) < 0.25)
        good = most;
    else
        good = good > SETTLING_FRAMES ? good - SETTLING_FRAMES : 0;
    watch_calm(watch);
    survey->timing = timing_after(start, -good);
    return true;
}
