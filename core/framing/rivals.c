#include "core/framing/rivals.h"

#include <math.h>
#include <stdlib.h>

#include "core/framing/search.h"
#include "core/framing/survey.h"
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
struct field {
    struct hints hints;
    enum expectation expectation;
    size_t count;
    struct place best, expected; /* the second is the best of those where it is expected */
    double runner_up;
};

void rivals_init(struct rivals *rivals, uint64_t budget)
{
    *rivals = (struct rivals){
        .readings = NEW_ARRAY(float, RIVALS_LONGEST),
        .inputs = NEW_ARRAY(float, RIVALS_LONGEST + 2),
        .budget = min_count(budget, MAX_BUDGET),
        .lead = NAN,
    };
    locator_init(&rivals->locator, RIVALS_LONGEST);
}

void rivals_release(struct rivals *rivals)
{
    locator_release(&rivals->locator);
    free(rivals->readings);
    free(rivals->inputs);
}

void rivals_start(struct rivals *rivals)
{
    rivals->first_mismatch = NAN;
    rivals->choice.made = false;
}

static struct field field_start(struct rivals *rivals, size_t count)
{
    locator_listen(&rivals->locator, rivals->readings, count, 0);
    return (struct field){
        .count = count, .best = {INT64_MIN / 2, 1}, .expected = {0, INFINITY}, .runner_up = 1};
}

static bool is_expected(const struct field *field, int64_t position)
{
    const int64_t beyond = position - field->hints.positions[0];
    if (field->expectation == EXPECT_OPENING)
        return beyond <= NEAR && position < RIVALS_OPENING;
    return field->expectation != EXPECT_NOTHING && llabs(beyond) <= NEAR;
}

static void enter(struct field *field, struct place place, uint64_t period)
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

static void enter_block(struct field *field, struct rivals *rivals, struct gauge *gauge,
                        int64_t first)
{
    const float *fits = locator_fits(&rivals->locator, gauge, first, LOCATOR_BLOCK);
    for (int64_t i = 0; i < LOCATOR_BLOCK; i++) {
        if (locator_is_peak(fits + i))
            enter(field, (struct place){first + i, 1 - peak_height(fits + i)}, gauge->task->period);
    }
}

bool rivals_expected(struct rivals *rivals, struct gauge *gauge)
{
    const size_t count = min_count(RIVALS_LONGEST / 2, gauge->task->length / 2);
    if (!gauge->smooth || count < SEARCH_FEWEST_FRAMES)
        return false;
    gauge_inputs(gauge, 0, count, rivals->readings);
    struct field field = field_start(rivals, count);
    enter_block(&field, rivals, gauge, 1);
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

static struct fit fit_at(struct rivals *rivals, struct gauge *gauge, int64_t position, size_t count)
{
    enum {
        ONE,
        INPUT,
        SLOPE,
        SQUARE,
        CUBE,
        READING
    };
    gauge_inputs(gauge, position - 1, count + 2, rivals->inputs);
    const float *inputs = rivals->inputs + 1, *readings = rivals->readings;
    struct product_sums moments = {0};
    for (const float *at = inputs; at < inputs + count; at++) {
        const float input = *at - inputs[0], square = input * input;
        const float terms[MOMENT_TERMS] = {
            1,      input,          (at[1] - at[-1]) / 2,
            square, square * input, readings[at - inputs] - *readings};
        gauge->store.kernels->add_products(terms, moments.sums);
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
static bool stands_out(const struct field *field, struct rivals *rivals, struct gauge *gauge,
                       double margin)
{
    const struct place best = field->best;
    if (best.mismatch >= 1)
        return false;
    const double doubt = fit_at(rivals, gauge, best.position, field->count).mismatch +
                         DOUBTED_SHARE * best.mismatch + LEAST_DOUBT;
    return field->runner_up - best.mismatch > margin * doubt;
}

/* Either samples were lost within the stretch, or only look-alikes have been tried. */
static bool is_broken(const struct field *field, const struct rivals *rivals)
{
    return field->best.mismatch > 2 * rivals->first_mismatch + BREAK_MARGIN;
}

/* The first part of the range is tried every time, so that the runner-up is a serious one. The rest
 * is tried a piece at each attempt, as long as nothing fits. */
static void sweep(struct field *field, struct rivals *rivals, struct gauge *gauge)
{
    const uint64_t range = search_range(gauge->task), always = min_count(rivals->budget / 4, range);
    const int64_t origin = field->hints.positions[LOCATOR_HINTS - 1];
    for (uint64_t done = 0; done < always; done += LOCATOR_BLOCK)
        enter_block(field, rivals, gauge, origin + (int64_t)done);
    const uint64_t stop = min_count(rivals->swept + rivals->budget, range - always);
    for (; rivals->swept < stop && is_broken(field, rivals); rivals->swept += LOCATOR_BLOCK)
        enter_block(field, rivals, gauge, origin + (int64_t)(always + rivals->swept));
    if (rivals->swept >= range - always)
        rivals->swept = 0;
}

/* Reads the frames from `timing` on, and tries the places around the hints and around its own. */
static struct field gather(struct rivals *rivals, struct gauge *gauge,
                           const struct stretch *stretch, const struct timing *timing, size_t count)
{
    gauge_read_frames(gauge, timing, count, rivals->readings);
    struct field field = field_start(rivals, count);
    field.expectation = stretch->expectation;
    for (size_t i = 0; i < LOCATOR_HINTS; i++)
        field.hints.positions[i] =
            stretch->hints.positions[i] + timing->position - stretch->timing->position;
    int64_t firsts[LOCATOR_HINTS];
    for (size_t i = hints_blocks(&field.hints, firsts); i-- > 0;)
        enter_block(&field, rivals, gauge, firsts[i]);
    enter_block(&field, rivals, gauge, timing->position - LOCATOR_BLOCK / 2);
    return field;
}

/* If the store has the start of the drive, the step from silence shows by how many frames `timing`
 * is behind: -1, 0 or 1. Otherwise NAN. */
static double shift_at_onset(struct gauge *gauge, const struct timing *timing,
                             const struct fit *fit)
{
    enum {
        FIRST = -2,
        FRAMES = 4
    };
    const struct timing first = timing_after(*timing, FIRST - timing->position);
    if (first.whole <= gauge->store.start ||
        first.whole <= gauge->store.base + (int64_t)gauge->store.margin || timing->position < FIRST)
        return NAN;
    float readings[FRAMES], inputs[FRAMES + 2];
    gauge_read_frames(gauge, &first, FRAMES, readings);
    gauge_inputs(gauge, FIRST - 1, FRAMES + 2, inputs);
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
static double first_lead(struct rivals *rivals, const struct stretch *stretch)
{
    const struct choice *choice = &rivals->choice;
    if (!isnan(choice->onset_shift))
        return choice->lead - choice->onset_shift;
    const double from_marker =
        choice->lead + (double)(choice->position - stretch->hints.positions[0]);
    if (stretch->expectation == EXPECT_MARKED && fabs(from_marker) < 1)
        return from_marker;
    /* Trying again must not get it past the limit by chance. */
    const double lead = remainder(choice->lead, 1);
    rivals->lead_doubted |= fabs(lead) > MAX_LEAD;
    return rivals->lead_doubted ? NAN : lead;
}

static enum placing settle(struct rivals *rivals, const struct stretch *stretch)
{
    const struct choice *choice = &rivals->choice;
    if (!choice->made || !(fabs(choice->lead) < NEAR))
        return PLACING_AMBIGUOUS;
    if (isnan(rivals->lead))
        rivals->lead = first_lead(rivals, stretch);
    if (isnan(rivals->lead))
        return PLACING_AMBIGUOUS;
    stretch->timing->position = choice->position + llrint(choice->lead - rivals->lead);
    return PLACING_SETTLED;
}

/* Chooses between the places of a field, after widening it if that leaves any doubt. */
static enum preference choose(struct field *field, struct rivals *rivals, struct gauge *gauge,
                              int64_t *position)
{
    const bool expected =
        !is_broken(field, rivals) &&
        field->expected.mismatch <= (1 + DOUBTED_SHARE) * field->best.mismatch + LEAST_DOUBT;
    *position = field->expected.position;
    /* The shorter the stretch, the likelier that one look-alike is far better than the next. */
    const double margin = pow(RIVALS_LONGEST / (double)field->count, 1.5);
    if (expected)
        return stands_out(field, rivals, gauge, margin) ? PREFER_SURELY : PREFER_SO_FAR;
    sweep(field, rivals, gauge);
    *position = field->best.position;
    /* That the best of so many places lies close by speaks for it. */
    const bool close = llabs(*position - field->hints.positions[0]) <= LOCATOR_BLOCK;
    const bool good =
        close ? stands_out(field, rivals, gauge, margin / CLOSE_FAVOUR)
              : field->count >= FEWEST_FAR_AWAY && stands_out(field, rivals, gauge, margin);
    return good ? PREFER_SO_FAR : PREFER_NONE;
}

enum placing rivals_weigh(struct rivals *rivals, struct gauge *gauge, const struct stretch *stretch)
{
    /* The clock is known as far as the last stretch went, which is near enough for this one. */
    struct survey survey;
    if (!survey_clock(&survey, gauge, *stretch->timing, stretch->seen, stretch->held, 0))
        return PLACING_UNSTEADY;
    const int64_t skipped = survey.timing.position - stretch->timing->position;
    const bool first = isnan(rivals->first_mismatch);
    const size_t count = first ? survey.frames : stretch->held - (size_t)skipped;
    struct field field = gather(rivals, gauge, stretch, &survey.timing, count);
    int64_t position;
    const enum preference preference = choose(&field, rivals, gauge, &position);
    if (field.best.mismatch >= 1 || is_broken(&field, rivals))
        return settle(rivals, stretch);
    if (first)
        rivals->first_mismatch = field.best.mismatch;

    stretch->timing->position = position - skipped;
    survey.timing.position = position;
    const struct fit fit = fit_at(rivals, gauge, position, min_count(count, LEAD_FRAMES));
    const bool confirmed = rivals->choice.made && rivals->choice.position == position - skipped;
    rivals->choice = (struct choice){preference != PREFER_NONE || confirmed, position - skipped,
                                     fit.lead, shift_at_onset(gauge, &survey.timing, &fit)};
    return stretch->last || preference == PREFER_SURELY ? settle(rivals, stretch) : PLACING_OPEN;
}
