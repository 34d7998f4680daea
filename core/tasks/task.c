#include <string.h>

#include "core/tasks/kinds.h"

struct task *task_new(const struct task_settings *settings, uint64_t seed, struct error *error)
{
    switch (settings->kind) {
    case TASK_CHANNEL:
        return channel_task_new(settings, seed);
    case TASK_NARMA:
        return narma_task_new(settings, seed, error);
    case TASK_MEMORY:
        return memory_task_new(settings, seed);
    case TASK_MACKEY_GLASS:
    case TASK_LORENZ:
        return chaos_task_new(settings, seed, error);
    case TASK_SINE:
        return sine_task_new(settings, error);
    case TASK_PATTERN:
        return pattern_task_new(settings, seed, error);
    case TASK_XOR:
    case TASK_PARITY:
    case TASK_HEADER:
        return bits_task_new(settings, seed);
    case TASK_PROBE:
        return probe_task_new(settings, seed, error);
    case TASK_PREDICTION:
    case TASK_FILE:
        error_input(error, "task.path: this kind of task needs a file, or a source that has an "
                           "input of its own (source.input)");
        return NULL;
    }
    __builtin_unreachable();
}

uint64_t frame_shifted(uint64_t frame, int64_t offset, uint64_t period)
{
    if (period == COUNT_UNSET)
        return frame + (uint64_t)offset;
    return (frame + period + (uint64_t)(offset % (int64_t)period)) % period;
}

void page_draw_uniform(const struct paged_task *paged, struct random stream, size_t past,
                       float *draws)
{
    const struct page *page = &paged->page;
    const uint64_t period = paged->task.period;
    const size_t count = past + page->count;
    for (size_t done = 0; done < count;) {
        const uint64_t at = frame_shifted(page->first + done, -(int64_t)past, period);
        const size_t take = max_count(1, min_count(count - done, period - at));
        random_uniform(stream, at, take, draws + done);
        done += take;
    }
    /* The reservoir never saw what came before the first frame. */
    if (period == COUNT_UNSET && page->first < past)
        memset(page->flags, 0, min_count(page->count, past - page->first));
}

static void turn_to(struct paged_task *paged, uint64_t frame)
{
    const uint64_t period = paged->task.period, size = paged->page_frames;
    struct page *page = &paged->page;
    page->first = frame / size * size;
    page->count = size;
    if (period != COUNT_UNSET) {
        const uint64_t last = (max_count(period / size, 1) - 1) * size;
        if (page->first >= last) {
            page->first = last;
            page->count = period - last;
        }
    }
    memset(page->flags, FRAME_TARGET_KNOWN, page->count);
    paged->make(paged, page);
}

static void paged_fill(struct task *task, uint64_t first, size_t count, float *inputs,
                       float *targets, uint8_t *flags)
{
    struct paged_task *paged = CONTAINER_OF(task, struct paged_task, task);
    const struct page *page = &paged->page;
    for (size_t done = 0; done < count;) {
        const uint64_t frame = frame_shifted(first + done, 0, task->period);
        if (frame - page->first >= page->count)
            turn_to(paged, frame);
        const size_t row = frame - page->first, take = min_count(count - done, page->count - row);
        memcpy(inputs + done * task->inputs, page->inputs + row * task->inputs,
               take * task->inputs * sizeof *inputs);
        memcpy(targets + done * task->targets, page->targets + row * task->targets,
               take * task->targets * sizeof *targets);
        memcpy(flags + done, page->flags + row, take);
        done += take;
    }
}

void paged_task_init(struct paged_task *paged, size_t page_frames)
{
    static const struct task_ops task_ops = {paged_fill};
    struct task *task = &paged->task;
    task->ops = &task_ops;
    task->length = COUNT_UNSET;
    paged->page_frames = page_frames;
    paged->capacity = row_stride(task->period == COUNT_UNSET ? page_frames : 2 * page_frames);
    paged->page = (struct page){
        .inputs = OWNED_ARRAY(paged, float, (paged->capacity * task->inputs)),
        .targets = OWNED_ARRAY(paged, float, (paged->capacity * task->targets)),
        .flags = OWNED_ARRAY(paged, uint8_t, paged->capacity),
    };
}
