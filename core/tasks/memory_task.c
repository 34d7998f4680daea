/* Linear memory: the input is uniform on (-1, 1), and the targets are u(n-1) .. u(n-delays). */

#include "core/tasks/kinds.h"

#define PAGE_FRAMES 256

struct memory_task {
    struct paged_task paged;
    struct random stream;
    float *history; /* the inputs from `delays` frames before the page to its end */
};

static void memory_make(struct paged_task *paged, const struct page *page)
{
    const struct memory_task *memory = CONTAINER_OF(paged, struct memory_task, paged);
    const size_t delays = paged->task.targets;
    page_draw_uniform(paged, memory->stream, delays, memory->history);
    for (size_t row = 0; row < page->count; row++) {
        const float *now = memory->history + delays + row;
        page->inputs[row] = *now;
        for (size_t k = 0; k < delays; k++)
            page->targets[row * delays + k] = *(now - 1 - k);
    }
}

struct task *memory_task_new(const struct task_settings *settings, uint64_t seed)
{
    struct memory_task *memory = NEW_OWNER(struct memory_task);
    memory->paged.task = (struct task){
        .inputs = 1,
        .targets = settings->memory.delays,
        .target_kind = TARGETS_RECALLED,
        .period = settings->period,
        .input_min = -1,
        .input_max = 1,
    };
    memory->paged.make = memory_make;
    paged_task_init(&memory->paged, PAGE_FRAMES);
    memory->stream = random_stream(seed, "memory");
    memory->history =
        OWNED_ARRAY(memory, float, (memory->paged.capacity + settings->memory.delays));
    return &memory->paged.task;
}
