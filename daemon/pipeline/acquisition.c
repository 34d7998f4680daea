/* The thread that reads the source, at the right pace, into the ring. */
#include <math.h>
#include <stdatomic.h>

#include "daemon/pipeline/pipeline.h"

/* A paced source delivers about this often: soon enough for an eye, and cheap enough to ignore. */
#define PACED_BLOCK_SECONDS 0.002
/* After a longer stall the pace starts afresh, instead of catching up in a burst. */
#define MAX_ARREARS SECOND

struct acquisition {
    struct pipeline *pipeline;
    struct pipeline_stage *stage;
    /* Frame `pace_frame` was due at `pace_time`. */
    int64_t pace_time;
    uint64_t pace_frame;
    uint8_t owed_flags; /* what dropped blocks have to tell the next one */
    int64_t last_drop_event;
};

static struct source *source_of(const struct acquisition *self)
{
    return self->stage->experiment->source;
}

static double rate_of(const struct acquisition *self)
{
    return source_of(self)->live ? NAN : self->stage->experiment->config->run.rate;
}

static void restart_pace(struct acquisition *self)
{
    self->pace_time = monotonic_ns();
    self->pace_frame = source_of(self)->next_frame;
}

static bool has_news(const struct pipeline *pipeline)
{
    return pipeline->stopping || pipeline->order ||
           (pipeline->one_thread && pipeline->snapshot.state == SNAPSHOT_WANTED);
}

static void hand_over(struct acquisition *self, struct ring_slot *slot)
{
    struct pipeline *pipeline = self->pipeline;
    progress_note_source(&slot->source, source_of(self));
    if (pipeline->one_thread) {
        learning_take(pipeline, slot);
        return;
    }
    fifo_produce(&pipeline->fifo, 1);
    if (!slot->bulk || fifo_used(&pipeline->fifo) >= pipeline->fifo.size / 2)
        wakeup_signal(pipeline->learning.wakeup);
}

/* An empty slot. Without room in the ring, it is the spare. */
static struct ring_slot *next_slot(struct acquisition *self, bool room)
{
    struct pipeline *pipeline = self->pipeline;
    struct ring_slot *slot =
        &pipeline->slots[room ? fifo_write_index(&pipeline->fifo) : pipeline->fifo.size];
    slot->order = NULL;
    slot->bulk = slot->last = false;
    slot->block->first = source_of(self)->next_frame;
    slot->block->count = slot->block->trace.count = 0;
    return slot;
}

/* Weights that arrive bring the cut of the nodes that they were learned with. */
static void adopt_cuts(const struct experiment *before, const struct experiment *now,
                       const struct order *order)
{
    for (size_t i = 0; i < now->lane_count; i++) {
        const struct lane *lane = now->lanes[i];
        if (order->kind == ORDER_SET_WEIGHTS)
            experiment_adopt_cut(now, order->weights[i]);
        else if (!lane->baseline && experiment_lane(before, lane->name) != lane)
            experiment_adopt_cut(now, lane->first_weights);
    }
}

static void carry_out(struct acquisition *self, struct order *order)
{
    const struct experiment *before = self->stage->experiment;
    struct source *old = source_of(self);
    order->frame = old->next_frame;
    if (order->kind == ORDER_RELOAD) {
        struct source *source = order->successor->source;
        order->failed = source != old && !source_take_over(source, old, &order->error);
        if (!order->failed) {
            const double old_rate = rate_of(self);
            self->stage->experiment = order->successor;
            self->pipeline->source = source;
            if (rate_of(self) != old_rate)
                restart_pace(self);
        }
    }
    adopt_cuts(before, self->stage->experiment, order);
    struct ring_slot *slot = next_slot(self, true);
    slot->order = order;
    hand_over(self, slot);
}

/* How many frames may be read now. With none, it has slept a little. */
static size_t frames_due(struct acquisition *self)
{
    struct pipeline *pipeline = self->pipeline;
    const struct experiment *experiment = self->stage->experiment;
    const uint64_t next = source_of(self)->next_frame, hold = pipeline->hold_at;
    if (next >= hold) {
        pipeline->held_at = hold;
        wakeup_signal(&pipeline->steering_wakeup);
        WAKEUP_SLEEP_UNLESS(self->stage->wakeup, has_news(pipeline) || pipeline->hold_at != hold,
                            IDLE_WAIT);
        return 0;
    }
    size_t frames = min_count(experiment->block_frames, hold - next);
    const double rate = rate_of(self);
    if (isnan(rate) || next >= experiment->config->run.frames)
        return frames;

    frames = min_count(frames, (uint64_t)ceil(rate * PACED_BLOCK_SECONDS));
    const double due = (double)(next + frames - self->pace_frame) / rate * SECOND;
    const double early = due - (double)(monotonic_ns() - self->pace_time);
    if (early < -MAX_ARREARS)
        restart_pace(self);
    if (early <= 0)
        return frames;
    WAKEUP_SLEEP_UNLESS(self->stage->wakeup, has_news(pipeline),
                        (int64_t)fmin(early + 1, IDLE_WAIT));
    return 0;
}

static void drop(struct acquisition *self, const struct block *block)
{
    for (size_t row = 0; row < block->count; row++)
        self->owed_flags |= FRAME_GAP | (block->flags[row] & (FRAME_SLIP | FRAME_TRIAL));
    const int64_t now = monotonic_ns();
    if (block->count && now - self->last_drop_event > SECOND) {
        self->last_drop_event = now;
        event_raise(&self->pipeline->host.source_events, EVENT_WARNING, "dropped", block->first,
                    "learning cannot keep up with the source, so frames are being dropped");
    }
}

static enum source_result read_block(struct acquisition *self, size_t frames, bool room)
{
    struct pipeline *pipeline = self->pipeline;
    const struct source *source = source_of(self);
    struct ring_slot *slot = next_slot(self, room);
    struct block *block = slot->block;
    block->trace.wanted = block->trace.capacity &&
                          (pipeline->records_trace || stream_queue_wants_trace(&pipeline->stream));
    const enum source_result result =
        experiment_read(self->stage->experiment, block, frames, &pipeline->error);
    if (!room && !fifo_room(&pipeline->fifo)) {
        drop(self, block);
        return result;
    }
    if (!room) { /* room came while we waited for the source */
        struct ring_slot *spare = slot;
        slot = next_slot(self, true);
        spare->block = slot->block;
        slot->block = block;
    }
    if (block->count) {
        block->flags[0] |= self->owed_flags;
        self->owed_flags = 0;
    }
    slot->acquired = source->acquired_ns ?: monotonic_ns();
    slot->bulk = !source->live && isnan(rate_of(self)) && block->count == block->capacity;
    hand_over(self, slot);
    return result;
}

static enum source_result advance(struct acquisition *self)
{
    struct pipeline *pipeline = self->pipeline;
    const bool room = fifo_room(&pipeline->fifo);
    if (room && pipeline->order) {
        carry_out(self, atomic_exchange(&pipeline->order, NULL));
    } else if (!room && !source_of(self)->live) {
        WAKEUP_SLEEP_UNLESS(self->stage->wakeup, fifo_room(&pipeline->fifo) || pipeline->stopping,
                            IDLE_WAIT);
    } else {
        const size_t frames = frames_due(self);
        if (frames)
            return read_block(self, frames, room);
    }
    return SOURCE_MORE;
}

void *acquisition_run(void *argument)
{
    struct pipeline *pipeline = argument;
    struct acquisition self = {pipeline, &pipeline->acquisition};
    restart_pace(&self);
    enum source_result result = SOURCE_MORE;
    for (; result == SOURCE_MORE && !pipeline->stopping; self.stage->heartbeat++) {
        result = advance(&self);
        if (pipeline->one_thread)
            learning_serve(pipeline);
    }
    pipeline->failed = result == SOURCE_FAILED;

    for (; !fifo_room(&pipeline->fifo); self.stage->heartbeat++)
        WAKEUP_SLEEP_UNLESS(self.stage->wakeup, fifo_room(&pipeline->fifo), IDLE_WAIT);
    struct ring_slot *slot = next_slot(&self, true);
    slot->last = true;
    hand_over(&self, slot);
    return NULL;
}
