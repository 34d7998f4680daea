#include "core/rules/analogue/response.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/owner.h"
#include "core/rules/analogue/dense.h"

#define FORGOTTEN 1e-3
#define MAX_CARRY_OVER 0.97
/* States are float32, so an axis with less of their power holds only rounding. */
#define FAINTEST_AXIS 1e-13
/* Of a probe's variance, about this much comes from the bend of the modulator's curve. */
#define BEND_SHARE 1e-3
#define GOLDEN_STEPS 12 /* to 0.003 */

/* Frames after which the filter, and the layer, have forgotten how they began. */
static size_t dynamics_settling(struct dynamics dynamics)
{
    const double frames = log(FORGOTTEN) / log(fmax(dynamics.carry_over, FORGOTTEN));
    return min_count(dynamics.delay + (size_t)ceil(frames), LONGEST_SETTLING);
}

struct state_filter *state_filter_new(size_t nodes, struct dynamics dynamics)
{
    struct state_filter *filter = NEW_OWNER(struct state_filter);
    *filter =
        (struct state_filter){dynamics, nodes, dynamics_settling(dynamics),
                              .row = OWNED_ARRAY(filter, double, nodes + ROW_FOLLOWS),
                              .past = OWNED_ARRAY(filter, float, ((dynamics.delay + 1) * nodes))};
    return filter;
}

bool state_filter_take(struct state_filter *filter, const float *row)
{
    const size_t nodes = filter->nodes, delay = filter->dynamics.delay;
    const size_t age = row[nodes + ROW_FOLLOWS] != 0 ? filter->age : 0;
    const double carry_over = filter->dynamics.carry_over;
    memcpy(filter->past + age % (delay + 1) * nodes, row, nodes * sizeof *row);
    const float *late = filter->past + (age - min_count(age, delay)) % (delay + 1) * nodes;
    for (size_t i = 0; i < nodes; i++)
        filter->row[i] = age ? carry_over * filter->row[i] + late[i] : late[i] / (1 - carry_over);
    for (size_t i = nodes; i < nodes + ROW_FOLLOWS; i++)
        filter->row[i] = row[i];
    filter->age = age + 1;
    return age >= filter->settling;
}

struct covariance *covariance_new(double *rows, size_t count, size_t size)
{
    struct covariance *self = NEW_OWNER(struct covariance);
    *self = (struct covariance){size, (double)count, OWNED_ARRAY(self, double, size),
                                OWNED_ARRAY(self, double, (size * size))};
    if (!count)
        return self;
    for (size_t row = 0; row < count; row++)
        dense_add(self->mean, 1, rows + row * size, size);
    for (size_t i = 0; i < size; i++)
        self->mean[i] /= self->count;
    for (size_t row = 0; row < count; row++)
        dense_add(rows + row * size, -1, self->mean, size);
    dense_add_products(self->values, 1 / self->count, rows, count, size);
    return self;
}

void covariance_join(struct covariance *whole, const struct covariance *part, double memory)
{
    if (part->count == 0)
        return;
    const size_t size = whole->size;
    whole->count = whole->count * exp(-part->count / memory) + part->count;
    const double share = part->count / whole->count;
    for (size_t i = 0; i < size; i++) {
        const double moved = share * (part->mean[i] - whole->mean[i]);
        double *row = whole->values + i * size;
        for (size_t j = 0; j < size; j++)
            row[j] = (1 - share) * (row[j] + moved * (part->mean[j] - whole->mean[j])) +
                     share * part->values[i * size + j];
    }
    for (size_t i = 0; i < size; i++)
        whole->mean[i] += share * (part->mean[i] - whole->mean[i]);
}

/* Leaves the hold's settled rows in `rows`, filtered and centred. */
static struct covariance *hold_covariance(const struct hold *hold, struct dynamics dynamics,
                                          size_t settling, bool with_targets, double *rows)
{
    const size_t nodes = hold->nodes, size = nodes + ROW_FOLLOWS;
    struct state_filter *filter = state_filter_new(nodes, dynamics);
    filter->settling = settling;
    size_t count = 0;
    for (size_t i = 0; i < hold->count; i++) {
        const float *row = hold->rows + i * (nodes + ROW_EXTRAS);
        if (state_filter_take(filter, row) &&
            (with_targets ? !isnan(row[nodes + ROW_TARGET]) : row[nodes + ROW_STEADY] != 0))
            memcpy(rows + count++ * size, filter->row, size * sizeof *rows);
    }
    owner_free(filter);
    return covariance_new(rows, count, size);
}

struct covariance *hold_task(const struct hold *hold, struct dynamics dynamics)
{
    double *rows = NEW_ARRAY(double, (hold->count * (hold->nodes + ROW_FOLLOWS)));
    struct covariance *task =
        hold_covariance(hold, dynamics, dynamics_settling(dynamics), true, rows);
    free(rows);
    return task;
}

/* The variance of the residual that the square and the cube of the fit explain, beyond chance. */
static double distortion_of(const double *fitted, const double *residuals, size_t count)
{
    enum {
        LINE,
        SQUARE,
        CUBE,
        REST,
        TERMS
    };
    double *rows = NEW_ARRAY(double, (count * TERMS));
    const double scale = 1 / sqrt(dense_dot(fitted, fitted, count) / (double)count + DBL_MIN);
    for (size_t i = 0; i < count; i++) {
        const double value = scale * fitted[i];
        memcpy(rows + i * TERMS, (double[]){value, pow(value, 2), pow(value, 3), residuals[i]},
               TERMS * sizeof *rows);
    }
    struct covariance *terms = covariance_new(rows, count, TERMS);
    const double before = covariance_at(terms, REST, REST);
    const bool factored = dense_factor(terms->values, TERMS);
    const double after = factored ? pow(covariance_at(terms, REST, REST), 2) : before;
    owner_free(terms);
    free(rows);
    return fmax(before - after * (1 + 2 * TERMS / (double)count), 0);
}

static void measure_residuals(struct hold_fit *fit, const double *rows, size_t count)
{
    const size_t nodes = fit->nodes, size = nodes + ROW_FOLLOWS;
    double *fitted = NEW_ARRAY(double, 2 * count), *residuals = fitted + count;
    double squares = 0, news = 0;
    for (size_t i = 0; i < count; i++) {
        fitted[i] = dense_dot(fit->effective, rows + i * size, nodes);
        residuals[i] = rows[i * size + nodes + ROW_OUTPUT] - fitted[i];
        squares += residuals[i] * residuals[i];
        news += pow(residual_news(residuals[i], &fit->level), 2);
    }
    const double spare = (double)(count - nodes - 1), least = FLT_EPSILON * fit->variance;
    fit->residual = fmax(squares / spare, least);
    fit->news = fmax(news / spare * (double)count / spare, least);
    fit->distortion = distortion_of(fitted, residuals, count);
    free(fitted);
}

static bool fit_axes(struct hold_fit *fit, const struct covariance *covariance)
{
    const size_t nodes = fit->nodes;
    const double *with_output = covariance->values + (nodes + ROW_OUTPUT) * covariance->size;
    double faintest = FLT_MIN;
    for (size_t i = 0; i < nodes; i++)
        faintest += FAINTEST_AXIS * covariance_at(covariance, i, i);
    for (size_t i = 0; i < nodes * nodes; i++)
        fit->axes[i] =
            covariance_at(covariance, i / nodes, i % nodes) + (i % (nodes + 1) ? 0 : faintest);
    if (!dense_eigen(fit->axes, fit->powers, nodes))
        return false;
    for (size_t i = 0; i < nodes; i++) {
        const double *axis = fit->axes + i * nodes, power = fit->powers[i] - faintest;
        fit->powers[i] = power > faintest ? power : 0;
        fit->components[i] = power > faintest ? dense_dot(axis, with_output, nodes) / power : 0;
        dense_add(fit->effective, fit->components[i], axis, nodes);
    }
    fit->variance = with_output[nodes + ROW_OUTPUT];
    return true;
}

struct hold_fit *hold_fit_new(const struct hold *hold, struct dynamics dynamics)
{
    const size_t nodes = hold->nodes, size = nodes + ROW_FOLLOWS;
    double *rows = NEW_ARRAY(double, (hold->count * size));
    struct covariance *covariance =
        hold_covariance(hold, dynamics, dynamics_settling(dynamics), false, rows);
    struct hold_fit *fit = NULL;
    if (covariance->count >= 2 * (double)nodes + LONGEST_SETTLING) {
        fit = NEW_OWNER(struct hold_fit);
        *fit = (struct hold_fit){
            nodes,
            covariance->count,
            .axes = OWNED_ARRAY(fit, double, (nodes * nodes)),
            .powers = OWNED_ARRAY(fit, double, nodes),
            .components = OWNED_ARRAY(fit, double, nodes),
            .effective = OWNED_ARRAY(fit, double, nodes),
        };
    }
    if (fit && fit_axes(fit, covariance)) {
        measure_residuals(fit, rows, (size_t)covariance->count);
        fit->level += covariance->mean[nodes + ROW_OUTPUT] -
                      dense_dot(fit->effective, covariance->mean, nodes);
    } else {
        owner_free(fit);
        fit = NULL;
    }
    owner_free(covariance);
    free(rows);
    return fit;
}

/* Weighted least squares for the offsets and then the slopes. */
struct identification {
    const struct hold *holds;
    size_t count, nodes;
    double *rows, *normal, *solution;
    double total; /* of the output's variance */
};

static void add_hold(struct identification *self, const struct hold *hold,
                     const struct covariance *covariance)
{
    const size_t nodes = self->nodes, size = 2 * nodes, output = nodes + ROW_OUTPUT;
    const double variance = covariance_at(covariance, output, output);
    const double trust = 1 / fmax(hold->misfit + BEND_SHARE * variance, FLT_MIN);
    self->total += trust * variance;
    for (size_t i = 0; i < size; i++) {
        const double *states = covariance->values + (i < nodes ? i : i - nodes) * covariance->size;
        const double factor = trust * (i < nodes ? 1 : hold->weights[i - nodes]);
        for (size_t j = 0; j < nodes; j++) {
            self->normal[i * size + j] += factor * states[j];
            self->normal[i * size + nodes + j] += factor * states[j] * hold->weights[j];
        }
        self->solution[i] += factor * states[output];
    }
}

/* What is left unexplained. The prior gives all nodes one typical slope, and each hold counts for
 * only `nodes` frames, since what it misses is mostly no noise. */
static double misfit_with(struct identification *self, struct dynamics dynamics)
{
    const size_t nodes = self->nodes, size = 2 * nodes;
    memset(self->normal, 0, size * size * sizeof(double));
    memset(self->solution, 0, size * sizeof(double));
    self->total = 0;
    for (const struct hold *hold = self->holds; hold < self->holds + self->count; hold++) {
        struct covariance *covariance =
            hold_covariance(hold, dynamics, LONGEST_SETTLING, false, self->rows);
        add_hold(self, hold, covariance);
        owner_free(covariance);
    }
    double at_unit_slopes = 0;
    for (size_t i = nodes; i < size; i++)
        at_unit_slopes += self->normal[i * (size + 1)];
    for (size_t i = 0; i < size; i++)
        self->normal[i * (size + 1)] += at_unit_slopes / self->total / (double)nodes;
    if (!dense_factor(self->normal, size)) {
        memset(self->solution, 0, size * sizeof(double));
        return self->total;
    }
    dense_forward(self->normal, self->solution, size);
    const double explained = dense_dot(self->solution, self->solution, size);
    dense_backward(self->normal, self->solution, size);
    return self->total - explained;
}

/* Golden-section search. Returns the misfit. */
static double seek_carry_over(struct identification *self, struct dynamics *dynamics)
{
    const double ratio = (sqrt(5) - 1) / 2;
    double near = 0, far = MAX_CARRY_OVER;
    dynamics->carry_over = far - ratio * far;
    double best = misfit_with(self, *dynamics);
    for (int step = 0; step < GOLDEN_STEPS; step++) {
        const struct dynamics other = {near + ratio * (far - near), dynamics->delay};
        const double misfit = misfit_with(self, other);
        if (misfit < best) {
            near = dynamics->carry_over;
            *dynamics = other;
            best = misfit;
        } else {
            far = near;
            near = other.carry_over;
        }
    }
    return best;
}

struct dynamics dynamics_identify(const struct hold *holds, size_t count, double *lines)
{
    const size_t nodes = holds->nodes;
    size_t longest = 0;
    for (size_t i = 0; i < count; i++)
        longest = max_count(longest, holds[i].count);
    struct identification *self = NEW_OWNER(struct identification);
    *self = (struct identification){holds,
                                    count,
                                    nodes,
                                    OWNED_ARRAY(self, double, (longest * (nodes + ROW_FOLLOWS))),
                                    OWNED_ARRAY(self, double, (4 * nodes * nodes)),
                                    OWNED_ARRAY(self, double, 2 * nodes)};
    struct dynamics best = {0};
    double least = INFINITY;
    for (struct dynamics trial = {MAX_CARRY_OVER / 2}; trial.delay <= MAX_OUTPUT_DELAY;
         trial.delay++) {
        const double misfit = misfit_with(self, trial);
        best = misfit < least ? trial : best;
        least = fmin(least, misfit);
    }
    least = seek_carry_over(self, &best);
    /* A long carry-over passes for a frame of delay. */
    struct dynamics sooner = {0, best.delay - 1};
    if (best.delay && seek_carry_over(self, &sooner) < least)
        best = sooner;
    misfit_with(self, best);
    memcpy(lines, self->solution, 2 * nodes * sizeof *lines);
    owner_free(self);
    return best;
}
