/* What follows from the configuration: whether it can work, and the sizes of the transfers. */
#pragma once

#include "config/config.h"
#include "drivers/iio/instrument.h"

struct iio_plan {
    /* From the instrument, as is each queue's `multiple`. */
    double adc_rate, round_trip;
    size_t scan_bytes; /* at most, in either converter */

    struct iio_queue adc, dac;
    double dac_rate, frame_rate;
    size_t dac_per_frame; /* scans */
    size_t lead;          /* frames that the DAC is kept ahead */
    double timeout;       /* of one transfer */
};

/* All that can be judged without the instrument. */
bool iio_plan_check(const struct config *config, struct error *error);
/* Works out the rest from what the instrument has said. */
bool iio_plan_make(struct iio_plan *plan, const struct config *config, struct error *error);

/* Whether the DAC is written in step with the ADC by the thread that reads, or has its own. */
static inline bool dac_follows_adc(const struct config *config)
{
    const struct dac_config *dac = &config->source.iio.dac;
    return dac->given && (dac->lockstep || config->feedback.given);
}
