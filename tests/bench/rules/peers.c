#include "tests/bench/rules/peers.h"

#include <cblas.h>
#include <complex.h>
#include <liquid/liquid.h>
#include <stdlib.h>

#include "core/memory.h"

/* liquid-dsp 1.5's header marks the wrong functions as deprecated. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

#define TINY_POWER 1e-12F

struct peer *peer_new(const struct batch *batch, size_t features, size_t targets,
                      enum rule_kind kind, float step)
{
    const size_t stride = row_stride(features), rows = kind == RULE_RLS ? features : 0;
    struct peer *peer = NEW(struct peer);
    *peer = (struct peer){
        .batch = batch,
        .features = features,
        .targets = targets,
        .step = step,
        .normalised = kind == RULE_NLMS,
        .weights = NEW_ARRAY(float, (targets * stride)),
        .errors = NEW_ARRAY(float, targets),
        .wide_weights = NEW_ARRAY(double, (targets * stride)),
        .wide_errors = NEW_ARRAY(double, targets),
        .inverse = NEW_ARRAY(double, (rows * stride + 1)),
        .x = NEW_ARRAY(double, features),
        .gain = NEW_ARRAY(double, features),
        .equaliser = eqlms_rrrf_create(NULL, features),
    };
    for (size_t i = 0; i < rows; i++)
        peer->inverse[i * stride + i] = 1;
    eqlms_rrrf_set_bw(peer->equaliser, step);
    return peer;
}

void peer_free(struct peer *peer)
{
    eqlms_rrrf_destroy(peer->equaliser);
    free(peer->weights);
    free(peer->errors);
    free(peer->wide_weights);
    free(peer->wide_errors);
    free(peer->inverse);
    free(peer->x);
    free(peer->gain);
    free(peer);
}

static float dot(const float *a, const float *b, size_t count)
{
    float sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

static double wide_dot(const double *a, const double *b, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

void plain_lms(void *context)
{
    const struct peer peer = *(struct peer *)context;
    const struct batch batch = *peer.batch;
    const size_t n = peer.features, stride = row_stride(n);
    for (size_t row = 0; row < batch.count; row++) {
        const float *restrict x = batch.features + row * stride;
        const float step = peer.normalised ? peer.step / (dot(x, x, n) + TINY_POWER) : peer.step;
        for (size_t t = 0; t < peer.targets; t++) {
            float *restrict w = peer.weights + t * stride;
            const float y = dot(w, x, n);
            const float change = step * (batch.targets[row * peer.targets + t] - y);
            batch.outputs[row * peer.targets + t] = y;
            for (size_t i = 0; i < n; i++)
                w[i] += change * x[i];
        }
    }
}

void openblas_lms(void *context)
{
    const struct peer peer = *(struct peer *)context;
    const int n = (int)peer.features, stride = (int)row_stride(n), m = (int)peer.targets;
    for (size_t row = 0; row < peer.batch->count; row++) {
        const float *x = peer.batch->features + row * stride;
        const float *targets = peer.batch->targets + row * m;
        float *y = peer.batch->outputs + row * m;
        const float step =
            peer.normalised ? peer.step / (cblas_sdot(n, x, 1, x, 1) + TINY_POWER) : peer.step;
        if (m == 1) {
            *y = cblas_sdot(n, peer.weights, 1, x, 1);
            cblas_saxpy(n, step * (*targets - *y), x, 1, peer.weights, 1);
            continue;
        }
        cblas_sgemv(CblasRowMajor, CblasNoTrans, m, n, 1, peer.weights, stride, x, 1, 0, y, 1);
        for (int t = 0; t < m; t++)
            peer.errors[t] = targets[t] - y[t];
        cblas_sger(CblasRowMajor, m, n, step, peer.errors, 1, x, 1, peer.weights, stride);
    }
}

/* Its equaliser is a delay line, so it is fed one new value a frame instead of a whole row. */
void liquid_lms(void *context)
{
    const struct peer *peer = context;
    const struct batch *batch = peer->batch;
    for (size_t row = 0; row < batch->count; row++) {
        eqlms_rrrf_push(peer->equaliser, batch->features[row * row_stride(peer->features)]);
        eqlms_rrrf_execute(peer->equaliser, &batch->outputs[row]);
        eqlms_rrrf_step(peer->equaliser, batch->targets[row], batch->outputs[row]);
    }
}

static void widen(const struct peer *peer, size_t row)
{
    for (size_t i = 0; i < peer->features; i++)
        peer->x[i] = peer->batch->features[row * row_stride(peer->features) + i];
}

void plain_rls(void *context)
{
    const struct peer peer = *(struct peer *)context;
    const size_t n = peer.features, stride = row_stride(n);
    double *restrict gain = peer.gain, *restrict inverse = peer.inverse;
    for (size_t row = 0; row < peer.batch->count; row++) {
        widen(&peer, row);
        for (size_t i = 0; i < n; i++)
            gain[i] = wide_dot(inverse + i * stride, peer.x, n);
        const double factor = 1 / (1 + wide_dot(gain, peer.x, n));
        for (size_t i = 0; i < n; i++)
            for (size_t j = 0; j < n; j++)
                inverse[i * stride + j] -= factor * gain[i] * gain[j];
        for (size_t t = 0; t < peer.targets; t++) {
            double *restrict w = peer.wide_weights + t * stride;
            const double y = wide_dot(w, peer.x, n);
            const double change = factor * (peer.batch->targets[row * peer.targets + t] - y);
            peer.batch->outputs[row * peer.targets + t] = (float)y;
            for (size_t i = 0; i < n; i++)
                w[i] += change * gain[i];
        }
    }
}

void openblas_rls(void *context)
{
    const struct peer peer = *(struct peer *)context;
    const int n = (int)peer.features, stride = (int)row_stride(n), m = (int)peer.targets;
    double *errors = peer.wide_errors, *w = peer.wide_weights;
    for (size_t row = 0; row < peer.batch->count; row++) {
        widen(&peer, row);
        cblas_dsymv(CblasColMajor, CblasUpper, n, 1, peer.inverse, stride, peer.x, 1, 0, peer.gain,
                    1);
        const double factor = 1 / (1 + cblas_ddot(n, peer.gain, 1, peer.x, 1));
        cblas_dsyr(CblasColMajor, CblasUpper, n, -factor, peer.gain, 1, peer.inverse, stride);
        cblas_dgemv(CblasRowMajor, CblasNoTrans, m, n, 1, w, stride, peer.x, 1, 0, errors, 1);
        for (int t = 0; t < m; t++) {
            peer.batch->outputs[row * m + t] = (float)errors[t];
            errors[t] = peer.batch->targets[row * m + t] - errors[t];
        }
        cblas_dger(CblasRowMajor, m, n, factor, errors, 1, peer.gain, 1, w, stride);
    }
}
