/* A capture: the configured channels, cut into stretches that have no hole. */
#pragma once

#include "core/framing/samples.h"
#include "drivers/iio/instrument.h"
#include "drivers/iio/loss.h"
#include "drivers/iio/plan.h"

#define TRACE_SAMPLES 8192

struct iio_adc {
    struct device device;
    struct iio_stream *stream;

    /* Parts of one array, in this order. The last three may be NULL. */
    struct column *states, *inputs, *targets, *marker, *output, *counter;
    struct column *staged; /* the same, with the scales as last read */
    size_t column_count;
    float *low_rails, *high_rails; /* of each state */

    float trace[MAX_TRACE_CHANNELS + 1][TRACE_SAMPLES]; /* the states, any output, and the marker */

    struct loss loss;
    struct scans unread;     /* of the latest transfer */
    struct scan_run stretch; /* what is left of the one that they begin with */
    int64_t arrived_ns;
};

/* Finds the channels and stages their scales. While it captures, another thread may call it. */
bool adc_find_columns(struct iio_adc *adc, const struct iio_config *iio, struct error *error);
REALTIME void adc_adopt_scales(struct iio_adc *adc);
bool adc_start(struct iio_adc *adc, const struct iio_config *iio, struct iio_plan *plan,
               struct error *error);
void adc_close(struct iio_adc *adc);

/* Waits for the next transfer. Call it when adc->unread is empty. */
REALTIME bool adc_refill(struct iio_adc *adc, struct error *error);
/* At most `limit` of the unread scans; *stretch says what was lost before them. */
REALTIME struct scans adc_take(struct iio_adc *adc, size_t limit, struct scan_run *stretch);

/* The states of such scans as traces, which are valid until the next call. */
REALTIME size_t adc_trace_limit(const struct iio_adc *adc, size_t wanted);
REALTIME struct samples adc_trace(struct iio_adc *adc, struct scans scans);
