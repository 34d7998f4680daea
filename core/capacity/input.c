#include "core/capacity/input.h"

#include <cblas.h>
#include <stdlib.h>

#include "core/owner.h"

/* What is left of a power of the input, once the lower ones are taken out, if it is not new. */
#define LEAST_NEW_SHARE 1e-6
/* Deviations by which a correlation must stand out: one in 5e7 does so by chance. */
#define SIGNIFICANT 5.6
#define QUIET_LAGS 64 /* with no correlation, after which none is sought */
#define MAX_LAGS 4096
#define LEAST_BATCHES 8

/* The frames that a row reaches back to, itself included. */
static struct rows reached_frames(const struct record *record, const struct choice *choice)
{
    struct rows reached = {0, NEW_ARRAY(uint32_t, record->count)};
    size_t next = 0;
    for (size_t row = 0; row < choice->rows.count; row++) {
        const size_t frame = choice->rows.index[row];
        for (next = max_count(next, frame - choice->history); next <= frame; next++)
            reached.index[reached.count++] = next;
    }
    return reached;
}

/* Makes row `degree` orthonormal to those before it. False if nothing is left of it. */
static bool orthonormalise(double *polynomials, size_t degree, int count)
{
    double *last = polynomials + degree * count;
    const double before = cblas_dnrm2(count, last, 1);
    for (size_t pass = 0; pass < 2; pass++) /* the second takes out the first's rounding */
        for (const double *lower = polynomials; lower < last; lower += count)
            cblas_daxpy(count, -cblas_ddot(count, lower, 1, last, 1) / count, lower, 1, last, 1);
    const double after = cblas_dnrm2(count, last, 1);
    if (!(after > LEAST_NEW_SHARE * before))
        return false;
    cblas_dscal(count, sqrt(count) / after, last, 1);
    return true;
}

static void make_polynomials(struct input *input, size_t which, const struct record *record,
                             const struct rows *frames)
{
    const size_t count = frames->count;
    const float *values = record->inputs + which;
    double *polynomials = NEW_ARRAY(double, ((input->degree + 1) * count));
    for (size_t i = 0; i < count; i++) {
        polynomials[i] = 1;
        polynomials[count + i] = (double)values[frames->index[i] * input->width] -
                                 values[frames->index[0] * input->width];
    }
    for (size_t degree = 1; degree <= input->degree; degree++) {
        double *next = polynomials + degree * count;
        for (size_t i = 0; degree > 1 && i < count; i++)
            next[i] = polynomials[count + i] * (next - count)[i];
        if (!orthonormalise(polynomials, degree, (int)count))
            break;
        input->degrees[which] = degree;
        float *kept = input_polynomial(input, which, degree);
        for (size_t i = 0; i < count; i++)
            kept[frames->index[i]] = (float)next[i];
    }
    const size_t farthest = cblas_idamax((int)count, polynomials + count, 1);
    input->farthest[which] =
        (struct outlier){frames->index[farthest], fabs(polynomials[count + farthest])};
    free(polynomials);
}

/* Of two series of variance 1; 0 if chance could give it, with whatever tails they have. */
static double correlation(const float *x, const float *y, size_t count)
{
    const double sum = cblas_sdot((int)count, x, 1, y, 1);
    double variance = (double)count, squares = 0;
    if (sum * sum <= SIGNIFICANT * SIGNIFICANT * variance)
        return 0;
    for (size_t i = 0; i < count; i++)
        squares += (double)x[i] * x[i] * y[i] * y[i];
    return sum * sum > SIGNIFICANT * SIGNIFICANT * squares ? sum / (double)count : 0;
}

/* 1 + 2 sum |correlation|, which no peak of the series' spectrum exceeds. */
static double correlation_time(const float *series, size_t count)
{
    double time = 1;
    for (size_t lag = 1, last = 0; lag <= min_count(last + QUIET_LAGS, MAX_LAGS) && lag < count / 2;
         lag++) {
        const double found = fabs(correlation(series, series + lag, count - lag));
        time += 2 * found;
        last = found > 0 ? lag : last;
    }
    return time;
}

/* The same from the means of ever longer batches, which show a drift that no single lag does. */
static double drift_time(const float *series, size_t count)
{
    double time = 1;
    for (size_t length = QUIET_LAGS; length * LEAST_BATCHES <= count; length *= 2) {
        const size_t batches = count / length;
        double ratio = 0;
        for (size_t batch = 0; batch < batches; batch++) {
            double sum = 0;
            for (size_t i = 0; i < length; i++)
                sum += series[batch * length + i];
            ratio += sum * sum / (double)(length * batches);
        }
        /* Laurent and Massart's bound on the tail of chi-squared. */
        const double excess = SIGNIFICANT * SIGNIFICANT / 2 / (double)batches;
        if (ratio > 1 + 2 * sqrt(excess) + 2 * excess)
            time = fmax(time, ratio);
    }
    return time;
}

/* The polynomials of degree 1 and 2, on the rows, with mean 0 and variance 1. */
static size_t gather_series(const struct input *input, const struct rows *rows, float *series)
{
    size_t made = 0;
    for (size_t which = 0; which < input->width; which++) {
        for (size_t degree = 1; degree <= min_count(input->degrees[which], 2); degree++) {
            const float *values = input_polynomial(input, which, degree);
            double mean = 0, variance = 0;
            for (size_t row = 0; row < rows->count; row++)
                mean += values[rows->index[row]];
            mean /= (double)rows->count;
            for (size_t row = 0; row < rows->count; row++)
                variance += (values[rows->index[row]] - mean) * (values[rows->index[row]] - mean);
            const double scale = variance > 0 ? sqrt((double)rows->count / variance) : 0;
            for (size_t row = 0; row < rows->count; row++)
                series[made * rows->count + row] =
                    (float)((values[rows->index[row]] - mean) * scale);
            made++;
        }
    }
    return made;
}

static void judge_independence(struct input *input, const struct rows *rows)
{
    const size_t count = rows->count;
    float *series = NEW_ARRAY(float, (2 * input->width * count));
    const size_t made = gather_series(input, rows, series);
    input->redundancy = 1;
    input->independent = true;
    for (const float *x = series; x < series + made * count; x += count) {
        input->redundancy =
            fmax(input->redundancy, fmax(correlation_time(x, count), drift_time(x, count)));
        for (const float *y = series; y < series + made * count; y += count)
            for (size_t lag = 0; x != y && lag < 2; lag++)
                input->independent &= correlation(x, y + lag, count - lag) == 0;
    }
    input->independent &= input->redundancy == 1;
    free(series);
}

struct input *input_analyse(const struct record *record, const struct choice *choice, size_t degree)
{
    struct input *input = NEW_OWNER(struct input);
    input->width = record->width;
    input->frames = record->count;
    input->degree = max_count(degree, 2);
    input->values = OWNED_ARRAY(input, float, (input->width * input->degree * input->frames));
    const struct rows reached = reached_frames(record, choice);
    for (size_t which = 0; which < input->width; which++)
        make_polynomials(input, which, record, &reached);
    free(reached.index);
    judge_independence(input, &choice->rows);
    return input;
}
