/* A capture: the configured channels, cut into stretches that have no hole. */
#pragma once

#include "core/framing/samples.h"
#include "drivers/iio/instrument.h"
#include "drivers/iio/loss.h"
#include "drivers/iio/plan.h"

#define TRACE_SAMPLES 8192

struct adc {
    struct device device;
    struct iio_stream *stream;

    /* Parts of one array, in this order. The last two may be NULL. */
    struct column *states, *inputs, *targets, *marker, *counter;
    size_t column_count;
    float *low_rails, *high_rails; /* of each state */

    float trace[2][TRACE_SAMPLES]; /* the first state and the marker, decoded */

    struct loss loss;
    struct scans unread;     /* of the latest transfer */
    struct scan_run stretch; /* what is left of the one that they begin with */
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
REALTIME struct scans adc_take(struct adc *adc, size_t limit, struct scan_run *stretch);

/* The first state of such scans as a trace, which is valid until the next call. */
REALTIME size_t adc_trace_limit(const struct adc *adc, size_t wanted);
REALTIME struct samples adc_trace(struct adc *adc, struct scans scans);
