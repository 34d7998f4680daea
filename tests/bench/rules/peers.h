/* The rules as others would write them: no intercept, no standardising. */
#pragma once

#include "core/rules/rule.h"

struct peer {
    const struct batch *batch;
    size_t features, targets;
    float step;
    bool normalised;

    float *weights;       /* [targets][row_stride(features)] */
    float *errors;        /* [targets] */
    double *wide_weights; /* as `weights` */
    double *wide_errors;  /* [targets] */
    double *inverse;      /* [features][row_stride(features)]: P */
    double *x, *gain;     /* [features] */
    void *equaliser;
};

struct peer *peer_new(const struct batch *batch, size_t features, size_t targets,
                      enum rule_kind kind, float step);
void peer_free(struct peer *peer);

/* Each learns from the peer's whole batch. */
void plain_lms(void *peer);
void openblas_lms(void *peer);
void liquid_lms(void *peer);
void plain_rls(void *peer);
void openblas_rls(void *peer);
