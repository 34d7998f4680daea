/* What task_new() chooses from, and what those share. An error starts with the full key at fault.
 */
#pragma once

#include "core/random.h"
#include "core/tasks/task.h"

struct task *channel_task_new(const struct task_settings *settings, uint64_t seed);
struct task *narma_task_new(const struct task_settings *settings, uint64_t seed,
                            struct error *error);
struct task *memory_task_new(const struct task_settings *settings, uint64_t seed);
struct task *chaos_task_new(const struct task_settings *settings, uint64_t seed,
                            struct error *error);
struct task *sine_task_new(const struct task_settings *settings, struct error *error);
struct task *pattern_task_new(const struct task_settings *settings, uint64_t seed,
                              struct error *error);
struct task *bits_task_new(const struct task_settings *settings, uint64_t seed);
struct task *probe_task_new(const struct task_settings *settings, uint64_t seed,
                            struct error *error);

/* A task that makes its frames a page at a time and hands them out from there. Pages lie at fixed
 * frame numbers, so the size of a request cannot change a result, and a single frame is cheap. */

struct page {
    uint64_t first; /* within the period, if there is one */
    size_t count;
    float *inputs, *targets;
    uint8_t *flags; /* arrive as FRAME_TARGET_KNOWN */
};

struct paged_task {
    struct task task;
    REALTIME void (*make)(struct paged_task *paged, const struct page *page);
    size_t page_frames;
    size_t capacity; /* frames: the last page of a period takes in the remainder */
    struct page page;
};

/* `make`, and the task's shape and period, must be set. The page's arrays have room for whole
 * vectors. */
void paged_task_init(struct paged_task *paged, size_t page_frames);

/* For `make`: a draw for each frame, from `past` frames before the page to its end. Targets that
 * reach back before the first frame become unknown. */
REALTIME void page_draw_uniform(const struct paged_task *paged, struct random stream, size_t past,
                                float *draws);

/* The frame that lies `offset` from `frame`. It wraps round the period, or else round 2^64. */
REALTIME uint64_t frame_shifted(uint64_t frame, int64_t offset, uint64_t period);
