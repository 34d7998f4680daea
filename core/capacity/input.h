/* The polynomials that are orthonormal for the input as it was: Legendre's if it is uniform,
 * Hermite's if it is Gaussian, and one fewer than its levels if it has few. */
#pragma once

#include "core/capacity/record.h"

struct input {
    size_t width, frames;
    size_t degree;              /* the highest that was asked for */
    size_t degrees[MAX_INPUTS]; /* the highest that each input has; 0 if it is constant */
    struct outlier {
        size_t frame;
        double deviations;
    } farthest[MAX_INPUTS]; /* from its mean */
    float *values;          /* [width][degree][frames], from degree 1 */

    bool independent;  /* from frame to frame, and of one another */
    double redundancy; /* so many frames tell no more than one independent frame might */
};

/* Release it with owner_free(). */
struct input *input_analyse(const struct record *record, const struct choice *choice,
                            size_t degree);

static inline float *input_polynomial(const struct input *input, size_t which, size_t degree)
{
    return input->values + (which * input->degree + degree - 1) * input->frames;
}
