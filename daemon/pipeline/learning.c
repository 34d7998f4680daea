/* The thread that runs the readouts on each block, and hands the results on. */
#include "daemon/pipeline/pipeline.h"
#include "daemon/record/tape.h"

/* A source that can wait also waits for the disk. */
static void record(struct pipeline *pipeline, const struct block *block, int64_t now)
{
    const struct experiment *experiment = pipeline->learning.experiment;
    while (!experiment->source->live && !tape_await_room(pipeline->tape, block))
        pipeline->learning.heartbeat++;
    tape_write(pipeline->tape, block, now);
}

static void learn(struct pipeline *pipeline, const struct parcel *parcel)
{
    const struct experiment *experiment = pipeline->learning.experiment;
    const struct block *block = parcel->block;
    progress_count(&pipeline->progress, block);
    if (block->count == 0 && block->trace.count == 0)
        return;
    if (block->count)
        experiment_step(experiment, block);
    const int64_t now = monotonic_ns();
    if (block->count)
        latency_add(&pipeline->latency, now - parcel->acquired);

    const struct fifo *queued = &pipeline->tap.queue.fifo;
    if (tap_block(&pipeline->tap, experiment, block, now) &&
        (!parcel->bulk || fifo_used(queued) > queued->size / 8))
        wakeup_signal(&pipeline->monitor_wakeup);
    if (pipeline->tape)
        record(pipeline, block, now);
}

static void apply(struct pipeline *pipeline, const struct order *order)
{
    if (order->kind == ORDER_RELOAD || order->kind == ORDER_RECORD) {
        tape_switch(pipeline->tape, order->tape, order->frame);
        pipeline->tape = order->tape;
    }
    if (order->kind == ORDER_RELOAD)
        pipeline->learning.experiment = order->successor;
    order_apply(order, pipeline->learning.experiment);
}

static void finish(struct pipeline *pipeline)
{
    pipeline->finishing = true;
    experiment_finish(pipeline->learning.experiment);
    tape_switch(pipeline->tape, NULL, pipeline->progress.frames);
    pipeline->progress.seconds = (double)(monotonic_ns() - pipeline->start_time) / SECOND;
    pipeline->finished = true;
    wakeup_signal(&pipeline->monitor_wakeup);
    wakeup_signal(&pipeline->steering_wakeup);
}

void learning_take(struct pipeline *pipeline, const struct parcel *parcel)
{
    pipeline->progress.source = parcel->source.source;
    pipeline->progress.redraws = parcel->source.redraws;
    /* Once told to stop, only frames that cannot be had again are worth the wait. */
    if (!pipeline->stopping || !pipeline->learning.experiment->traits.repeatable)
        learn(pipeline, parcel);
    if (parcel->order) {
        if (!parcel->order->failed)
            apply(pipeline, parcel->order);
        parcel->order->done = true;
        wakeup_signal(&pipeline->steering_wakeup);
    }
    if (parcel->last)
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
        learning_take(pipeline, &pipeline->parcels[fifo_read_index(fifo)]);
        fifo_consume(fifo, 1);
        if (fifo_used(fifo) == fifo->size / 2) /* one wake-up then buys half a ring of work */
            wakeup_signal(pipeline->acquisition.wakeup);
    }
    return NULL;
}
