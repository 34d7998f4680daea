/* Runs a readout over prepared frames, in blocks of any size, and keeps all that comes out. */
#pragma once

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/memory.h"
#include "core/random.h"
#include "core/readout/readout.h"
#include "tests/unit/test.h"

#define FRAMES 6000
#define NODES 5
#define TARGETS 2

struct rig {
    struct readout_settings settings;
    struct schedule schedule;
    size_t block_size;
    uint64_t lost; /* frames at each FRAME_GAP */
    struct block *frames;
    struct slow_worker worker;

    struct readout *readout;
    size_t row;
    uint64_t frame;
    float outputs[FRAMES * TARGETS], targets[FRAMES * TARGETS];
    struct window windows[FRAMES];
    size_t window_count, event_count;
    struct event last_event;
    bool diverged;
    struct readout_report *report;
    struct weights *weights;
};

static inline float *state_at(const struct rig *rig, size_t row, size_t node)
{
    return &rig->frames->states[row * rig->frames->stride + node];
}

static inline float *target_at(const struct rig *rig, size_t row, size_t target)
{
    return &rig->frames->targets[row * TARGETS + target];
}

/* Random states. Target k is 1 + 2 x[k] of the state `lag` frames later, and a little noise. */
static inline struct rig *rig_new(int lag)
{
    struct rig *rig = NEW(struct rig);
    rig->settings = (struct readout_settings){rule_defaults(RULE_RLS), .max_lag = 30};
    rig->schedule = (struct schedule){100, 3000, 1000};
    rig->block_size = 500;
    rig->frame = (UINT64_C(1) << 32) - 1000;
    rig->frames = block_new(&(struct frame_shape){NODES, 1, TARGETS}, FRAMES, 0);
    memset(rig->frames->flags, FRAME_TARGET_KNOWN, FRAMES);
    random_normal(random_stream(1, "noise"), 0, FRAMES * TARGETS, rig->frames->targets);
    for (size_t row = 0; row < FRAMES; row++)
        random_normal(random_stream(1, "states"), row * NODES, NODES, state_at(rig, row, 0));
    for (size_t row = 0; row < FRAMES; row++)
        for (size_t k = 0; k < TARGETS; k++)
            *target_at(rig, row, k) = 0.01f * *target_at(rig, row, k) + 1 +
                                      2 * *state_at(rig, (row + FRAMES + lag) % FRAMES, k);
    return rig;
}

static inline void rig_free(struct rig *rig)
{
    readout_free(rig->readout);
    block_free(rig->frames);
    free(rig->report);
    free(rig->weights);
    free(rig);
}

static inline void note_event(void *context, const struct event *event)
{
    struct rig *rig = context;
    rig->last_event = *event;
    rig->event_count++;
}

static inline void rig_start(struct rig *rig)
{
    struct error error = {0};
    rig->readout = readout_new(&rig->settings, &rig->frames->shape, &rig->schedule, rig->block_size,
                               &(struct host){{note_event, rig}, rig->worker}, &error);
    ck_assert_msg(rig->readout, "%s", error.text);
    rig->report = memory_new(1, readout_report_size(rig->readout));
    rig->weights = memory_new(1, readout_weights_size(rig->readout));
}

static inline struct block next_block(struct rig *rig, size_t end)
{
    struct block block = *rig->frames;
    block.states += rig->row * block.stride;
    block.inputs += rig->row;
    block.targets += rig->row * TARGETS;
    block.flags += rig->row;
    block.first = rig->frame + (block.flags[0] & FRAME_GAP ? rig->lost : 0);
    block.count = 1;
    while (block.count < min_count(rig->block_size, end - rig->row) &&
           !(block.flags[block.count] & FRAME_GAP))
        block.count++;
    return block;
}

/* It looks at the readout after every block, which must change nothing. */
static inline void rig_run(struct rig *rig, size_t end)
{
    if (!rig->readout)
        rig_start(rig);
    while (rig->row < end) {
        const struct block block = next_block(rig, end);
        const struct readout_result *result = readout_step(rig->readout, &block);
        const size_t at = rig->row * result->columns, count = block.count * result->columns;
        memcpy(rig->outputs + at, result->outputs, count * sizeof(float));
        memcpy(rig->targets + at, result->targets, count * sizeof(float));
        for (size_t i = 0; i < result->window_count; i++)
            rig->windows[rig->window_count++] = result->windows[i];
        rig->diverged |= result->diverged;
        rig->row += block.count;
        rig->frame = block.first + block.count;
        readout_get_report(rig->readout, rig->report);
        readout_get_weights(rig->readout, rig->weights);
    }
}

static inline struct figures trained(const struct rig *rig)
{
    return report_figures(rig->report, PHASE_TRAINING);
}

static inline struct figures tested(const struct rig *rig)
{
    return report_figures(rig->report, PHASE_TESTING);
}

static inline void give_lag(struct rig *rig, int64_t lag)
{
    rig->settings.lag_choice = LAG_GIVEN;
    rig->settings.lag = lag;
}

static inline void assert_same_bits(const void *a, const void *b, size_t size)
{
    ck_assert(memcmp(a, b, size) == 0);
}

static inline void assert_same_weights(const struct rig *a, const struct rig *b)
{
    ck_assert_int_eq(a->weights->lag, b->weights->lag);
    assert_same_bits(a->weights->values, b->weights->values,
                     readout_weights_size(a->readout) - sizeof(struct weights));
}
