#include "core/rules/analogue/arrival.h"

#include <math.h>

#include "core/rules/analogue/dense.h"

/* Page's test on the residual's square, in units of the usual. The evidence falls by 2 a frame
 * until the weights change, and then rises by up to 6. The cap keeps a few outliers from passing
 * it. */
#define ALLOWANCE 3
#define CAP 9
#define PROOF 72
/* So small a share of the change that is due is drift, even if it stands out from the noise. */
#define DRIFT_SHARE 0.02

void arrival_expect(struct arrival *arrival, const struct hold_fit *before, double change)
{
    arrival->evidence = 0;
    arrival->level = before->level;
    arrival->usual = fmax(before->news, DRIFT_SHARE * change);
}

bool arrival_shows(struct arrival *arrival, const struct hold_fit *before, const double *row)
{
    const size_t nodes = before->nodes;
    const double residual = row[nodes + ROW_OUTPUT] - dense_dot(before->effective, row, nodes);
    const double square = pow(residual_news(residual, &arrival->level), 2);
    const double score = square > 0 ? fmin(square / arrival->usual, CAP) : 0;
    arrival->evidence = fmax(arrival->evidence + score - ALLOWANCE, 0);
    return arrival->evidence > PROOF;
}

void arrival_note(struct arrival *arrival, uint64_t sent, uint64_t now)
{
    arrival->longest = max_count(arrival->longest, now - sent);
    arrival->shortest = min_count(arrival->shortest ?: COUNT_UNSET, now - sent);
    if (arrival->last)
        arrival->interval = min_count(arrival->interval ?: COUNT_UNSET, now - arrival->last);
    arrival->last = now;
}

uint64_t arrival_least_wait(const struct arrival *arrival)
{
    return max_count(arrival->shortest, arrival->longest * 3 / 4);
}

uint64_t arrival_longest_wait(const struct arrival *arrival)
{
    return max_count(arrival->longest + arrival->longest / 4,
                     arrival->shortest + arrival->interval);
}
