#include "drivers/feedback.h"

#include <glib.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/memory.h"
#include "core/random.h"
#include "drivers/drivers.h"

struct feedback {
    struct task task;
    struct task *teacher;
    struct random noise_stream;
    float noise;
    float low, high; /* an output outside these has run away */

    /* Slot n % slots holds the input of frame n, if `frames` there says n. */
    size_t slots;
    uint64_t *frames;
    float *inputs;
    bool running_free, ran_away, stood_in;
};

static void teach(const struct feedback *feedback, uint64_t frame, float *inputs)
{
    const size_t width = feedback->task.inputs;
    float noise[MAX_INPUTS];
    random_normal(feedback->noise_stream, frame * width, width, noise);
    for (size_t i = 0; i < width; i++)
        inputs[i] += feedback->noise * noise[i];
}

static void feedback_fill(struct task *task, uint64_t first, size_t count, float *inputs,
                          float *targets, uint8_t *flags)
{
    const struct feedback *feedback = CONTAINER_OF(task, struct feedback, task);
    const size_t width = task->inputs;
    task_fill(feedback->teacher, first, count, inputs, targets, flags);
    for (uint64_t frame = first; frame < first + count; frame++, inputs += width) {
        const size_t slot = frame % feedback->slots;
        if (feedback->frames[slot] == frame)
            memcpy(inputs, feedback->inputs + slot * width, width * sizeof *inputs);
        else
            teach(feedback, frame, inputs);
    }
}

static void feedback_free(struct task *task)
{
    struct feedback *feedback = CONTAINER_OF(task, struct feedback, task);
    task_free(feedback->teacher);
    free(feedback->frames);
    free(feedback->inputs);
    free(feedback);
}

/* Takes over `teacher`, whose horizon is the delay. */
static struct feedback *feedback_new(struct task *teacher, double noise, uint64_t seed)
{
    static const struct task_ops ops = {feedback_fill, feedback_free};
    const float range = teacher->input_max - teacher->input_min;
    struct feedback *feedback = NEW(struct feedback);
    *feedback = (struct feedback){
        .task = *teacher,
        .teacher = teacher,
        .noise_stream = random_stream(seed, "teacher noise"),
        .noise = (float)noise * range,
        .low = teacher->input_min - range,
        .high = teacher->input_max + range,
        .slots = teacher->horizon + MAX_BLOCK_FRAMES,
    };
    feedback->task.ops = &ops;
    feedback->frames = NEW_ARRAY(uint64_t, feedback->slots);
    feedback->inputs = NEW_ARRAY(float, (feedback->slots * teacher->inputs));
    for (size_t slot = 0; slot < feedback->slots; slot++)
        feedback->frames[slot] = COUNT_UNSET;
    return feedback;
}

static bool any_nan(const float *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (isnan(values[i]))
            return true;
    }
    return false;
}

/* False if the output had to be clamped. */
static bool keep(struct feedback *feedback, uint64_t frame, const float *output)
{
    const size_t width = feedback->task.inputs, slot = frame % feedback->slots;
    float *input = feedback->inputs + slot * width;
    bool within = true;
    for (size_t i = 0; i < width; i++) {
        input[i] = fminf(fmaxf(output[i], feedback->low), feedback->high);
        within = within && input[i] == output[i];
    }
    feedback->frames[slot] = frame;
    return within;
}

static bool run_free(struct feedback *feedback, uint64_t frame, const float *output,
                     const struct event_sink *events)
{
    const uint64_t driven = frame + feedback->task.horizon;
    if (any_nan(output, feedback->task.inputs)) {
        if (feedback->running_free && !feedback->stood_in)
            event_raise(events, EVENT_WARNING, "teacher_forced", driven,
                        "the readout gave no output, so the teacher drives the loop until it does");
        feedback->stood_in = true;
        return true;
    }
    if (!feedback->running_free || feedback->stood_in)
        event_raise(events, EVENT_INFO, "running_free", driven,
                    "the readout's output now drives the loop");
    feedback->running_free = true;
    feedback->stood_in = false;
    if (keep(feedback, driven, output))
        return true;
    if (!feedback->ran_away)
        event_raise(events, EVENT_ERROR, "ran_away", frame,
                    "the output has left the range from %g to %g; train again, with more "
                    "feedback.noise or a larger ridge",
                    feedback->low, feedback->high);
    feedback->ran_away = true;
    return false;
}

bool feedback_respond(struct feedback *feedback, const struct response *response,
                      const struct event_sink *events)
{
    if (response->learning) {
        feedback->running_free = feedback->ran_away = false;
        return true;
    }
    bool within = true;
    for (size_t row = 0; row < response->count; row++)
        within &= run_free(feedback, response->first + row,
                           response->outputs + row * response->columns, events);
    return within;
}

void feedback_take_over(struct feedback *feedback, const struct feedback *old)
{
    memcpy(feedback->frames, old->frames, old->slots * sizeof *old->frames);
    memcpy(feedback->inputs, old->inputs, old->slots * old->task.inputs * sizeof *old->inputs);
    feedback->running_free = old->running_free;
    feedback->ran_away = old->ran_away;
    feedback->stood_in = old->stood_in;
}

static bool check_readout(const struct config *config, struct error *error)
{
    const char *name = config->feedback.readout ?: config->readouts.names[0];
    size_t index = 0;
    while (index < config->readouts.count && !g_str_equal(name, config->readouts.names[index]))
        index++;
    if (index == config->readouts.count)
        return error_input(error, "feedback.readout: there is no \"%s\" under readouts", name);
    const struct readout_settings *readout = config_readout(config, index);
    if (config->feedback.input && (readout->lag_choice == LAG_AUTO || readout->lag != 0))
        return error_input(error,
                           "readouts.%s.lag: would change the length of the loop; remove "
                           "it, and set feedback.delay",
                           name);
    if (config->feedback.input && readout->targets.count)
        return error_input(error, "readouts.%s.targets: every input needs its output; remove it",
                           name);
    return true;
}

static bool check_source(const struct source *source, const struct config *config,
                         struct error *error)
{
    const struct source_traits traits = source_traits(config);
    if (!traits.takes_feedback)
        return error_input(error, "feedback: nothing can be fed back into a file or a stream; "
                                  "remove the section, or use a simulator or an instrument");
    if (config->feedback.channel && !traits.hardware)
        return error_input(error, "feedback.channel: only source.kind iio has a DAC");
    if (config->feedback.delay <= source->lookahead)
        return error_input(error,
                           "feedback.delay: the bench's latency is too long for %" PRIu64
                           "; it needs at least %zu frames",
                           config->feedback.delay, source->lookahead + 1);
    return true;
}

/* The configured task, predicting as far ahead as the loop is long. */
static struct task *teacher_open(const struct task *task, const struct config *config,
                                 struct error *error)
{
    const uint64_t delay = config->feedback.delay;
    if (!task || task->horizon == 0) {
        error_input(error, "feedback: only a prediction can be fed back as the input; choose a "
                           "task.kind such as sine, pattern or mackey_glass");
        return NULL;
    }
    if (task->horizon != delay && config_given(config, "task.horizon")) {
        error_input(error,
                    "task.horizon: %" PRIu64 " differs from feedback.delay, which is %" PRIu64
                    "; leave it out and the delay sets it",
                    task->horizon, delay);
        return NULL;
    }
    g_autofree char *horizon = g_strdup_printf("task.horizon=%" PRIu64, delay);
    struct config *derived = config_derive(config, (const char *[]){horizon, NULL}, error);
    struct task *teacher = derived ? task_open(derived, error) : NULL;
    config_unref(derived);
    return teacher;
}

bool source_close_loop(struct source *source, const struct config *config, struct error *error)
{
    if (!check_readout(config, error) || !check_source(source, config, error))
        return false;
    source->closed_loop = true;
    if (!config->feedback.input)
        return true;
    struct task *teacher = teacher_open(source->task, config, error);
    if (!teacher)
        return false;
    task_free(source->task);
    source->feedback = feedback_new(teacher, config->feedback.noise, config->seed);
    source->task = &source->feedback->task;
    return true;
}
