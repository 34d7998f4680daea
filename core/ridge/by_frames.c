/* For fewer frames than features: (Z Z' + ridge) a = y, and w = Z' a, where Z is the frames,
 * centred and standardised. Z is made a few features at a time, and never held whole. */
#include <math.h>
#include <string.h>

#include "core/block.h"
#include "core/owner.h"
#include "core/ridge/form.h"
#include "core/ridge/packed.h"

#define JOB_FEATURES 32
#define JOB_ROWS 32
#define ROWS_AHEAD 12
_Static_assert(ALL_FRAMES < MATRIX_TILE, "one product sums over every fold");

struct by_frames {
    struct form form;
    const struct ridge_problem *problem;
    const struct sums_shape *shape;
    size_t count;
    const struct kept_row **rows;   /* [count], fold by fold */
    size_t starts[RIDGE_FOLDS + 2]; /* of each in those; ALL_FRAMES is an empty one at the end */
    struct augmented kernel;        /* [Z Z' | Y], both triangles */
    double *row_means; /* [size][MATRIX_TILE]: of each row of Z Z', outside each fold */
    double diagonal;   /* its mean element there */

    double *mean, *scale, *spread; /* [features]: Z = (X - mean) scale */
    double *panel;                 /* [MATRIX_DEPTH][stride]: rows of Z' */
    size_t first;                  /* feature in it */

    size_t fold;               /* that was posed */
    double level;              /* what centring adds to every element */
    double *target_means;      /* [sides], outside that fold */
    double *spaced, *products; /* [size][sides]; the second has at least MATRIX_DEPTH rows */
};

static struct by_frames *self_of(struct form *form)
{
    return CONTAINER_OF(form, struct by_frames, form);
}

static double *kernel_row(const struct by_frames *self, size_t frame)
{
    return self->kernel.values + frame * self->kernel.stride;
}

static size_t jobs_for(size_t count, size_t each)
{
    return round_up(count, each) / each;
}

static void standardise_features(void *context, size_t index)
{
    const struct by_frames *self = context;
    const size_t first = self->first + index * JOB_FEATURES, stride = self->kernel.stride;
    const size_t width = min_count(JOB_FEATURES, self->shape->features - first);
    double *z = self->panel + index * JOB_FEATURES * stride;
    /* About the first frame, so that a constant feature comes out as exactly zero. */
    float origin[JOB_FEATURES] = {0}, values[JOB_FEATURES] = {0};
    double sums[JOB_FEATURES] = {0}, squares[JOB_FEATURES] = {0};
    if (self->shape->centred)
        packed_row_read(self->rows[0]->features, first, width, origin);
    for (size_t n = 0; n < self->count; n++) {
        if (n + ROWS_AHEAD < self->count)
            packed_row_prefetch(self->rows[n + ROWS_AHEAD]->features, first, width);
        packed_row_read(self->rows[n]->features, first, width, values);
        for (size_t i = 0; i < JOB_FEATURES; i++) {
            const double value = (double)values[i] - origin[i];
            z[i * stride + n] = value;
            sums[i] += value;
            squares[i] += value * value;
        }
    }
    for (size_t i = 0; i < width; i++, z += stride) {
        const double count = (double)self->count, mean = self->shape->centred ? sums[i] / count : 0;
        const double spread = squares[i] - mean * sums[i];
        const double scale = !self->problem->standardise ? 1
                             : spread > 0                ? sqrt(count / spread)
                                                         : 0;
        for (size_t n = 0; n < self->count; n++)
            z[n] = (z[n] - mean) * scale;
        self->mean[first + i] = origin[i] + mean;
        self->scale[first + i] = scale;
        self->spread[first + i] = spread;
    }
}

/* Returns how many features it holds. */
static size_t fill_panel(struct by_frames *self, size_t first)
{
    const size_t width = self->count ? min_count(MATRIX_DEPTH, self->shape->features - first) : 0;
    self->first = first;
    jobs_run(self->kernel.jobs, jobs_for(width, JOB_FEATURES), standardise_features, self);
    return width;
}

static void mirror_rows(void *context, size_t index)
{
    const struct by_frames *self = context;
    const size_t top = index * JOB_ROWS, bottom = min_count(top + JOB_ROWS, self->count);
    for (size_t j = 0; j < bottom; j++)
        for (size_t i = max_count(top, j + 1); i < bottom; i++)
            kernel_row(self, i)[j] = kernel_row(self, j)[i];
}

/* Rows [top, bottom) of `out` become those of (Z Z') `right`, and so may a few beside them. */
static void apply_kernel(const struct by_frames *self, size_t top, size_t bottom,
                         const double *right, size_t columns, double *out)
{
    top -= top % MATRIX_TILE;
    const size_t height = round_up(bottom - top, MATRIX_TILE);
    memset(out + top * columns, 0, height * columns * sizeof *out);
    SIMD_PICK(product_kernels)
        ->multiply(&(struct product){height, columns, self->count, false, 1, kernel_row(self, top),
                                     self->kernel.stride, 1, right, columns, out + top * columns,
                                     columns},
                   self->kernel.jobs);
}

static void build_kernel(struct by_frames *self)
{
    const size_t count = self->count, size = self->kernel.size;
    for (size_t first = 0; first < self->shape->features; first += MATRIX_DEPTH)
        SIMD_PICK(matrix_kernels)
            ->add_outer_products(&self->kernel, self->panel, fill_panel(self, first));
    jobs_run(self->kernel.jobs, jobs_for(count, JOB_ROWS), mirror_rows, self);
    double *shares = OWNED_ARRAY(self, double, (size * MATRIX_TILE));
    for (size_t n = 0; n < count; n++) {
        self->diagonal += kernel_row(self, n)[n] / (double)count;
        for (size_t t = 0; t < self->shape->targets; t++)
            kernel_row(self, n)[size + t] = self->rows[n]->targets[t];
        for (size_t fold = 0; self->shape->centred && fold <= ALL_FRAMES; fold++)
            if (fold != self->rows[n]->fold)
                shares[n * MATRIX_TILE + fold] =
                    1 / (double)(count - (self->starts[fold + 1] - self->starts[fold]));
    }
    apply_kernel(self, 0, count, shares, MATRIX_TILE, self->row_means);
}

static size_t posed_count(const struct by_frames *self)
{
    return self->count - (self->starts[self->fold + 1] - self->starts[self->fold]);
}

/* The frame that an unknown stands for. */
static size_t frame_of(const struct by_frames *self, size_t unknown)
{
    return unknown < self->starts[self->fold] ? unknown : unknown + self->count - posed_count(self);
}

static double row_mean(const struct by_frames *self, size_t frame)
{
    return self->row_means[frame * MATRIX_TILE + self->fold];
}

static void average_outside(struct by_frames *self, size_t fold)
{
    self->fold = fold;
    self->level = 0;
    memset(self->target_means, 0, self->kernel.sides * sizeof(double));
    const size_t count = self->shape->centred ? posed_count(self) : 0;
    for (size_t i = 0; i < count; i++) {
        const size_t frame = frame_of(self, i);
        /* Centring would leave one direction with no pivot. No answer lies along it. */
        self->level += (row_mean(self, frame) + self->diagonal / (double)count) / (double)count;
        for (size_t t = 0; t < self->shape->targets; t++)
            self->target_means[t] += self->rows[frame]->targets[t];
    }
    for (size_t t = 0; count && t < self->shape->targets; t++)
        self->target_means[t] /= (double)count;
}

/* The frames that are left have a mean of their own, so the kernel is centred again. */
static void pose_rows(void *context, size_t index)
{
    const struct by_frames *self = context;
    const struct augmented *system = &self->form.system;
    const size_t count = posed_count(self), gap = self->starts[self->fold];
    const double *means = self->spaced;
    for (size_t i = index * JOB_ROWS; i < min_count((index + 1) * JOB_ROWS, system->size); i++) {
        double *row = system->values + i * system->stride;
        const size_t left = i - i % MATRIX_TILE, end = i < count ? count : left;
        memset(row + end, 0, (system->size + system->sides - end) * sizeof *row);
        if (i >= count)
            continue;
        const double *from = kernel_row(self, frame_of(self, i)), shift = self->level - means[i];
        for (size_t j = left; j < gap; j++)
            row[j] = from[j] - means[j] + shift;
        for (size_t j = max_count(left, gap), skip = self->count - count; j < count; j++)
            row[j] = from[j + skip] - means[j] + shift;
        for (size_t t = 0; t < self->shape->targets; t++)
            row[system->size + t] = from[self->kernel.size + t] - self->target_means[t];
    }
}

static void pose(struct form *form, size_t fold, double ridge, double *penalty)
{
    struct by_frames *self = self_of(form);
    average_outside(self, fold);
    const size_t count = posed_count(self);
    double *values = form->system.values;
    form->system = augmented_layout(count, self->shape->targets, self->kernel.jobs);
    form->system.values = values;
    for (size_t i = 0; i < form->system.size; i++) {
        self->spaced[i] = i < count ? row_mean(self, frame_of(self, i)) : 0;
        penalty[i] = i < count ? fmax(ridge, LEAST_PENALTY * self->diagonal) : 0;
    }
    jobs_run(self->kernel.jobs, jobs_for(form->system.size, JOB_ROWS), pose_rows, self);
}

static void score(struct form *form, size_t fold, const double *a, double *errors)
{
    const struct by_frames *self = self_of(form);
    const size_t sides = form->system.sides, top = self->starts[fold], end = self->starts[fold + 1];
    const size_t count = posed_count(self);
    memset(self->spaced, 0, self->count * sides * sizeof *a);
    for (size_t i = 0; i < count; i++)
        memcpy(self->spaced + frame_of(self, i) * sides, a + i * sides, sides * sizeof *a);
    apply_kernel(self, top, end, self->spaced, sides, self->products);
    for (size_t t = 0; t < self->shape->targets; t++) {
        double intercept = self->target_means[t], sum = 0;
        for (size_t i = 0; i < count; i++)
            intercept -= row_mean(self, frame_of(self, i)) * a[i * sides + t];
        for (size_t n = top; n < end; n++)
            sum += pow(self->products[n * sides + t] + intercept - self->rows[n]->targets[t], 2);
        errors[t] = sum / (double)(end - top);
    }
}

static void weigh(struct form *form, const double *a, struct linear_map *map)
{
    struct by_frames *self = self_of(form);
    const size_t sides = form->system.sides;
    memcpy(map->intercepts, self->target_means, map->targets * sizeof(double));
    for (size_t first = 0; first < map->features; first += MATRIX_DEPTH) {
        const size_t width = fill_panel(self, first);
        memset(self->products, 0, MATRIX_DEPTH * sides * sizeof(double));
        SIMD_PICK(product_kernels)
            ->multiply(&(struct product){round_up(width, MATRIX_TILE), sides, self->count, false, 1,
                                         self->panel, self->kernel.stride, 1, a, sides,
                                         self->products, sides},
                       self->kernel.jobs);
        for (size_t t = 0; t < map->targets; t++) {
            double *weights = map->weights + t * row_stride(map->features);
            for (size_t i = first; i < first + width; i++) {
                weights[i] = self->products[(i - first) * sides + t] * self->scale[i];
                map->intercepts[t] -= weights[i] * self->mean[i];
            }
        }
    }
}

static void release(struct form *form)
{
    owner_free(self_of(form));
}

static void sort_rows(struct by_frames *self)
{
    struct kept_row *const *rows = self->problem->sums->rows;
    size_t next = 0;
    for (size_t fold = 0; fold < RIDGE_FOLDS; fold++) {
        for (size_t n = 0; n < self->count; n++)
            if (rows[n]->fold == fold)
                self->rows[next++] = rows[n];
        self->form.counts[fold] = next - self->starts[fold];
        self->starts[fold + 1] = next;
    }
    self->form.counts[ALL_FRAMES] = self->starts[ALL_FRAMES + 1] = next;
}

struct form *form_by_frames(const struct ridge_problem *problem)
{
    const struct sums_shape *shape = &problem->sums->shape;
    const size_t count = problem->sums->count;
    const struct augmented layout =
        augmented_layout(count, shape->targets, count > MATRIX_DEPTH ? shape->jobs : NULL);
    const size_t size = layout.size, sides = layout.sides;
    struct by_frames *self = NEW_OWNER(struct by_frames);
    double *squares = OWNED_ARRAY(self, double, sides);
    *self = (struct by_frames){
        .form = {pose, score, weigh, release, layout, .squares = squares},
        .problem = problem,
        .shape = shape,
        .count = count,
        .rows = OWNED_ARRAY(self, const struct kept_row *, count),
        .kernel = layout,
        .row_means = OWNED_ARRAY(self, double, (size * MATRIX_TILE)),
        .mean = OWNED_ARRAY(self, double, shape->features),
        .scale = OWNED_ARRAY(self, double, shape->features),
        .spread = OWNED_ARRAY(self, double, shape->features),
        .panel = OWNED_ARRAY(self, double, (MATRIX_DEPTH * layout.stride)),
        .target_means = OWNED_ARRAY(self, double, sides),
        .spaced = OWNED_ARRAY(self, double, (size * sides)),
        .products = OWNED_ARRAY(self, double, (max_count(size, MATRIX_DEPTH) * sides)),
    };
    self->kernel.values = OWNED_ARRAY(self, double, (size * layout.stride));
    self->form.system.values = OWNED_ARRAY(self, double, (size * layout.stride));
    sort_rows(self);
    build_kernel(self);
    average_outside(self, ALL_FRAMES);
    for (size_t n = 0; n < count; n++)
        for (size_t t = 0; t < shape->targets; t++)
            squares[t] += pow(self->rows[n]->targets[t] - self->target_means[t], 2);
    for (size_t i = 0; i < shape->features; i++)
        self->form.typical += self->spread[i] / (double)shape->features;
    return &self->form;
}
