#include "drivers/tasks/derived_source.h"

#include <stdlib.h>

#include "core/memory.h"
#include "tests/unit/test.h"

#define LAST_FRAME 900

/* Two long gaps, with a run between them that is shorter than the shift. */
static bool arrives(uint64_t frame)
{
    return frame < 300 || frame == 320 || frame == 321 || (frame >= 340 && frame <= LAST_FRAME);
}

/* A frame's input is its number, and its state is minus that. */
static enum source_result read_numbers(struct source *source, struct block *block, size_t limit,
                                       struct error *error)
{
    (void)source;
    (void)error;
    if (block->first > LAST_FRAME)
        return SOURCE_END;
    while (!arrives(block->first))
        block->first++;
    for (size_t row = 0; row < limit && arrives(block->first + row); row = ++block->count) {
        block->inputs[row] = (float)(block->first + row);
        block->states[row * block->stride] = -block->inputs[row];
        block->flags[row] = 0;
    }
    return SOURCE_MORE;
}

static void close_numbers(struct source *source)
{
    free(source);
}

static struct source *open_derived(const struct config *config)
{
    static const struct source_ops ops = {.read = read_numbers, .close = close_numbers};
    struct source *measured = NEW(struct source);
    *measured = (struct source){&ops, {.nodes = 1, .inputs = 1}};
    struct error error;
    return derived_source_open(measured, &(struct source_request){config}, &error);
}

static bool is_right(const struct block *block, size_t row, int shift)
{
    const uint64_t frame = block->first + row;
    const bool known = arrives(frame + shift), gap = frame > 0 && !arrives(frame - 1);
    const float farthest = block->targets[(row + 1) * block->shape.targets - 1];
    return block->inputs[row] == (float)frame &&
           block->states[row * block->stride] == -(float)frame &&
           block->flags[row] == (known ? FRAME_TARGET_KNOWN : 0) + (gap ? FRAME_GAP : 0) &&
           (!known || farthest == (float)(frame + shift));
}

START_TEST(targets_never_reach_across_a_gap_and_survive_reloads)
{
    const int shift = _i % 2 ? 4 : -4;
    const size_t limit = (size_t[]){1, 7, 1000}[_i / 2];
    const struct config config = {.task.settings = {shift > 0 ? TASK_PREDICTION : TASK_MEMORY,
                                                    COUNT_UNSET, .memory = {4}, .signal = {4}}};
    struct source *source = open_derived(&config);
    struct block *block = block_new(&source->shape, limit, 0);
    struct error error;
    size_t frames = 0, wrong = 0;
    while (source_read(source, block, limit, &error) == SOURCE_MORE) {
        for (size_t row = 0; row < block->count; row++, frames++)
            wrong += !is_right(block, row, shift);
        struct source *successor = open_derived(&config);
        wrong += !source_take_over(successor, source, &error);
        source_close(source);
        source = successor;
    }
    ck_assert_uint_eq(wrong, 0);
    ck_assert_uint_eq(frames, 300 + 2 + LAST_FRAME - 339);
    block_free(block);
    source_close(source);
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, targets_never_reach_across_a_gap_and_survive_reloads, 0, 6);
}
