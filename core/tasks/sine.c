/* Predicting sin(2 pi n / cycle). */
#include <inttypes.h>
#include <math.h>

#include "core/tasks/kinds.h"

struct sine {
    struct task task;
    double cycle;
};

static float sine_at(const struct sine *sine, uint64_t frame)
{
    /* fmod() is exact, so the phase stays true however long the run. */
    const double phase = fmod((double)frame_shifted(frame, 0, sine->task.period), sine->cycle);
    return sine->task.input_max * (float)sin(2 * M_PI * phase / sine->cycle);
}

static void sine_fill(struct task *task, uint64_t first, size_t count, float *inputs,
                      float *targets, uint8_t *flags)
{
    const struct sine *sine = CONTAINER_OF(task, struct sine, task);
    for (size_t row = 0; row < count; row++) {
        inputs[row] =
            row < task->horizon ? sine_at(sine, first + row) : targets[row - task->horizon];
        targets[row] = sine_at(sine, first + row + task->horizon);
        flags[row] = FRAME_TARGET_KNOWN;
    }
}

struct task *sine_task_new(const struct task_settings *settings, struct error *error)
{
    static const struct task_ops ops = {sine_fill};
    const struct signal_settings *signal = &settings->signal;
    const double period = (double)settings->period;
    if (settings->period != COUNT_UNSET &&
        fabs(remainder(period, signal->cycle)) > 1e-6 * signal->cycle) {
        error_input(error,
                    "task.period: %" PRIu64 " frames are not a whole number of cycles; a "
                    "task.cycle of %.15g would fit",
                    settings->period, period / fmax(1, floor(period / signal->cycle)));
        return NULL;
    }
    struct sine *sine = NEW_OWNER(struct sine);
    *sine = (struct sine){
        .task = {&ops, 1, 1, .length = COUNT_UNSET, .period = settings->period,
                 .horizon = signal->horizon, .input_min = (float)-signal->scale,
                 .input_max = (float)signal->scale},
        .cycle = signal->cycle,
    };
    return &sine->task;
}
