#include "daemon/engine/drift.h"

#include <stdbool.h>

/* On average. Shuffled labels of two equal classes come in runs of 2. */
#define SHORTEST_RUN 4

double drift_share(const struct labelled_output *examples, size_t count, size_t enough_runs)
{
    double difference = 0, gradual = 0;
    size_t runs = 0;
    for (size_t first = 0, end = 0; first < count; first = end, runs++) {
        const size_t own = examples[first].label;
        while (end < count && examples[end].label == own)
            end++;
        const size_t before = first ? examples[first - 1].label : own;
        const size_t after = end < count ? examples[end].label : own;
        const double length = (double)(end - first);
        for (size_t i = first; i < end; i++) {
            const float *outputs = examples[i].outputs;
            const double arrived = outputs[own] - outputs[before];
            const double leaving = outputs[after] - outputs[own];
            /* Time runs from -1/2 to 1/2, so a fitted line rises by 12 times the mean product.
             * Half of that rise lies on the way to each neighbour. */
            const double time = ((double)(i - first) + 0.5) / length - 0.5;
            difference += (arrived - leaving) / length;
            gradual += 6 * time * (arrived + leaving) / length;
        }
    }
    const bool sorted = runs < enough_runs && runs * SHORTEST_RUN <= count;
    return sorted && difference > 0 ? gradual / difference : 0;
}
