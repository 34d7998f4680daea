#include "drivers/iio/adc.h"

#include <glib.h>
#include <math.h>

#include "drivers/iio/volts.h"
#include "drivers/os/clock.h"

#define TIMESTAMP "timestamp"

static const char *counter_name(const struct iio_adc *adc, const struct iio_config *iio)
{
    if (!g_str_equal(iio->counter, "auto"))
        return g_str_equal(iio->counter, "none") ? NULL : iio->counter;
    /* In lockstep the ADC waits for the DAC, so a pause in the stamps is no loss. */
    return !iio->dac.lockstep && device_has_channel(adc->device, TIMESTAMP) ? TIMESTAMP : NULL;
}

static void make_columns(struct iio_adc *adc, const struct iio_config *iio, bool counted)
{
    const size_t values = iio->states.count + iio->input.count + iio->target.count;
    adc->column_count = values + !!iio->marker + !!iio->output + counted;
    adc->states = g_new0(struct column, adc->column_count);
    adc->staged = g_new0(struct column, adc->column_count);
    adc->inputs = adc->states + iio->states.count;
    adc->targets = adc->inputs + iio->input.count;
    adc->marker = iio->marker ? adc->states + values : NULL;
    adc->output = iio->output ? adc->states + values + !!iio->marker : NULL;
    adc->counter = counted ? adc->states + adc->column_count - 1 : NULL;
    adc->low_rails = g_new0(float, iio->states.count);
    adc->high_rails = g_new0(float, iio->states.count);
}

bool adc_find_columns(struct iio_adc *adc, const struct iio_config *iio, struct error *error)
{
    const char *counter = counter_name(adc, iio);
    const char *const keys[] = {"states", "input", "target", "marker", "output", "counter"};
    const struct texts names[] = {iio->states,
                                  iio->input,
                                  iio->target,
                                  {!!iio->marker, &iio->marker},
                                  {!!iio->output, &iio->output},
                                  {!!counter, &counter}};
    if (!adc->states)
        make_columns(adc, iio, counter);
    struct column *column = adc->staged;
    for (size_t key = 0; key < LENGTH_OF(keys); key++) {
        for (size_t i = 0; i < names[key].count; i++, column++) {
            if (!device_find_column(adc->device, names[key].values[i], column, error) ||
                !column_read_scale(adc->device, column, iio->scale, error)) {
                error_prefix(error, "source.%s: ", keys[key]);
                return false;
            }
        }
    }
    return true;
}

void adc_adopt_scales(struct iio_adc *adc)
{
    memcpy(adc->states, adc->staged, adc->column_count * sizeof *adc->states);
    for (size_t i = 0; adc->states + i < adc->inputs; i++) {
        const struct volt_range rails = column_rails(&adc->states[i]);
        adc->low_rails[i] = rails.low;
        adc->high_rails[i] = rails.high;
    }
}

static enum loss_evidence choose_evidence(const struct iio_adc *adc, const struct iio_config *iio)
{
    if (!adc->counter)
        return iio->dac.lockstep ? LOSS_IMPOSSIBLE : LOSS_BY_CLOCK;
    return g_str_equal(counter_name(adc, iio), TIMESTAMP) ? LOSS_BY_TIMESTAMP : LOSS_BY_COUNTER;
}

bool adc_start(struct iio_adc *adc, const struct iio_config *iio, struct iio_plan *plan,
               struct error *error)
{
    const enum loss_evidence evidence = choose_evidence(adc, iio);
    /* A step of the wall clock would look like a loss. Old kernels offer no choice. */
    if (evidence == LOSS_BY_TIMESTAMP)
        attribute_write(adc->device, NULL, "current_timestamp_clock", "monotonic");
    const double started = monotonic_seconds();
    adc->stream = iio_stream_open(adc->device, adc->staged, adc->column_count, &plan->adc, error);
    if (!adc->stream) {
        error_prefix(error, "source.device: ");
        return false;
    }
    adc_adopt_scales(adc);
    adc->loss = (struct loss){evidence,
                              adc->counter,
                              plan->adc_rate,
                              plan->adc.block,
                              plan->adc.block * plan->adc.buffers,
                              plan->adc.multiple,
                              started};
    return true;
}

void adc_close(struct iio_adc *adc)
{
    iio_stream_close(adc->stream);
    g_free(adc->states);
    g_free(adc->staged);
    g_free(adc->low_rails);
    g_free(adc->high_rails);
}

bool adc_refill(struct iio_adc *adc, struct error *error)
{
    const double asked = monotonic_seconds();
    if (!iio_stream_refill(adc->stream, &adc->unread, error))
        return false;
    adc->arrived_ns = monotonic_ns();
    loss_arrived(&adc->loss, adc->unread.count, asked, (double)adc->arrived_ns * 1e-9);
    return true;
}

struct scans adc_take(struct iio_adc *adc, size_t limit, struct scan_run *stretch)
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

static bool trace_is_plain(const struct iio_adc *adc)
{
    return adc->column_count == 1 && column_is_plain(adc->states, adc->unread.step);
}

size_t adc_trace_limit(const struct iio_adc *adc, size_t wanted)
{
    return trace_is_plain(adc) ? wanted : min_count(wanted, TRACE_SAMPLES);
}

struct samples adc_trace(struct iio_adc *adc, struct scans scans)
{
    const struct column *column = adc->states;
    if (trace_is_plain(adc))
        return (struct samples){SAMPLE_INT16,  scans.count,    scans.data, NULL,
                                column->scale, column->offset, INT16_MIN,  INT16_MAX};
    struct samples samples = {SAMPLE_FLOAT32, scans.count, adc->trace[0], NULL, 1, 0,
                              -INFINITY,      INFINITY};
    for (size_t i = 0; column + i < adc->inputs; i++) {
        column_decode(column + i, scans, adc->trace[i], 1);
        samples.clip_low = fmaxf(samples.clip_low, adc->low_rails[i]);
        samples.clip_high = fminf(samples.clip_high, adc->high_rails[i]);
        if (i > 0)
            samples.others[i - 1] = adc->trace[i];
    }
    if (adc->output) { /* there is then one photodiode */
        column_decode(adc->output, scans, adc->trace[1], 1);
        samples.others[0] = adc->trace[1];
    }
    if (adc->marker) {
        column_decode(adc->marker, scans, adc->trace[MAX_TRACE_CHANNELS], 1);
        samples.marker = adc->trace[MAX_TRACE_CHANNELS];
    }
    return samples;
}
