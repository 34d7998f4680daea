/* The running score of a stream of outputs. */
#include <stdlib.h>
#include <string.h>

#include "core/memory.h"
#include "core/readout/score.h"

void tally_init(struct tally *tally, size_t columns, const struct alphabet *symbols)
{
    *tally = (struct tally){
        .kernels = SIMD_PICK(readout_kernels),
        .symbols = symbols,
        .columns = columns,
        .outputs = NEW_ARRAY(float, (columns * TALLY_GROUP)),
        .targets = NEW_ARRAY(float, (columns * TALLY_GROUP)),
        .total = NEW_ARRAY(struct moments, columns),
        .window = NEW_ARRAY(struct moments, columns),
    };
}

void tally_release(struct tally *tally)
{
    free(tally->outputs);
    free(tally->targets);
    free(tally->total);
    free(tally->window);
    free(tally->confusion);
}

typedef float quad __attribute__((vector_size(16), aligned(4)));

/* Four rows of four columns, in a quarter of the loads and stores. */
static void transpose_tile(float *to, const float *from, size_t columns)
{
    quad rows[4];
    for (size_t i = 0; i < 4; i++)
        rows[i] = *(const quad *)(from + i * columns);
    const quad left[] = {__builtin_shufflevector(rows[0], rows[1], 0, 4, 1, 5),
                         __builtin_shufflevector(rows[0], rows[1], 2, 6, 3, 7)};
    const quad right[] = {__builtin_shufflevector(rows[2], rows[3], 0, 4, 1, 5),
                          __builtin_shufflevector(rows[2], rows[3], 2, 6, 3, 7)};
    for (size_t i = 0; i < 2; i++, to += 2 * TALLY_GROUP) {
        *(quad *)to = __builtin_shufflevector(left[i], right[i], 0, 1, 4, 5);
        *(quad *)(to + TALLY_GROUP) = __builtin_shufflevector(left[i], right[i], 2, 3, 6, 7);
    }
}

static void transpose(float *to, const float *from, size_t count, size_t columns)
{
    if (columns == 1) {
        memcpy(to, from, count * sizeof *to);
        return;
    }
    const size_t tiled_rows = count / 4 * 4, tiled_columns = columns / 4 * 4;
    for (size_t column = 0; column < tiled_columns; column += 4)
        for (size_t row = 0; row < tiled_rows; row += 4)
            transpose_tile(to + column * TALLY_GROUP + row, from + row * columns + column, columns);
    for (size_t column = 0; column < columns; column++)
        for (size_t row = column < tiled_columns ? tiled_rows : 0; row < count; row++)
            to[column * TALLY_GROUP + row] = from[row * columns + column];
}

static void count_decision(struct tally *tally, const float *outputs, const float *targets)
{
    const size_t classes = tally->columns;
    const size_t label = class_of(targets, classes), decision = class_of(outputs, classes);
    tally->confusion->runs += !tally->confusion->frames || label != tally->confusion->last_label;
    tally->confusion->last_label = label;
    tally->confusion->frames++;
    tally->confusion->counts[label * classes + decision]++;
    tally->total[label].errors += decision != label;
    tally->window[label].errors += decision != label;
}

void tally_add(struct tally *tally, const float *outputs, const float *targets, size_t count)
{
    for (size_t row = 0; tally->confusion && row < count; row++)
        count_decision(tally, outputs + row * tally->columns, targets + row * tally->columns);
    transpose(tally->outputs + tally->waiting, outputs, count, tally->columns);
    transpose(tally->targets + tally->waiting, targets, count, tally->columns);
    tally->waiting += count;
}

static struct moments measure_waiting(const struct tally *tally, size_t column)
{
    return tally->kernels->measure(tally->outputs + column * TALLY_GROUP,
                                   tally->targets + column * TALLY_GROUP, tally->waiting,
                                   tally->symbols);
}

void tally_settle(struct tally *tally)
{
    if (!tally->waiting)
        return;
    for (size_t column = 0; column < tally->columns; column++) {
        const struct moments group = measure_waiting(tally, column);
        moments_merge(&tally->total[column], &group);
        moments_merge(&tally->window[column], &group);
        tally->recent.count += group.frames;
        tally->recent.errors += group.errors;
        tally->recent.squared_error += group.squared_error;
        tally->recent.squared_target +=
            group.target_spread + (double)group.frames * group.target_mean * group.target_mean;
    }
    tally->waiting = 0;
}

void tally_peek(const struct tally *tally, struct moments *total)
{
    memcpy(total, tally->total, tally->columns * sizeof *total);
    for (size_t column = 0; tally->waiting && column < tally->columns; column++) {
        const struct moments group = measure_waiting(tally, column);
        moments_merge(&total[column], &group);
    }
}

void tally_clear_window(struct tally *tally)
{
    memset(tally->window, 0, tally->columns * sizeof *tally->window);
}

void tally_restart(struct tally *tally, const struct moments *total)
{
    for (size_t column = 0; column < tally->columns; column++)
        tally->total[column] = total ? total[column] : (struct moments){0};
    if (!total)
        confusion_copy(tally->confusion, NULL, tally->columns);
    tally_clear_window(tally);
    tally->waiting = 0;
    tally->recent = (struct outcome){0};
}
