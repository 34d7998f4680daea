/* Predicting a chaotic flow. No frame of one can be had without all those before it, so an endless
 * run is cut into long episodes, each from a random start: catching up after a gap then takes at
 * most one episode. An episode ends by fading into the lead-in of the next. That stretch does not
 * obey the equations, so its targets count as unknown. */
#include <math.h>
#include <stdlib.h>

#include "core/memory.h"
#include "core/tasks/kinds.h"

#define EPISODE_FRAMES (1 << 18)
#define MAX_PERIOD (1 << 22)
#define FADE_FRAMES 64
#define SEAM_FRAMES 256 /* the fade, and time for a reservoir to forget it */

struct chaos {
    struct task task;
    struct flow *flow;
    struct random starts;
    double scale;
    size_t episode_frames;
    uint64_t episode;
    size_t ready;  /* frames of it so far */
    float *frames; /* [episode_frames][inputs] */
};

/* Moves a frame `share` of the way to the flow's next outputs. */
static void mix_in_next(const struct chaos *chaos, size_t frame, double share)
{
    double outputs[MAX_FLOW_DIMENSIONS];
    chaos->flow->next(chaos->flow, outputs);
    float *values = chaos->frames + frame * chaos->task.inputs;
    for (size_t i = 0; i < chaos->task.inputs; i++)
        values[i] = (float)((1 - share) * values[i] + share * chaos->scale * outputs[i]);
}

/* Starts an episode's flow. Its lead-in replaces the last frames that we hold. */
static void lead_in(const struct chaos *chaos, uint64_t episode)
{
    const uint64_t start = chaos->task.period == COUNT_UNSET ? episode : 0;
    chaos->flow->restart(chaos->flow, random_fork(chaos->starts, start));
    for (size_t i = 0; i < SEAM_FRAMES; i++)
        mix_in_next(chaos, chaos->episode_frames - SEAM_FRAMES + i,
                    i < FADE_FRAMES ? (1 - cos(M_PI * (double)i / FADE_FRAMES)) / 2 : 1);
}

static void prepare(struct chaos *chaos, uint64_t episode, size_t frames)
{
    if (episode != chaos->episode) {
        lead_in(chaos, episode);
        chaos->episode = episode;
        chaos->ready = 0;
    }
    if (frames > chaos->episode_frames - SEAM_FRAMES)
        frames = chaos->episode_frames;
    while (chaos->ready < frames) {
        mix_in_next(chaos, chaos->ready++, 1);
        if (chaos->ready == chaos->episode_frames)
            lead_in(chaos, episode + 1);
    }
}

static void chaos_fill(struct task *task, uint64_t first, size_t count, float *inputs,
                       float *targets, uint8_t *flags)
{
    struct chaos *chaos = CONTAINER_OF(task, struct chaos, task);
    const size_t width = task->inputs, length = chaos->episode_frames;
    for (size_t row = 0; row < count; row++) {
        const size_t now = (first + row) % length, ahead = now + task->horizon;
        prepare(chaos, task->period == COUNT_UNSET ? (first + row) / length : 0, ahead + 1);
        const bool known = ahead < length - SEAM_FRAMES;
        for (size_t i = 0; i < width; i++) {
            inputs[row * width + i] = chaos->frames[now * width + i];
            targets[row * width + i] = known ? chaos->frames[ahead * width + i] : NAN;
        }
        flags[row] = known ? FRAME_TARGET_KNOWN : 0;
    }
}

static void chaos_free(struct task *task)
{
    struct chaos *chaos = CONTAINER_OF(task, struct chaos, task);
    free(chaos->flow);
    free(chaos->frames);
    free(chaos);
}

struct task *chaos_task_new(const struct task_settings *settings, struct flow *flow, uint64_t seed,
                            struct error *error)
{
    static const struct task_ops ops = {chaos_fill, chaos_free};
    const struct signal_settings *signal = &settings->signal;
    const size_t length = settings->period == COUNT_UNSET ? EPISODE_FRAMES : settings->period;
    const size_t shortest = 2 * (SEAM_FRAMES + signal->horizon);
    if (length < shortest || length > MAX_PERIOD) {
        error_input(error, "task.period: must be from %zu to %d frames for this task", shortest,
                    MAX_PERIOD);
        free(flow);
        return NULL;
    }
    struct chaos *chaos = NEW(struct chaos);
    *chaos = (struct chaos){
        .task = {&ops, flow->dimensions, flow->dimensions, .length = COUNT_UNSET,
                 .period = settings->period, .horizon = signal->horizon,
                 .input_min = (float)(signal->scale * flow->low),
                 .input_max = (float)(signal->scale * flow->high)},
        .flow = flow,
        .starts = random_stream(seed, "chaos"),
        .scale = signal->scale,
        .episode_frames = length,
        .episode = COUNT_UNSET,
        .frames = NEW_ARRAY(float, (length * flow->dimensions)),
    };
    prepare(chaos, 0, signal->horizon);
    return &chaos->task;
}
