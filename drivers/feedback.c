#include "drivers/feedback.h"

#include <glib.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/memory.h"
#include "core/random.h"
#include "drivers/drivers.h"

#define SPREAD_FRAMES 10000 /* of the teacher, that give its standard deviation */

/* The measurement of the valid prediction time. */
struct starts {
    struct forecast ended;
    uint64_t first, next; /* frames of the present start that were valid; equal if there is none */
    uint64_t resume;      /* the teacher has the loop until this frame's output */
};

/* What is known of the frame that a slot holds. */
struct fed_frame {
    uint64_t driven; /* its input is an output, or the teacher's between two starts */
    bool taught;     /* the second */
    uint64_t filled; /* its targets are kept */
};

struct feedback {
    struct task task;
    struct task *teacher;
    struct random noise_stream;
    float noise;
    float low, high; /* an output outside these has run away */

    /* Frame n has slot n % slots, if that says n. */
    size_t slots;
    struct fed_frame *frames;
    float *inputs, *targets;
    bool running_free, ran_away, stood_in;

    uint64_t wanted_starts, teaching_frames;
    double tolerance; /* of the squared error, summed over the inputs */
    struct starts starts;
    struct forecast *report;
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
        const size_t at = frame % feedback->slots, row = frame - first;
        struct fed_frame *slot = &feedback->frames[at];
        slot->filled = flags[row] & FRAME_TARGET_KNOWN ? frame : COUNT_UNSET;
        memcpy(feedback->targets + at * width, targets + row * width, width * sizeof *targets);
        if (slot->driven == frame && !slot->taught)
            memcpy(inputs, feedback->inputs + at * width, width * sizeof *inputs);
        else
            teach(feedback, frame, inputs);
        if (slot->driven == frame && slot->taught) /* or the test would score the teacher's help */
            flags[row] &= ~FRAME_TARGET_KNOWN;
    }
}

static void feedback_free(struct task *task)
{
    struct feedback *feedback = CONTAINER_OF(task, struct feedback, task);
    task_free(feedback->teacher);
    free(feedback->frames);
    free(feedback->inputs);
    free(feedback->targets);
    free(feedback);
}

/* Summed over the inputs. */
static double variance_of(struct task *teacher)
{
    const size_t width = teacher->inputs, count = min_count(SPREAD_FRAMES, teacher->length);
    struct block *block = block_new(&(struct frame_shape){0, width, width}, count, 0);
    task_fill(teacher, 0, count, block->inputs, block->targets, block->flags);
    double squares = 0;
    for (size_t i = 0; i < width; i++) {
        double mean = 0;
        for (size_t row = 0; row < count; row++)
            mean += block->inputs[row * width + i] / (double)count;
        for (size_t row = 0; row < count; row++)
            squares += pow(block->inputs[row * width + i] - mean, 2);
    }
    block_free(block);
    return squares / (double)count;
}

/* Takes over `teacher`, whose horizon is the delay. */
static struct feedback *feedback_new(struct task *teacher, const struct config *config,
                                     struct forecast *report)
{
    static const struct task_ops ops = {feedback_fill, feedback_free};
    const float range = teacher->input_max - teacher->input_min;
    struct feedback *feedback = NEW(struct feedback);
    *feedback = (struct feedback){
        .task = *teacher,
        .teacher = teacher,
        .noise_stream = random_stream(config->seed, "teacher noise"),
        .noise = (float)config->feedback.noise * range,
        .low = teacher->input_min - range,
        .high = teacher->input_max + range,
        .slots = teacher->horizon + MAX_BLOCK_FRAMES,
        .wanted_starts = config->feedback.starts,
        .teaching_frames = config->feedback.teach + teacher->horizon,
        .tolerance = pow(config->feedback.tolerance, 2) * variance_of(teacher),
        .starts.ended.lyapunov = task_lyapunov(&config->task.settings),
        .report = report,
    };
    feedback->task.ops = &ops;
    feedback->frames = NEW_ARRAY(struct fed_frame, feedback->slots);
    feedback->targets = NEW_ARRAY(float, (feedback->slots * teacher->inputs));
    feedback->inputs = NEW_ARRAY(float, (feedback->slots * teacher->inputs));
    for (size_t slot = 0; slot < feedback->slots; slot++)
        feedback->frames[slot] = (struct fed_frame){.driven = COUNT_UNSET, .filled = COUNT_UNSET};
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
    feedback->frames[slot].driven = frame;
    feedback->frames[slot].taught = false;
    return within;
}

/* NAN if there is no output or no target. */
static double squared_error(const struct feedback *feedback, uint64_t frame, const float *output)
{
    const size_t width = feedback->task.inputs, slot = frame % feedback->slots;
    double sum = feedback->frames[slot].filled == frame ? 0 : NAN;
    for (size_t i = 0; i < width; i++)
        sum += pow(output[i] - feedback->targets[slot * width + i], 2);
    return sum;
}

/* A start ends at its first large error. A frame that is lost or cannot be judged ends it too, but
 * unfinished. True while the teacher is to bring the loop back for the next. */
static bool judge(struct feedback *feedback, uint64_t frame, const float *output)
{
    struct starts *starts = &feedback->starts;
    if (frame < starts->resume || starts->ended.starts >= feedback->wanted_starts)
        return frame < starts->resume;
    const bool begun = starts->next > starts->first;
    const double error =
        begun && frame != starts->next ? NAN : squared_error(feedback, frame, output);
    if (error <= feedback->tolerance) {
        starts->first = begun ? starts->first : frame;
        starts->next = frame + 1;
    } else if (begun || !isnan(error)) {
        forecast_add(&starts->ended, (double)(starts->next - starts->first), isnan(error));
        starts->first = starts->next;
        if (starts->ended.starts < feedback->wanted_starts)
            starts->resume = frame + feedback->teaching_frames;
    }
    return frame < starts->resume;
}

static void report_starts(const struct feedback *feedback)
{
    const struct starts *starts = &feedback->starts;
    *feedback->report = starts->ended;
    if (starts->next > starts->first)
        forecast_add(feedback->report, (double)(starts->next - starts->first), true);
}

static bool run_free(struct feedback *feedback, uint64_t frame, const float *output,
                     const struct event_sink *events)
{
    const uint64_t driven = frame + feedback->task.horizon;
    if (judge(feedback, frame, output)) {
        feedback->frames[driven % feedback->slots].driven = driven;
        feedback->frames[driven % feedback->slots].taught = true;
        return true;
    }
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
        feedback->starts = (struct starts){.ended.lyapunov = feedback->starts.ended.lyapunov};
    }
    bool within = true;
    for (size_t row = 0; !response->learning && row < response->count; row++)
        within &= run_free(feedback, response->first + row,
                           response->outputs + row * response->columns, events);
    report_starts(feedback);
    return within;
}

void feedback_take_over(struct feedback *feedback, const struct feedback *old)
{
    memcpy(feedback->frames, old->frames, old->slots * sizeof *old->frames);
    memcpy(feedback->inputs, old->inputs, old->slots * old->task.inputs * sizeof *old->inputs);
    memcpy(feedback->targets, old->targets, old->slots * old->task.inputs * sizeof *old->targets);
    const double lyapunov = feedback->starts.ended.lyapunov;
    feedback->starts = old->starts;
    feedback->starts.ended.lyapunov = lyapunov;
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
    source->feedback = feedback_new(teacher, config, &source->status.forecast);
    source->task = &source->feedback->task;
    return true;
}
