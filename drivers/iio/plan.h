/* What follows from the configuration: whether it can work, and the sizes of the transfers. */
#pragma once

#include "config/config.h"

struct iio_plan {
    double adc_rate, dac_rate, frame_rate;
    size_t adc_block, adc_buffers; /* in scans, and in blocks */
    size_t dac_block, dac_buffers; /* in frames, and in blocks */
    size_t dac_per_frame;          /* scans */
    size_t lead;                   /* frames that the DAC is kept ahead */
    double timeout;                /* of one transfer */
};

/* All that can be judged without the instrument. */
bool iio_plan_check(const struct config *config, struct error *error);
/* `round_trip` is the time that the instrument takes to answer. */
bool iio_plan_make(struct iio_plan *plan, const struct config *config, double adc_rate,
                   double round_trip, struct error *error);

/* Whether the DAC is written in step with the ADC by the thread that reads, or has its own. */
static inline bool dac_follows_adc(const struct config *config)
{
    const struct dac_config *dac = &config->source.iio.dac;
    return dac->given && (dac->lockstep || config->feedback.given);
}
