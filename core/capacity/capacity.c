#include "core/capacity/capacity.h"

#include <cblas.h>
#include <lapacke.h>
#include <stdlib.h>
#include <string.h>

#include "core/owner.h"

/* A bound on the probability that noise shows any capacity, however many targets are tried. */
#define FALSE_ALARM 1e-3
/* Above this, even a target that the states hold well would be lost among chance. */
#define HOPELESS_THRESHOLD 0.8
/* Making targets orthonormal takes their number squared for each frame. A dependent input needs it
 * for all of them, and so gets fewer unless the user asks. */
#define MAX_CANDIDATES 4000
#define USUAL_DEPENDENT_TARGETS 1500
#define FRAMES_A_CANDIDATE 4
/* Added to each target's variance. It is well above the rounding of float32 products, so that a
 * target which repeats earlier ones adds nothing. */
#define RIDGE 1e-4

#define LEAST_USUAL_HISTORY 100
#define MAX_USUAL_LINEAR_TARGETS 3000
/* A linear network of N nodes has forgotten nearly all after this many N frames. */
#define HISTORY_A_NODE 3

size_t capacity_history(const struct capacity_settings *settings, size_t nodes, size_t inputs)
{
    double longest = 0;
    for (size_t i = 0; i < settings->delays.count; i++)
        longest = fmax(longest, settings->delays.values[i]);
    if (settings->delays.count || inputs == 0)
        return (size_t)longest;
    return min_count(max_count(LEAST_USUAL_HISTORY, HISTORY_A_NODE * nodes / inputs),
                     MAX_USUAL_LINEAR_TARGETS / inputs);
}

/* A target that may have some capacity. */
struct candidate {
    struct target_sums sums;
    double *products; /* [rank], or NULL if it is no candidate */
};

struct measurement {
    const struct target_frames *frames;
    struct capacity *capacity;
    struct target_list list;
    struct candidate *candidates; /* [list.count] */
    size_t most_candidates;
    double *gram; /* of the candidates, once only they are left */
};

static bool list_degree(struct measurement *self, size_t degree, size_t longest, size_t most)
{
    struct degree_capacity *own = &self->capacity->degrees[degree - 1];
    const size_t before = self->list.count;
    while (own->delays <= longest &&
           targets_append(&self->list, self->frames->input, degree, own->delays, most))
        own->delays++;
    own->targets = self->list.count - before;
    own->by_delay = OWNED_ARRAY(self->capacity, double, own->delays);
    return own->delays > longest;
}

static bool list_targets(struct measurement *self, const struct capacity_settings *settings,
                         size_t history)
{
    const struct reals *delays = &settings->delays;
    bool whole = true;
    for (size_t degree = 1; delays->count && whole && degree <= settings->degree; degree++)
        whole =
            list_degree(self, degree, (size_t)delays->values[min_count(degree, delays->count) - 1],
                        MAX_CAPACITY_TARGETS);
    if (delays->count)
        return whole;
    const bool screened = self->frames->input->independent;
    const size_t room = min_count(self->most_candidates, USUAL_DEPENDENT_TARGETS);
    list_degree(self, 1, history, screened ? self->most_candidates : room / 2);
    const size_t end = min_count(self->list.count + settings->targets, screened ? SIZE_MAX : room);
    for (size_t degree = 2; degree <= settings->degree; degree++)
        list_degree(self, degree, history,
                    self->list.count + (end - self->list.count) / (settings->degree + 1 - degree));
    return true;
}

/* Fitted to `rank` states on so many frames, noise has a capacity that follows
 * Beta(rank / 2, (frames - 1 - rank) / 2). This is where Chernoff's bound on its tail,
 * exp(-(frames - 1) / 2 KL(mean, x)), falls to the share of FALSE_ALARM that one target has. */
static double chance_threshold(size_t rank, double frames, size_t targets)
{
    const double mean = (double)rank / (frames - 1);
    const double needed = 2 * log((double)targets / FALSE_ALARM) / (frames - 1);
    double low = mean, high = 1;
    for (int step = 0; frames - 1 > (double)rank && step < 50; step++) {
        const double x = (low + high) / 2;
        const double divergence = mean * log(mean / x) + (1 - mean) * log((1 - mean) / (1 - x));
        *(divergence < needed ? &low : &high) = x;
    }
    return high;
}

static double spread_of(const struct measurement *self, const struct target_sums *sums)
{
    return sums->squares - sums->sum * sums->sum / (double)self->frames->rows->count;
}

/* Where a spike in the states meets a rare value of a target, that one frame fits it. What frames
 * give singly is in the sum over their leverage, so the threshold rises with that: twice, since two
 * such frames give twice as much together. */
static double threshold_of(const struct measurement *self, const struct target_sums *sums)
{
    const double usual = (double)self->frames->states->rank / (double)self->frames->rows->count;
    return self->capacity->threshold + 2 * fmax(sums->leverage / sums->squares - usual, 0);
}

static void screen_tile(void *context, size_t tile)
{
    const struct measurement *self = context;
    const size_t first = tile * TARGET_TILE, rank = self->frames->states->rank;
    const size_t count = min_count(TARGET_TILE, self->list.count - first);
    struct target_sums sums[TARGET_TILE] = {0};
    double *all = NEW_ARRAY(double, (count * rank));
    targets_project(self->frames, self->list.items + first, count, sums, all);
    for (size_t i = 0; i < count; i++) {
        const double *products = all + i * rank, spread = spread_of(self, &sums[i]);
        const double fitted = cblas_ddot((int)rank, products, 1, products, 1);
        /* Among dependent targets, one may tell only once the others are taken out of it. */
        if (spread > RIDGE * sums[i].squares &&
            (!self->frames->input->independent || fitted > threshold_of(self, &sums[i]) * spread))
            self->candidates[first + i] =
                (struct candidate){sums[i], memory_copy(products, rank, sizeof *products)};
    }
    free(all);
}

static void keep_candidates(struct measurement *self)
{
    size_t kept = 0;
    for (size_t i = 0; i < self->list.count; i++) {
        if (self->candidates[i].products && kept == self->most_candidates) {
            free(self->candidates[i].products);
            self->capacity->dropped++;
        } else if (self->candidates[i].products) {
            self->candidates[kept] = self->candidates[i];
            self->list.items[kept++] = self->list.items[i];
        }
    }
    self->list.count = kept;
}

static size_t tiles_of(const struct measurement *self)
{
    return (self->list.count + TARGET_TILE - 1) / TARGET_TILE;
}

static void multiply_tiles(void *context, size_t pair)
{
    const struct measurement *self = context;
    const size_t i = pair / tiles_of(self), j = pair % tiles_of(self);
    if (j <= i)
        targets_multiply(self->frames, self->list.items, self->list.count, i, j, self->gram);
}

/* The products [count][rank] of the basis with the candidates, each centred and made orthonormal to
 * those before it. Release them with free(). */
static double *orthonormal_products(const struct measurement *self)
{
    const size_t count = self->list.count, rank = self->frames->states->rank;
    double *products = NEW_ARRAY(double, (count * rank)),
           *factor = NEW_ARRAY(double, (count * count));
    const double rows = (double)self->frames->rows->count;
    double ridge = RIDGE;
    do {
        for (size_t i = 0; i < count; i++) {
            const struct target_sums *sums = &self->candidates[i].sums;
            for (size_t j = 0; j <= i; j++)
                factor[i * count + j] =
                    self->gram[i * count + j] - sums->sum * self->candidates[j].sums.sum / rows;
            factor[i * count + i] += ridge * spread_of(self, sums);
        }
        ridge *= 10;
    } while (LAPACKE_dpotrf(LAPACK_COL_MAJOR, 'U', (int)count, factor, (int)count) > 0);
    for (size_t i = 0; i < count; i++)
        memcpy(products + i * rank, self->candidates[i].products, rank * sizeof *products);
    cblas_dtrsm(CblasRowMajor, CblasLeft, CblasLower, CblasNoTrans, CblasNonUnit, (int)count,
                (int)rank, 1, factor, (int)count, products, (int)rank);
    free(factor);
    return products;
}

static int greater_first(const void *a, const void *b)
{
    const struct found_target *x = a, *y = b;
    return (x->capacity < y->capacity) - (x->capacity > y->capacity);
}

/* Chance gives a target its share of what earlier targets left of the states, among the frames that
 * they left. */
static void count_capacities(const struct measurement *self, const double *products)
{
    struct capacity *capacity = self->capacity;
    const size_t rank = self->frames->states->rank;
    const double frames = (double)self->frames->rows->count - 1;
    double unexplained = (double)rank;
    capacity->found = OWNED_ARRAY(capacity, struct found_target, self->list.count);
    for (size_t i = 0; i < self->list.count; i++, products += rank) {
        const struct target *target = &self->list.items[i];
        const double fitted = cblas_ddot((int)rank, products, 1, products, 1);
        const double left = frames - (double)i;
        const double chance = fmax(unexplained, 0) * self->frames->input->redundancy / left;
        unexplained -= fitted;
        if (fitted <= threshold_of(self, &self->candidates[i].sums) * frames / left)
            continue;
        const double value = (fitted - chance) / (1 - chance);
        capacity->found[capacity->count++] = (struct found_target){*target, value};
        capacity->degrees[target->degree - 1].by_delay[target->factors[0].delay] += value;
        capacity->degrees[target->degree - 1].total += value;
        capacity->total += value;
    }
    qsort(capacity->found, capacity->count, sizeof *capacity->found, greater_first);
}

static void measure(struct measurement *self, const struct jobs *jobs)
{
    self->candidates = NEW_ARRAY(struct candidate, self->list.count);
    jobs->run(jobs, tiles_of(self), screen_tile, self);
    keep_candidates(self);
    if (self->list.count) {
        self->gram = NEW_ARRAY(double, (self->list.count * self->list.count));
        jobs->run(jobs, tiles_of(self) * tiles_of(self), multiply_tiles, self);
        double *products = orthonormal_products(self);
        count_capacities(self, products);
        free(products);
        free(self->gram);
    }
    for (size_t i = 0; i < self->list.count; i++)
        free(self->candidates[i].products);
    free(self->candidates);
}

struct capacity *capacity_measure(const struct capacity_settings *settings,
                                  const struct target_frames *frames, size_t history,
                                  const struct jobs *jobs)
{
    struct capacity *capacity = NEW_OWNER(struct capacity);
    const size_t rows = frames->rows->count, rank = frames->states->rank;
    struct measurement self = {
        frames, capacity, .most_candidates = min_count(MAX_CANDIDATES, rows / FRAMES_A_CANDIDATE)};
    const bool listed = list_targets(&self, settings, history);
    capacity->targets = self.list.count;
    capacity->threshold =
        chance_threshold(max_count(rank, 1), (double)rows / frames->input->redundancy,
                         max_count(self.list.count, 1));
    if (!listed)
        capacity->outcome = CAPACITY_TOO_MANY_TARGETS;
    else if (capacity->threshold > HOPELESS_THRESHOLD || !self.list.count)
        capacity->outcome = CAPACITY_TOO_FEW_FRAMES;
    else if (rank)
        measure(&self, jobs);
    free(self.list.items);
    return capacity;
}
