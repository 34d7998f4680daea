#include "core/tasks/kinds.h"

struct probe_task {
    struct task task;
    struct probe_settings settings;
    struct random stream;
    uint64_t group; /* whose draws we hold */
    float draws[RANDOM_GROUP];
};

static float input_of(struct probe_task *probe, uint64_t frame, size_t input)
{
    const struct probe_settings *settings = &probe->settings;
    const uint64_t start = probe_streams_start(settings);
    uint64_t place = frame % settings->cycle;
    const uint64_t step = (place - start) % PROBE_STREAM_FRAMES;
    if (place >= start && step >= PROBE_STREAM_FRAMES - settings->ending)
        place = start + step;
    const uint64_t draw = place * settings->inputs + input;
    if (probe->group != draw / RANDOM_GROUP) {
        probe->group = draw / RANDOM_GROUP;
        random_uniform(probe->stream, probe->group * RANDOM_GROUP, RANDOM_GROUP, probe->draws);
    }
    const double share = (probe->draws[draw % RANDOM_GROUP] + 1.0) / 2;
    return (float)(settings->min + share * (settings->max - settings->min));
}

/* A task must have a target, so that its run can be watched and recorded: it is the first input. */
static void probe_fill(struct task *task, uint64_t first, size_t count, float *inputs,
                       float *targets, uint8_t *flags)
{
    struct probe_task *probe = CONTAINER_OF(task, struct probe_task, task);
    for (size_t row = 0; row < count; row++, inputs += task->inputs) {
        for (size_t i = 0; i < task->inputs; i++)
            inputs[i] = input_of(probe, first + row, i);
        targets[row] = inputs[0];
        flags[row] = FRAME_TARGET_KNOWN;
    }
}

struct task *probe_task_new(const struct task_settings *settings, uint64_t seed,
                            struct error *error)
{
    static const struct task_ops ops = {probe_fill};
    const struct probe_settings *own = &settings->probe;
    if (settings->period != COUNT_UNSET && settings->period != own->cycle) {
        error_input(error, "task.period: a probe repeats after task.cycle; give only that");
        return NULL;
    }
    struct probe_task *probe = NEW_OWNER(struct probe_task);
    *probe = (struct probe_task){
        .task = {&ops, own->inputs, 1, .target_kind = TARGETS_ESTIMATED, .length = COUNT_UNSET,
                 .period = own->cycle, .input_min = (float)own->min, .input_max = (float)own->max},
        .settings = *own,
        .stream = random_stream(seed, "probe"),
        .group = COUNT_UNSET,
    };
    return &probe->task;
}
