#include "core/readout/guard.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "core/memory.h"

/* An output is absurd at this many times the largest target, or 1 if that is larger. */
#define ABSURD 1e6f
/* Weights are good if, over this many reviews after they were taken, the rule's squared error stays
 * below TOLERANCE times what it would be with no output at all. */
#define TRIAL_REVIEWS 4
#define TOLERANCE 2

void guard_init(struct guard *guard, struct rule *rule, const struct event_sink *events)
{
    const size_t count = rule->targets * (rule->features + 1);
    *guard = (struct guard){
        .kernels = SIMD_PICK(readout_kernels),
        .rule = rule,
        .events = *events,
        .good = NEW_ARRAY(double, count),
        .on_trial = NEW_ARRAY(double, count),
        .span = TALLY_GROUP,
    };
}

void guard_release(struct guard *guard)
{
    free(guard->good);
    free(guard->on_trial);
}

void guard_trust(struct guard *guard)
{
    guard->rule->ops->get_weights(guard->rule, guard->good);
    guard->trying = guard->untried = false;
    guard->setbacks = 0;
}

/* Whatever else the rule remembers may be what blew it up. */
static void go_back(struct guard *guard)
{
    guard->rule->ops->reset(guard->rule);
    guard->rule->ops->set_weights(guard->rule, guard->good);
    guard->trying = guard->untried = false;
    guard->setbacks++;
}

static void blow_up(struct guard *guard, uint64_t frame, float output)
{
    const bool to_blame = guard->untried;
    if (to_blame)
        go_back(guard);
    const uint64_t count = ++guard->divergences;
    if (count & (count - 1))
        return; /* only powers of two are announced */
    event_raise(&guard->events, EVENT_ERROR, "diverged", frame,
                "the output blew up to %g (%" PRIu64 " so far); %s", output, count,
                to_blame ? "back to the last good weights. Lower the step, standardise the "
                           "states, or use the rule nlms or rls"
                         : "the weights have not changed, so the states must be far out of range");
}

static bool is_sane(const struct guard *guard, float output_peak)
{
    if (guard->target_peak == 0 && !guard->untried)
        return output_peak <= FLT_MAX; /* loaded weights, and no target to give a scale */
    return output_peak / ABSURD <= (guard->target_peak > 1 ? guard->target_peak : 1) &&
           output_peak <= FLT_MAX;
}

static void see_targets(struct guard *guard, const float *targets, size_t count)
{
    const float peak = guard->kernels->peak(targets, count);
    if (peak > guard->target_peak)
        guard->target_peak = peak;
}

/* Each output is judged by the targets up to its own, so that the batch size does not matter. */
static size_t check_each(struct guard *guard, const struct batch *batch, bool learned)
{
    const size_t columns = guard->rule->targets;
    for (size_t row = 0; row < batch->count; row++) {
        if (batch->targets)
            see_targets(guard, batch->targets + row * columns, columns);
        const float peak = guard->kernels->peak(batch->outputs + row * columns, columns);
        if (!is_sane(guard, peak)) {
            blow_up(guard, batch->first + row, peak);
            guard->span = 1;
            return row;
        }
        guard->untried = learned;
    }
    return batch->count;
}

size_t guard_check(struct guard *guard, const struct batch *batch, bool learned)
{
    const size_t values = batch->count * guard->rule->targets;
    guard->untried |= learned;
    guard->span = min_count(2 * guard->span, TALLY_GROUP);
    if (guard->target_peak == 0 || !is_sane(guard, guard->kernels->peak(batch->outputs, values)))
        return check_each(guard, batch, learned);
    if (batch->targets)
        see_targets(guard, batch->targets, values);
    guard->untried = learned;
    return batch->count;
}

static bool went_well(const struct outcome *outcome)
{
    return outcome->count && outcome->squared_error <= TOLERANCE * outcome->squared_target;
}

void guard_review(struct guard *guard, const struct outcome *recent)
{
    if (went_well(recent))
        guard->setbacks = 0;
    outcome_add(&guard->trial, recent);
    if (++guard->reviews < TRIAL_REVIEWS || !guard->trial.count)
        return;
    if (guard->trying && went_well(&guard->trial)) {
        double *passed = guard->on_trial;
        guard->on_trial = guard->good;
        guard->good = passed;
    }
    guard->rule->ops->get_weights(guard->rule, guard->on_trial);
    guard->trying = true;
    guard->reviews = 0;
    guard->trial = (struct outcome){0};
}

void guard_conclude(struct guard *guard)
{
    if (guard->setbacks > 1)
        go_back(guard);
}

#define PART_SYMBOLS 250
/* The first stretch is short, to be ready soon. They then double, since the best of many short ones
 * would be mere luck. */
#define FIRST_LEVEL_SYMBOLS 4000
#define DOUBLINGS 4
/* Errors come in bursts, so leave a wide margin. */
#define LEVEL_FACTOR 1.5
#define DEVIATIONS 6
#define SPARE_ERRORS 5
/* On a hard channel the count of errors hides a change that their size shows plainly. */
#define SQUARE_FACTOR 2

static double error_rate(const struct outcome *outcome)
{
    return (double)outcome->errors / (double)outcome->count;
}

static double mean_square(const struct outcome *outcome)
{
    return outcome->squared_error / (double)outcome->count;
}

static void measure_level(struct change_detector *detector, const struct outcome *part)
{
    outcome_add(&detector->level, part);
    if (detector->level.count < (uint64_t)FIRST_LEVEL_SYMBOLS
                                    << min_count(detector->levels, DOUBLINGS))
        return;
    if (detector->levels <= DOUBLINGS || error_rate(&detector->level) < detector->best) {
        detector->best = error_rate(&detector->level);
        detector->best_square = mean_square(&detector->level);
    }
    detector->levels++;
    detector->level = (struct outcome){0};
}

bool change_detector_feed(struct change_detector *detector, const struct outcome *recent,
                          double threshold)
{
    outcome_add(&detector->filling, recent);
    if (detector->filling.count < PART_SYMBOLS)
        return false;
    detector->parts[detector->part_count++ % DETECTOR_PARTS] = detector->filling;
    measure_level(detector, &detector->filling);
    detector->filling = (struct outcome){0};

    struct outcome latest = {0};
    for (size_t i = 0; i < DETECTOR_PARTS; i++)
        outcome_add(&latest, &detector->parts[i]);
    detector->rate = error_rate(&latest);
    const double usual = detector->best * (double)latest.count;
    return detector->levels && detector->rate > threshold &&
           ((double)latest.errors >
                LEVEL_FACTOR * usual + DEVIATIONS * sqrt(usual) + SPARE_ERRORS ||
            mean_square(&latest) > SQUARE_FACTOR * detector->best_square);
}
