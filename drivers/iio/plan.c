#include "drivers/iio/plan.h"

#include <glib.h>
#include <inttypes.h>
#include <math.h>

#include "drivers/iio/instrument.h"

#define BLOCK_SECONDS 0.01
#define LONGEST_AUTO_BLOCK (1 << 18)
#define MOST_AUTO_BUFFERS 4096
#define MOST_DMA_BUFFERS 64

static bool check_trace(const struct iio_config *iio, struct error *error)
{
    if (iio->states.count != 1)
        return error_input(error, "source.states: with a drive section, name the one channel that "
                                  "holds the trace");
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

bool iio_plan_check(const struct config *config, struct error *error)
{
    const struct iio_config *iio = &config->source.iio;
    if (!uri_check(iio->uri, error)) {
        error_prefix(error, "source.uri: ");
        return false;
    }
    return (config->drive.given ? check_trace(iio, error) : check_parallel(config, error)) &&
           check_dac(config, error);
}

static size_t choose_adc_block(const struct iio_plan *plan, const struct config *config)
{
    const struct iio_config *iio = &config->source.iio;
    if (iio->block != COUNT_UNSET)
        return iio->block;
    const double longest = fmin(LONGEST_AUTO_BLOCK, MAX_IIO_BLOCK / (double)iio->states.count);
    double scans = fmin(plan->adc_rate * BLOCK_SECONDS, longest);
    if (config->feedback.given) {
        const double frames = (double)max_count(config->feedback.delay / 4, 1);
        scans = fmin(scans, frames * plan->adc_rate / plan->frame_rate);
    }
    return (size_t)ceil(scans);
}

/* An output waits for its block to fill and to travel, and must be back before the DAC needs it. */
static bool check_delay(const struct iio_plan *plan, const struct config *config, double round_trip,
                        struct error *error)
{
    const struct dac_config *dac = &config->source.iio.dac;
    const double block = (double)plan->adc_block / plan->adc_rate;
    const bool in_time = dac->channels.count && !dac->lockstep;
    const double needed =
        ceil((in_time ? 2 * (block + round_trip) : block) * plan->frame_rate - 1e-6);
    if ((double)config->feedback.delay >= needed)
        return true;
    return error_input(error,
                       "feedback.delay: the bench cannot answer within %" PRIu64
                       " frames (%.3g ms), as a block takes %.3g ms and the link %.3g ms; give at "
                       "least %.0f, or lower source.block or the rate",
                       config->feedback.delay,
                       1e3 * (double)config->feedback.delay / plan->frame_rate, 1e3 * block,
                       1e3 * round_trip, needed);
}

static void plan_queues(struct iio_plan *plan, const struct config *config)
{
    const struct iio_config *iio = &config->source.iio;
    const double block_seconds = (double)plan->adc_block / plan->adc_rate;
    plan->adc_buffers = plan->dac_buffers = iio->kernel_buffers;
    plan->dac_block = (size_t)ceil(block_seconds * plan->frame_rate - 1e-6) ?: 1;
    plan->lead = plan->dac_block * plan->dac_buffers;
    if (config->feedback.given) {
        plan->lead = plan->dac_block = config->feedback.delay;
        plan->dac_buffers = MOST_DMA_BUFFERS;
        if (!config_given(config, "source.kernel_buffers")) /* as long a queue, of shorter blocks */
            plan->adc_buffers =
                (size_t)CLAMP((double)iio->kernel_buffers * BLOCK_SECONDS / block_seconds,
                              iio->kernel_buffers, MOST_AUTO_BUFFERS);
    }
    if (iio->dac.lockstep) /* all that is in flight must fit in the ADC's queue */
        plan->adc_buffers = max_count(
            plan->adc_buffers, 2 + (size_t)((double)plan->lead / plan->frame_rate / block_seconds));
    plan->timeout = iio->timeout + fmax(block_seconds, 1 / plan->frame_rate);
}

bool iio_plan_make(struct iio_plan *plan, const struct config *config, double adc_rate,
                   double round_trip, struct error *error)
{
    const struct drive_settings *drive = config->drive.given ? &config->drive.settings : NULL;
    *plan = (struct iio_plan){
        .adc_rate = adc_rate,
        .dac_rate = drive ? drive->rate : adc_rate,
        .dac_per_frame = drive ? drive->nodes * drive->samples_per_node : 1,
    };
    plan->frame_rate = plan->dac_rate / (double)plan->dac_per_frame;
    plan->adc_block = choose_adc_block(plan, config);
    if ((double)plan->adc_block > 2 * adc_rate)
        return error_input(error, "source.block: would take over 2 s to fill; give at most %.0f",
                           2 * adc_rate);
    plan_queues(plan, config);
    return !config->feedback.given || check_delay(plan, config, round_trip, error);
}
