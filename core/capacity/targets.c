#include "core/capacity/targets.h"

#include <cblas.h>
#include <stdlib.h>
#include <string.h>

#include "core/memory.h"

#define FLOAT_SUM_ROWS 4096 /* are summed in float32, and such sums in float64 */
#define CHUNK_STRIDE (TARGET_CHUNK + ROW_ALIGNMENT) /* so that rows do not share cache sets */

static bool append(struct target_list *list, const struct target *target, size_t most)
{
    if (list->count >= most)
        return false;
    if (list->count == list->capacity) {
        struct target *items = NEW_ARRAY(struct target, (list->capacity = 2 * list->count + 64));
        if (list->items)
            memcpy(items, list->items, list->count * sizeof *items);
        free(list->items);
        list->items = items;
    }
    list->items[list->count++] = *target;
    return true;
}

/* Spends `left` degrees in every way, the next factor being one of the variables from `first` up to
 * `end`, and later ones from `least` on. Variable v is input v % width, v / width frames ago. */
// NOLINTNEXTLINE(misc-no-recursion): no deeper than the degree
static bool extend(struct target_list *list, const struct input *input, struct target target,
                   size_t left, size_t least, size_t first, size_t end, size_t most)
{
    if (left == 0)
        return append(list, &target, most);
    struct factor *factor = &target.factors[target.count++];
    for (size_t variable = first; variable < end; variable++) {
        const size_t which = variable % input->width;
        for (size_t degree = min_count(left, input->degrees[which]); degree > 0; degree--) {
            *factor = (struct factor){variable / input->width, which, degree};
            if (!extend(list, input, target, left - degree, least, least, variable, most))
                return false;
        }
    }
    return true;
}

bool targets_append(struct target_list *list, const struct input *input, size_t degree,
                    size_t onset, size_t delay, size_t most)
{
    const size_t before = list->count;
    if (extend(list, input, (struct target){degree}, degree, onset * input->width,
               delay * input->width, (delay + 1) * input->width, most))
        return true;
    list->count = before;
    return false;
}

/* Fills [count][CHUNK_STRIDE] with the targets of `length` rows from `first` on. */
static void make_chunk(const struct target_frames *frames, const struct target *targets,
                       size_t count, size_t first, size_t length, float *values)
{
    const struct target_kernels *kernels = SIMD_PICK(target_kernels);
    for (size_t done = 0, run; done < length; done += run) {
        const size_t frame = frames->rows->index[first + done];
        run = rows_run(frames->rows, first + done, length - done);
        for (size_t i = 0; i < count; i++) {
            const float *series[MAX_CAPACITY_DEGREE];
            for (size_t k = 0; k < targets[i].count; k++) {
                const struct factor *factor = &targets[i].factors[k];
                series[k] = input_polynomial(frames->input, factor->input, factor->degree) + frame -
                            factor->delay;
            }
            kernels->product(series, targets[i].count, run, values + i * CHUNK_STRIDE + done);
        }
    }
}

double target_value(const struct target_frames *frames, const struct target *target, size_t row)
{
    float value;
    make_chunk(frames, target, 1, row, 1, &value);
    return value;
}

/* After the chunk that ends at row `end`: moves `part` into `sums`, if it is time to. */
static void settle(const struct target_frames *frames, size_t end, float *part, size_t height,
                   size_t width, double *sums, size_t stride)
{
    if (end % FLOAT_SUM_ROWS && end < frames->rows->count)
        return;
    for (size_t row = 0; row < height; row++)
        for (size_t i = 0; i < width; i++)
            sums[row * stride + i] += part[row * width + i];
    memset(part, 0, height * width * sizeof *part);
}

void targets_project(const struct target_frames *frames, const struct target *targets, size_t count,
                     struct target_sums *sums, double *products)
{
    const struct target_kernels *kernels = SIMD_PICK(target_kernels);
    const struct states *states = frames->states;
    const int rank = (int)states->rank;
    float *values = NEW_ARRAY(float, (count * CHUNK_STRIDE));
    float *part = NEW_ARRAY(float, (count * rank));
    for (size_t first = 0; first < frames->rows->count; first += TARGET_CHUNK) {
        const size_t length = min_count(TARGET_CHUNK, frames->rows->count - first);
        float leverage[TARGET_CHUNK] = {0};
        memcpy(leverage, states->leverage + first, length * sizeof *leverage);
        if (length < TARGET_CHUNK)
            memset(values, 0, count * CHUNK_STRIDE * sizeof *values);
        make_chunk(frames, targets, count, first, length, values);
        for (size_t i = 0; i < count; i++)
            kernels->add_sums(values + i * CHUNK_STRIDE, leverage, TARGET_CHUNK, &sums[i]);
        cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, (int)count, rank, (int)length, 1,
                    values, CHUNK_STRIDE, states->basis + first * states->stride,
                    (int)states->stride, 1, part, rank);
        settle(frames, first + length, part, count, rank, products, rank);
    }
    free(part);
    free(values);
}

void targets_multiply(const struct target_frames *frames, const struct target *targets,
                      size_t count, size_t i, size_t j, double *sums, size_t stride)
{
    const size_t top = i * TARGET_TILE, height = min_count(TARGET_TILE, count - top);
    const size_t left = j * TARGET_TILE, width = min_count(TARGET_TILE, count - left);
    float *down = NEW_ARRAY(float, ((height + width) * CHUNK_STRIDE));
    float *across = down + height * CHUNK_STRIDE, *part = NEW_ARRAY(float, (height * width));
    for (size_t first = 0; first < frames->rows->count; first += TARGET_CHUNK) {
        const size_t length = min_count(TARGET_CHUNK, frames->rows->count - first);
        make_chunk(frames, targets + top, height, first, length, down);
        if (i == j) {
            cblas_ssyrk(CblasRowMajor, CblasLower, CblasNoTrans, (int)height, (int)length, 1, down,
                        CHUNK_STRIDE, 1, part, (int)width);
        } else {
            make_chunk(frames, targets + left, width, first, length, across);
            cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasTrans, (int)height, (int)width,
                        (int)length, 1, down, CHUNK_STRIDE, across, CHUNK_STRIDE, 1, part,
                        (int)width);
        }
        settle(frames, first + length, part, height, width, sums, stride);
    }
    free(part);
    free(down);
}
