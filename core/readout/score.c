#include "core/readout/score.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/memory.h"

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

/* Whether unrelated series like these would hardly be so correlated: Fisher's z, on Bartlett's
 * count of independent frames. */
static bool is_significant(double squared_correlation, const struct moments *moments,
                           uint64_t distinct, size_t targets)
{
    const double both =
        neighbour_correlation(moments, moments->output_steps, moments->output_spread) *
        neighbour_correlation(moments, moments->target_steps, moments->target_spread);
    const double frames = (double)min_count(moments->frames, distinct);
    const double independent =
        fmax(frames * (1 - both) / (1 + both), fmin(frames, FEWEST_INDEPENDENT));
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

void tally_init(struct tally *tally, size_t columns, const struct alphabet *symbols)
{
    *tally = (struct tally){
        .kernels = SIMD_PICK(readout_kernels),
        .symbols = symbols,
        .columns = columns,
        .outputs = NEW_ARRAY(float, (columns * TALLY_GROUP)),
        .targets = NEW_ARRAY(float, (columns * TALLY_GROUP)),
        .total = NEW_ARRAY(struct moments, columns),
        .window = NEW_ARRAY(struct moments, columns),
    };
}

void tally_release(struct tally *tally)
{
    free(tally->outputs);
    free(tally->targets);
    free(tally->total);
    free(tally->window);
}

typedef float quad __attribute__((vector_size(16), aligned(4)));

/* Four rows of four columns, in a quarter of the loads and stores. */
static void transpose_tile(float *to, const float *from, size_t columns)
{
    quad rows[4];
    for (size_t i = 0; i < 4; i++)
        rows[i] = *(const quad *)(from + i * columns);
    const quad left[] = {__builtin_shufflevector(rows[0], rows[1], 0, 4, 1, 5),
                         __builtin_shufflevector(rows[0], rows[1], 2, 6, 3, 7)};
    const quad right[] = {__builtin_shufflevector(rows[2], rows[3], 0, 4, 1, 5),
                          __builtin_shufflevector(rows[2], rows[3], 2, 6, 3, 7)};
    for (size_t i = 0; i < 2; i++, to += 2 * TALLY_GROUP) {
        *(quad *)to = __builtin_shufflevector(left[i], right[i], 0, 1, 4, 5);
        *(quad *)(to + TALLY_GROUP) = __builtin_shufflevector(left[i], right[i], 2, 3, 6, 7);
    }
}

static void transpose(float *to, const float *from, size_t count, size_t columns)
{
    if (columns == 1) {
        memcpy(to, from, count * sizeof *to);
        return;
    }
    const size_t tiled_rows = count / 4 * 4, tiled_columns = columns / 4 * 4;
    for (size_t column = 0; column < tiled_columns; column += 4)
        for (size_t row = 0; row < tiled_rows; row += 4)
            transpose_tile(to + column * TALLY_GROUP + row, from + row * columns + column, columns);
    for (size_t column = 0; column < columns; column++)
        for (size_t row = column < tiled_columns ? tiled_rows : 0; row < count; row++)
            to[column * TALLY_GROUP + row] = from[row * columns + column];
}

void tally_add(struct tally *tally, const float *outputs, const float *targets, size_t count)
{
    transpose(tally->outputs + tally->waiting, outputs, count, tally->columns);
    transpose(tally->targets + tally->waiting, targets, count, tally->columns);
    tally->waiting += count;
}

static struct moments measure_waiting(const struct tally *tally, size_t column)
{
    return tally->kernels->measure(tally->outputs + column * TALLY_GROUP,
                                   tally->targets + column * TALLY_GROUP, tally->waiting,
                                   tally->symbols);
}

void tally_settle(struct tally *tally)
{
    if (!tally->waiting)
        return;
    for (size_t column = 0; column < tally->columns; column++) {
        const struct moments group = measure_waiting(tally, column);
        moments_merge(&tally->total[column], &group);
        moments_merge(&tally->window[column], &group);
        tally->recent.count += group.frames;
        tally->recent.errors += group.errors;
        tally->recent.squared_error += group.squared_error;
        tally->recent.squared_target +=
            group.target_spread + (double)group.frames * group.target_mean * group.target_mean;
    }
    tally->waiting = 0;
}

void tally_peek(const struct tally *tally, struct moments *total)
{
    memcpy(total, tally->total, tally->columns * sizeof *total);
    for (size_t column = 0; tally->waiting && column < tally->columns; column++) {
        const struct moments group = measure_waiting(tally, column);
        moments_merge(&total[column], &group);
    }
}

void tally_clear_window(struct tally *tally)
{
    memset(tally->window, 0, tally->columns * sizeof *tally->window);
}

void tally_restart(struct tally *tally, const struct moments *total)
{
    for (size_t column = 0; column < tally->columns; column++)
        tally->total[column] = total ? total[column] : (struct moments){0};
    tally_clear_window(tally);
    tally->waiting = 0;
    tally->recent = (struct outcome){0};
}
