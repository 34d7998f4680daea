#include "core/framing/drive.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/memory.h"
#include "core/random.h"
#include "core/reservoirs/ring.h"

static void draw_mask(struct drive *drive, enum mask_kind kind, uint64_t seed)
{
    for (size_t input = 0; input < drive->inputs; input++)
        ring_mask(seed, input, drive->nodes, drive->weights + input * drive->nodes);
    for (size_t i = 0; kind != MASK_UNIFORM && i < drive->inputs * drive->nodes; i++)
        drive->weights[i] = kind == MASK_NONE ? 1 : copysignf(1, drive->weights[i]);
}

/* The largest level that the task can ask for, before scaling. */
static double peak_level(const struct drive *drive, const struct task *task)
{
    double peak = 0;
    for (size_t node = 0; node < drive->nodes; node++) {
        double sum = 0;
        for (size_t input = 0; input < drive->inputs; input++)
            sum += fabsf(drive->weights[input * drive->nodes + node]);
        peak = fmax(peak, sum);
    }
    peak *= fmaxf(fabsf(task->input_min), fabsf(task->input_max));
    return peak > 0 ? peak : 1;
}

static uint64_t hash_mask(const struct drive *drive)
{
    struct random hash = random_fork(random_stream(0, "mask"), drive->nodes);
    for (size_t i = 0; i < drive->inputs * drive->nodes; i++) {
        uint32_t bits;
        memcpy(&bits, drive->weights + i, sizeof bits);
        hash = random_fork(hash, bits);
    }
    return hash.stream;
}

/* Over the range that the task's frames cover, so that the bench works as it will for them. Uneven
 * steps keep an even or periodic response from being the same at all four. */
static void choose_sync_levels(struct drive *drive, const struct task *task)
{
    float low = INFINITY, high = -INFINITY;
    for (size_t node = 0; node < drive->nodes; node++) {
        float least = drive->offset, most = drive->offset;
        for (size_t input = 0; input < drive->inputs; input++) {
            const float weight = drive->weights[input * drive->nodes + node];
            least += fminf(weight * task->input_min, weight * task->input_max);
            most += fmaxf(weight * task->input_min, weight * task->input_max);
        }
        low = fminf(low, fmaxf(least, -drive->clamp));
        high = fmaxf(high, fminf(most, drive->clamp));
    }
    const float shares[] = {0, 0.35F, 0.58F, 1};
    for (size_t i = 0; i < LENGTH_OF(shares); i++)
        drive->sync_levels[i] = fminf(low + shares[i] * (high - low), high);
}

/* A sync pattern opens each period of a loop. Repeats that are no loop start afresh each time. */
static uint64_t burst_of(const struct drive_settings *settings, const struct task *task,
                         uint64_t frames)
{
    if (settings->burst != COUNT_UNSET)
        return settings->burst;
    if (task->period != COUNT_UNSET)
        return settings->sync ? task->period : COUNT_UNSET;
    return settings->repeats > 1 ? frames : COUNT_UNSET;
}

struct drive *drive_new(const struct drive_settings *settings, const struct task *task,
                        uint64_t frames, uint64_t seed, const float *mask)
{
    const size_t count = task->inputs * settings->nodes;
    struct drive *drive = NEW(struct drive);
    *drive = (struct drive){
        .nodes = settings->nodes,
        .inputs = task->inputs,
        .samples_per_node = settings->samples_per_node,
        .rate = settings->rate,
        .clamp = (float)settings->clamp,
        .offset = (float)settings->offset,
        .weights = NEW_ARRAY(float, count),
        .frames = frames,
        .bursts = bursts_of(task, burst_of(settings, task, frames)),
        .any_rest = settings->rest == COUNT_UNSET,
        .repeats = settings->repeats,
        .sync_frames = settings->sync ? (SYNC_NODES - 1) / settings->nodes + 1 : 0,
    };
    drive->rest = !drive->any_rest ? settings->rest : drive->bursts.trials ? TRIAL_REST : 0;
    if (mask)
        memcpy(drive->weights, mask, count * sizeof *mask);
    else
        draw_mask(drive, settings->mask, seed);
    drive->mask = memory_copy(drive->weights, count, sizeof *drive->mask);
    drive->hash = hash_mask(drive);
    drive->twin = NEW_ARRAY(float, count);
    for (size_t i = 0; i < count; i++)
        drive->twin[i] = copysignf(1, drive->mask[i]);
    for (size_t input = 0; !mask && settings->mask == MASK_BINARY && input < drive->inputs; input++)
        ring_mask(seed, input, drive->nodes, drive->twin + input * drive->nodes);
    const double room = settings->clamp - fabs(settings->offset);
    drive->scale = isnan(settings->scale) ? room / peak_level(drive, task) : settings->scale;
    for (size_t i = 0; i < count; i++)
        drive->weights[i] = (float)(drive->weights[i] * drive->scale);
    choose_sync_levels(drive, task);
    return drive;
}

void drive_free(struct drive *drive)
{
    if (!drive)
        return;
    free(drive->bursts.starts);
    free(drive->mask);
    free(drive->twin);
    free(drive->weights);
    free(drive);
}

static void frame_levels(const struct drive *drive, const float *input, float *restrict levels)
{
    const size_t nodes = drive->nodes;
    const float clamp = drive->clamp;
    for (size_t node = 0; node < nodes; node++)
        levels[node] = drive->offset;
    for (size_t k = 0; k < drive->inputs; k++) {
        const float value = isfinite(input[k]) ? input[k] : 0;
        for (size_t node = 0; node < nodes; node++)
            levels[node] += drive->weights[k * nodes + node] * value;
    }
    for (size_t node = 0; node < nodes; node++) {
        const float below = levels[node] < clamp ? levels[node] : clamp;
        levels[node] = below > -clamp ? below : -clamp;
    }
}

void drive_levels(const struct drive *drive, const float *inputs, size_t frames, float *levels)
{
    for (size_t frame = 0; frame < frames; frame++)
        frame_levels(drive, inputs + frame * drive->inputs, levels + frame * drive->nodes);
}

/* From the end, so that no level is overwritten before it is spread. */
static void hold_levels(const struct drive *drive, size_t frames, float *samples)
{
    const size_t hold = drive->samples_per_node;
    for (size_t node = frames * drive->nodes; hold > 1 && node-- > 0;) {
        const float level = samples[node];
        for (size_t i = 0; i < hold; i++)
            samples[node * hold + i] = level;
    }
}

void drive_sync_symbols(const struct drive *drive, uint64_t first, size_t count, uint32_t *symbols)
{
    random_words(random_stream(drive->hash, "sync"), first, count, symbols);
    for (size_t i = 0; i < count; i++)
        symbols[i] >>= 30;
}

static void write_sync(const struct drive *drive, uint64_t first, size_t count, float *levels)
{
    uint32_t symbols[256];
    for (size_t done = 0; done < count; done += LENGTH_OF(symbols)) {
        const size_t part = min_count(LENGTH_OF(symbols), count - done);
        drive_sync_symbols(drive, first + done, part, symbols);
        for (size_t i = 0; i < part; i++)
            levels[done + i] = drive->sync_levels[symbols[i]];
    }
}

struct play drive_play_at(const struct drive *drive, uint64_t time)
{
    const uint64_t overhead = drive->sync_frames + drive->rest;
    const struct burst burst = burst_at(&drive->bursts, time / drive->repeats, overhead);
    if (!drive_has_bursts(drive))
        return (struct play){burst, 0, COUNT_UNSET};
    const uint64_t first = (burst.first + burst.index * overhead) * drive->repeats;
    const uint64_t duration = burst.frames + overhead;
    return (struct play){burst, time - (time - first) % duration, duration};
}

uint64_t drive_duration(const struct drive *drive)
{
    if (drive->frames == COUNT_UNSET)
        return COUNT_UNSET;
    const struct burst last = burst_holding(&drive->bursts, drive->frames - 1);
    const uint64_t frames = drive_has_bursts(drive) ? last.first + last.frames : drive->frames;
    uint64_t duration;
    return __builtin_mul_overflow(last.index + 1, drive->sync_frames + drive->rest, &duration) ||
                   __builtin_add_overflow(duration, frames, &duration) ||
                   __builtin_mul_overflow(duration, drive->repeats, &duration)
               ? COUNT_UNSET
               : duration;
}

size_t drive_play(const struct drive *drive, struct task *task, uint64_t time, size_t frames,
                  struct block *block, float *samples)
{
    const struct play play = drive_play_at(drive, time);
    const uint64_t within = time - play.start, first = play.burst.first;
    const uint64_t end = drive_has_bursts(drive) ? drive->frames : task->length;
    const uint64_t length = min_count(play.burst.frames, end - min_count(first, end));
    block->count = 0;
    frames = min_count(frames, min_count(block->capacity, play.duration - within));
    if (within < drive->sync_frames) {
        frames = min_count(frames, drive->sync_frames - within);
        write_sync(drive, within * drive->nodes, frames * drive->nodes, samples);
    } else if (within - drive->sync_frames < length) {
        block->first = first + within - drive->sync_frames;
        block->count = frames = min_count(frames, length - (within - drive->sync_frames));
        task_fill(task, block->first, frames, block->inputs, block->targets, block->flags);
        drive_levels(drive, block->inputs, frames, samples);
    } else {
        for (size_t i = 0; i < frames * drive->nodes; i++)
            samples[i] = drive->offset;
    }
    hold_levels(drive, frames, samples);
    return frames;
}
