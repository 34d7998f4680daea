/* Gauss-Newton on the error that is expected, doubt about the curves included. That doubt keeps a
 * step as short as it needs to be, so there is no step size to set. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "core/owner.h"
#include "core/rules/analogue/curves.h"
#include "core/rules/analogue/dense.h"

/* Beyond this a modulator's sine is too flat to steer by. */
#define WEIGHT_LIMIT 0.8
/* A move also lessens the doubt for all later ones, so only this share of it counts. */
#define CAUTION 0.2
/* The output's mean does no harm but to use up the detector's range. */
#define MEAN_SHARE 1e-3
#define WORTH_A_MOVE 0.99
#define UNFORESEEN_JOLT 0.03 /* with a tenth of this, a drifting layer made thrice the errors */
#define NEWTON_STEPS 3
#define BOUND_ROUNDS 12
#define GAIN_STEP 1.25
#define FIRST_GAINS 24 /* up to 200 times the gain that would suit a probe */

struct planner {
    const struct outlook *outlook;
    size_t nodes;
    double gain_now, floor; /* the latter is the variance that no weights can remove */
    double *basis, *slope_basis, *present, *effective, *slopes, *spread;
    double *gradient, *hessian, *system, *step;
    double *trial, *candidate, *best;
    int *bounds; /* -1 or 1 for a weight that is held at a limit */
};

/* Of the filtered states, with a share of their mean. */
static double product(const struct covariance *task, size_t i, size_t j)
{
    return covariance_at(task, i, j) + MEAN_SHARE * task->mean[i] * task->mean[j];
}

/* The penalty on a squared weight. It doubles the floor when all are at 1. */
static double ridge_of(const struct planner *self)
{
    return self->floor / (double)self->nodes;
}

/* A move shifts the output's mean, in part unforeseeably, and outputs err until the offset has
 * followed. This is the cost of moving effective weights i and j together. */
static double jolt(const struct planner *self, size_t i, size_t j)
{
    const double *mean = self->outlook->task->mean;
    return self->outlook->in_use ? mean[i] * mean[j] * (1 + (i == j) * UNFORESEEN_JOLT) : 0;
}

static double expected_error(struct planner *self, const double *weights, double gain)
{
    const struct covariance *task = self->outlook->task;
    const size_t nodes = self->nodes, target = nodes + ROW_TARGET;
    curve_basis(weights, nodes, false, self->basis);
    curves_expect(self->outlook->curves, self->basis, self->effective);
    curves_spread(self->outlook->curves, self->basis, self->basis, self->spread);
    /* Distortion grows as the output's square or cube. */
    double output = self->floor + self->outlook->latest->distortion * pow(self->gain_now / gain, 4);
    double shared = 0;
    for (size_t i = 0; i < nodes; i++) {
        shared += self->effective[i] * covariance_at(task, target, i);
        output += ridge_of(self) * weights[i] * weights[i];
        for (size_t j = 0; j < nodes; j++)
            output += product(task, i, j) * self->effective[i] * self->effective[j] +
                      jolt(self, i, j) * (self->effective[i] - self->present[i]) *
                          (self->effective[j] - self->present[j]) +
                      CAUTION * covariance_at(task, i, j) * self->spread[i * nodes + j];
    }
    return covariance_at(task, target, target) - 2 * gain * shared + gain * gain * output;
}

/* Of the expected error over 2 gain^2. */
static void differentiate(struct planner *self, const double *weights, double gain)
{
    const struct curves *curves = self->outlook->curves;
    const struct covariance *task = self->outlook->task;
    const size_t nodes = self->nodes;
    curve_basis(weights, nodes, false, self->basis);
    curve_basis(weights, nodes, true, self->slope_basis);
    curves_expect(curves, self->basis, self->effective);
    curves_expect(curves, self->slope_basis, self->slopes);
    curves_spread(curves, self->slope_basis, self->basis, self->spread);
    curves_spread(curves, self->slope_basis, self->slope_basis, self->hessian);
    for (size_t i = 0; i < nodes; i++) {
        double *row = self->hessian + i * nodes;
        double sum = ridge_of(self) * weights[i] -
                     self->slopes[i] * covariance_at(task, nodes + ROW_TARGET, i) / gain;
        for (size_t j = 0; j < nodes; j++) {
            const double sure = self->slopes[i] * product(task, i, j),
                         unsure = CAUTION * covariance_at(task, i, j);
            const double moving = self->slopes[i] * jolt(self, i, j);
            sum += moving * (self->effective[j] - self->present[j]) + sure * self->effective[j] +
                   unsure * self->spread[i * nodes + j];
            row[j] = (sure + moving) * self->slopes[j] + unsure * row[j];
        }
        row[i] += ridge_of(self);
        self->gradient[i] = sum;
    }
}

/* Newton's step for the free weights, while the others go to their limits. */
static bool solve_free(struct planner *self, const double *weights)
{
    const size_t nodes = self->nodes;
    for (size_t i = 0; i < nodes; i++) {
        self->step[i] =
            self->bounds[i] ? self->bounds[i] * WEIGHT_LIMIT - weights[i] : -self->gradient[i];
        for (size_t j = 0; j < nodes; j++) {
            const double entry = self->hessian[i * nodes + j];
            self->system[i * nodes + j] = self->bounds[i] || self->bounds[j] ? i == j : entry;
            if (self->bounds[j] && !self->bounds[i])
                self->step[i] -= entry * (self->bounds[j] * WEIGHT_LIMIT - weights[j]);
        }
    }
    if (!dense_factor(self->system, nodes))
        return false;
    dense_forward(self->system, self->step, nodes);
    dense_backward(self->system, self->step, nodes);
    return true;
}

/* By active sets: holds the weights that overshoot, and frees those that pull back. */
static bool step_within_limits(struct planner *self, const double *weights)
{
    const size_t nodes = self->nodes;
    for (size_t i = 0; i < nodes; i++)
        self->bounds[i] = (weights[i] >= WEIGHT_LIMIT) - (weights[i] <= -WEIGHT_LIMIT);
    for (int round = 0, changes = 1; changes && round < BOUND_ROUNDS; round++) {
        if (!solve_free(self, weights))
            return false;
        changes = 0;
        for (size_t i = 0; i < nodes; i++) {
            const double moved = weights[i] + self->step[i];
            const double pull =
                self->gradient[i] + dense_dot(self->hessian + i * nodes, self->step, nodes);
            const int was = self->bounds[i];
            self->bounds[i] =
                was ? was * (was * pull < 0) : (moved > WEIGHT_LIMIT) - (moved < -WEIGHT_LIMIT);
            changes += was != self->bounds[i];
        }
    }
    return true;
}

/* Leaves the best weights for this gain in `candidate`, and returns their error. */
static double descend(struct planner *self, const double *from, double gain)
{
    double *weights = memcpy(self->candidate, from, self->nodes * sizeof *from);
    double *trial = memcpy(self->trial, from, self->nodes * sizeof *from);
    double least = expected_error(self, weights, gain);
    /* A step through a bend errs along the strong axes, which the next one mends. */
    for (int round = 0; round < NEWTON_STEPS; round++) {
        differentiate(self, trial, gain);
        if (!step_within_limits(self, trial))
            break;
        for (size_t i = 0; i < self->nodes; i++)
            trial[i] = fmax(fmin(trial[i] + self->step[i], WEIGHT_LIMIT), -WEIGHT_LIMIT);
        const double error = expected_error(self, trial, gain);
        if (error < least)
            memcpy(weights, trial, self->nodes * sizeof *trial);
        least = fmin(least, error);
    }
    return least;
}

/* Noise, and rounding. A move shows the latter twice: that of the old weights and of the new. */
static double floor_of(const struct outlook *outlook)
{
    const struct curves *curves = outlook->curves;
    const struct hold_fit *latest = outlook->latest;
    double variance = fmax(latest->residual - latest->distortion, latest->residual / 4);
    for (size_t i = 0; i < curves->nodes; i++)
        variance += curves->rounding / 2 * curves->scales[i] * covariance_at(outlook->task, i, i);
    return variance;
}

static struct planner *planner_new(const struct outlook *outlook)
{
    const size_t nodes = outlook->curves->nodes;
    struct planner *self = NEW_OWNER(struct planner);
    *self = (struct planner){outlook, nodes, .bounds = OWNED_ARRAY(self, int, nodes)};
    double **vectors[] = {&self->basis,     &self->slope_basis, &self->present, &self->effective,
                          &self->slopes,    &self->gradient,    &self->step,    &self->trial,
                          &self->candidate, &self->best};
    double **matrices[] = {&self->spread, &self->hessian, &self->system};
    for (size_t i = 0; i < LENGTH_OF(vectors); i++)
        *vectors[i] = OWNED_ARRAY(self, double, (CURVE_TERMS * nodes));
    for (size_t i = 0; i < LENGTH_OF(matrices); i++)
        *matrices[i] = OWNED_ARRAY(self, double, (nodes * nodes));
    return self;
}

static double output_change(struct planner *self, const double *weights)
{
    curve_basis(weights, self->nodes, false, self->basis);
    curves_expect(self->outlook->curves, self->basis, self->effective);
    dense_add(self->effective, -1, self->present, self->nodes);
    double variance = 0;
    for (size_t i = 0; i < self->nodes; i++)
        for (size_t j = 0; j < self->nodes; j++)
            variance +=
                self->effective[i] * self->effective[j] * covariance_at(self->outlook->task, i, j);
    return fmax(variance, DBL_MIN);
}

double weights_improve(const struct outlook *outlook, double *weights, double *gain)
{
    struct planner *self = planner_new(outlook);
    const struct hold_fit *latest = outlook->latest;
    const size_t target = self->nodes + ROW_TARGET;
    const bool first = *gain == 0;
    self->gain_now =
        first ? sqrt(covariance_at(outlook->task, target, target) / latest->variance) : *gain;
    self->floor = floor_of(outlook);
    curve_basis(weights, self->nodes, false, self->basis);
    curves_expect(outlook->curves, self->basis, self->present);
    double least = first ? INFINITY : WORTH_A_MOVE * expected_error(self, weights, *gain);
    bool moves = false;
    for (int power = -1; power <= (first ? FIRST_GAINS : 1); power++) {
        const double tried = self->gain_now * pow(GAIN_STEP, power);
        const double error = descend(self, weights, tried);
        if (error < least) {
            least = error;
            *gain = tried;
            memcpy(self->best, self->candidate, self->nodes * sizeof *weights);
            moves = true;
        }
    }
    if (moves)
        memcpy(weights, self->best, self->nodes * sizeof *weights);
    const double change = moves ? output_change(self, weights) : 0;
    owner_free(self);
    return change;
}
