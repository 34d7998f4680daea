/* The thread that runs the readouts on each block, and hands the results on. */
#include <math.h>
#include <stdlib.h>

#include "daemon/pipeline/pipeline.h"

void latency_add(struct latency *latency, int64_t nanoseconds)
{
    const uint64_t delay = nanoseconds > 1 ? (uint64_t)nanoseconds : 1;
    const uint64_t octave = 63 - (uint64_t)__builtin_clzll(delay);
    const uint64_t step = (delay * LATENCY_STEPS >> octave) % LATENCY_STEPS;
    latency->bins[min_count(octave * LATENCY_STEPS + step, LATENCY_BINS - 1)]++;
    latency->count++;
    if (nanoseconds > latency->worst)
        latency->worst = nanoseconds;
}

double latency_quantile(const struct latency *latency, double fraction)
{
    if (latency->count == 0)
        return NAN;
    uint64_t below = 0;
    for (size_t bin = 0; bin < LATENCY_BINS && fraction < 1; bin++) {
        below += latency->bins[bin];
        const double middle = 1 + ((double)(bin % LATENCY_STEPS) + 0.5) / LATENCY_STEPS;
        if ((double)below >= fraction * (double)latency->count)
            return 1e-9 * fmin(ldexp(middle, (int)(bin / LATENCY_STEPS)), (double)latency->worst);
    }
    return 1e-9 * (double)latency->worst;
}

/* A source that can wait also waits for the disk. */
static void record(struct pipeline *pipeline, const struct block *block, int64_t now)
{
    const struct experiment *experiment = pipeline->learning.experiment;
    while (!experiment->source->live && !track_set_await_room(pipeline->tracks, block))
        pipeline->learning.heartbeat++;
    track_set_write(pipeline->tracks, block, now);
}

static void hand_on(struct pipeline *pipeline, const struct block *block, bool bulk, int64_t now)
{
    const struct fifo *queued = &pipeline->stream.queue.fifo;
    if (stream_queue_add(&pipeline->stream, pipeline->learning.experiment, block, now) &&
        (!bulk || fifo_used(queued) > queued->size / 8))
        wakeup_signal(&pipeline->monitor_wakeup);
    if (pipeline->tracks)
        record(pipeline, block, now);
}

static void learn(struct pipeline *pipeline, const struct ring_slot *slot)
{
    const struct experiment *experiment = pipeline->learning.experiment;
    const struct block *block = slot->block;
    progress_count(&pipeline->progress, block);
    if (block->count == 0 && block->trace.count == 0)
        return;
    if (block->count)
        experiment_step(experiment, block);
    const int64_t now = monotonic_ns();
    if (block->count)
        latency_add(&pipeline->latency, now - slot->acquired);

    if (pipeline->replay.stepped)
        pipeline->replay.stepped(pipeline->replay.context, experiment, block);

    hand_on(pipeline, block, slot->bulk, now);
}

/* A readout that resumed fully trained leaves out the training, until that is asked for anew. */
static bool restore_training(const struct order *order, const struct experiment *experiment)
{
    const bool reset = order->kind == ORDER_COMMAND && order->command == READOUT_RESET;
    bool restored = false;
    for (size_t i = 0; i < experiment->lane_count; i++) {
        struct lane *lane = experiment->lanes[i];
        if (lane->skip != COUNT_UNSET && (order->new_training || (reset && order->chosen[i]))) {
            lane->skip = COUNT_UNSET;
            restored = true;
        }
    }
    return restored;
}

void order_apply(const struct order *order, const struct experiment *experiment)
{
    if (restore_training(order, experiment) || order->kind == ORDER_RELOAD)
        experiment_tune(experiment);
    for (size_t i = 0; i < experiment->lane_count; i++) {
        struct readout *readout = experiment->lanes[i]->readout;
        if (order->kind == ORDER_COMMAND && order->chosen[i])
            readout_command(readout, order->command, order->frames);
        else if (order->kind == ORDER_GET_WEIGHTS && order->weights[i])
            readout_get_weights(readout, order->weights[i]);
        else if (order->kind == ORDER_SET_WEIGHTS && order->weights[i])
            readout_set_weights(readout, order->weights[i]);
    }
}

void order_free_weights(struct order *order)
{
    for (size_t i = 0; i < MAX_LANES; i++)
        free(order->weights[i]);
}

static void apply(struct pipeline *pipeline, const struct order *order)
{
    if (order->kind == ORDER_RELOAD || order->kind == ORDER_RECORD) {
        track_set_switch(pipeline->tracks, order->tracks, order->frame);
        pipeline->tracks = order->tracks;
    }
    if (order->kind == ORDER_RELOAD)
        pipeline->learning.experiment = order->successor;
    order_apply(order, pipeline->learning.experiment);
}

static void finish(struct pipeline *pipeline)
{
    pipeline->finishing = true;
    const struct experiment *experiment = pipeline->learning.experiment;
    experiment_finish(experiment);
    if (experiment->shape.trials) /* the last has only now been decided */
        hand_on(pipeline, &(struct block){experiment->shape, .first = pipeline->progress.frames},
                false, monotonic_ns());
    track_set_switch(pipeline->tracks, NULL, pipeline->progress.frames);
    pipeline->progress.seconds = (double)(monotonic_ns() - pipeline->start_time) / SECOND;
    pipeline->finished = true;
    wakeup_signal(&pipeline->monitor_wakeup);
    wakeup_signal(&pipeline->steering_wakeup);
}

void learning_take(struct pipeline *pipeline, const struct ring_slot *slot)
{
    pipeline->progress.source = slot->source.source;
    pipeline->progress.redraws = slot->source.redraws;
    /* Once told to stop, only frames that cannot be had again are worth the wait. */
    if (!pipeline->stopping || !pipeline->learning.experiment->traits.repeatable)
        learn(pipeline, slot);
    if (slot->order) {
        if (!slot->order->failed)
            apply(pipeline, slot->order);
        slot->order->done = true;
        wakeup_signal(&pipeline->steering_wakeup);
    }
    if (slot->last)
        finish(pipeline);
}

void learning_snapshot(struct pipeline *pipeline)
{
    struct snapshot *snapshot = &pipeline->snapshot;
    const struct experiment *experiment = snapshot->experiment = pipeline->learning.experiment;
    for (size_t i = 0; i < experiment->lane_count; i++)
        lane_look(experiment->lanes[i], snapshot->with_weights);
    snapshot->progress = pipeline->progress;
    if (!pipeline->finished)
        snapshot->progress.seconds = (double)(monotonic_ns() - pipeline->start_time) / SECOND;
    snapshot->latency = pipeline->latency;
    snapshot->state = SNAPSHOT_READY;
    wakeup_signal(&pipeline->monitor_wakeup);
}

void learning_serve(struct pipeline *pipeline)
{
    pipeline->learning.heartbeat++;
    if (pipeline->snapshot.state == SNAPSHOT_WANTED)
        learning_snapshot(pipeline);
}

void *learning_run(void *argument)
{
    struct pipeline *pipeline = argument;
    struct fifo *fifo = &pipeline->fifo;
    while (!pipeline->finished) {
        learning_serve(pipeline);
        if (!fifo_used(fifo)) {
            WAKEUP_SLEEP_UNLESS(pipeline->learning.wakeup,
                                fifo_used(fifo) || pipeline->snapshot.state == SNAPSHOT_WANTED,
                                IDLE_WAIT);
            continue;
        }
        learning_take(pipeline, &pipeline->slots[fifo_read_index(fifo)]);
        fifo_consume(fifo, 1);
        if (fifo_used(fifo) == fifo->size / 2) /* one wake-up then buys half a ring of work */
            wakeup_signal(pipeline->acquisition.wakeup);
    }
    return NULL;
}
