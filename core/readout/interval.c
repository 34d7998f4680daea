#include "core/readout/interval.h"

#include <math.h>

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
