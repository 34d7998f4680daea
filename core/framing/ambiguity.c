#include "core/framing/ambiguity.h"

#include <math.h>
#include <stdlib.h>

#include "core/framing/search.h"
#include "core/framing/tracker.h"
#include "core/memory.h"

#define MAX_BUDGET (1 << 19)
#define EXACT_REPEAT 1e-3    /* a mismatch */
#define NEAR 64              /* frames from where it is expected */
#define FEWEST_FAR_AWAY 1000 /* frames that must fit at a place that was picked from very many */
#define CLOSE_FAVOUR 16
#define LEAD_FRAMES 512
#define ONSET_CONTRAST 5
#define MAX_LEAD 0.4 /* any more, and the next frame would fit about as well */

/* Mismatches: shares of the readings' variance that the input does not explain. */
#define LEAST_DOUBT 3e-5
#define DOUBTED_SHARE 0.05
#define BREAK_MARGIN 0.005

struct place {
    int64_t position; /* of the first reading */
    double mismatch;
};

enum preference {
    PREFER_NONE,
    PREFER_SO_FAR, /* it will do, unless a longer stretch says otherwise */
    PREFER_SURELY,
};

/* The places that fit one stretch of readings. */
struct candidates {
    struct hints hints;
    enum expectation expectation;
    size_t count;
    struct place best, expected; /* the second is the best of those where it is expected */
    double runner_up;
};

void ambiguity_init(struct ambiguity *ambiguity, uint64_t budget)
{
    *ambiguity = (struct ambiguity){
        .readings = NEW_ARRAY(float, AMBIGUITY_LONGEST),
        .inputs = NEW_ARRAY(float, AMBIGUITY_LONGEST + 2),
        .budget = min_count(budget, MAX_BUDGET),
        .lead = NAN,
    };
    locator_init(&ambiguity->locator, AMBIGUITY_LONGEST);
}

void ambiguity_release(struct ambiguity *ambiguity)
{
    locator_release(&ambiguity->locator);
    free(ambiguity->readings);
    free(ambiguity->inputs);
}

void ambiguity_start(struct ambiguity *ambiguity)
{
    ambiguity->first_mismatch = NAN;
    ambiguity->choice.made = false;
}

static struct candidates field_start(struct ambiguity *ambiguity, size_t count)
{
    locator_listen(&ambiguity->locator, ambiguity->readings, count, 0);
    return (struct candidates){
        .count = count, .best = {INT64_MIN / 2, 1}, .expected = {0, INFINITY}, .runner_up = 1};
}

static bool is_expected(const struct candidates *field, int64_t position)
{
    const int64_t beyond = position - field->hints.positions[0];
    if (field->expectation == EXPECT_OPENING)
        return beyond <= NEAR && position < AMBIGUITY_OPENING;
    return field->expectation != EXPECT_NOTHING && llabs(beyond) <= NEAR;
}

static void enter(struct candidates *field, struct place place, uint64_t period)
{
    if (place.mismatch < field->expected.mismatch && is_expected(field, place.position))
        field->expected = place;
    if ((uint64_t)llabs(place.position - field->best.position) % period == 0)
        return;
    field->runner_up = fmin(field->runner_up, fmax(place.mismatch, field->best.mismatch));
    if (place.mismatch < field->best.mismatch)
        field->best = place;
}

/* By a parabola, since the true place may lie between two frames where a look-alike does not. */
static double peak_height(const float *fit)
{
    const double slope = (fit[1] - fit[-1]) / 2, bend = 2.0 * fit[0] - fit[1] - fit[-1];
    return bend > 0 ? fmin(fit[0] + slope * slope / (2 * bend), 1) : fit[0];
}

static void enter_block(struct candidates *field, struct ambiguity *ambiguity,
                        struct demodulator *demod, int64_t first)
{
    const float *fits = locator_fits(&ambiguity->locator, demod, first, LOCATOR_BLOCK);
    for (int64_t i = 0; i < LOCATOR_BLOCK; i++) {
        if (locator_is_peak(fits + i))
            enter(field, (struct place){first + i, 1 - peak_height(fits + i)}, demod->task->period);
    }
}

bool ambiguity_expected(struct ambiguity *ambiguity, struct demodulator *demod)
{
    const size_t count = min_count(AMBIGUITY_LONGEST / 2, demod->task->length / 2);
    if (!demod->smooth || count < SEARCH_FEWEST_FRAMES)
        return false;
    demodulator_inputs(demod, 0, count, ambiguity->readings);
    struct candidates field = field_start(ambiguity, count);
    enter_block(&field, ambiguity, demod, 1);
    return field.best.mismatch > EXACT_REPEAT;
}

/* What is left when the readings are fitted to the input at one place. */
struct fit {
    double mismatch; /* that neither noise nor a mild nonlinearity accounts for */
    double lead;     /* frames */
    double gain, offset;
};

/* The variance of white noise, from second differences of what a gain leaves. */
static double noise_of(const float *readings, const float *inputs, size_t count, double gain)
{
    double squares = 0;
    for (size_t i = 2; i < count; i++) {
        const double bend = readings[i] - 2.0 * readings[i - 1] + readings[i - 2] -
                            gain * (inputs[i] - 2.0 * inputs[i - 1] + inputs[i - 2]);
        squares += bend * bend;
    }
    return squares / (6 * (double)(count - 2));
}

static struct fit fit_at(struct ambiguity *ambiguity, struct demodulator *demod, int64_t position,
                         size_t count)
{
    enum {
        ONE,
        INPUT,
        SLOPE,
        SQUARE,
        CUBE,
        READING
    };
    demodulator_inputs(demod, position - 1, count + 2, ambiguity->inputs);
    const float *inputs = ambiguity->inputs + 1, *readings = ambiguity->readings;
    struct product_sums moments = {0};
    for (const float *at = inputs; at < inputs + count; at++) {
        const float input = *at - inputs[0], square = input * input;
        const float terms[MOMENT_TERMS] = {
            1,      input,          (at[1] - at[-1]) / 2,
            square, square * input, readings[at - inputs] - *readings};
        demod->store.kernels->add_products(terms, moments.sums);
    }
    double line[MOMENT_TERMS], curve[MOMENT_TERMS];
    const double variance = moments_fit(&moments, INPUT, READING, line);
    moments_fit(&moments, SQUARE, READING, line);
    const double left = moments_fit(&moments, READING, READING, curve) / (double)count -
                        noise_of(readings, inputs, count, line[INPUT]);
    const double offset = line[ONE] + readings[0] - line[INPUT] * inputs[0];
    return (struct fit){fmax(left, 0) * (double)count / variance, line[SLOPE] / line[INPUT],
                        line[INPUT], offset};
}

/* Whether the best place beats the next by `margin` times what is unknown about the bench. */
static bool stands_out(const struct candidates *field, struct ambiguity *ambiguity,
                       struct demodulator *demod, double margin)
{
    const struct place best = field->best;
    if (best.mismatch >= 1)
        return false;
    const double doubt = fit_at(ambiguity, demod, best.position, field->count).mismatch +
                         DOUBTED_SHARE * best.mismatch + LEAST_DOUBT;
    return field->runner_up - best.mismatch > margin * doubt;
}

/* Either samples were lost within the stretch, or only look-alikes have been tried. */
static bool is_broken(const struct candidates *field, const struct ambiguity *ambiguity)
{
    return field->best.mismatch > 2 * ambiguity->first_mismatch + BREAK_MARGIN;
}

/* The first part of the range is tried every time, so that the runner-up is a serious one. The rest
 * is tried a piece at each attempt, as long as nothing fits. */
static void sweep(struct candidates *field, struct ambiguity *ambiguity, struct demodulator *demod)
{
    const uint64_t range = search_range(demod->task),
                   always = min_count(ambiguity->budget / 4, range);
    const int64_t origin = field->hints.positions[LOCATOR_HINTS - 1];
    for (uint64_t done = 0; done < always; done += LOCATOR_BLOCK)
        enter_block(field, ambiguity, demod, origin + (int64_t)done);
    const uint64_t stop = min_count(ambiguity->swept + ambiguity->budget, range - always);
    for (; ambiguity->swept < stop && is_broken(field, ambiguity);
         ambiguity->swept += LOCATOR_BLOCK)
        enter_block(field, ambiguity, demod, origin + (int64_t)(always + ambiguity->swept));
    if (ambiguity->swept >= range - always)
        ambiguity->swept = 0;
}

/* Reads the frames from `timing` on, and tries the places around the hints and around its own. */
static struct candidates gather(struct ambiguity *ambiguity, struct demodulator *demod,
                                const struct observation *stretch, const struct timing *timing,
                                size_t count)
{
    demodulator_read_frames(demod, timing, count, ambiguity->readings);
    struct candidates field = field_start(ambiguity, count);
    field.expectation = stretch->expectation;
    for (size_t i = 0; i < LOCATOR_HINTS; i++)
        field.hints.positions[i] =
            stretch->hints.positions[i] + timing->position - stretch->timing->position;
    int64_t firsts[LOCATOR_HINTS];
    for (size_t i = hints_blocks(&field.hints, firsts); i-- > 0;)
        enter_block(&field, ambiguity, demod, firsts[i]);
    enter_block(&field, ambiguity, demod, timing->position - LOCATOR_BLOCK / 2);
    return field;
}

/* If the store has the start of the drive, the step from silence shows by how many frames `timing`
 * is behind: -1, 0 or 1. Otherwise NAN. */
static double shift_at_onset(struct demodulator *demod, const struct timing *timing,
                             const struct fit *fit)
{
    enum {
        FIRST = -2,
        FRAMES = 4
    };
    const struct timing first = timing_after(*timing, FIRST - timing->position);
    if (first.whole <= demod->store.start ||
        first.whole <= demod->store.base + (int64_t)demod->store.margin || timing->position < FIRST)
        return NAN;
    float readings[FRAMES], inputs[FRAMES + 2];
    demodulator_read_frames(demod, &first, FRAMES, readings);
    demodulator_inputs(demod, FIRST - 1, FRAMES + 2, inputs);
    double errors[3] = {0};
    for (int k = 0; k < 3; k++) {
        for (int i = 0; i < FRAMES; i++) {
            const bool driven = FIRST - 1 + i + k >= 0;
            errors[k] += pow(readings[i] - driven * (fit->gain * inputs[i + k] + fit->offset), 2);
        }
    }
    for (int k = 0; k < 3; k++) {
        if (ONSET_CONTRAST * errors[k] < fmin(errors[(k + 1) % 3], errors[(k + 2) % 3]))
            return k - 1;
    }
    return NAN;
}

/* Crosstalk between inputs, and echoes, make the readings lead or lag by part of a frame. The first
 * lock must leave no doubt which frame is meant, and later ones keep its lead. NAN if in doubt. */
static double first_lead(struct ambiguity *ambiguity, const struct observation *stretch)
{
    const struct choice *choice = &ambiguity->choice;
    if (!isnan(choice->onset_shift))
        return choice->lead - choice->onset_shift;
    const double from_marker =
        choice->lead + (double)(choice->position - stretch->hints.positions[0]);
    if (stretch->expectation == EXPECT_MARKED && fabs(from_marker) < 1)
        return from_marker;
    /* Trying again must not get it past the limit by chance. */
    const double lead = remainder(choice->lead, 1);
    ambiguity->lead_doubted |= fabs(lead) > MAX_LEAD;
    return ambiguity->lead_doubted ? NAN : lead;
}

static enum placing settle(struct ambiguity *ambiguity, const struct observation *stretch)
{
    const struct choice *choice = &ambiguity->choice;
    if (!choice->made || !(fabs(choice->lead) < NEAR))
        return PLACING_AMBIGUOUS;
    if (isnan(ambiguity->lead))
        ambiguity->lead = first_lead(ambiguity, stretch);
    if (isnan(ambiguity->lead))
        return PLACING_AMBIGUOUS;
    stretch->timing->position = choice->position + llrint(choice->lead - ambiguity->lead);
    return PLACING_SETTLED;
}

/* Chooses between the places of a field, after widening it if that leaves any doubt. */
static enum preference choose(struct candidates *field, struct ambiguity *ambiguity,
                              struct demodulator *demod, int64_t *position)
{
    const bool expected =
        !is_broken(field, ambiguity) &&
        field->expected.mismatch <= (1 + DOUBTED_SHARE) * field->best.mismatch + LEAST_DOUBT;
    *position = field->expected.position;
    /* The shorter the stretch, the likelier that one look-alike is far better than the next. */
    const double margin = pow(AMBIGUITY_LONGEST / (double)field->count, 1.5);
    if (expected)
        return stands_out(field, ambiguity, demod, margin) ? PREFER_SURELY : PREFER_SO_FAR;
    sweep(field, ambiguity, demod);
    *position = field->best.position;
    /* That the best of so many places lies close by speaks for it. */
    const bool close = llabs(*position - field->hints.positions[0]) <= LOCATOR_BLOCK;
    const bool good =
        close ? stands_out(field, ambiguity, demod, margin / CLOSE_FAVOUR)
              : field->count >= FEWEST_FAR_AWAY && stands_out(field, ambiguity, demod, margin);
    return good ? PREFER_SO_FAR : PREFER_NONE;
}

enum placing ambiguity_weigh(struct ambiguity *ambiguity, struct demodulator *demod,
                             const struct observation *stretch)
{
    /* The clock is known as far as the last stretch went, which is near enough for this one. */
    struct clock_fit survey;
    if (!survey_clock(&survey, demod, *stretch->timing, stretch->seen, stretch->held, 0))
        return PLACING_UNSTEADY;
    const int64_t skipped = survey.timing.position - stretch->timing->position;
    const bool first = isnan(ambiguity->first_mismatch);
    const size_t count = first ? survey.frames : stretch->held - (size_t)skipped;
    struct candidates field = gather(ambiguity, demod, stretch, &survey.timing, count);
    int64_t position;
    const enum preference preference = choose(&field, ambiguity, demod, &position);
    if (field.best.mismatch >= 1 || is_broken(&field, ambiguity))
        return settle(ambiguity, stretch);
    if (first)
        ambiguity->first_mismatch = field.best.mismatch;

    stretch->timing->position = position - skipped;
    survey.timing.position = position;
    const struct fit fit = fit_at(ambiguity, demod, position, min_count(count, LEAD_FRAMES));
    const bool confirmed =
        ambiguity->choice.made && ambiguity->choice.position == position - skipped;
    ambiguity->choice = (struct choice){preference != PREFER_NONE || confirmed, position - skipped,
                                        fit.lead, shift_at_onset(demod, &survey.timing, &fit)};
    return stretch->last || preference == PREFER_SURELY ? settle(ambiguity, stretch) : PLACING_OPEN;
}
