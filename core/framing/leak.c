#include "core/framing/leak.h"

#include <string.h>

#include "core/memory.h"

#define LAGS 8
#define MIXED_LAGS 4
#define FEWEST_TESTED 150 /* frames */
#define JUDGED_FRAMES 256 /* many more would spoil sums in single precision */
#define CONTROL_AGE 3     /* frames */

/* The monitor keeps cumulative sums of the shares foreseen, less a slack. By chance a share has a
 * deviation of 0.033, so a sum passes CONVINCING about once in 1e9 verdicts. It takes at least
 * three, in case the input has outliers. */
#define SLACK 0.035
#define MOST_AT_ONCE 0.22
#define CONVINCING 0.5

/* The terms of the regression, and after them the next input. */
enum {
    LINEAR_TERMS = 1 + LAGS,
    PAST_TERMS = LINEAR_TERMS + MIXED_LAGS * (MIXED_LAGS + 3) / 2,
    TESTED_NODES = MAX_UNKNOWNS - 1 - PAST_TERMS, /* the last of a frame, which leak first */
    NEXT_INPUT = MAX_UNKNOWNS - 1,
};

static void list_past(const float *newest, float *terms)
{
    *terms++ = 1;
    for (size_t i = 0; i < LAGS; i++)
        *terms++ = *(newest - i);
    for (size_t i = 0; i < MIXED_LAGS; i++) {
        for (size_t j = 0; j <= i; j++)
            *terms++ = *(newest - i) * *(newest - j);
        *terms++ = *(newest - i) * *(newest - i) * *(newest - i);
    }
}

/* The variance of the next input that the first terms leave. */
static double unexplained(float sums[MAX_UNKNOWNS][MAX_UNKNOWNS], size_t terms, size_t frames)
{
    double gram[MAX_UNKNOWNS][MAX_UNKNOWNS] = {{0}}, model[MAX_UNKNOWNS];
    for (size_t i = 0; i < terms; i++) {
        for (size_t j = 0; j <= i; j++)
            gram[i][j] = sums[i][j];
        model[i] = sums[NEXT_INPUT][i];
    }
    solve_normal_equations(gram[0], MAX_UNKNOWNS, terms, 1e-5, model);
    double left = sums[NEXT_INPUT][NEXT_INPUT];
    for (size_t i = 0; i < terms; i++)
        left -= model[i] * sums[NEXT_INPUT][i];
    return left / (double)(frames - terms);
}

/* The share of what the past leaves open that `count` states explain. It is 0 if chance could give
 * that, or if the input follows from its past in a way that a reservoir might see better. */
static double foreseen(float sums[MAX_UNKNOWNS][MAX_UNKNOWNS], size_t count, size_t frames,
                       double sigmas)
{
    /* By chance, k more terms change the variance by a share of sqrt(2 k) / frames. */
    const double linear = unexplained(sums, LINEAR_TERMS, frames);
    const double past = unexplained(sums, PAST_TERMS, frames);
    const double spare = (double)(frames - MAX_UNKNOWNS);
    const double share = 1 - unexplained(sums, PAST_TERMS + count, frames) / past;
    return past > linear * (1 - 4 * sqrt(2.0 * (PAST_TERMS - LINEAR_TERMS)) / spare) &&
                   share > sigmas * (sqrt(2 * (double)count) + 2.5) / spare
               ? share
               : 0;
}

/* As steps from node to node, since an offset would swamp single precision. */
static void add_frame(const struct framing_kernels *kernels, const float *newest,
                      const float *states, size_t count, float origin,
                      float sums[MAX_UNKNOWNS][MAX_UNKNOWNS])
{
    float terms[MAX_UNKNOWNS] = {[NEXT_INPUT] = newest[1]};
    list_past(newest, terms);
    for (size_t node = 0; node < count; node++)
        terms[PAST_TERMS + node] = states[node] - (node ? states[node - 1] : origin);
    kernels->add_scaled(terms, MAX_UNKNOWNS, terms, MAX_UNKNOWNS, sums[0], MAX_UNKNOWNS);
}

bool leak_shows(struct demodulator *demod, const struct frame_run *run,
                const struct aperture *aperture, const struct aperture *last)
{
    const size_t frames = min_count(run->frames, demod->tap.task->period);
    const size_t count = min_count(demod->nodes, TESTED_NODES);
    if (frames < FEWEST_TESTED || demod->smooth)
        return false;
    float inputs[LAGS + MAX_SURVEY_FRAMES], origin = 0, sums[MAX_UNKNOWNS][MAX_UNKNOWNS] = {{0}};
    struct input_tap tap = demod->tap;
    tap.products = false;
    input_tap_read(&tap, run->timing.position - (LAGS - 1), LAGS + frames, inputs);
    struct polynomial basis[DEGREE];
    basis_fit(basis, inputs, LAGS + frames);
    for (size_t i = 0; i < LAGS + frames; i++)
        inputs[i] = polynomial_at(basis, inputs[i]);
    for (size_t i = 0; i < frames; i++) {
        const struct timing timing = timing_after(run->timing, (int64_t)i);
        float *states = demod->cells;
        aperture_apply(aperture, &demod->store, run->channel, &timing,
                       (double)(demod->nodes - count), 1, count - 1, NULL, states);
        states[count - 1] = aperture_apply_one(last, &demod->store, run->channel, &timing,
                                               (double)demod->nodes - 1);
        origin = i == 0 ? states[0] : origin;
        add_frame(demod->store.kernels, inputs + i + LAGS - 1, states, count, origin, sums);
    }
    return foreseen(sums, count, frames, 6) > 0;
}

struct leak_monitor {
    const struct demodulator *demod;
    struct polynomial basis[DEGREE];
    size_t count, nodes[TESTED_NODES];
    int64_t position;        /* of the latest frame */
    uint64_t seen;           /* frames in all; one that is played again is no new evidence */
    size_t in_a_row, summed; /* frames */
    double evidence, older_evidence;
    float origin, inputs[LAGS + 1], states[CONTROL_AGE + 1][TESTED_NODES]; /* the oldest first */
    float sums[MAX_UNKNOWNS][MAX_UNKNOWNS], control[MAX_UNKNOWNS][MAX_UNKNOWNS];
};

struct leak_monitor *leak_monitor_new(struct demodulator *demod)
{
    struct leak_monitor *monitor = NEW(struct leak_monitor);
    float inputs[MAX_SURVEY_FRAMES];
    const size_t frames = min_count(MAX_SURVEY_FRAMES, demod->tap.task->length);
    input_tap_read(&demod->tap, 0, frames, inputs);
    basis_fit(monitor->basis, inputs, frames);
    monitor->demod = demod;
    monitor->position = -1;
    /* Every one of the last nodes, for a slight leak, and ever fewer of those before. */
    const size_t count = monitor->count = min_count(demod->nodes, TESTED_NODES);
    for (size_t i = 0; i < count; i++)
        monitor->nodes[i] =
            demod->nodes - 1 - i - (demod->nodes - count) * i * i * i / (count * count * count);
    return monitor;
}

/* What older states foresee too is the input's own long memory. */
static bool judge(struct leak_monitor *monitor)
{
    const double share = foreseen(monitor->sums, monitor->count, JUDGED_FRAMES, 0);
    const double older = foreseen(monitor->control, monitor->count, JUDGED_FRAMES, 0);
    const double weight = MOST_AT_ONCE / fmax(share, MOST_AT_ONCE);
    monitor->evidence = fmax(monitor->evidence + weight * share - SLACK, 0);
    monitor->older_evidence = fmax(monitor->older_evidence + weight * older - SLACK / 2, 0);
    monitor->summed = 0;
    memset(monitor->sums, 0, sizeof monitor->sums);
    memset(monitor->control, 0, sizeof monitor->control);
    return monitor->evidence > fmax(CONVINCING, 4 * monitor->older_evidence);
}

bool leak_monitor_add(struct leak_monitor *monitor, int64_t position, bool fresh, float input,
                      const float *states)
{
    if (position <= monitor->position || monitor->seen++ >= monitor->demod->tap.task->period)
        return false;
    monitor->in_a_row = fresh || position > monitor->position + 1 ? 0 : monitor->in_a_row + 1;
    monitor->position = position;
    memmove(monitor->inputs, monitor->inputs + 1, LAGS * sizeof(float));
    monitor->inputs[LAGS] = polynomial_at(monitor->basis, input);
    if (monitor->in_a_row >= LAGS) {
        const struct framing_kernels *kernels = monitor->demod->store.kernels;
        const float *newest = monitor->inputs + LAGS - 1, *latest = monitor->states[CONTROL_AGE];
        monitor->origin = monitor->summed++ ? monitor->origin : latest[0];
        add_frame(kernels, newest, latest, monitor->count, monitor->origin, monitor->sums);
        add_frame(kernels, newest, monitor->states[0], monitor->count, monitor->origin,
                  monitor->control);
    }
    memmove(monitor->states, monitor->states + 1, CONTROL_AGE * sizeof *monitor->states);
    for (size_t i = 0; i < monitor->count; i++)
        monitor->states[CONTROL_AGE][i] = states[monitor->nodes[i]];
    return monitor->summed == JUDGED_FRAMES && judge(monitor);
}
