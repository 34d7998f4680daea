#include "drivers/tasks/derived_source.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/memory.h"
#include "core/tasks/narma.h"

#define BATCH_FRAMES 256
/* NARMA forgets its start to 1e-8 in 32 orders (core/tasks/narma.c), so to 1e-4 in half that. */
#define SETTLING_ORDERS 16

/* Frames [start, end) came with no gap or edge of a trial between them, and those from `next` on
 * are held back. */
struct backlog {
    struct block *batch; /* as last read */
    size_t taken;        /* of the batch */
    struct block *held;  /* a ring, by frame number */
    float *inputs;       /* a longer one, that also reaches back */
    uint64_t start, next, end;
    bool ended;

    /* NARMA's latest order + 1 steps, and the frames until it no longer shows a lost input. */
    float *u;
    double *y;
    uint64_t unsettled;
};

struct derived_source {
    struct source source;
    struct source *measured;
    size_t horizon, delays; /* one of them is 0; for NARMA, both are */
    struct narma_equation narma;
    double low, high; /* the inputs that stand for the ends of its range */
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
    const size_t stride = to->stride, size = stride * sizeof *to->states;
    memcpy(to->states + to_row * stride, from->states + from_row * stride, size);
    if ((to->levels = from->levels))
        memcpy(to->variations + to_row * stride, from->variations + from_row * stride, size);
    to->flags[to_row] = from->flags[from_row];
    if (to->groups)
        to->groups[to_row] = from->groups[from_row];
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

/* It starts from rest with the data, and with each trial. */
static bool next_narma(struct derived_source *derived, float input, uint8_t flags, float *target)
{
    struct backlog *backlog = &derived->backlog;
    const size_t order = derived->narma.order;
    const bool lost = !is_reading(input);
    if (flags & FRAME_TRIAL) {
        memset(backlog->u, 0, order * sizeof *backlog->u);
        memset(backlog->y, 0, (order + 1) * sizeof *backlog->y);
        backlog->unsettled = 0;
    }
    if (lost || (flags & FRAME_GAP && !(flags & FRAME_TRIAL)))
        backlog->unsettled = SETTLING_ORDERS * order + 1;
    memmove(backlog->u, backlog->u + 1, order * sizeof *backlog->u);
    memmove(backlog->y, backlog->y + 1, order * sizeof *backlog->y);
    const double share = lost ? 0.5 : (input - derived->low) / (derived->high - derived->low);
    backlog->u[order - 1] = (float)(share * NARMA_MAX_INPUT);
    narma_run(&derived->narma, backlog->u, backlog->y, order - 1, order);
    backlog->unsettled -= backlog->unsettled > 0;
    *target = backlog->unsettled ? NAN : (float)backlog->y[order];
    return !backlog->unsettled;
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
    if (derived->narma.order)
        known = next_narma(derived, block->inputs[row], block->flags[row], targets);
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
    if (!is_reading(backlog->y[derived->narma.order])) {
        error_input(error,
                    "task.saturate: on this input, NARMA diverges by frame %" PRIu64
                    "; set this to true, or give smaller task.coefficients",
                    backlog->next);
        block->count = 0;
        return SOURCE_FAILED;
    }
    return backlog->ended && block->count == 0 ? SOURCE_END : SOURCE_MORE;
}

static bool derived_take_over(struct source *source, struct source *old, struct error *error)
{
    struct derived_source *derived = derived_of(source), *from = derived_of(old);
    if (derived->horizon != from->horizon)
        return error_input(error, "task.horizon: on measured input, a change needs a restart");
    if (derived->narma.order != from->narma.order)
        return error_input(error, "task.order: on measured input, a change needs a restart");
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
    free(derived->backlog.u);
    free(derived->backlog.y);
    free(derived);
}

static const struct source_ops ops = {
    .read = derived_read,
    .take_over = derived_take_over,
    .interrupt = derived_interrupt,
    .close = derived_close,
};

static bool check_task(const struct task_config *config, const struct frame_shape *shape,
                       struct reals range, struct error *error)
{
    const struct task_settings *task = &config->settings;
    if (task->kind != TASK_MEMORY && task->kind != TASK_NARMA &&
        (task->kind != TASK_PREDICTION || config->path))
        return error_input(error, "task.kind: the source brings its own input, so the task can "
                                  "only be memory, narma, or prediction with no path; or remove "
                                  "source.input");
    if (shape->inputs == 0)
        return error_input(error, "source.input: the task needs the input that drove these states");
    if (shape->targets != 0)
        return error_input(error,
                           "source.target: the task makes the targets; remove one of the two");
    if (task->kind == TASK_NARMA && shape->inputs > 1)
        return error_input(error, "source.input: NARMA has one input, so name one column");
    if (task->kind == TASK_NARMA && !(range.count && range.values[0] < range.values[1]))
        return error_input(
            error, "source.input_range: %s; give its [low, high], which NARMA takes for 0 and 0.5",
            range.count ? "the input never changes" : "the input's range is not known");
    if (task->kind == TASK_MEMORY && task->memory.delays * shape->inputs > MAX_TARGETS)
        return error_input(error, "task.delays: with %zu inputs, at most %zu", shape->inputs,
                           MAX_TARGETS / shape->inputs);
    return true;
}

struct source *derived_source_open(struct source *measured, const struct source_request *request,
                                   struct error *error)
{
    return derived_source_open_within(measured, request->config->source.file.columns.input_range,
                                      request, error);
}

struct source *derived_source_open_within(struct source *measured, struct reals range,
                                          const struct source_request *request, struct error *error)
{
    const struct task_settings *task = &request->config->task.settings;
    const struct frame_shape *shape = &measured->shape;
    if (!check_task(&request->config->task, shape, range, error)) {
        source_close(measured);
        return NULL;
    }
    const size_t delays = task->kind == TASK_MEMORY ? task->memory.delays : 0;
    const size_t horizon = task->kind == TASK_PREDICTION ? task->signal.horizon : 0;
    const size_t order = task->kind == TASK_NARMA ? task->narma.order : 0;
    const size_t batch_frames = min_count(BATCH_FRAMES, MAX_STATES / shape->nodes);
    struct derived_source *derived = NEW(struct derived_source);
    *derived = (struct derived_source){
        .source = {.ops = &ops,
                   .shape = {shape->nodes, shape->inputs, shape->inputs * max_count(delays, 1),
                             .may_slip = shape->may_slip,
                             .target_kind = delays  ? TARGETS_RECALLED
                                            : order ? TARGETS_ESTIMATED
                                                    : TARGETS_PREDICTED,
                             .period = shape->period, .groups = shape->groups,
                             .levelled = shape->levelled, .trials = shape->trials,
                             .longest_trial = shape->longest_trial, .test_from = shape->test_from},
                   .live = measured->live,
                   .length = measured->length,
                   .frame_rate = measured->frame_rate},
        .measured = measured,
        .horizon = horizon,
        .delays = delays,
        .backlog = {.batch = block_new(shape, batch_frames, 0),
                    .held = block_new(shape, horizon + 1, 0),
                    .inputs = NEW_ARRAY(float, ((horizon + delays + 1) * shape->inputs)),
                    .u = NEW_ARRAY(float, order + 1),
                    .y = NEW_ARRAY(double, order + 1)},
    };
    if (order) {
        derived->narma = narma_equation_of(&task->narma);
        derived->low = range.values[0];
        derived->high = range.values[1];
    }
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
