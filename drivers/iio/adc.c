#include "drivers/iio/adc.h"

#include <glib.h>

#include "drivers/os/clock.h"

#define TIMESTAMP "timestamp"

static const char *counter_name(const struct adc *adc, const struct iio_config *iio)
{
    if (!g_str_equal(iio->counter, "auto"))
        return g_str_equal(iio->counter, "none") ? NULL : iio->counter;
    /* In lockstep the ADC waits for the DAC, so a pause in the stamps is no loss. */
    return !iio->dac.lockstep && device_has_channel(adc->device, TIMESTAMP) ? TIMESTAMP : NULL;
}

static void make_columns(struct adc *adc, const struct iio_config *iio, bool counted)
{
    const size_t values = iio->states.count + iio->input.count + iio->target.count;
    adc->column_count = values + !!iio->marker + counted;
    adc->states = g_new0(struct column, adc->column_count);
    adc->inputs = adc->states + iio->states.count;
    adc->targets = adc->inputs + iio->input.count;
    adc->marker = iio->marker ? adc->states + values : NULL;
    adc->counter = counted ? adc->states + adc->column_count - 1 : NULL;
    adc->low_rails = g_new0(float, iio->states.count);
    adc->high_rails = g_new0(float, iio->states.count);
}

static bool find(const struct adc *adc, const char *key, struct texts names, struct column *columns,
                 struct error *error)
{
    for (size_t i = 0; i < names.count; i++) {
        if (!device_find_column(adc->device, names.values[i], &columns[i], error)) {
            error_prefix(error, "source.%s: ", key);
            return false;
        }
    }
    return true;
}

bool adc_find_columns(struct adc *adc, const struct iio_config *iio, struct error *error)
{
    const char *counter = counter_name(adc, iio);
    if (!adc->states)
        make_columns(adc, iio, counter);
    if (!find(adc, "states", iio->states, adc->states, error) ||
        !find(adc, "input", iio->input, adc->inputs, error) ||
        !find(adc, "target", iio->target, adc->targets, error) ||
        !find(adc, "marker", (struct texts){!!iio->marker, &iio->marker}, adc->marker, error) ||
        !find(adc, "counter", (struct texts){!!counter, &counter}, adc->counter, error))
        return false;
    for (size_t i = 0; i < iio->states.count; i++) {
        const struct volt_range rails = column_rails(&adc->states[i]);
        adc->low_rails[i] = rails.low;
        adc->high_rails[i] = rails.high;
    }
    return true;
}

static enum loss_witness choose_witness(const struct adc *adc, const struct iio_config *iio)
{
    if (!adc->counter)
        return iio->dac.lockstep ? WITNESS_NONE : WITNESS_CLOCK;
    return g_str_equal(adc->counter->channel, TIMESTAMP) ? WITNESS_TIMESTAMP : WITNESS_COUNTER;
}

bool adc_start(struct adc *adc, const struct iio_config *iio, struct iio_plan *plan,
               struct error *error)
{
    const enum loss_witness witness = choose_witness(adc, iio);
    /* A step of the wall clock would look like a loss. Old kernels offer no choice. */
    if (witness == WITNESS_TIMESTAMP)
        attribute_write(adc->device, NULL, "current_timestamp_clock", "monotonic");
    adc->stream = iio_stream_open(adc->device, adc->states, adc->column_count, &plan->adc_block,
                                  plan->adc_buffers, error);
    if (!adc->stream) {
        error_prefix(error, "source.device: ");
        return false;
    }
    adc->loss = (struct loss){witness, adc->counter, plan->adc_rate, plan->adc_block,
                              plan->adc_block * plan->adc_buffers};
    return true;
}

void adc_close(struct adc *adc)
{
    iio_stream_close(adc->stream);
    g_free(adc->states);
    g_free(adc->low_rails);
    g_free(adc->high_rails);
}

bool adc_refill(struct adc *adc, struct error *error)
{
    if (!iio_stream_refill(adc->stream, &adc->unread, error))
        return false;
    adc->arrived_ns = monotonic_ns();
    loss_arrived(&adc->loss, adc->unread.count, (double)adc->arrived_ns * 1e-9);
    return true;
}

struct scans adc_take(struct adc *adc, size_t limit, struct scan_run *stretch)
{
    if (adc->stretch.count == 0 && adc->unread.count > 0)
        adc->stretch = loss_judge(&adc->loss, adc->unread);
    *stretch = adc->stretch;
    stretch->count = min_count(stretch->count, limit);
    adc->stretch =
        (struct scan_run){adc->stretch.count - stretch->count, .doubtful = stretch->doubtful};

    const struct scans taken = {adc->unread.data, adc->unread.step, stretch->count};
    adc->unread.data += taken.count * taken.step;
    adc->unread.count -= taken.count;
    return taken;
}

static bool trace_is_plain(const struct adc *adc)
{
    return !adc->marker && column_is_plain(adc->states, adc->unread.step);
}

size_t adc_trace_limit(const struct adc *adc, size_t wanted)
{
    return trace_is_plain(adc) ? wanted : min_count(wanted, TRACE_SAMPLES);
}

struct samples adc_trace(struct adc *adc, struct scans scans)
{
    const struct column *column = adc->states;
    if (trace_is_plain(adc))
        return (struct samples){SAMPLE_INT16,  scans.count,    scans.data, NULL,
                                column->scale, column->offset, INT16_MIN,  INT16_MAX};
    column_decode(column, scans, adc->trace[0], 1);
    if (adc->marker)
        column_decode(adc->marker, scans, adc->trace[1], 1);
    return (struct samples){SAMPLE_FLOAT32,
                            scans.count,
                            adc->trace[0],
                            adc->marker ? adc->trace[1] : NULL,
                            1,
                            0,
                            adc->low_rails[0],
                            adc->high_rails[0]};
}
