#include "drivers/tasks/derived_source.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/memory.h"

#define BATCH_FRAMES 256

/* Frames [start, end) came with no gap or edge of a trial between them, and those from `next` on
 * are held back. */
struct backlog {
    struct block *batch; /* as last read */
    size_t taken;        /* of the batch */
    struct block *held;  /* a ring, by frame number */
    float *inputs;       /* a longer one, that also reaches back */
    uint64_t start, next, end;
    bool ended;
};

struct derived_source {
    struct source source;
    struct source *measured;
    size_t horizon, delays; /* one of them is 0 */
    struct backlog backlog;
};

static struct derived_source *derived_of(const struct source *source)
{
    return CONTAINER_OF(source, struct derived_source, source);
}

static float *inputs_of(const struct derived_source *derived, uint64_t frame)
{
    const size_t slot = frame % (derived->horizon + derived->delays + 1);
    return derived->backlog.inputs + slot * derived->source.shape.inputs;
}

static void copy_states(struct block *to, size_t to_row, const struct block *from, size_t from_row)
{
    memcpy(to->states + to_row * to->stride, from->states + from_row * from->stride,
           to->stride * sizeof *to->states);
    to->flags[to_row] = from->flags[from_row];
}

static void take_frame(struct derived_source *derived)
{
    struct backlog *backlog = &derived->backlog;
    const size_t width = derived->source.shape.inputs, row = backlog->taken++;
    const uint64_t frame = backlog->end++;
    copy_states(backlog->held, frame % backlog->held->capacity, backlog->batch, row);
    memcpy(inputs_of(derived, frame), backlog->batch->inputs + row * width, width * sizeof(float));
}

/* False if that frame's inputs were lost, or are not readings. */
static bool copy_inputs(const struct derived_source *derived, uint64_t frame, float *to)
{
    const bool present = frame >= derived->backlog.start && frame < derived->backlog.end;
    const float *from = inputs_of(derived, frame);
    bool known = true;
    for (size_t i = 0; i < derived->source.shape.inputs; i++) {
        to[i] = present ? from[i] : NAN;
        known &= is_reading(to[i]);
    }
    return known;
}

static void give_frame(struct derived_source *derived, struct block *block)
{
    struct backlog *backlog = &derived->backlog;
    const size_t width = block->shape.inputs, row = block->count++;
    const uint64_t frame = backlog->next++;
    block->first = frame - row;
    copy_states(block, row, backlog->held, frame % backlog->held->capacity);
    copy_inputs(derived, frame, block->inputs + row * width);

    float *targets = block->targets + row * block->shape.targets;
    bool known = !derived->horizon || copy_inputs(derived, frame + derived->horizon, targets);
    for (size_t k = 0; k < derived->delays; k++)
        known &= copy_inputs(derived, frame - 1 - k, targets + k * width);
    block->flags[row] =
        (block->flags[row] & ~FRAME_TARGET_KNOWN) | (known ? FRAME_TARGET_KNOWN : 0);
}

static bool at_gap(const struct backlog *backlog)
{
    const struct block *batch = backlog->batch;
    return backlog->taken < batch->count &&
           (batch->first + backlog->taken != backlog->end ||
            (batch->flags[backlog->taken] & (FRAME_GAP | FRAME_TRIAL) &&
             backlog->start != backlog->end));
}

/* Gives what it can without reading. A block has no hole, so it ends at a gap. */
static void give_frames(struct derived_source *derived, struct block *block, size_t limit)
{
    struct backlog *backlog = &derived->backlog;
    while (block->count < limit) {
        const bool gap = at_gap(backlog);
        const size_t hold = gap || backlog->ended ? 0 : derived->horizon;
        if (backlog->end - backlog->next > hold)
            give_frame(derived, block);
        else if (gap && block->count == 0)
            backlog->start = backlog->next = backlog->end = backlog->batch->first + backlog->taken;
        else if (!gap && backlog->taken < backlog->batch->count)
            take_frame(derived);
        else
            return;
    }
}

static enum source_result derived_read(struct source *source, struct block *block, size_t limit,
                                       struct error *error)
{
    struct derived_source *derived = derived_of(source);
    struct backlog *backlog = &derived->backlog;
    give_frames(derived, block, limit);
    if (block->count == 0 && !backlog->ended) {
        derived->measured->events = source->events;
        const enum source_result result =
            source_read(derived->measured, backlog->batch, limit, error);
        source->status = derived->measured->status;
        source->acquired_ns = derived->measured->acquired_ns;
        if (result == SOURCE_FAILED)
            return result;
        backlog->taken = 0;
        backlog->ended = result == SOURCE_END;
        give_frames(derived, block, limit);
    }
    return backlog->ended && block->count == 0 ? SOURCE_END : SOURCE_MORE;
}

static bool derived_take_over(struct source *source, struct source *old, struct error *error)
{
    struct derived_source *derived = derived_of(source), *from = derived_of(old);
    if (derived->horizon != from->horizon)
        return error_input(error, "task.horizon: on measured input, a change needs a restart");
    if (!source_take_over(derived->measured, from->measured, error))
        return false;
    const struct backlog unused = derived->backlog;
    derived->backlog = from->backlog;
    from->backlog = unused;
    return true;
}

static void derived_interrupt(struct source *source)
{
    source_interrupt(derived_of(source)->measured);
}

static void derived_close(struct source *source)
{
    struct derived_source *derived = derived_of(source);
    source_close(derived->measured);
    block_free(derived->backlog.batch);
    block_free(derived->backlog.held);
    free(derived->backlog.inputs);
    free(derived);
}

static const struct source_ops ops = {
    .read = derived_read,
    .take_over = derived_take_over,
    .interrupt = derived_interrupt,
    .close = derived_close,
};

static bool check_task(const struct task_config *config, const struct frame_shape *shape,
                       struct error *error)
{
    const struct task_settings *task = &config->settings;
    if (task->kind != TASK_MEMORY && (task->kind != TASK_PREDICTION || config->path))
        return error_input(error, "task.kind: the source brings its own input, so the task can "
                                  "only be memory, or prediction with no path; or remove "
                                  "source.input");
    if (shape->inputs == 0)
        return error_input(error, "source.input: the task needs the input that drove these states");
    if (shape->targets != 0)
        return error_input(error,
                           "source.target: the task makes the targets; remove one of the two");
    if (task->kind == TASK_MEMORY && task->memory.delays * shape->inputs > MAX_TARGETS)
        return error_input(error, "task.delays: with %zu inputs, at most %zu", shape->inputs,
                           MAX_TARGETS / shape->inputs);
    return true;
}

struct source *derived_source_open(struct source *measured, const struct source_request *request,
                                   struct error *error)
{
    const struct task_settings *task = &request->config->task.settings;
    const struct frame_shape *shape = &measured->shape;
    if (!check_task(&request->config->task, shape, error)) {
        source_close(measured);
        return NULL;
    }
    const size_t delays = task->kind == TASK_MEMORY ? task->memory.delays : 0;
    const size_t horizon = delays ? 0 : task->signal.horizon;
    struct derived_source *derived = NEW(struct derived_source);
    *derived = (struct derived_source){
        .source = {.ops = &ops,
                   .shape = {shape->nodes, shape->inputs, shape->inputs * max_count(delays, 1),
                             .may_slip = shape->may_slip,
                             .target_kind = delays ? TARGETS_RECALLED : TARGETS_PREDICTED,
                             .period = shape->period},
                   .live = measured->live,
                   .frame_rate = measured->frame_rate},
        .measured = measured,
        .horizon = horizon,
        .delays = delays,
        .backlog = {.batch = block_new(shape, BATCH_FRAMES, 0),
                    .held = block_new(shape, horizon + 1, 0),
                    .inputs = NEW_ARRAY(float, ((horizon + delays + 1) * shape->inputs))},
    };
    return &derived->source;
}

const struct source *derived_source_unwrap(const struct source *source)
{
    return source && source->ops == &ops ? derived_of(source)->measured : source;
}

bool asks_for_task(const struct config *config)
{
    json_auto_t *written = config_as_written(config);
    return config->task.given && (json_object_size(json_object_get(written, "task")) != 1 ||
                                  !config_given(config, "task.period"));
}
