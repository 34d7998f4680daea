#include "core/capacity/capacity.h"

#include <cblas.h>
#include <lapacke.h>
#include <stdlib.h>
#include <string.h>

#include "core/owner.h"

/* A bound on the probability that noise shows any capacity, however many targets are tried. */
#define FALSE_ALARM 1e-3
#define FEW_FRAMES 10 /* more do not all agree by chance */
/* Nor do more than a very few agree so well. */
#define LEAST_DECIDING 3
#define BEYOND_DOUBT 0.95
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

/* So few targets are always made orthonormal. More are first tried on a sample of the frames, on
 * which the correlation of two orthogonal ones has a deviation of 0.02 to 0.06. */
#define FEW_CANDIDATES 500
#define SAMPLE_ROWS 2048
#define OVERLAPPING 0.4

#define LEAST_USUAL_HISTORY 100
#define MAX_USUAL_LINEAR_TARGETS 3000
/* A linear network of N nodes has forgotten nearly all after this many N frames. */
#define HISTORY_A_NODE 3
/* A long record can spare a hundredth of its frames to look for a slow or a late response. */
#define FRAMES_A_DELAY 100
#define MAX_SPARED_HISTORY 1000

static size_t usual_history(size_t nodes, size_t inputs)
{
    return max_count(LEAST_USUAL_HISTORY, HISTORY_A_NODE * nodes / inputs);
}

size_t capacity_history(const struct capacity_settings *settings, const struct record *record)
{
    double longest = 0;
    for (size_t i = 0; i < settings->delays.count; i++)
        longest = fmax(longest, settings->delays.values[i]);
    if (settings->delays.count)
        return (size_t)longest;
    const size_t spared = min_count(record->count / FRAMES_A_DELAY, MAX_SPARED_HISTORY);
    return min_count(max_count(usual_history(record->nodes, record->width), spared),
                     MAX_USUAL_LINEAR_TARGETS / record->width);
}

/* A target that may have some capacity. */
struct candidate {
    struct target_sums sums;
    double *products; /* [rank], or NULL if it is no candidate */
    double fitted;    /* the share of its variance that the states hold */
};

struct measurement {
    const struct target_frames *frames;
    struct capacity *capacity;
    struct target_list list;
    struct candidate *candidates; /* [list.count] */
    size_t most_candidates;
    size_t onset; /* the shortest delay that is tried */
    /* Of the candidates, once only they are left. */
    double *gram;
    _Atomic bool overlapping;
};

static bool list_degree(struct measurement *self, size_t degree, size_t longest, size_t most)
{
    struct degree_capacity *own = &self->capacity->degrees[degree - 1];
    const size_t before = self->list.count;
    for (size_t delay = self->onset;
         delay <= longest &&
         targets_append(&self->list, self->frames->input, degree, self->onset, delay, most);)
        own->delays = ++delay;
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
    const size_t width = self->frames->input->width;
    const size_t linear = width * (usual_history(self->frames->states->rank, width) + 1);
    list_degree(self, 1, history, screened ? self->most_candidates : min_count(linear, room / 2));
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

/* How much more than a white one a target meets drifting states by chance, less two deviations of
 * that estimate. A product of a shift register's bits can lean one way for hundreds of frames. */
static double slowness_of(const struct measurement *self, const struct target_sums *sums)
{
    const double doubt = 2 * sqrt(2.0 * TARGET_CHUNK / (double)self->frames->rows->count);
    return fmax(1, (sums->chunks / sums->squares - doubt) / self->frames->input->redundancy);
}

/* Chance has a longer tail where a few frames decide: a spike in the states, or a target that is
 * nearly always 0. What frames give singly is in the sum over their leverage, and m frames that
 * happen to agree give m times that. */
static double threshold_of(const struct measurement *self, const struct target_sums *sums)
{
    const double usual = (double)self->frames->states->rank / (double)self->frames->rows->count;
    const double singly = sums->leverage / sums->squares;
    const double deciding = sums->squares * sums->squares / sums->fourths;
    const double agreeing = fmin(deciding, FEW_FRAMES * FEW_FRAMES / deciding);
    const double raised = self->capacity->threshold * slowness_of(self, sums) +
                          fmax(2 * (singly - usual), agreeing * singly);
    return deciding > LEAST_DECIDING ? fmin(raised, BEYOND_DOUBT) : raised;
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
            self->candidates[first + i] = (struct candidate){
                sums[i], memory_copy(products, rank, sizeof *products), fitted / spread};
    }
    free(all);
}

static void keep_candidates(struct measurement *self, size_t most)
{
    size_t kept = 0;
    for (size_t i = 0; i < self->list.count; i++) {
        if (self->candidates[i].products && kept == most) {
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

static void look_for_overlap(void *context, size_t pair)
{
    struct measurement *self = context;
    const size_t i = pair / tiles_of(self), j = pair % tiles_of(self);
    if (j > i || self->overlapping)
        return;
    const struct rows *rows = self->frames->rows;
    const struct rows sample = {min_count(rows->count, SAMPLE_ROWS), rows->index};
    double(*sums)[TARGET_TILE] = memory_new(TARGET_TILE, sizeof *sums);
    targets_multiply(&(struct target_frames){self->frames->input, &sample}, self->list.items,
                     self->list.count, i, j, *sums, TARGET_TILE);
    const double limit = pow(OVERLAPPING * (double)sample.count / (double)rows->count, 2);
    for (size_t a = i * TARGET_TILE; a < min_count((i + 1) * TARGET_TILE, self->list.count); a++)
        for (size_t b = j * TARGET_TILE; b < min_count((j + 1) * TARGET_TILE, a); b++)
            if (pow(sums[a % TARGET_TILE][b % TARGET_TILE], 2) >
                limit * self->candidates[a].sums.squares * self->candidates[b].sums.squares)
                self->overlapping = true;
    free(sums);
}

static double without_chance(double fitted, double chance)
{
    return (fitted - chance) / (1 - chance);
}

/* The polynomials of an independent input are orthogonal already. But an input can pass for that
 * and not be: a bit of a shift register is the product of two earlier ones. */
static bool orthogonal_enough(struct measurement *self, double chance, const struct jobs *jobs)
{
    double total = 0;
    for (size_t i = 0; i < self->list.count; i++)
        total += without_chance(self->candidates[i].fitted, chance);
    if (!self->frames->input->independent || self->list.count <= FEW_CANDIDATES ||
        total > (double)self->frames->states->rank)
        return false;
    jobs->run(jobs, tiles_of(self) * tiles_of(self), look_for_overlap, self);
    return !self->overlapping;
}

static void multiply_tiles(void *context, size_t pair)
{
    const struct measurement *self = context;
    const size_t i = pair / tiles_of(self), j = pair % tiles_of(self), count = self->list.count;
    if (j <= i)
        targets_multiply(self->frames, self->list.items, count, i, j,
                         self->gram + (i * count + j) * TARGET_TILE, count);
}

/* A row for each candidate, centred and made orthonormal to those before it: its products with the
 * basis, and then its share in each spike of the states. Release them with free(). */
static double *orthonormal_products(const struct measurement *self)
{
    const struct states *states = self->frames->states;
    const size_t count = self->list.count, rank = states->rank, width = rank + states->spike_count;
    double *products = NEW_ARRAY(double, (count * width)),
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
    for (size_t i = 0; i < count; i++) {
        memcpy(products + i * width, self->candidates[i].products, rank * sizeof *products);
        for (size_t k = 0; k < states->spike_count; k++)
            products[i * width + rank + k] =
                sqrtf(states->leverage[states->spikes[k]]) *
                (target_value(self->frames, &self->list.items[i], states->spikes[k]) -
                 self->candidates[i].sums.sum / rows);
    }
    cblas_dtrsm(CblasRowMajor, CblasLeft, CblasLower, CblasNoTrans, CblasNonUnit, (int)count,
                (int)width, 1, factor, (int)count, products, (int)width);
    free(factor);
    return products;
}

static int greater_first(const void *a, const void *b)
{
    const struct found_target *x = a, *y = b;
    return (x->capacity < y->capacity) - (x->capacity > y->capacity);
}

static void count_target(struct capacity *capacity, const struct target *target, double value)
{
    capacity->found[capacity->count++] = (struct found_target){*target, value};
    capacity->degrees[target->degree - 1].by_delay[target->factors[0].delay] += value;
    capacity->degrees[target->degree - 1].total += value;
    capacity->total += value;
}

/* Chance gives a target its share of what earlier targets left of the states, among the frames that
 * they left. */
static void count_orthonormal(struct measurement *self, const struct jobs *jobs)
{
    keep_candidates(self, self->most_candidates);
    self->gram = NEW_ARRAY(double, (self->list.count * self->list.count));
    jobs->run(jobs, tiles_of(self) * tiles_of(self), multiply_tiles, self);
    double *all = orthonormal_products(self);
    const size_t rank = self->frames->states->rank, spikes = self->frames->states->spike_count;
    const double frames = (double)self->frames->rows->count - 1;
    const double redundancy = self->frames->input->redundancy;
    double explained = 0;
    for (size_t i = 0; i < self->list.count; i++) {
        const double *products = all + i * (rank + spikes), *shares = products + rank;
        const double fitted = cblas_ddot((int)rank, products, 1, products, 1);
        const double left = frames - (double)i;
        const double threshold =
            fmax(threshold_of(self, &self->candidates[i].sums),
                 self->capacity->threshold + 2 * cblas_ddot((int)spikes, shares, 1, shares, 1));
        if (fitted > (threshold * frames - explained * redundancy) / left)
            count_target(self->capacity, &self->list.items[i],
                         without_chance(fitted, ((double)rank - explained) * redundancy / left));
        explained += fitted;
    }
    free(all);
    free(self->gram);
}

/* No reservoir has any, so it tells of states that were logged ahead of their input. */
static double foresight_of(const struct measurement *self, double chance)
{
    const struct target_frames *frames = self->frames;
    struct input next = *frames->input;
    next.values++; /* the last frame then meets a value of degree 2, which is always there */
    double most = 0, *products = NEW_ARRAY(double, frames->states->rank);
    for (size_t which = 0; next.independent && which < next.width; which++) {
        struct target_sums sums = {0};
        memset(products, 0, frames->states->rank * sizeof *products);
        targets_project(&(struct target_frames){&next, frames->rows, frames->states},
                        &(struct target){1, 1, {{0, which, 1}}}, 1, &sums, products);
        const double fitted = cblas_ddot((int)frames->states->rank, products, 1, products, 1);
        if (fitted > threshold_of(self, &sums) * spread_of(self, &sums))
            most = fmax(most, without_chance(fitted / spread_of(self, &sums), chance));
    }
    free(products);
    return most;
}

static void measure(struct measurement *self, const struct jobs *jobs)
{
    struct capacity *capacity = self->capacity;
    self->candidates = NEW_ARRAY(struct candidate, self->list.count);
    jobs->run(jobs, tiles_of(self), screen_tile, self);
    keep_candidates(self, SIZE_MAX);
    capacity->found = OWNED_ARRAY(capacity, struct found_target, self->list.count);
    const double chance =
        (double)self->frames->states->rank / ((double)self->frames->rows->count - 1);
    capacity->foresight = foresight_of(self, chance);
    if (orthogonal_enough(self, chance, jobs))
        for (size_t i = 0; i < self->list.count; i++)
            count_target(capacity, &self->list.items[i],
                         without_chance(self->candidates[i].fitted, chance));
    else if (self->list.count)
        count_orthonormal(self, jobs);
    qsort(capacity->found, capacity->count, sizeof *capacity->found, greater_first);
    for (size_t i = 0; i < self->list.count; i++)
        free(self->candidates[i].products);
    free(self->candidates);
}

static struct capacity *measure_from(size_t onset, const struct capacity_settings *settings,
                                     const struct target_frames *frames, size_t history,
                                     const struct jobs *jobs)
{
    struct capacity *capacity = NEW_OWNER(struct capacity);
    const size_t rows = frames->rows->count, rank = frames->states->rank;
    struct measurement self = {
        frames, capacity, .most_candidates = min_count(MAX_CANDIDATES, rows / FRAMES_A_CANDIDATE),
        .onset = onset};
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

/* The high degrees reach only a few frames back, and a bench's latency can use those up. So where
 * the newest inputs play no part in anything, the targets are spent again on older ones. */
struct capacity *capacity_measure(const struct capacity_settings *settings,
                                  const struct target_frames *frames, size_t history,
                                  const struct jobs *jobs)
{
    struct capacity *capacity = measure_from(0, settings, frames, history, jobs);
    size_t onset = history;
    for (size_t i = 0; i < capacity->count; i++) {
        const struct target *target = &capacity->found[i].target;
        onset = min_count(onset, target->factors[target->count - 1].delay);
    }
    if (settings->delays.count || !capacity->count ||
        2 * onset <= capacity->degrees[settings->degree - 1].delays)
        return capacity;
    owner_free(capacity);
    return measure_from(onset, settings, frames, history, jobs);
}
