/* What each node's weight does: a cubic from the weight that is sent to the effective one, whose
 * coefficients a Kalman filter follows; and the weights that are best by it. Not real-time. */
#pragma once

#include "core/rules/analogue/response.h"

#define CURVE_TERMS 4

/* The variances that the curves cannot account for. Each hold shows how large they are. */
enum slack {
    SLACK_WANDER, /* of the effective weights, in units of `scales`: a DAC's rounding, and drift */
    SLACK_STRAY, /* of the output, as a share of its own: distortion, and dynamics that are wrong */
    SLACK_GAIN,  /* of all effective weights together: saturation again */
    SLACKS,
};

struct curves {
    size_t nodes;
    double *scales;       /* the square of each node's slope, roughly */
    double *coefficients; /* [CURVE_TERMS][nodes], from the constant up */
    double *covariance;   /* of those */
    double slack[SLACKS]; /* of the latest hold */
    double rounding;      /* by how much a move has lately made the weights wander */
};

/* From the lines of dynamics_identify(). Release it with owner_free(). */
struct curves *curves_new(const double *lines, size_t nodes);
void curves_observe(struct curves *curves, const double *weights, const struct hold_fit *fit,
                    bool moved);
/* The slopes' variance over their square, with each node counted by its power in `states`. */
double curves_doubt(const struct curves *curves, const struct covariance *states);
/* Of a node's slope; 0 if that is within two deviations of none. */
int curves_sign(const struct curves *curves, size_t node);

/* Of the weight's powers, or of their derivatives, as [CURVE_TERMS][nodes]. */
void curve_basis(const double *weights, size_t nodes, bool derivative, double *basis);
/* The expected value for each node, of a basis. */
void curves_expect(const struct curves *curves, const double *basis, double *values);
/* The covariance of the values of two bases, as [nodes][nodes]. */
void curves_spread(const struct curves *curves, const double *left, const double *right,
                   double *spread);

/* What is known when the next weights are chosen. */
struct outlook {
    const struct curves *curves;
    const struct covariance *task; /* of the filtered states and the target */
    const struct hold_fit *latest;
    bool in_use; /* the outputs count now, and not only once training has ended */
};

/* Moves the weights, and the gain from output to target, to where the expected error is least. A
 * gain of 0 has yet to be found. Returns the variance by which the output should change, which is 0
 * if nothing is worth a move. */
double weights_improve(const struct outlook *outlook, double *weights, double *gain);
