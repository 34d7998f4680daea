#include "drivers/iio/plan.h"

#include <glib.h>
#include <inttypes.h>
#include <math.h>

#include "core/framing/samples.h"
#include "drivers/iio/adalm2000.h"
#include "drivers/layer.h"

#define BLOCK_SECONDS 0.01
#define LONGEST_AUTO_BLOCK (1 << 18)
#define MOST_AUTO_BUFFERS 4096
#define LOOP_DAC_BUFFERS 64
#define LONGEST_BLOCK_SECONDS 2.0

/* A mainline kernel splits a DMA queue in two, and moves a half only when it is full. Analog
 * Devices' kernels keep the blocks, but silently cap them at 64, of 16 MiB. Nothing tells us which
 * we have, so we ask for two blocks, which both keep as they are. */
#define DMA_BUFFERS 2
#define MOST_DMA_BYTES (16 << 20)
/* An output waits for a block of the ADC and then for one of the DAC. With a third of the delay
 * each, both can bear a stall of as much again. */
#define DMA_SHARE_OF_DELAY (1.0 / 3)

static bool check_trace(const struct iio_config *iio, struct error *error)
{
    if (iio->states.count > MAX_TRACE_CHANNELS)
        return error_input(error,
                           "source.states: with a drive section, name the one channel that "
                           "holds the trace, or one for each of up to %d detectors",
                           MAX_TRACE_CHANNELS);
    if (isnan(iio->rate))
        return error_input(error, "source.rate: the framer needs the ADC's samples a second");
    if (iio->input.count || iio->target.count)
        return error_input(error,
                           "source.%s: the framer takes this from the task; remove it, or "
                           "the drive section",
                           iio->input.count ? "input" : "target");
    return true;
}

static bool check_parallel(const struct config *config, struct error *error)
{
    const struct iio_config *iio = &config->source.iio;
    if (iio->marker)
        return error_input(error, "source.marker: is for a trace; add a drive section, or align "
                                  "parallel channels by source.input");
    if (iio->target.count)
        return !config->task.given ||
               error_input(error, "source.target: the task has targets too; remove one of them");
    if (iio->input.count > 1)
        return error_input(error, "source.input: name only the channel of the task's first input");
    if (iio->dac.channels.count && !iio->input.count && !iio->dac.lockstep)
        return error_input(error, "source.input: the DAC and the ADC start at different times, so "
                                  "name an ADC channel that is wired to the DAC (or set "
                                  "source.dac.lockstep, if the DAC clocks the ADC)");
    return true;
}

static bool check_dac(const struct config *config, struct error *error)
{
    const struct dac_config *dac = &config->source.iio.dac;
    const struct feedback_config *feedback = &config->feedback;
    if (feedback->given && !dac->given)
        return error_input(error, "feedback: needs a DAC; add the section source.dac");
    if (dac->given && !dac->channels.count && (!feedback->given || feedback->input))
        return error_input(error, "source.dac.channels: name the channel that plays the drive");
    if (dac->channels.count && config->source.iio.target.count)
        return error_input(error, "source.target: the DAC plays a task, which has its own targets; "
                                  "remove this or source.dac.channels");
    if (feedback->channel && dac->channels.count &&
        g_strv_contains(dac->channels.values, feedback->channel))
        return error_input(error, "feedback.channel: %s plays the drive; choose another",
                           feedback->channel);
    return true;
}

static bool check_layer(const struct config *config, struct error *error)
{
    const struct iio_config *iio = &config->source.iio;
    const bool wanted = layer_is_wanted(config);
    if (!wanted && !iio->output && !iio->dac.weights)
        return true;
    if (!iio->output)
        return error_input(error,
                           "source.output: name the ADC's channel that holds the layer's output");
    if (!iio->dac.weights)
        return error_input(
            error, "source.dac.weights: name the DAC's channel that plays the layer's weights");
    if (!config->drive.given || iio->states.count > 1 || config->feedback.given)
        return error_input(error, "source.dac.weights: they are played node by node, which needs a "
                                  "drive section, one channel of source.states, and no feedback");
    if (g_strv_contains(iio->dac.channels.values, iio->dac.weights))
        return error_input(error, "source.dac.weights: %s plays the drive; choose another",
                           iio->dac.weights);
    return !g_str_equal(iio->output, iio->states.values[0]) ||
           error_input(error, "source.output: %s holds the states; choose another", iio->output);
}

bool iio_plan_check(const struct config *config, struct error *error)
{
    const struct iio_config *iio = &config->source.iio;
    if (!uri_check(iio->uri, error)) {
        error_prefix(error, "source.uri: ");
        return false;
    }
    return (config->drive.given ? check_trace(iio, error) : check_parallel(config, error)) &&
           check_dac(config, error) && check_layer(config, error) &&
           (!iio->dac.given || adalm2000_check_attributes(iio->attributes, error));
}

static size_t choose_adc_block(const struct iio_plan *plan, const struct config *config,
                               uint64_t delay)
{
    const struct iio_config *iio = &config->source.iio;
    if (iio->block != COUNT_UNSET)
        return iio->block;
    const double longest = fmin(LONGEST_AUTO_BLOCK, MAX_IIO_BLOCK / (double)iio->states.count);
    double scans = fmin(plan->adc_rate * BLOCK_SECONDS, longest);
    if (config->feedback.given) {
        const double frames = (double)max_count(delay / 4, 1);
        scans = fmin(scans, frames * plan->adc_rate / plan->frame_rate);
    }
    return (size_t)ceil(scans);
}

static double adc_seconds(const struct iio_plan *plan)
{
    return (double)plan->adc.block / plan->adc_rate;
}

/* How long the DAC's frames may wait for their block to fill. */
static double dac_seconds(const struct iio_plan *plan)
{
    return plan->dac.multiple ? (double)plan->dac.block / plan->dac_rate : 0;
}

static void plan_queues(struct iio_plan *plan, const struct config *config, uint64_t delay)
{
    const struct iio_config *iio = &config->source.iio;
    const double block_seconds = adc_seconds(plan);
    size_t frames = (size_t)ceil(block_seconds * plan->frame_rate - 1e-6) ?: 1;
    plan->adc.buffers = plan->dac.buffers = iio->kernel_buffers;
    plan->lead = frames * plan->dac.buffers;
    if (config->feedback.given) {
        plan->lead = frames = delay;
        plan->dac.buffers = LOOP_DAC_BUFFERS;
        if (!config_given(config, "source.kernel_buffers")) /* as long a queue, of shorter blocks */
            plan->adc.buffers =
                (size_t)CLAMP((double)iio->kernel_buffers * BLOCK_SECONDS / block_seconds,
                              iio->kernel_buffers, MOST_AUTO_BUFFERS);
    }
    plan->dac.block = frames * plan->dac_per_frame;
    if (iio->dac.lockstep) /* all that is in flight must fit in the ADC's queue */
        plan->adc.buffers = max_count(
            plan->adc.buffers, 2 + (size_t)((double)plan->lead / plan->frame_rate / block_seconds));
}

/* Two blocks of about `scans`, each of whole frames. The ADALM2000 wants more than 16 scans. */
static void halve(struct iio_queue *queue, double scans, size_t per_frame)
{
    size_t unit = per_frame;
    while (unit % queue->multiple != 0)
        unit += per_frame;
    queue->block = max_count(unit * (size_t)llround(scans / (double)unit), round_up(17, unit));
    queue->buffers = DMA_BUFFERS;
}

static void plan_dma(struct iio_plan *plan, const struct config *config)
{
    const double most_scans = 0.9 * MOST_DMA_BYTES / (double)plan->scan_bytes; /* before rounding */
    const double longest =
        fmin(most_scans / fmax(plan->adc_rate, plan->dac_rate), LONGEST_BLOCK_SECONDS);
    const double half = fmin(
        longest, config->feedback.given ? DMA_SHARE_OF_DELAY * (double)plan->lead / plan->frame_rate
                                        : adc_seconds(plan) * (double)plan->adc.buffers / 2);
    if (plan->adc.multiple)
        halve(&plan->adc, half * plan->adc_rate, 1);
    if (plan->dac.multiple)
        halve(&plan->dac, half * plan->dac_rate, plan->dac_per_frame);
    if (plan->dac.multiple && !config->feedback.given)
        plan->lead = DMA_BUFFERS * plan->dac.block / plan->dac_per_frame;
}

static void plan_transfers(struct iio_plan *plan, const struct config *config, uint64_t delay)
{
    plan->adc.block = choose_adc_block(plan, config, delay);
    plan_queues(plan, config, delay);
    plan_dma(plan, config);
}

/* An output waits for its blocks to fill and to travel, and must be back before the DAC needs it.
 */
static bool meets_delay(const struct iio_plan *plan, const struct config *config, uint64_t delay)
{
    const struct dac_config *dac = &config->source.iio.dac;
    const double seconds = (double)delay / plan->frame_rate * (1 + 1e-9);
    const double blocks = adc_seconds(plan) + fmax(adc_seconds(plan), dac_seconds(plan));
    const double filling =
        plan->dac.multiple ? adc_seconds(plan) + dac_seconds(plan) : adc_seconds(plan);
    return seconds >=
           (dac->channels.count && !dac->lockstep ? blocks + 2 * plan->round_trip : filling);
}

static bool refuse_delay(struct iio_plan plan, const struct config *config, struct error *error)
{
    const uint64_t asked = config->feedback.delay;
    const double block = fmax(adc_seconds(&plan), dac_seconds(&plan));
    for (uint64_t delay = asked + 1; delay <= MAX_FEEDBACK_DELAY; delay++) {
        plan_transfers(&plan, config, delay);
        if (meets_delay(&plan, config, delay))
            return error_input(
                error,
                "feedback.delay: the bench cannot answer in %" PRIu64
                " frames (%.3g ms), as a block takes %.3g ms and the link %.3g ms; give at "
                "least %" PRIu64 ", or lower source.block or the rate",
                asked, 1e3 * (double)asked / plan.frame_rate, 1e3 * block, 1e3 * plan.round_trip,
                delay);
    }
    return error_input(error,
                       "feedback.delay: no delay is long enough for blocks of %.3g ms and a link "
                       "of %.3g ms; lower source.block or the rate",
                       1e3 * block, 1e3 * plan.round_trip);
}

bool iio_plan_make(struct iio_plan *plan, const struct config *config, struct error *error)
{
    const struct iio_config *iio = &config->source.iio;
    const struct drive_settings *drive = config->drive.given ? &config->drive.settings : NULL;
    plan->dac_rate = drive ? drive->rate : plan->adc_rate;
    plan->dac_per_frame = drive ? drive->nodes * drive->samples_per_node : 1;
    plan->frame_rate = plan->dac_rate / (double)plan->dac_per_frame;
    if (iio->block != COUNT_UNSET && (double)iio->block > LONGEST_BLOCK_SECONDS * plan->adc_rate)
        return error_input(error, "source.block: would take over 2 s to fill; give at most %.0f",
                           LONGEST_BLOCK_SECONDS * plan->adc_rate);
    if (iio->dac.lockstep && (plan->adc.multiple || plan->dac.multiple))
        return error_input(
            error, "source.dac.lockstep: DMA moves whole blocks, and may lose samples between them "
                   "unseen; remove it, and align by source.input or a drive section");
    const uint64_t delay = config->feedback.delay;
    plan_transfers(plan, config, delay);
    plan->timeout =
        iio->timeout + fmax(fmax(adc_seconds(plan), dac_seconds(plan)), 1 / plan->frame_rate);
    return !config->feedback.given || meets_delay(plan, config, delay) ||
           refuse_delay(*plan, config, error);
}
