#include "drivers/source.h"

#include "drivers/drivers.h"
#include "drivers/feedback/feedback.h"
#include "drivers/recording/recording_source.h"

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

static void connect_events(struct source *source, const struct source_request *request)
{
    source->events = request->events;
    if (source->task)
        source->task->events = request->events;
}

static bool check_raw(const struct source *source, struct error *error)
{
    return source->ops->read_samples ||
           error_input(error, "drive: this source yields states, not raw samples; remove the "
                              "drive section or choose another source.kind");
}

/* Adds the feedback and the framer, where the configuration has them. */
static struct source *complete(struct source *source, const struct source_request *request,
                               struct error *error)
{
    const struct config *config = request->config;
    const bool framed = config->drive.given || config->source.kind == SOURCE_OPTOELECTRONIC;
    if ((framed && !check_raw(source, error)) ||
        (config->feedback.given && !source_close_loop(source, config, error))) {
        source_close(source);
        return NULL;
    }
    connect_events(source, request);
    return framed ? framed_source_open(source, request, error) : source;
}

struct source *source_open(const struct source_request *request, struct error *error)
{
    /* A recording has been through any framer and feedback already. */
    const bool recorded = source_is_recording(request->config);
    struct source *source = (recorded ? recording_source_open : open_driver)(request, error);
    if (source && !recorded)
        source = complete(source, request, error);
    if (source)
        connect_events(source, request);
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
    /* So that a simulated loop runs free from the same frame, whatever the size of a block. */
    if (source->closed_loop && !source->live)
        limit = min_count(limit, 1);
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
    struct response judged = *response;
    judged.unlocked |= source->status.framed && !source->status.locked;
    if (source->feedback && !feedback_respond(source->feedback, response, &source->events))
        judged.diverged = true;
    if (source->ops->respond)
        source->ops->respond(source, &judged);
}

bool source_take_over(struct source *source, struct source *old, struct error *error)
{
    if (source->closed_loop != old->closed_loop || !source->feedback != !old->feedback)
        return error_input(error, "feedback: opening or closing the loop needs a restart");
    source->next_frame = old->next_frame;
    source->status = old->status;
    if (source->feedback)
        feedback_take_over(source->feedback, old->feedback);
    return !source->ops->take_over || source->ops->take_over(source, old, error);
}

void source_interrupt(struct source *source)
{
    if (source->ops->interrupt)
        source->ops->interrupt(source);
}
