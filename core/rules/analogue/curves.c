#include "core/rules/analogue/curves.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/owner.h"
#include "core/rules/analogue/dense.h"

/* In units of the slope. sin(pi/2 w + 0.5) has 0.35, 1, -0.43 and -0.41. */
static const double prior_deviations[CURVE_TERMS] = {0.5, 1, 0.4, 0.4};
/* A rough slope may be out by the root of this share of the mean square. */
#define ROUGHNESS 0.02
/* Slacks are sought between these, by steps that each take a toll of the likelihood. */
#define LEAST_SLACK 1e-9
#define MOST_SLACK 10
#define SLACK_STEP 3
#define STEP_TOLL 0.5
#define FIRST_SLACK 1e-5
#define FIRST_GAIN_SLACK 0.04
#define COARSEST_ROUNDING 8e-5 /* that of 6 bits; more is something else */
#define ROUNDING_MEMORY 0.75
#define UNSEEN 100 /* the variance along an axis that says nothing, in typical squares */

struct curves *curves_new(const double *lines, size_t nodes)
{
    const double *slopes = lines + nodes;
    const size_t size = CURVE_TERMS * nodes;
    struct curves *curves = NEW_OWNER(struct curves);
    *curves = (struct curves){nodes,
                              OWNED_ARRAY(curves, double, nodes),
                              OWNED_ARRAY(curves, double, size),
                              OWNED_ARRAY(curves, double, (size * size)),
                              {FIRST_SLACK, FIRST_SLACK, FIRST_GAIN_SLACK},
                              FIRST_SLACK};
    memcpy(curves->coefficients, lines, 2 * nodes * sizeof *lines);
    const double typical = dense_dot(slopes, slopes, nodes) / (double)nodes;
    for (size_t i = 0; i < nodes; i++) {
        curves->scales[i] = slopes[i] * slopes[i] + ROUGHNESS * typical;
        for (size_t term = 0; term < CURVE_TERMS; term++)
            curves->covariance[(term * nodes + i) * (size + 1)] =
                pow(prior_deviations[term], 2) * (curves->scales[i] + (term == 1 ? typical : 0));
    }
    return curves;
}

void curve_basis(const double *weights, size_t nodes, bool derivative, double *basis)
{
    for (size_t i = 0; i < nodes; i++) {
        double power = 1, lower = 0;
        for (size_t term = 0; term < CURVE_TERMS; term++) {
            basis[term * nodes + i] = derivative ? (double)term * lower : power;
            lower = power;
            power *= weights[i];
        }
    }
}

/* Sums each node's terms of a row that is laid out as the coefficients. */
static void contract(const double *row, const double *basis, size_t nodes, double factor,
                     double *sums)
{
    for (size_t term = 0; term < CURVE_TERMS; term++)
        for (size_t i = 0; i < nodes; i++)
            sums[i] += factor * row[term * nodes + i] * basis[term * nodes + i];
}

void curves_expect(const struct curves *curves, const double *basis, double *values)
{
    memset(values, 0, curves->nodes * sizeof *values);
    contract(curves->coefficients, basis, curves->nodes, 1, values);
}

void curves_spread(const struct curves *curves, const double *left, const double *right,
                   double *spread)
{
    const size_t nodes = curves->nodes, size = CURVE_TERMS * nodes;
    memset(spread, 0, nodes * nodes * sizeof *spread);
    for (size_t row = 0; row < size; row++)
        contract(curves->covariance + row * size, right, nodes, left[row],
                 spread + row % nodes * nodes);
}

static double slope_variance(const struct curves *curves, size_t node)
{
    return curves->covariance[(curves->nodes + node) * (CURVE_TERMS * curves->nodes + 1)];
}

int curves_sign(const struct curves *curves, size_t node)
{
    const double slope = curves->coefficients[curves->nodes + node];
    return slope * slope > 4 * slope_variance(curves, node) ? (int)copysign(1, slope) : 0;
}

double curves_doubt(const struct curves *curves, const struct covariance *states)
{
    const size_t nodes = curves->nodes;
    double variance = 0, square = 0;
    for (size_t i = 0; i < nodes; i++) {
        const double power = covariance_at(states, i, i);
        variance += power * slope_variance(curves, i);
        square += power * pow(curves->coefficients[nodes + i], 2);
    }
    return square > 0 ? variance / square : INFINITY;
}

struct observation {
    double *basis;
    double *miss, *spread;     /* the effective weights less those expected, and its covariance */
    double *slacks[SLACKS];    /* what each adds to that, if it is 1 */
    double *factor, *whitened; /* L of L L' = spread + slack, and L^-1 miss */
};

/* Noise on the states as we read them shrinks the fit along each axis by noise / power. That noise
 * is at most the faintest axis's power, and at most what would account for the whole residual. */
static double state_noise(const struct hold_fit *fit, double typical)
{
    /* Marchenko and Pastur: in so few frames, the faintest axis of noise has this share of it. */
    const double sampling = pow(1 - sqrt((double)fit->nodes / fit->frames), 2);
    double noise = fit->residual / (typical * (double)fit->nodes);
    for (size_t i = 0; i < fit->nodes; i++)
        noise = fit->powers[i] > 0 ? fmin(noise, fit->powers[i] / sampling) : noise;
    return noise;
}

/* `typical` is the mean square of an effective weight. */
static void add_fit(struct observation *seen, const struct hold_fit *fit, double typical)
{
    const size_t nodes = fit->nodes;
    const double noise = state_noise(fit, typical);
    double *errors = NEW_ARRAY(double, (2 * nodes * nodes)), *strays = errors + nodes * nodes;
    dense_add_products(seen->slacks[SLACK_GAIN], 1, seen->miss, 1, nodes);
    for (size_t i = 0; i < nodes; i++) {
        const double power = fit->powers[i], *axis = fit->axes + i * nodes;
        const double variance =
            power > 0 ? fit->residual / (fit->frames * power) + typical * pow(noise / power, 2)
                      : INFINITY;
        const bool shows = variance < UNSEEN * typical;
        const double expected = dense_dot(axis, seen->miss, nodes);
        const double miss = shows ? fit->components[i] - expected : 0;
        dense_add(seen->miss, miss - expected, axis, nodes); /* in place, axis by axis */
        dense_add(errors + i * nodes, sqrt(shows ? variance : UNSEEN * typical), axis, nodes);
        dense_add(strays + i * nodes, shows ? sqrt(fit->variance / power) : 0, axis, nodes);
    }
    dense_add_products(seen->spread, 1, errors, nodes, nodes);
    dense_add_products(seen->slacks[SLACK_STRAY], 1, strays, nodes, nodes);
    free(errors);
}

/* Twice the negative log-likelihood. */
static double cost_of_slack(const struct curves *curves, struct observation *seen)
{
    const size_t nodes = curves->nodes;
    memcpy(seen->factor, seen->spread, nodes * nodes * sizeof(double));
    for (size_t kind = 0; kind < SLACKS; kind++)
        dense_add(seen->factor, curves->slack[kind], seen->slacks[kind], nodes * nodes);
    if (!dense_factor(seen->factor, nodes))
        return INFINITY;
    dense_forward(seen->factor, memcpy(seen->whitened, seen->miss, nodes * sizeof(double)), nodes);
    double cost = dense_dot(seen->whitened, seen->whitened, nodes);
    for (size_t i = 0; i < nodes; i++)
        cost += 2 * log(seen->factor[i * (nodes + 1)]);
    return cost;
}

/* Climbs to the likeliest slacks. A hold may say little of them, hence the toll. */
static bool seek_slack(struct curves *curves, struct observation *seen)
{
    int steps[SLACKS] = {0};
    double least = cost_of_slack(curves, seen);
    for (int move = 0, failures = 0; failures < 2 * SLACKS;) {
        const int kind = move / 2, way = move % 2 ? -1 : 1;
        const double before = curves->slack[kind],
                     tried = curves->slack[kind] *= pow(SLACK_STEP, way);
        const double toll = abs(steps[kind] + way) > abs(steps[kind]) ? STEP_TOLL : -STEP_TOLL;
        const double cost =
            tried > LEAST_SLACK && tried < MOST_SLACK ? cost_of_slack(curves, seen) : INFINITY;
        if (cost + toll < least - 1e-9) {
            steps[kind] += way;
            least = cost;
            failures = 0;
        } else {
            curves->slack[kind] = before;
            move = (move + 1) % (2 * SLACKS);
            failures++;
        }
    }
    return isfinite(cost_of_slack(curves, seen));
}

/* The constants and the slopes each take a random step. */
static void wander(struct curves *curves, const double *weights)
{
    const size_t nodes = curves->nodes, size = CURVE_TERMS * nodes;
    for (size_t i = 0; i < nodes; i++) {
        const double step =
            curves->slack[SLACK_WANDER] * curves->scales[i] / (1 + weights[i] * weights[i]);
        curves->covariance[i * (size + 1)] += step;
        curves->covariance[(nodes + i) * (size + 1)] += step;
    }
}

/* Row i of `gains` is the covariance of the coefficients with whitened[i]. */
static void correct(struct curves *curves, const struct observation *seen)
{
    const size_t nodes = curves->nodes, size = CURVE_TERMS * nodes;
    double *gains = NEW_ARRAY(double, (nodes * size));
    for (size_t i = 0; i < nodes; i++) {
        const double *factor = seen->factor + i * nodes;
        double *row = gains + i * size;
        for (size_t at = i; at < size; at += nodes)
            dense_add(row, seen->basis[at] / factor[i], curves->covariance + at * size, size);
        for (size_t j = 0; j < i; j++)
            dense_add(row, -factor[j] / factor[i], gains + j * size, size);
        dense_add(curves->coefficients, seen->whitened[i], row, size);
    }
    dense_add_products(curves->covariance, -1, gains, nodes, size);
    free(gains);
}

void curves_observe(struct curves *curves, const double *weights, const struct hold_fit *fit,
                    bool moved)
{
    const size_t nodes = curves->nodes;
    struct observation *seen = NEW_OWNER(struct observation);
    *seen = (struct observation){.basis = OWNED_ARRAY(seen, double, (CURVE_TERMS * nodes)),
                                 .miss = OWNED_ARRAY(seen, double, nodes),
                                 .spread = OWNED_ARRAY(seen, double, (nodes * nodes)),
                                 .factor = OWNED_ARRAY(seen, double, (nodes * nodes)),
                                 .whitened = OWNED_ARRAY(seen, double, nodes)};
    for (size_t kind = 0; kind < SLACKS; kind++)
        seen->slacks[kind] = OWNED_ARRAY(seen, double, (nodes * nodes));
    for (size_t i = 0; i < nodes; i++)
        seen->slacks[SLACK_WANDER][i * (nodes + 1)] = curves->scales[i];
    curve_basis(weights, nodes, false, seen->basis);
    curves_expect(curves, seen->basis, seen->miss);
    curves_spread(curves, seen->basis, seen->basis, seen->spread);
    double typical = FLT_MIN;
    for (size_t i = 0; i < nodes; i++)
        typical +=
            fmax(curves->scales[i] * weights[i] * weights[i], seen->miss[i] * seen->miss[i]) /
            (double)nodes;
    add_fit(seen, fit, typical);
    if (seek_slack(curves, seen)) {
        wander(curves, weights);
        correct(curves, seen);
    }
    if (moved)
        curves->rounding =
            pow(curves->rounding, ROUNDING_MEMORY) *
            pow(fmin(curves->slack[SLACK_WANDER], COARSEST_ROUNDING), 1 - ROUNDING_MEMORY);
    owner_free(seen);
}
