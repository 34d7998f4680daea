/* A task feeding a simulated reservoir. */
#include <stdlib.h>

#include "core/memory.h"
#include "drivers/drivers.h"

struct simulated {
    struct source source;
    struct reservoir *reservoir;
};

static struct reservoir *reservoir_of(struct source *source)
{
    return CONTAINER_OF(source, struct simulated, source)->reservoir;
}

static enum source_result simulated_read(struct source *source, struct block *block, size_t limit,
                                         struct error *error)
{
    (void)error;
    if (block->first >= source->task->length)
        return SOURCE_END;
    block->count = min_count(limit, source->task->length - block->first);
    task_fill(source->task, block->first, block->count, block->inputs, block->targets,
              block->flags);
    struct reservoir *reservoir = reservoir_of(source);
    reservoir->ops->run(reservoir, block);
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
    reservoir_free(reservoir_of(source));
    free(CONTAINER_OF(source, struct simulated, source));
}

struct source *simulated_source_new(struct task *task, struct reservoir *reservoir)
{
    static const struct source_ops ops = {
        .read = simulated_read,
        .take_over = simulated_take_over,
        .close = simulated_close,
    };
    struct simulated *simulated = NEW(struct simulated);
    simulated->reservoir = reservoir;
    simulated->source = (struct source){
        .ops = &ops,
        .shape = task_shape(task, reservoir->nodes),
        .task = task,
    };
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
