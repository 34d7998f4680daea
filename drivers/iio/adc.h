/* A capture: the configured channels, cut into stretches that have no hole. */
#pragma once

#include "drivers/iio/instrument.h"
#include "drivers/iio/loss.h"
#include "drivers/iio/plan.h"

struct adc {
    struct device device;
    struct iio_stream *stream;

    /* Parts of one array, in this order. The last two may be NULL. */
    struct column *states, *inputs, *targets, *marker, *counter;
    size_t column_count;
    struct volt_range *rails; /* of each state */

    struct loss loss;
    struct scans unread;    /* of the latest transfer */
    struct stretch stretch; /* what is left of the one that they begin with */
    int64_t arrived_ns;
};

/* Finds the channels and their scales. Call it again when a scale may have changed. */
bool adc_find_columns(struct adc *adc, const struct iio_config *iio, struct error *error);
bool adc_start(struct adc *adc, const struct iio_config *iio, struct iio_plan *plan,
               struct error *error);
void adc_close(struct adc *adc);

/* Waits for the next transfer. Call it when adc->unread is empty. */
REALTIME bool adc_refill(struct adc *adc, struct error *error);
/* At most `limit` of the unread scans; *stretch says what was lost before them. */
REALTIME struct scans adc_take(struct adc *adc, size_t limit, struct stretch *stretch);
