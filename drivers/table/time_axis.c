#include "drivers/table/time_axis.h"

#define MIN_STEPS 4
/* Rounding the times to a tenth of a step moves a difference by as much. */
#define MAX_JITTER 0.1
#define MIN_TOLERANCE 0.01

/* The lower quartile is a single step as long as a quarter of the rows have their neighbour. */
static double lower_quartile(const double *values, size_t count)
{
    double quartile = INFINITY;
    for (size_t i = 0; i < count; i++) {
        size_t below = 0;
        for (size_t j = 0; j < count && values[i] < quartile; j++)
            below += values[j] <= values[i];
        if (4 * below > count)
            quartile = values[i];
    }
    return quartile;
}

static void find_step(struct time_axis *axis)
{
    double rises[TIME_SAMPLE];
    size_t count = 0;
    for (size_t i = 1; i < axis->count; i++)
        if (axis->sample[i] >= axis->sample[i - 1]) /* time starts again with each trial */
            rises[count++] = axis->sample[i] - axis->sample[i - 1];
    const double guess = lower_quartile(rises, count);
    double sum = 0, singles = 0, whole = 0;
    for (size_t i = 0; i < count; i++) {
        if (fabs(rises[i] - guess) < MAX_STEP_ERROR * guess) {
            sum += rises[i];
            singles++;
        }
    }
    axis->jitter = 0;
    for (size_t i = 0; i < count; i++) {
        const double steps = rises[i] * singles / sum, off = fabs(steps - fmax(round(steps), 1));
        whole += off <= MAX_JITTER;
        if (off <= MAX_JITTER && steps < 1.5)
            axis->jitter = fmax(axis->jitter, off);
    }
    axis->step = count >= MIN_STEPS && whole >= 0.9 * (double)count ? sum / singles : 0;
}

void time_axis_learn(struct time_axis *axis, const double *times, size_t count, size_t stride)
{
    if (axis->count == TIME_SAMPLE)
        return;
    for (size_t i = 0; i < count && axis->count < TIME_SAMPLE; i++)
        axis->sample[axis->count++] = times[i * stride];
    find_step(axis);
}

enum time_verdict time_axis_follow(struct time_axis *axis, double time, uint64_t *lost)
{
    const uint64_t rows = axis->rows_since && *lost != COUNT_UNSET ? axis->rows_since + *lost : 0;
    if (!isfinite(time)) {
        axis->rows_since = rows + (rows > 0);
        return TIME_ON_STEP;
    }
    const double steps = (time - axis->last) / axis->step, extra = steps - (double)rows;
    axis->last = time;
    axis->rows_since = 1;
    if (!rows || !axis->step || fabs(extra) <= MAX_STEP_ERROR)
        return TIME_ON_STEP;
    if (steps >= 0 && extra < 0.5) {
        axis->step = 0;
        axis->count = TIME_SAMPLE;
        return TIME_UNEVEN;
    }
    /* The step is a mean, so its own error grows with the hole. */
    const double tolerance = MIN_TOLERANCE + axis->jitter * (2 + extra / sqrt((double)axis->count));
    if (steps < 0 || !(tolerance < 0.5 && extra < 0x1p32) || fabs(extra - round(extra)) > tolerance)
        return TIME_BREAK;
    *lost += (uint64_t)round(extra);
    return TIME_HOLE;
}
