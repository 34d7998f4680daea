/* A task feeding a simulated reservoir. */
#include <glib.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "core/memory.h"
#include "core/reservoirs/network.h"
#include "drivers/drivers.h"

/* A longer sequence is run frame by frame. */
#define MAX_SEQUENCE_BYTES (256 << 20)

struct simulated {
    struct source source;
    struct reservoir *reservoir;
    struct delay_statistics delays;
    struct block *sequence; /* all the frames of an offline run, but for their states */
    float *states;
};

static struct reservoir *reservoir_of(struct source *source)
{
    return CONTAINER_OF(source, struct simulated, source)->reservoir;
}

/* Fresh pages would take a third as long as running the network, so each thread keeps its own from
 * one run to the next. */
static float *room_for_states(size_t count)
{
    static GPrivate room = G_PRIVATE_INIT(g_aligned_free);
    static _Thread_local size_t size;
    if (size < count * sizeof(float)) {
        size = round_up(count * sizeof(float), HUGE_PAGE);
        g_private_replace(&room, g_aligned_alloc(1, size, HUGE_PAGE));
        madvise(g_private_get(&room), size, MADV_HUGEPAGE);
    }
    return g_private_get(&room);
}

static void simulated_expect(struct source *source, uint64_t frames)
{
    struct simulated *self = CONTAINER_OF(source, struct simulated, source);
    const struct frame_shape *shape = &source->shape;
    const size_t stride = row_stride(shape->nodes);
    frames = min_count(frames, source->task->length);
    if (!self->reservoir->network ||
        frames > MAX_SEQUENCE_BYTES / sizeof(float) / (stride + shape->inputs + shape->targets))
        return;
    struct block *all = self->sequence =
        block_new(&(struct frame_shape){0, shape->inputs, shape->targets}, frames, 0);
    self->states = room_for_states(frames * stride);
    task_fill(source->task, 0, frames, all->inputs, all->targets, all->flags);
    network_run_trials(self->reservoir->network, all->inputs, all->flags, frames, self->states);
}

static void read_sequence(const struct simulated *self, struct block *block)
{
    const struct block *all = self->sequence;
    const size_t inputs = all->shape.inputs, targets = all->shape.targets, first = block->first;
    block->lasting = true;
    block->states = self->states + first * block->stride;
    memcpy(block->inputs, all->inputs + first * inputs, block->count * inputs * sizeof(float));
    memcpy(block->targets, all->targets + first * targets, block->count * targets * sizeof(float));
    memcpy(block->flags, all->flags + first, block->count);
}

static enum source_result simulated_read(struct source *source, struct block *block, size_t limit,
                                         struct error *error)
{
    (void)error;
    if (block->first >= source->task->length)
        return SOURCE_END;
    block->count = min_count(limit, source->task->length - block->first);
    const struct simulated *self = CONTAINER_OF(source, struct simulated, source);
    if (self->sequence) {
        read_sequence(self, block);
    } else {
        task_fill(source->task, block->first, block->count, block->inputs, block->targets,
                  block->flags);
        reservoir_run(self->reservoir, block);
    }
    return SOURCE_MORE;
}

static bool simulated_take_over(struct source *source, struct source *old, struct error *error)
{
    (void)error;
    struct reservoir *reservoir = reservoir_of(source);
    reservoir->ops->take_over(reservoir, reservoir_of(old));
    return true;
}

static void simulated_close(struct source *source)
{
    struct simulated *self = CONTAINER_OF(source, struct simulated, source);
    network_free(self->reservoir->network);
    reservoir_free(self->reservoir);
    block_free(self->sequence);
    free(self);
}

struct source *simulated_source_new(struct task *task, struct reservoir *reservoir)
{
    static const struct source_ops ops = {
        .read = simulated_read,
        .take_over = simulated_take_over,
        .close = simulated_close,
        .expect = simulated_expect,
    };
    struct simulated *simulated = NEW(struct simulated);
    simulated->reservoir = reservoir;
    simulated->source = (struct source){
        .ops = &ops,
        .shape = task_shape(task, reservoir->nodes),
        .task = task,
    };
    if (reservoir->network) {
        simulated->delays = network_delays(reservoir->network);
        simulated->source.delays = &simulated->delays;
    }
    return &simulated->source;
}

struct source *ring_source_open(const struct source_request *request, struct error *error)
{
    const struct source_config *source = &request->config->source;
    struct task *task = task_open(request->config, error);
    if (!task)
        return NULL;
    return simulated_source_new(task, ring_new(&source->ring, task->inputs, source->seed));
}
