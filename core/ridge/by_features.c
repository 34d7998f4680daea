/* The normal equations: (X'X + penalty) w = X'y. */
#include <math.h>
#include <string.h>

#include "core/block.h"
#include "core/owner.h"
#include "core/ridge/form.h"

struct by_features {
    struct form form;
    const struct ridge_problem *problem;
    struct gram *total;
    struct gram *fitted; /* the frames that were posed; solving destroys its products */
    double *scratch;     /* [size][sides] */
};

static struct by_features *self_of(struct form *form)
{
    return CONTAINER_OF(form, struct by_features, form);
}

static double spread_of(const struct gram *gram, size_t feature)
{
    return gram->products.values[feature * (gram->products.stride + 1)];
}

static void pose(struct form *form, size_t fold, double ridge, double *penalty)
{
    const struct by_features *self = self_of(form);
    gram_remove(self->fitted, self->total,
                fold == ALL_FRAMES ? NULL : self->problem->sums->folds[fold]);
    const double count = (double)max_count(self->total->count, 1);
    for (size_t i = 0; i < self->total->features; i++) {
        const double spread = spread_of(self->total, i);
        penalty[i] = fmax(self->problem->standardise ? ridge * spread / count : ridge,
                          LEAST_PENALTY * spread);
    }
}

/* For each target, the mean of `frames` that the weights leave unexplained. */
static void find_offsets(const struct gram *frames, const double *w, double *restrict offsets)
{
    const size_t sides = frames->products.sides;
    memcpy(offsets, frames->mean + frames->products.size, sides * sizeof *offsets);
    for (size_t i = 0; i < frames->features; i++)
        for (size_t t = 0; t < sides; t++)
            offsets[t] -= w[i * sides + t] * frames->mean[i];
}

static void score(struct form *form, size_t fold, const double *w, double *errors)
{
    const struct by_features *self = self_of(form);
    const struct gram *held = self->problem->sums->folds[fold];
    memset(errors, 0, form->system.sides * sizeof *errors);
    SIMD_PICK(matrix_kernels)->add_quadratic_forms(&held->products, w, self->scratch, errors);
    double *intercepts = self->scratch, *offsets = self->scratch + form->system.sides;
    find_offsets(self->fitted, w, intercepts);
    find_offsets(held, w, offsets);
    for (size_t t = 0; t < held->targets; t++) {
        const double bias = offsets[t] - intercepts[t];
        /* A perfect fit may round to either side of 0. */
        errors[t] = fabs(errors[t] + held->squares[t]) / (double)held->count + bias * bias;
    }
}

static void weigh(struct form *form, const double *w, struct linear_map *map)
{
    const struct by_features *self = self_of(form);
    find_offsets(self->total, w, self->scratch);
    memcpy(map->intercepts, self->scratch, map->targets * sizeof(double));
    for (size_t t = 0; t < map->targets; t++)
        for (size_t i = 0; i < map->features; i++)
            map->weights[t * row_stride(map->features) + i] = w[i * form->system.sides + t];
}

static void release(struct form *form)
{
    struct by_features *self = self_of(form);
    gram_free(self->total);
    gram_free(self->fitted);
    owner_free(self);
}

static void make_gram(void *context, size_t index)
{
    struct by_features *self = context;
    const struct sums_shape *shape = &self->problem->sums->shape;
    struct gram *gram = gram_new(shape->features, shape->targets, shape->centred);
    gram->products.jobs = shape->jobs;
    *(index ? &self->fitted : &self->total) = gram;
}

struct form *form_by_features(const struct ridge_problem *problem)
{
    const struct sums_shape *shape = &problem->sums->shape;
    struct by_features *self = NEW_OWNER(struct by_features);
    self->problem = problem;
    jobs_run(shape->features > MATRIX_DEPTH ? shape->jobs : NULL, 2, make_gram, self);
    struct form *form = &self->form;
    *form = (struct form){
        pose, score, weigh, release, self->fitted->products, .squares = self->total->squares};
    for (size_t fold = 0; fold < shape->folds; fold++) {
        gram_join(self->total, self->total, problem->sums->folds[fold]);
        form->counts[fold] = problem->sums->folds[fold]->count;
    }
    form->counts[ALL_FRAMES] = self->total->count;
    const size_t size = form->system.size, sides = form->system.sides;
    self->scratch = OWNED_ARRAY(self, double, (size * sides));
    double *prior = problem->prior ? OWNED_ARRAY(self, double, (size * sides)) : NULL;
    for (size_t i = 0; i < shape->features; i++) {
        form->typical += spread_of(self->total, i) / (double)shape->features;
        for (size_t t = 0; prior && t < shape->targets; t++)
            prior[i * sides + t] = problem->prior->weights[t * row_stride(shape->features) + i];
    }
    form->prior = prior;
    return form;
}
