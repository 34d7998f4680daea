#include "core/ridge/sums.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "core/block.h"
#include "core/memory.h"
#include "core/ridge/packed.h"

static size_t most_rows(const struct ridge_sums *sums)
{
    const size_t features = sums->shape.features;
    return features > RIDGE_MAX_FEATURES ? ridge_most_frames(features) : features;
}

static void release_rows(struct ridge_sums *sums)
{
    for (size_t i = 0; sums->rows && i < min_count(sums->count, most_rows(sums)); i++) {
        if (--sums->rows[i]->holders)
            continue;
        free(sums->rows[i]->features);
        free(sums->rows[i]);
    }
}

static void keep_row(struct ridge_sums *sums, size_t fold, const float *features,
                     const float *targets)
{
    const size_t bytes = sums->shape.targets * sizeof *targets;
    struct kept_row *row = sums->rows[sums->count] = memory_new(1, sizeof *row + bytes);
    *row = (struct kept_row){fold, 1, packed_row_new(features, sums->shape.features)};
    memcpy(row->targets, targets, bytes);
}

static void add_to_gram(struct ridge_sums *sums, size_t fold, const float *features,
                        const float *targets, size_t count)
{
    /* A wide fit lets part of a panel wait, as each flush is a pass over a large matrix. */
    if (fold != sums->fold && !(sums->shape.offline && sums->shape.features > MATRIX_DEPTH))
        sums_flush(sums);
    sums->fold = fold;
    panel_add(sums->panels[fold], sums->folds[fold], features, targets, count);
}

static void make_fold(void *context, size_t fold)
{
    struct ridge_sums *sums = context;
    const struct sums_shape *shape = &sums->shape;
    sums->folds[fold] = gram_new(shape->features, shape->targets, shape->centred);
    sums->folds[fold]->products.jobs = shape->jobs;
    sums->panels[fold] = panel_new(sums->folds[fold]);
}

static void turn_to_grams(struct ridge_sums *sums)
{
    const size_t features = sums->shape.features;
    /* Paging them in takes a while. */
    jobs_run(features > MATRIX_DEPTH ? sums->shape.jobs : NULL, sums->shape.folds, make_fold, sums);
    struct kept_row **rows = sums->rows;
    float *values = NEW_ARRAY(float, row_stride(features));
    sums->rows = NULL;
    for (size_t i = 0; i < sums->count; i++) {
        packed_row_read(rows[i]->features, 0, features, values);
        add_to_gram(sums, rows[i]->fold, values, rows[i]->targets, 1);
    }
    release_rows(&(struct ridge_sums){sums->shape, sums->count, rows});
    free(rows);
    free(values);
}

static void release_grams(struct ridge_sums *sums)
{
    for (size_t i = 0; i < sums->shape.folds; i++) {
        gram_free(sums->folds[i]);
        panel_free(sums->panels[i]);
    }
}

static void turn_to_rows(struct ridge_sums *sums)
{
    release_grams(sums);
    *sums = (struct ridge_sums){sums->shape, .rows = NEW_ARRAY(struct kept_row *, most_rows(sums))};
}

struct ridge_sums *sums_new(const struct sums_shape *shape)
{
    struct ridge_sums *sums = NEW(struct ridge_sums);
    sums->shape = *shape;
    (shape->offline ? turn_to_rows : turn_to_grams)(sums);
    return sums;
}

void sums_free(struct ridge_sums *sums)
{
    if (!sums)
        return;
    release_rows(sums);
    free(sums->rows);
    release_grams(sums);
    free(sums);
}

void sums_add(struct ridge_sums *sums, size_t fold, const float *features, const float *targets,
              size_t count)
{
    const struct sums_shape *shape = &sums->shape;
    if (sums->rows && shape->features <= RIDGE_MAX_FEATURES &&
        sums->count + count > most_rows(sums))
        turn_to_grams(sums);
    if (!sums->rows) {
        add_to_gram(sums, fold, features, targets, count);
        sums->count += count;
        return;
    }
    for (size_t i = 0; i < count; i++, sums->count++)
        if (sums->count < most_rows(sums))
            keep_row(sums, fold, features + i * row_stride(shape->features),
                     targets + i * shape->targets);
}

void sums_flush(struct ridge_sums *sums)
{
    for (size_t i = 0; !sums->rows && i < sums->shape.folds; i++)
        panel_flush(sums->panels[i], sums->folds[i]);
}

void sums_clear(struct ridge_sums *sums)
{
    release_rows(sums);
    sums->count = 0;
    if (sums->rows)
        return;
    for (size_t i = 0; i < sums->shape.folds; i++) {
        gram_clear(sums->folds[i]);
        panel_clear(sums->panels[i]);
    }
    if (sums->shape.offline)
        turn_to_rows(sums);
}

void sums_copy(struct ridge_sums *sums, const struct ridge_sums *from)
{
    if (sums->rows || from->rows)
        sums_clear(sums);
    if (from->rows) {
        assert(sums->rows); /* both are offline */
        for (size_t i = 0; i < min_count(from->count, most_rows(from)); i++)
            (sums->rows[i] = from->rows[i])->holders++;
    } else {
        if (sums->rows)
            turn_to_grams(sums);
        for (size_t i = 0; i < sums->shape.folds; i++) {
            gram_copy(sums->folds[i], from->folds[i]);
            panel_copy(sums->panels[i], from->panels[i]);
        }
    }
    sums->count = from->count;
    sums->fold = from->fold;
}
