#include "core/readout/score.h"

#include <math.h>
#include <string.h>

#include "core/block.h"

/* The pairwise update of Chan, Golub and LeVeque. */
void moments_merge(struct moments *moments, const struct moments *more)
{
    if (!more->frames)
        return;
    const double share = (double)more->frames / (double)(moments->frames + more->frames);
    const double weight = share * (double)moments->frames;
    const double output_shift = more->output_mean - moments->output_mean;
    const double target_shift = more->target_mean - moments->target_mean;
    moments->frames += more->frames;
    moments->errors += more->errors;
    moments->bit_errors += more->bit_errors;
    moments->steps += more->steps;
    moments->output_steps += more->output_steps;
    moments->target_steps += more->target_steps;
    moments->squared_error += more->squared_error;
    moments->output_mean += share * output_shift;
    moments->target_mean += share * target_shift;
    moments->output_spread += more->output_spread + weight * output_shift * output_shift;
    moments->target_spread += more->target_spread + weight * target_shift * target_shift;
    moments->joint_spread += more->joint_spread + weight * output_shift * target_shift;
}

void moments_add_known(struct moments *each, const float *outputs, const float *targets,
                       size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const double output = outputs[i], target = targets[i], error = output - target;
        if (!isnan(target))
            moments_merge(each + i,
                          &(struct moments){1, .squared_error = error * error,
                                            .output_mean = output, .target_mean = target});
    }
}

double mean_of_defined(const double *values, size_t count)
{
    double sum = 0, defined = 0;
    for (size_t i = 0; i < count; i++) {
        sum += isnan(values[i]) ? 0 : values[i];
        defined += !isnan(values[i]);
    }
    return sum / defined;
}

double moments_nmse(const struct moments *each, size_t targets)
{
    double sum = 0, varying = 0;
    for (const struct moments *one = each; one < each + targets; one++) {
        sum += one->target_spread > 0 ? one->squared_error / one->target_spread : 0;
        varying += one->target_spread > 0;
    }
    return varying > 0 ? sum / varying : NAN;
}

struct figures moments_figures(const struct moments *each, size_t targets, size_t alphabet_size,
                               uint64_t distinct)
{
    uint64_t errors = 0, bit_errors = 0;
    for (const struct moments *one = each; one < each + targets; one++) {
        errors += one->errors;
        bit_errors += one->bit_errors;
    }
    const uint64_t frames = min_count(each->frames, distinct);
    const double repeats = frames ? (double)each->frames / (double)frames : NAN;
    const double scored = alphabet_size && frames ? (double)each->frames * (double)targets : NAN;
    const double bits = log2((double)alphabet_size);
    const uint64_t once = repeats > 1 ? (uint64_t)ceil((double)errors / repeats) : errors;
    return (struct figures){
        .frames = frames,
        .repeats = repeats,
        .errors = alphabet_size ? min_count(once, frames * targets) : COUNT_UNSET,
        .symbols = alphabet_size ? frames * targets : 0,
        .ser = (double)errors / scored,
        .ber = bits >= 1 && bits == floor(bits) ? (double)bit_errors / scored / bits : NAN,
        .nmse = moments_nmse(each, targets),
    };
}

double moments_squared_correlation(const struct moments *moments)
{
    if (moments->target_spread <= 0)
        return NAN;
    const double joint = moments->joint_spread;
    return moments->output_spread > 0
               ? joint / moments->output_spread * joint / moments->target_spread
               : 0;
}

/* Noise passes for a signal in one run of so many, however many targets it has. */
#define FALSE_ALARMS 1000

/* Bartlett's count falls to nothing for very smooth series, which do not match by chance either. */
#define FEWEST_INDEPENDENT 20

static double neighbour_correlation(const struct moments *moments, double steps, double spread)
{
    const double variance = spread / (double)moments->frames;
    return moments->steps && variance > 0
               ? fmax(0, 1 - steps / (double)moments->steps / (2 * variance))
               : 0;
}

/* Bartlett's count. */
static double independent_frames(const struct moments *moments, uint64_t distinct)
{
    const double both =
        neighbour_correlation(moments, moments->output_steps, moments->output_spread) *
        neighbour_correlation(moments, moments->target_steps, moments->target_spread);
    const double frames = (double)min_count(moments->frames, distinct);
    return fmax(frames * (1 - both) / (1 + both), fmin(frames, FEWEST_INDEPENDENT));
}

/* Whether unrelated series like these would hardly be so correlated, by Fisher's z. */
static bool is_significant(double squared_correlation, const struct moments *moments,
                           uint64_t distinct, size_t targets)
{
    const double independent = independent_frames(moments, distinct);
    const double z = atanh(sqrt(fmin(squared_correlation, 1))) * sqrt(independent - 3);
    return squared_correlation > 0 && erfc(z / M_SQRT2) / 2 < 1 / (FALSE_ALARMS * (double)targets);
}

double moments_capacity(const struct moments *each, size_t targets, uint64_t distinct)
{
    double capacity = 0;
    for (const struct moments *one = each; one < each + targets; one++) {
        const double share = moments_squared_correlation(one);
        if (one->joint_spread > 0 && is_significant(share, one, distinct, targets))
            capacity += share;
    }
    return isnan(moments_nmse(each, targets)) ? NAN : capacity;
}

/* 1 - NMSE is at most the squared correlation, so the same test serves. */
bool moments_at_chance(const struct moments *each, size_t targets, uint64_t distinct)
{
    for (const struct moments *one = each; one < each + targets; one++)
        if (is_significant(1 - moments_nmse(one, 1), one, distinct, targets))
            return false;
    return !isnan(moments_nmse(each, targets));
}

size_t class_of(const float *outputs, size_t classes)
{
    size_t best = 0;
    for (size_t i = 1; i < classes; i++)
        best = outputs[i] > outputs[best] ? i : best;
    return best;
}

void confusion_copy(struct confusion *to, const struct confusion *from, size_t classes)
{
    if (to && from)
        memcpy(to, from, confusion_size(classes));
    else if (to)
        memset(to, 0, confusion_size(classes));
}

struct figures class_figures(const struct moments *each, size_t classes, uint64_t distinct)
{
    struct figures figures = moments_figures(each, classes, 1, distinct);
    figures.symbols = figures.frames;
    figures.errors = min_count(figures.errors, figures.frames);
    figures.ser *= (double)classes;
    return figures;
}

/* Chernoff's bound on the logarithm of the chance of so many hits, for each example, if a share
 * `given[i]` of those hits with the chance `drawn[i]`. */
static double log_chance(double hits, const double *given, const double *drawn, size_t classes)
{
    double least = 0;
    for (int halving = 0; halving < 24; halving++) {
        const double tilt = 16 * exp2(-halving / 2.0), growth = expm1(tilt);
        double bound = -tilt * hits;
        for (size_t i = 0; i < classes; i++)
            bound += given[i] * log1p(drawn[i] * growth);
        least = fmin(least, bound);
    }
    return least;
}

/* Near the threshold, the bound is some ten times the chance itself. */
#define BOUND_SLACK 10

bool confusion_at_chance(const struct confusion *confusion, const struct moments *each,
                         size_t classes, uint64_t distinct)
{
    double labels[MAX_CLASSES] = {0}, decisions[MAX_CLASSES] = {0}, hits = 0, independent = 0;
    if (isnan(moments_nmse(each, classes)))
        return false;
    for (size_t label = 0; label < classes; label++) {
        for (size_t decision = 0; decision < classes; decision++) {
            const double share =
                (double)confusion->counts[label * classes + decision] / (double)each->frames;
            labels[label] += share;
            decisions[decision] += share;
            hits += label == decision ? share : 0;
        }
    }
    for (size_t i = 0; i < classes; i++)
        independent += labels[i] * independent_frames(each + i, distinct);
    return independent * fmin(log_chance(hits, labels, decisions, classes),
                              log_chance(hits, decisions, labels, classes)) >
           log((double)BOUND_SLACK / FALSE_ALARMS);
}

#define TAIL 0.025
#define NORMAL_QUANTILE 1.959963984540054 /* of 1 - TAIL */
/* With more errors, Wilson's closed form is within 0.05% of the exact bounds. */
#define EXACT_ERRORS 1000

/* The chance of at most `errors` in `trials`. */
static double at_most(uint64_t errors, double trials, double rate)
{
    /* The first term, (1 - rate)^trials, may underflow, so its logarithm is carried apart. */
    double log_scale = trials * log1p(-rate), term = 1, sum = 1;
    const double odds = rate / (1 - rate);
    for (uint64_t k = 0; k < errors; k++) {
        term *= odds * (trials - (double)k) / (double)(k + 1);
        sum += term;
        if (sum > 1e100) {
            log_scale += log(sum);
            term /= sum;
            sum = 1;
        }
    }
    return exp(log_scale + log(sum));
}

/* The rate at which at most `errors` come with this chance. */
static double rate_with_chance(uint64_t errors, double trials, double chance)
{
    double low = 0, high = fmin(1, (2 * (double)errors + 10) / trials);
    for (int halving = 0; halving < 40; halving++) {
        const double rate = (low + high) / 2;
        *(at_most(errors, trials, rate) > chance ? &low : &high) = rate;
    }
    return (low + high) / 2;
}

static double wilson_bound(double errors, double trials, double z)
{
    const double spread = sqrt(errors * (1 - errors / trials) + z * z / 4);
    return (errors + z * z / 2 + z * spread) / (trials + z * z);
}

struct interval error_rate_interval(uint64_t errors, uint64_t trials)
{
    if (errors > trials - errors) {
        const struct interval right = error_rate_interval(trials - errors, trials);
        return (struct interval){1 - right.high, 1 - right.low};
    }
    const double n = (double)trials;
    if (errors > EXACT_ERRORS)
        return (struct interval){wilson_bound((double)errors - 0.5, n, -NORMAL_QUANTILE),
                                 wilson_bound((double)errors + 0.5, n, NORMAL_QUANTILE)};
    return (struct interval){errors ? rate_with_chance(errors - 1, n, 1 - TAIL) : 0,
                             rate_with_chance(errors, n, TAIL)};
}
