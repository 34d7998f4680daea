#include "core/readout/score.h"

#include <string.h>

#include "core/simd/vector.h"

/* Taken about the first pair, which lies close enough to the means for nothing to cancel. */
struct pair_sums {
    vdouble output, target, output_squares, target_squares, products, squared_error;
};

ALWAYS_INLINE void add_pairs(struct pair_sums *sums, vdouble output, vdouble target, vdouble error)
{
    sums->output += output;
    sums->target += target;
    sums->output_squares = vdouble_fma(output, output, sums->output_squares);
    sums->target_squares = vdouble_fma(target, target, sums->target_squares);
    sums->products = vdouble_fma(output, target, sums->products);
    sums->squared_error = vdouble_fma(error, error, sums->squared_error);
}

ALWAYS_INLINE double total(vdouble lanes)
{
    double sum = 0;
    for (size_t lane = 0; lane < DOUBLE_LANES; lane++)
        sum += lanes[lane];
    return sum;
}

static struct pair_sums sum_pairs(const float *outputs, const float *targets, size_t count)
{
    const double first_output = outputs[0], first_target = targets[0];
    struct pair_sums sums = {0};
    size_t i = 0;
    for (; i + DOUBLE_LANES <= count; i += DOUBLE_LANES) {
        const vdouble output = vdouble_widen(outputs + i), target = vdouble_widen(targets + i);
        add_pairs(&sums, output - first_output, target - first_target, output - target);
    }
    for (; i < count; i++) {
        const double output = outputs[i], target = targets[i];
        add_pairs(&sums, (vdouble){output - first_output}, (vdouble){target - first_target},
                  (vdouble){output - target});
    }
    return sums;
}

/* As alphabet_decide() has it, but a threshold at a time, so that the loops vectorise. */
static void count_errors(const float *outputs, const float *targets, size_t count,
                         const struct alphabet *symbols, struct moments *moments)
{
    uint32_t flips[TALLY_GROUP], errors = 0;
    memset(flips, 0, count * sizeof *flips);
    for (uint32_t level = 1; level < symbols->size; level++) {
        const float threshold = alphabet_threshold(symbols, level);
        const uint32_t bit = level & -level; /* the one in which neighbours' Gray codes differ */
        for (size_t i = 0; i < count; i++)
            flips[i] ^= (outputs[i] >= threshold) != (targets[i] >= threshold) ? bit : 0;
    }
    for (size_t i = 0; i < count; i++)
        errors += flips[i] != 0;
    moments->errors = errors;
    for (uint32_t bit = 1; errors && bit < symbols->size; bit *= 2) {
        uint32_t flipped = 0;
        for (size_t i = 0; i < count; i++)
            flipped += (flips[i] & bit) != 0;
        moments->bit_errors += flipped;
    }
}

static double sum_steps(const float *values, size_t count)
{
    vdouble sums = {0};
    size_t i = 1;
    for (; i + DOUBLE_LANES <= count; i += DOUBLE_LANES) {
        const vdouble step = vdouble_widen(values + i) - vdouble_widen(values + i - 1);
        sums = vdouble_fma(step, step, sums);
    }
    double sum = total(sums);
    for (; i < count; i++)
        sum += ((double)values[i] - values[i - 1]) * ((double)values[i] - values[i - 1]);
    return sum;
}

static struct moments measure(const float *outputs, const float *targets, size_t count,
                              const struct alphabet *symbols)
{
    const struct pair_sums sums = sum_pairs(outputs, targets, count);
    const double output = total(sums.output), target = total(sums.target);
    const double output_shift = output / (double)count, target_shift = target / (double)count;
    const size_t sampled = min_count(count, TALLY_GROUP / 4 + 1); /* enough to tell smoothness */
    struct moments moments = {
        .frames = count,
        .squared_error = total(sums.squared_error),
        .output_mean = outputs[0] + output_shift,
        .target_mean = targets[0] + target_shift,
        .output_spread = total(sums.output_squares) - output * output_shift,
        .target_spread = total(sums.target_squares) - target * target_shift,
        .joint_spread = total(sums.products) - output * target_shift,
        .steps = sampled - 1,
        .output_steps = sum_steps(outputs, sampled),
        .target_steps = sum_steps(targets, sampled),
    };
    if (symbols->size)
        count_errors(outputs, targets, count, symbols, &moments);
    return moments;
}

/* Without their signs, floats sort as integers do, with NAN above infinity. */
static float peak(const float *values, size_t count)
{
    int32_t largest = 0;
    for (size_t i = 0; i < count; i++) {
        int32_t bits;
        memcpy(&bits, values + i, sizeof bits);
        bits &= INT32_MAX;
        largest = bits > largest ? bits : largest;
    }
    float magnitude;
    memcpy(&magnitude, &largest, sizeof magnitude);
    return magnitude;
}

const struct readout_kernels SIMD_DEFINE(readout_kernels) = {measure, peak};
