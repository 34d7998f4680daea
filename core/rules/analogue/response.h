/* What a layer does while its weights stand still. It sums its states, filtered and late:
 *
 *   filtered(n) = carry_over filtered(n-1) + states(n - delay)
 *   output(n)   = effective . filtered(n) + constant
 *
 * Nothing here is real-time. */
#pragma once

#include "core/basics.h"

#define MAX_OUTPUT_DELAY 8
#define LONGEST_SETTLING 48
#define LEVEL_MEMORY 32 /* frames */

/* A row holds the states, and then these. */
enum {
    ROW_OUTPUT,
    ROW_TARGET,  /* NAN unless the frame may be learned from */
    ROW_FOLLOWS, /* 1 if it comes straight after the row before; filtered rows end here */
    ROW_STEADY,  /* 1 unless it may be of a washout */
    ROW_EXTRAS,
};

struct dynamics {
    double carry_over;
    size_t delay;
};

struct state_filter {
    struct dynamics dynamics;
    size_t nodes, settling, age;
    double *row; /* the latest, filtered */
    float *past; /* [delay + 1][nodes] */
};

/* Release it with owner_free(). */
struct state_filter *state_filter_new(size_t nodes, struct dynamics dynamics);
/* True if filter->row has settled. */
bool state_filter_take(struct state_filter *filter, const float *row);

/* Of filtered rows. */
struct covariance {
    size_t size;
    double count, *mean, *values; /* [size][size] */
};

/* It centres the rows. Release it with owner_free(). */
struct covariance *covariance_new(double *rows, size_t count, size_t size);
/* Adds `part`. Older rows fade, so that there are never more than about `memory`. */
void covariance_join(struct covariance *whole, const struct covariance *part, double memory);

static inline double covariance_at(const struct covariance *covariance, size_t i, size_t j)
{
    return covariance->values[i * covariance->size + j];
}

/* Consecutive rows under one set of weights. */
struct hold {
    size_t nodes, count;
    float *rows;
    double *weights;
    double misfit; /* the variance that a fit to this hold alone leaves */
};

/* Of its rows that have a target. Release it with owner_free(). */
struct covariance *hold_task(const struct hold *hold, struct dynamics dynamics);

/* The least-squares fit to one hold, along the principal axes of its filtered states. */
struct hold_fit {
    size_t nodes;
    double frames;
    double *axes, *powers, *components; /* [nodes][nodes]; along each, the effective weights */
    double *effective;
    double variance, residual; /* of the output, and of what the fit leaves */
    double distortion; /* the part of that residual which follows the fit's square and cube */
    double news;       /* the variance of residual_news(), on frames that were not fitted */
    double level;      /* of output - effective . filtered, at the end */
};

/* A residual less its recent level, which it follows. Slow drift is lost, but a jump stays for long
 * enough to be told from an outlier. */
static inline double residual_news(double residual, double *level)
{
    const double news = residual - *level;
    *level += news / LEVEL_MEMORY;
    return news;
}

/* NULL if too few rows have settled. Release it with owner_free(). */
struct hold_fit *hold_fit_new(const struct hold *hold, struct dynamics dynamics);

/* The dynamics with which effective = offset + slope * weight best explains all the holds. `lines`
 * gets those offsets and then the slopes. A hold alone says little of them, since a reservoir's
 * states remember their own past. */
struct dynamics dynamics_identify(const struct hold *holds, size_t count, double *lines);
