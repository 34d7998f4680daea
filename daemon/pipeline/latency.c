#include "daemon/pipeline/latency.h"

#include <math.h>

void latency_add(struct latency *latency, int64_t nanoseconds)
{
    const double bin = log2(fmax((double)nanoseconds, 1)) * LATENCY_STEPS;
    latency->bins[min_count((uint64_t)bin, LATENCY_BINS - 1)]++;
    latency->count++;
    if (nanoseconds > latency->worst)
        latency->worst = nanoseconds;
}

double latency_quantile(const struct latency *latency, double fraction)
{
    if (latency->count == 0)
        return NAN;
    uint64_t below = 0;
    for (size_t bin = 0; bin < LATENCY_BINS && fraction < 1; bin++) {
        below += latency->bins[bin];
        if ((double)below >= fraction * (double)latency->count)
            return 1e-9 * fmin(exp2(((double)bin + 0.5) / LATENCY_STEPS), (double)latency->worst);
    }
    return 1e-9 * (double)latency->worst;
}
