/* For fewer frames than features: (Z Z' + ridge) a = y, and w = Z' a, where Z is the frames,
 * centred and standardised. */
#include <math.h>
#include <string.h>

#include "core/owner.h"
#include "core/ridge/form.h"
#include "core/ridge/standard_simd.h"

#define JOB_ROWS 32
/* With so many features a frame, Z Z' is most of the work, so it is first tried in float32. */
#define WIDE 4
/* That stands if no eigenvalue is below this share of the mean one, far above the rounding. */
#define LEAST_EIGENVALUE 3e-5
_Static_assert(ALL_FRAMES < MATRIX_TILE, "one product sums over every fold");

struct by_frames {
    struct form form;
    struct standard z;              /* its rows lie fold by fold */
    size_t starts[RIDGE_FOLDS + 2]; /* of each in those; ALL_FRAMES is an empty one at the end */
    struct augmented kernel;        /* [Z Z' | Y], both triangles */
    double *row_means; /* [size][MATRIX_TILE]: of each row of Z Z', outside each fold */
    double diagonal;   /* its mean element there */

    size_t fold;               /* that was posed */
    double level;              /* what centring adds to every element */
    double *target_means;      /* [sides], outside that fold */
    double *spaced, *products; /* [size][sides] */
};

static struct by_frames *self_of(struct form *form)
{
    return CONTAINER_OF(form, struct by_frames, form);
}

static double *kernel_row(const struct by_frames *self, size_t frame)
{
    return self->kernel.values + frame * self->kernel.stride;
}

static void mirror_rows(void *context, size_t index)
{
    const struct by_frames *self = context;
    const size_t top = index * JOB_ROWS, bottom = min_count(top + JOB_ROWS, self->z.count);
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
        ->multiply(&(struct product){height, columns, self->z.count, false, 1,
                                     kernel_row(self, top), self->kernel.stride, 1, right, columns,
                                     out + top * columns, columns},
                   self->kernel.jobs);
}

static void build_kernel(struct by_frames *self, bool paired)
{
    const size_t count = self->z.count, size = self->kernel.size;
    SIMD_PICK(standard_kernels)->add_products(&self->z, &self->kernel, paired);
    self->diagonal = 0;
    jobs_run(self->kernel.jobs, jobs_for(count, JOB_ROWS), mirror_rows, self);
    double *shares = OWNED_ARRAY(self, double, (size * MATRIX_TILE));
    for (size_t n = 0; n < count; n++) {
        self->diagonal += kernel_row(self, n)[n] / (double)count;
        for (size_t t = 0; t < self->z.shape->targets; t++)
            kernel_row(self, n)[size + t] = self->z.rows[n]->targets[t];
        for (size_t fold = 0; self->z.shape->centred && fold <= ALL_FRAMES; fold++)
            if (fold != self->z.rows[n]->fold)
                shares[n * MATRIX_TILE + fold] =
                    1 / (double)(count - (self->starts[fold + 1] - self->starts[fold]));
    }
    apply_kernel(self, 0, count, shares, MATRIX_TILE, self->row_means);
}

static size_t posed_count(const struct by_frames *self)
{
    return self->z.count - (self->starts[self->fold + 1] - self->starts[self->fold]);
}

/* The frame that an unknown stands for. */
static size_t frame_of(const struct by_frames *self, size_t unknown)
{
    return unknown < self->starts[self->fold] ? unknown
                                              : unknown + self->z.count - posed_count(self);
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
    const size_t count = self->z.shape->centred ? posed_count(self) : 0;
    for (size_t i = 0; i < count; i++) {
        const size_t frame = frame_of(self, i);
        /* Centring would leave one direction with no pivot. No answer lies along it. */
        self->level += (row_mean(self, frame) + self->diagonal / (double)count) / (double)count;
        for (size_t t = 0; t < self->z.shape->targets; t++)
            self->target_means[t] += self->z.rows[frame]->targets[t];
    }
    for (size_t t = 0; count && t < self->z.shape->targets; t++)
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
        for (size_t j = max_count(left, gap), skip = self->z.count - count; j < count; j++)
            row[j] = from[j + skip] - means[j] + shift;
        for (size_t t = 0; t < self->z.shape->targets; t++)
            row[system->size + t] = from[self->kernel.size + t] - self->target_means[t];
    }
}

static void pose(struct form *form, size_t fold, double ridge, double *penalty)
{
    struct by_frames *self = self_of(form);
    average_outside(self, fold);
    const size_t count = posed_count(self);
    double *values = form->system.values;
    form->system = augmented_layout(count, self->z.shape->targets, self->kernel.jobs);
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
    memset(self->spaced, 0, self->z.count * sides * sizeof *a);
    for (size_t i = 0; i < count; i++)
        memcpy(self->spaced + frame_of(self, i) * sides, a + i * sides, sides * sizeof *a);
    apply_kernel(self, top, end, self->spaced, sides, self->products);
    for (size_t t = 0; t < self->z.shape->targets; t++) {
        double intercept = self->target_means[t], sum = 0;
        for (size_t i = 0; i < count; i++)
            intercept -= row_mean(self, frame_of(self, i)) * a[i * sides + t];
        for (size_t n = top; n < end; n++)
            sum += pow(self->products[n * sides + t] + intercept - self->z.rows[n]->targets[t], 2);
        errors[t] = sum / (double)(end - top);
    }
}

static void weigh(struct form *form, const double *a, struct linear_map *map)
{
    const struct by_frames *self = self_of(form);
    memcpy(map->intercepts, self->target_means, map->targets * sizeof(double));
    SIMD_PICK(standard_kernels)->weigh(&self->z, a, form->system.sides, map);
}

/* As a camera's noise sees to. No fold then has a smaller eigenvalue either. */
static bool is_well_conditioned(struct by_frames *self)
{
    const struct augmented *system = &self->form.system;
    double *least_pivot = OWNED_ARRAY(self, double, self->kernel.size);
    pose(&self->form, ALL_FRAMES, 0, least_pivot);
    for (size_t i = 0; i < self->z.count; i++)
        system->values[i * (system->stride + 1)] -= LEAST_EIGENVALUE * self->diagonal;
    SIMD_PICK(matrix_kernels)->solve(system, least_pivot, self->products);
    for (size_t i = 0; i < self->z.count; i++)
        if (!(system->values[i * (system->stride + 1)] > 0))
            return false;
    return true;
}

static void release(struct form *form)
{
    owner_free(self_of(form));
}

static void sort_rows(struct by_frames *self, struct kept_row *const *rows)
{
    size_t next = 0;
    for (size_t fold = 0; fold < RIDGE_FOLDS; fold++) {
        for (size_t n = 0; n < self->z.count; n++)
            if (rows[n]->fold == fold)
                self->z.rows[next++] = rows[n];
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
        .z = {shape, problem->standardise, count, OWNED_ARRAY(self, const struct kept_row *, count),
              OWNED_ARRAY(self, double, shape->features),
              OWNED_ARRAY(self, double, shape->features),
              OWNED_ARRAY(self, double, shape->features)},
        .kernel = layout,
        .row_means = OWNED_ARRAY(self, double, (size * MATRIX_TILE)),
        .target_means = OWNED_ARRAY(self, double, sides),
        .spaced = OWNED_ARRAY(self, double, (size * sides)),
        .products = OWNED_ARRAY(self, double, (size * sides)),
    };
    self->kernel.values = OWNED_ARRAY(self, double, (size * layout.stride));
    self->form.system.values = OWNED_ARRAY(self, double, (size * layout.stride));
    sort_rows(self, problem->sums->rows);
    SIMD_PICK(standard_kernels)->survey(&self->z);
    const bool paired =
        problem->standardise && count > MATRIX_DEPTH && shape->features >= WIDE * count;
    build_kernel(self, paired);
    if (paired && !is_well_conditioned(self)) {
        memset(self->kernel.values, 0, size * layout.stride * sizeof(double));
        build_kernel(self, false);
    }
    average_outside(self, ALL_FRAMES);
    for (size_t n = 0; n < count; n++)
        for (size_t t = 0; t < shape->targets; t++)
            squares[t] += pow(self->z.rows[n]->targets[t] - self->target_means[t], 2);
    for (size_t i = 0; i < shape->features; i++)
        self->form.typical += self->z.spread[i] / (double)shape->features;
    return &self->form;
}
