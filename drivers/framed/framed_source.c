/* The framer behind a source of raw samples. */

#include <math.h>
#include <stdlib.h>

#include "core/framing/framer.h"
#include "core/framing/repeats.h"
#include "core/memory.h"
#include "drivers/drivers.h"
#include "drivers/framed/drive_open.h"

#define MAX_AVERAGED_STATES 5e8 /* 2 GB */

struct framed {
    struct source source;
    struct source *raw;
    struct task *scout;
    struct framer *framer;
    double samples_per_node;
    float *levels; /* the trace's, for each state */
    _Atomic bool interrupted;
};

static struct framed *framed_of(struct source *source)
{
    return CONTAINER_OF(source, struct framed, source);
}

static void update_status(struct framed *framed, const struct framer_status *framer)
{
    struct source_status *status = &framed->source.status;
    *status = framed->raw->status;
    status->lost_samples += framer->lost_samples;
    status->framed = true;
    status->locked = framer->locked;
    status->inverted = framer->inverted;
    status->latency = framer->latency;
    status->ppm = framer->ppm;
    status->correlation = framer->correlation;
    status->clipping = framer->clipping;
    status->clipped_samples = framer->clipped_samples;
    status->task_offset = (int64_t)framer_position(framed->framer, 0);
    status->consistency = framer->consistency;
    status->repeats = framer->repeats;
    framed->source.acquired_ns = framed->raw->acquired_ns;
}

static bool feed(struct framed *framed, size_t frames, struct error *error)
{
    struct samples samples = {0};
    const size_t wanted = framer_appetite(framed->framer, frames);
    framed->raw->next_frame = framed->source.next_frame; /* for its events */
    framed->raw->weights = framed->source.weights;
    const enum source_result result =
        framed->raw->ops->read_samples(framed->raw, &samples, wanted, error);
    if (result == SOURCE_MORE)
        framer_feed(framed->framer, &samples);
    else if (result == SOURCE_END)
        framer_finish(framed->framer);
    return result != SOURCE_FAILED;
}

static void add_level(struct framed *framed, struct block *block)
{
    for (size_t i = framed->levels[0] ? 0 : block->shape.nodes; i-- > 0;)
        framed->levels[i] = framed->raw->trace_level;
    block_add_level(block, framed->levels);
}

static enum source_result framed_read(struct source *source, struct block *block, size_t limit,
                                      struct error *error)
{
    struct framed *framed = framed_of(source);
    enum framer_result result = framer_cut(framed->framer, block, limit, &source->events);
    /* An instrument may keep it waiting, so what is ready goes first. */
    if (result == FRAMER_HUNGRY && block->count == 0) {
        if (!feed(framed, limit, error))
            return SOURCE_FAILED;
        result = framer_cut(framed->framer, block, limit, &source->events);
    }
    if (framed->raw->trace_level && block->variations)
        add_level(framed, block);
    if (source->shape.layer && framed->raw->ops->read_measured && block->count)
        framed->raw->ops->read_measured(framed->raw, framer_position(framed->framer, block->first),
                                        block);
    const struct framer_status status = framer_status(framed->framer);
    update_status(framed, &status);
    const bool ended = result == FRAMER_FINISHED && block->count == 0;
    /* A refusal cannot wait for the end, since these may be the last frames that the run asks for.
     */
    if ((status.ever_locked ? status.refused : ended) && !framed->interrupted) {
        char reason[sizeof(struct event){0}.message];
        framer_explain(framed->framer, reason, sizeof reason);
        if (status.ever_locked)
            error_input(error, "drive: %s", reason);
        else
            error_input(error, "drive: no lock in %.0f samples: %s", (double)status.samples,
                        reason);
        return SOURCE_FAILED;
    }
    return ended ? SOURCE_END : SOURCE_MORE;
}

/* The raw source counts the task's frames, and users count the delivered ones. */
static void deliver_renumbered(void *context, const struct event *event)
{
    const struct framed *framed = context;
    const struct event_sink *sink = &framed->source.events;
    struct event renumbered = *event;
    renumbered.frame -= framer_position(framed->framer, 0);
    if (sink->deliver)
        sink->deliver(sink->context, &renumbered);
}

static void framed_respond(struct source *source, const struct response *response)
{
    struct framed *framed = framed_of(source);
    struct response moved = *response;
    moved.first = framer_position(framed->framer, response->first);
    const struct event_sink events = framed->raw->events;
    framed->raw->events = (struct event_sink){deliver_renumbered, framed};
    source_respond(framed->raw, &moved);
    framed->raw->events = events;
}

static bool framed_take_over(struct source *source, struct source *old, struct error *error)
{
    struct framed *framed = framed_of(source), *from = framed_of(old);
    if (framed->samples_per_node != from->samples_per_node)
        return error_input(error, "source.rate: the framer needs a restart for another rate");
    if (!source_take_over(framed->raw, from->raw, error))
        return false;
    struct framer *running = from->framer;
    framer_follow(running, framed->framer, framed->raw->outdates);
    from->framer = framed->framer;
    framed->framer = running;
    float *unused = framed->levels; /* blocks on their way still point to the others */
    framed->levels = from->levels;
    from->levels = unused;
    return true;
}

static void framed_adopt_cut(struct source *source, const struct node_cut *cut)
{
    framer_adopt(framed_of(source)->framer, cut);
}

static void framed_interrupt(struct source *source)
{
    framed_of(source)->interrupted = true;
    source_interrupt(framed_of(source)->raw);
}

static void framed_close(struct source *source)
{
    struct framed *framed = framed_of(source);
    source_close(framed->raw);
    framer_free(framed->framer);
    task_free(framed->scout);
    free(framed->levels);
    free(framed);
}

static bool choose_settings(const struct source *raw, const struct drive *drive,
                            const struct config *config, struct framer_settings *settings,
                            struct error *error)
{
    const struct source_traits traits = source_traits(config);
    *settings = (struct framer_settings){
        .sample_rate = raw->sample_rate,
        .live = raw->live,
        .prompt = raw->closed_loop,
        .own_drive = raw->closed_loop || config_given(config, "source.dac"),
        .endless = !traits.finite,
        .placed = raw->placed,
        .channels = max_count(raw->shape.nodes, 1),
        .parts = config->drive.states_per_node,
        .layer = raw->shape.layer && !raw->ops->read_measured,
        .marker = config_given(config, "source.marker"),
        .start = config->source.start,
        .trusting = !config->drive.verify,
        .washout = config->run.schedule.washout,
    };
    if (raw->shape.layer && (drive->repeats > 1 || settings->channels * settings->parts > 1))
        return error_input(error, "drive: an analogue layer needs one state for each weight; use "
                                  "one photodiode, and no repeats or states_per_node");
    if (settings->marker && !isnan(settings->start))
        return error_input(error, "source.start: source.marker gives the start too; keep only one");
    if (drive->sync_frames >
        0) { /* it knows better than either, as it has passed through the cables */
        settings->marker = false;
        settings->start = NAN;
    }
    if (isnan(settings->start) && (traits.simulated || (raw->placed && drive->sync_frames == 0))) {
        settings->start = raw->start;
        settings->start_known = traits.simulated;
    }
    if (drive->bursts.shortest < SHORT_BURST && drive->sync_frames == 0 && !settings->marker &&
        !raw->placed && (!drive->any_rest || traits.simulated))
        return error_input(
            error,
            "%s: the clock cannot be followed across bursts of under %d "
            "frames; add drive.sync: true or source.marker, or give each a segment of its own",
            drive->bursts.trials ? "drive.rest" : "drive.burst", SHORT_BURST);
    const double samples_per_node = raw->sample_rate / drive_node_rate(drive);
    if ((double)settings->parts > samples_per_node + 1e-9)
        return error_input(error, "drive.states_per_node: a node has only %.3g samples",
                           samples_per_node);
    const size_t states = drive->nodes * settings->channels * settings->parts;
    if (states > MAX_NODES)
        return error_input(error,
                           "drive.nodes: with all photodiodes and drive.states_per_node a frame "
                           "has %zu states, and the most is %d",
                           states, MAX_NODES);
    const uint64_t averaged = repeats_capacity(drive, raw->placed && drive_has_bursts(drive));
    if (drive->repeats > 1 && (double)averaged * (double)(states + 6) > MAX_AVERAGED_STATES)
        return error_input(error,
                           "drive.repeats: at most %.0f frames of this size can be averaged; "
                           "lower run.frames",
                           MAX_AVERAGED_STATES / (double)(states + 6));
    return true;
}

static void build_framer(struct framed *framed, const struct framer_settings *settings,
                         const struct drive *drive, struct task *task)
{
    const struct source *raw = framed->raw;
    framed->framer = framer_new(settings, drive, task, framed->scout ? framed->scout : task);
    framed->samples_per_node = raw->sample_rate / drive_node_rate(drive);

    struct source *source = &framed->source;
    source->shape = task_shape(task, drive->nodes * settings->channels * settings->parts);
    source->mask = framer_mask(framed->framer);
    source->shape.may_slip = true;
    source->shape.levelled = raw->shape.levelled;
    framed->levels = NEW_ARRAY(float, row_stride(source->shape.nodes));
    source->shape.layer = raw->shape.layer;
    source->live = raw->live;
    source->closed_loop = raw->closed_loop;
    source->lookahead = raw->lookahead;
    source->frame_rate = raw->live ? drive_frame_rate(drive) : 0;
    source->sample_rate = raw->sample_rate;
    source->samples_per_frame = framer_max_samples_per_frame(framed->framer);
    const struct framer_status status = framer_status(framed->framer);
    update_status(framed, &status);
}

/* Only the raw source's own task knows the outputs that were fed back. Otherwise there are two
 * more, so that searching does not disturb the one that fills the frames; but a file's is all in
 * memory, and serves for both. */
static struct task *open_tasks(struct framed *framed, const struct config *config,
                               struct error *error)
{
    if (framed->raw->feedback)
        return framed->raw->task;
    if (framed->raw->task)
        framed->raw->task->events = (struct event_sink){0}; /* or each would come twice */
    if (!config->task.path && !(framed->scout = task_open(config, error)))
        return NULL;
    return framed->source.task = task_open(config, error);
}

struct source *framed_source_open(struct source *raw, const struct source_request *request,
                                  struct error *error)
{
    static const struct source_ops ops = {
        .read = framed_read,
        .respond = framed_respond,
        .take_over = framed_take_over,
        .interrupt = framed_interrupt,
        .close = framed_close,
        .adopt_cut = framed_adopt_cut,
    };
    struct framed *framed = NEW(struct framed);
    framed->source.ops = &ops;
    framed->raw = raw;
    struct task *task = open_tasks(framed, request->config, error);
    struct drive *drive = task ? drive_open(request->config, task, error) : NULL;
    struct framer_settings settings;
    const bool ok = drive && drive_check_rate(drive, raw->sample_rate, error) &&
                    choose_settings(raw, drive, request->config, &settings, error);
    if (ok)
        build_framer(framed, &settings, drive, task);
    else
        source_close(&framed->source);
    drive_free(drive);
    return ok ? &framed->source : NULL;
}
