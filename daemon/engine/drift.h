/* Where classes were measured one after another, a bench that drifts tells them apart as well as
 * any real difference does, and no choice of folds can help it. But drift is gradual: the outputs
 * then move from one class towards the next while the label is still the same. */
#pragma once

#include <stddef.h>

struct labelled_output {
    size_t label;
    const float *outputs; /* held out; one for each class */
};

/* The share of the difference between successive runs of one label that builds up within the runs:
 * about 0 if it comes as a step, and 1 for a steady drift. The examples are in the order of time.
 * With `enough_runs` runs, or short ones, the classes are interleaved, and it is 0. */
double drift_share(const struct labelled_output *examples, size_t count, size_t enough_runs);
