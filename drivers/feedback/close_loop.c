/* Judges whether a source can run the loop that the configuration asks for. */
#include <glib.h>
#include <inttypes.h>

#include "drivers/drivers.h"
#include "drivers/feedback/feedback.h"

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
    source->task = feedback_task(source->feedback);
    return true;
}
