#include "core/capacity/states.h"

#include <cblas.h>
#include <float.h>
#include <lapacke.h>
#include <stdlib.h>

#include "core/owner.h"
#include "core/ridge/gram.h"

#define GRAM_PARTS 4
#define MAX_PARTED_COLUMNS 1000 /* a part's matrix takes 8 MB */
#define CHUNK_ROWS 256
#define CHUNKS_A_JOB 16

#define DUPLICATE_CORRELATION 0.9999
#define COARSE_STEPS 100 /* of float32, in a deviation: rounding is then 0.3% of it */
#define STREAM_RANK_SHARE 0.01
/* A smooth extreme, as of a sine, piles up 1 / (sqrt(2) - 1) times as many readings in its last
 * step as in the one before. */
#define PILE_UP 4
#define LEAST_PILE 10
#define SPIKE_LEVERAGE 10 /* times the mean */
/* The ratio of variances past which whitening in float64 leaves errors above 1e-7. */
#define WELL_CONDITIONED 1e-9

/* Some rows of a matrix whose stride is row_stride(columns). */
struct sample {
    const float *values;
    size_t columns;
    const struct rows *rows;
};

struct summing {
    struct sample sample;
    size_t count;
    struct gram *parts[GRAM_PARTS];
};

static void sum_part(void *context, size_t part)
{
    struct summing *summing = context;
    const struct sample *sample = &summing->sample;
    const size_t end = sample->rows->count * (part + 1) / summing->count;
    struct gram *gram = summing->parts[part] = gram_new(sample->columns, 0, true);
    struct panel *panel = panel_new(gram);
    for (size_t row = sample->rows->count * part / summing->count, run; row < end; row += run) {
        const float *values =
            sample->values + sample->rows->index[row] * row_stride(sample->columns);
        run = rows_run(sample->rows, row, end - row);
        panel_add(panel, gram, values, values, run);
    }
    panel_flush(panel, gram);
    panel_free(panel);
}

static struct gram *gram_of(struct sample sample, const struct jobs *jobs)
{
    struct summing summing = {sample, sample.columns > MAX_PARTED_COLUMNS ? 1 : GRAM_PARTS};
    jobs->run(jobs, summing.count, sum_part, &summing);
    for (size_t part = 1; part < summing.count; part++) {
        gram_join(summing.parts[0], summing.parts[0], summing.parts[part]);
        gram_free(summing.parts[part]);
    }
    return summing.parts[0];
}

/* For i <= j. */
static double covariance(const struct gram *gram, size_t i, size_t j)
{
    return gram->products.values[i * gram->products.stride + j] / (double)gram->count;
}

/* The variances along the principal axes, rising, after each column is multiplied by any `scales`.
 * The axes go to the rows of any `axes`. Release the result with free(). */
static double *principal_variances(const struct gram *gram, const double *scales, double *axes)
{
    const size_t n = gram->features;
    double *matrix = axes ?: NEW_ARRAY(double, (n * n)), *variances = NEW_ARRAY(double, n);
    for (size_t i = 0; i < n; i++)
        for (size_t j = i; j < n; j++)
            matrix[i * n + j] = covariance(gram, i, j) * (scales ? scales[i] * scales[j] : 1);
    if (LAPACKE_dsyevd(LAPACK_COL_MAJOR, axes ? 'V' : 'N', 'L', (int)n, matrix, (int)n, variances))
        abort(); /* the matrix is finite, so only memory can have run out */
    if (!axes)
        free(matrix);
    return variances;
}

static size_t count_above(const double *values, size_t count, double least)
{
    size_t above = 0;
    for (size_t i = 0; i < count; i++)
        above += values[i] > least;
    return above;
}

/* Roy and Vetterli's: e to the entropy of the largest `rank` singular values. */
static double effective_rank(const struct gram *gram, size_t rank)
{
    double *variances = principal_variances(gram, NULL, NULL), sum = 0, weighted_logs = 0;
    for (size_t i = gram->features - rank; i < gram->features; i++) {
        if (variances[i] > 0) {
            sum += sqrt(variances[i]);
            weighted_logs += sqrt(variances[i]) * log(variances[i]) / 2;
        }
    }
    free(variances);
    return sum > 0 ? fmin(sum * exp(-weighted_logs / sum), (double)rank) : 0;
}

struct whitening {
    struct sample sample;
    const double *mean;
    const double *axes; /* [rank][columns] */
    struct states *states;
};

static void whiten_rows(void *context, size_t job)
{
    const struct whitening *whitening = context;
    const struct sample *sample = &whitening->sample;
    const struct states *states = whitening->states;
    const size_t n = sample->columns, rank = states->rank;
    const size_t end = min_count(sample->rows->count, (job + 1) * CHUNKS_A_JOB * CHUNK_ROWS);
    double *centred = NEW_ARRAY(double, (CHUNK_ROWS * (n + rank))), *out = centred + CHUNK_ROWS * n;
    for (size_t first = job * CHUNKS_A_JOB * CHUNK_ROWS; first < end; first += CHUNK_ROWS) {
        const size_t count = min_count(CHUNK_ROWS, end - first);
        for (size_t row = 0; row < count; row++) {
            const float *values = sample->values + sample->rows->index[first + row] * row_stride(n);
            for (size_t i = 0; i < n; i++)
                centred[row * n + i] = values[i] - whitening->mean[i];
        }
        cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, (int)count, (int)rank, (int)n, 1,
                    centred, (int)n, whitening->axes, (int)n, 0, out, (int)rank);
        for (size_t row = 0; row < count; row++) {
            const double *values = out + row * rank;
            for (size_t i = 0; i < rank; i++)
                states->basis[(first + row) * states->stride + i] = (float)values[i];
            states->leverage[first + row] = (float)cblas_ddot((int)rank, values, 1, values, 1);
        }
    }
    free(centred);
}

/* Sets the rank and the basis. Each column is measured in its own magnitude, since its rounding is
 * in proportion to that. False if the basis is only roughly orthonormal. */
static bool whiten(struct states *states, struct sample sample, const struct gram *gram,
                   const struct jobs *jobs)
{
    const size_t n = sample.columns, rows = sample.rows->count;
    double *scales = NEW_ARRAY(double, n), *axes = NEW_ARRAY(double, (n * n));
    for (size_t i = 0; i < n; i++)
        scales[i] = covariance(gram, i, i) > 0
                        ? 1 / sqrt(covariance(gram, i, i) + gram->mean[i] * gram->mean[i])
                        : 0;
    double *variances = principal_variances(gram, scales, axes);
    const double largest = variances[n - 1];
    const double least = fmax(FLT_EPSILON * FLT_EPSILON, 8 * DBL_EPSILON * largest);
    states->rank = min_count(count_above(variances, n, least), rows - 1);
    const size_t first = n - states->rank;
    for (size_t axis = first; axis < n; axis++)
        for (size_t i = 0; i < n; i++)
            axes[axis * n + i] *= scales[i] / sqrt(variances[axis] * (double)rows);
    if (!states->basis) {
        states->stride = row_stride(states->rank);
        states->basis = OWNED_ARRAY(states, float, (rows * states->stride));
        states->leverage = OWNED_ARRAY(states, float, rows);
    }
    const size_t job_rows = (size_t)CHUNKS_A_JOB * CHUNK_ROWS;
    if (states->rank)
        jobs->run(jobs, (rows + job_rows - 1) / job_rows, whiten_rows,
                  &(struct whitening){sample, gram->mean, axes + first * n, states});
    const bool exact = !states->rank || variances[first] > WELL_CONDITIONED * largest;
    free(variances);
    free(axes);
    free(scales);
    return exact;
}

static void whiten_again(struct states *states, size_t count, const struct jobs *jobs)
{
    const struct rows all = {count, NEW_ARRAY(uint32_t, count)};
    for (size_t row = 0; row < count; row++)
        all.index[row] = row;
    const struct sample sample = {states->basis, states->rank, &all};
    struct gram *gram = gram_of(sample, jobs);
    whiten(states, sample, gram, jobs);
    gram_free(gram);
    free(all.index);
}

static void find_spikes(struct states *states, size_t rows)
{
    const double least = SPIKE_LEVERAGE * (double)states->rank / (double)rows;
    size_t *spikes = states->spikes;
    for (size_t row = 0; row < rows; row++) {
        if (states->leverage[row] <= least)
            continue;
        size_t at = states->spike_count;
        states->spike_count += at < MAX_SPIKES;
        for (; at > 0 && states->leverage[spikes[at - 1]] < states->leverage[row]; at--)
            if (at < MAX_SPIKES)
                spikes[at] = spikes[at - 1];
        if (at < MAX_SPIKES)
            spikes[at] = row;
    }
}

static void judge_nodes(struct node_health *nodes, const struct gram *gram)
{
    for (size_t i = 0; i < gram->features; i++) {
        struct node_health *node = &nodes[i];
        const double step = FLT_EPSILON * fabs(gram->mean[i]);
        node->deviation = sqrt(covariance(gram, i, i));
        node->dead = node->deviation <= step;
        node->coarse = node->deviation > 0 && node->deviation < COARSE_STEPS * step;
        node->duplicates = i;
        for (size_t j = 0; !node->dead && j < node->duplicates; j++)
            if (!nodes[j].dead && fabs(covariance(gram, j, i)) >
                                      DUPLICATE_CORRELATION * node->deviation * nodes[j].deviation)
                node->duplicates = j;
    }
}

/* The two greatest values so far, and how often each came. */
struct rail {
    float value[2];
    size_t count[2];
};

static inline void rail_add(struct rail *rail, float value)
{
    if (value < rail->value[1])
        return;
    if (value > rail->value[0])
        *rail = (struct rail){{value, rail->value[0]}, {0, rail->count[0]}};
    else if (value < rail->value[0] && value > rail->value[1])
        *rail = (struct rail){{rail->value[0], value}, {rail->count[0], 0}};
    rail->count[value < rail->value[0]]++;
}

/* Over the frames that were left out as clipped, too. A node of two levels has no slope to clip. */
static void find_clipping(struct node_health *nodes, const struct record *record,
                          const struct choice *choice)
{
    struct rail(*rails)[2] = memory_new(record->nodes, sizeof *rails);
    for (size_t i = 0; i < record->nodes; i++)
        rails[i][0] = rails[i][1] = (struct rail){{-INFINITY, -INFINITY}};
    size_t frames = 0;
    for (size_t frame = 0; frame < record->count; frame++) {
        if (choice->original[frame] != frame &&
            (record->flags[frame] & FRAME_UNUSABLE) != FRAME_CLIPPED)
            continue;
        frames++;
        for (size_t i = 0; i < record->nodes; i++) {
            rail_add(&rails[i][0], record->states[frame * record->stride + i]);
            rail_add(&rails[i][1], -record->states[frame * record->stride + i]);
        }
    }
    for (size_t i = 0; i < record->nodes; i++)
        for (const struct rail *rail = rails[i]; rail < rails[i] + 2; rail++)
            if (rail->count[0] >= max_count(LEAST_PILE, PILE_UP * rail->count[1]) &&
                rail->count[0] + rail->count[1] < frames)
                nodes[i].clipped += (double)rail->count[0] / (double)frames;
    free(rails);
}

struct states *states_analyse(const struct record *record, const struct choice *choice,
                              const struct jobs *jobs)
{
    struct states *states = NEW_OWNER(struct states);
    states->nodes = OWNED_ARRAY(states, struct node_health, record->nodes);
    find_clipping(states->nodes, record, choice);
    if (choice->rows.count < 2)
        return states;
    const struct sample sample = {record->states, record->nodes, &choice->rows};
    struct gram *gram = gram_of(sample, jobs);
    judge_nodes(states->nodes, gram);
    if (!whiten(states, sample, gram, jobs)) {
        whiten_again(states, choice->rows.count, jobs);
        size_t live = 0;
        for (size_t i = 0; i < record->nodes; i++)
            live += !states->nodes[i].dead;
        states->fades = states->rank < min_count(live, choice->rows.count - 1);
    }
    find_spikes(states, choice->rows.count);
    states->effective_rank = effective_rank(gram, states->rank);
    gram_free(gram);
    return states;
}

struct stream_ranks states_stream_ranks(const struct record *record, const struct choice *choice,
                                        const struct jobs *jobs)
{
    const size_t n = record->nodes;
    size_t ranks[2];
    double least = 0;
    for (size_t after = 0; after < 2; after++) {
        const struct rows *rows = after ? &choice->after_ending : &choice->before_ending;
        struct gram *gram = gram_of((struct sample){record->states, n, rows}, jobs);
        double *variances = principal_variances(gram, NULL, NULL);
        if (!after)
            least = STREAM_RANK_SHARE * STREAM_RANK_SHARE * variances[n - 1];
        ranks[after] = count_above(variances, n, least);
        free(variances);
        gram_free(gram);
    }
    return (struct stream_ranks){ranks[0], ranks[1]};
}
