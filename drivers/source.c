#include "drivers/source.h"

#include <glib.h>
#include <sys/stat.h>

#include "drivers/drivers.h"
#include "drivers/feedback.h"
#include "drivers/layer.h"
#include "drivers/recording/recording_source.h"
#include "proto/recording.h"

struct driver {
    struct source *(*open)(const struct source_request *request, struct error *error);
    struct source_traits traits;
    /* Optional: for the traits that depend on the driver's options. */
    void (*refine)(const struct source_config *config, struct source_traits *traits);
};

static void refine_file(const struct source_config *config, struct source_traits *traits)
{
    const char *path = config->file.path;
    struct stat status;
    traits->piped =
        g_str_equal(path, "-") || (stat(path, &status) == 0 && S_ISFIFO(status.st_mode));
    traits->repeatable = !traits->piped;
    traits->recorded = recording_exists(path);
}

static void refine_stream(const struct source_config *config, struct source_traits *traits)
{
    const struct columns_config *columns = &config->stream.columns;
    traits->piped = !config->stream.endpoint ||
                    (columns->target.count && columns->alphabet.choice == SYMBOLS_TRUE);
    traits->finite = !config->stream.live;
}

static void refine_iio(const struct source_config *config, struct source_traits *traits)
{
    traits->plays_task = config->iio.dac.given;
}

#define SIMULATION .simulated = true, .repeatable = true, .plays_task = true, .takes_feedback = true

static const struct driver drivers[] = {
    [SOURCE_RING] = {ring_source_open, {SIMULATION}},
    [SOURCE_OPTOELECTRONIC] = {optoelectronic_source_open, {SIMULATION, .raw = true}},
    [SOURCE_ESN] = {esn_source_open, {SIMULATION}},
    [SOURCE_DDN] = {ddn_source_open, {SIMULATION}},
    [SOURCE_IIO] = {iio_source_open, {.hardware = true, .takes_feedback = true}, refine_iio},
    [SOURCE_FILE] = {file_source_open, {.finite = true}, refine_file},
    [SOURCE_STREAM] = {stream_source_open, {0}, refine_stream},
    [SOURCE_BENCH] =
        {bench_source_open,
         {.hardware = true, .takes_feedback = true, .plays_task = true, .on_call = true}},
};

struct source_traits source_traits(const struct config *config)
{
    const struct driver *driver = &drivers[config->source.kind];
    struct source_traits traits = driver->traits;
    if (driver->refine)
        driver->refine(&config->source, &traits);
    traits.raw = !traits.recorded && (traits.raw || config->drive.given);
    return traits;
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

static bool check_states(const struct config *config, struct error *error)
{
    return isnan(config->source.start) ||
           error_input(error, "source.start: only a raw trace has one; add a drive section");
}

/* Adds the feedback and the framer, where the configuration has them. */
static struct source *complete(struct source *source, const struct source_request *request,
                               struct error *error)
{
    const struct config *config = request->config;
    const bool framed = source_traits(config).raw;
    if (!(framed ? check_raw(source, error) : check_states(config, error)) ||
        (config->feedback.given && !source_close_loop(source, config, error))) {
        source_close(source);
        return NULL;
    }
    connect_events(source, request);
    struct source *outer = framed ? framed_source_open(source, request, error) : source;
    if (framed && outer)
        outer->raw = source;
    return outer ? source_add_layer(outer, config, error) : NULL;
}

struct source *source_open(const struct source_request *request, struct error *error)
{
    const struct config *config = request->config;
    const bool recorded = source_traits(config).recorded;
    struct source *source =
        (recorded ? recording_source_open : drivers[config->source.kind].open)(request, error);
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

bool source_configure(struct source *source, struct error *error)
{
    source = source_driver(source);
    return !source->ops->configure || source->ops->configure(source, error);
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
    if (result == SOURCE_FAILED)
        source_note_failure(source, error);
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
    source->trace_level = old->trace_level;
    if (source->feedback)
        feedback_take_over(source->feedback, old->feedback);
    return !source->ops->take_over || source->ops->take_over(source, old, error);
}

void source_interrupt(struct source *source)
{
    if (source->ops->interrupt)
        source->ops->interrupt(source);
}
