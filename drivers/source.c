#include "drivers/source.h"

#include "drivers/drivers.h"

static struct source *open_driver(const struct source_request *request, struct error *error)
{
    switch (request->config->source.kind) {
    case SOURCE_RING:
        return ring_source_open(request, error);
    case SOURCE_OPTOELECTRONIC:
        return optoelectronic_source_open(request, error);
    case SOURCE_ESN:
    case SOURCE_DDN:
        return network_source_open(request, error);
    case SOURCE_IIO:
        return iio_source_open(request, error);
    case SOURCE_FILE:
        return file_source_open(request, error);
    case SOURCE_STREAM:
        return stream_source_open(request, error);
    }
    __builtin_unreachable();
}

struct source *source_open(const struct source_request *request, struct error *error)
{
    struct source *source = open_driver(request, error);
    if (source)
        source->events = request->events;
    if (source && request->config->drive.given) {
        if (source->ops->read_samples) {
            source = framed_source_open(source, request, error);
        } else {
            error_input(error, "drive: this source yields states, not raw samples; remove the "
                               "drive section or choose another source.kind");
            source_close(source);
            source = NULL;
        }
    }
    if (source)
        source->events = request->events;
    else
        config_locate(request->config, error);
    return source;
}

void source_close(struct source *source)
{
    if (!source)
        return;
    struct task *task = source->task;
    source->ops->close(source);
    task_free(task);
}

enum source_result source_read(struct source *source, struct block *block, size_t limit,
                               struct error *error)
{
    block->first = source->next_frame;
    block->count = 0;
    block->trace.count = 0;
    const enum source_result result =
        source->ops->read(source, block, min_count(limit, block->capacity), error);
    if (block->count == 0) {
        block->first = source->next_frame;
        return result;
    }
    if (block->first != source->next_frame)
        block->flags[0] |= FRAME_GAP;
    source->next_frame = block->first + block->count;
    return result;
}

void source_respond(struct source *source, const struct response *response)
{
    if (source->ops->respond)
        source->ops->respond(source, response);
}

bool source_take_over(struct source *source, struct source *old, struct error *error)
{
    source->next_frame = old->next_frame;
    source->status = old->status;
    return !source->ops->take_over || source->ops->take_over(source, old, error);
}

void source_interrupt(struct source *source)
{
    if (source->ops->interrupt)
        source->ops->interrupt(source);
}
