#include "drivers/iio/dac.h"

#include <glib.h>
#include <inttypes.h>
#include <math.h>

#include "drivers/os/clock.h"

/* So that a DAC whose clock is a little slow is not taken to have run dry. */
#define CLOCK_ALLOWANCE 1.001
/* The safe level is played for this long, and given as long again to get out. */
#define PARK_SECONDS 0.02

static bool find_column(struct iio_dac *dac, const struct dac_config *settings, const char *name,
                        struct column *column, struct error *error)
{
    if (!device_find_column(dac->device, name, column, error))
        return false;
    if (!isnan(settings->scale)) {
        column->offset *= settings->scale / column->scale;
        column->scale = settings->scale;
    } else if (!column->has_scale) {
        return error_input(error,
                           "%s does not say how many volts a step of its code is; give "
                           "source.dac.scale",
                           name);
    }
    const struct volt_range range = column_range(column);
    const double step = fabs(column->scale);
    if (settings->min < range.low - 1.5 * step || settings->max > range.high + 1.5 * step)
        return error_input(error, "%s spans %g to %g V; keep source.dac.min and max within that",
                           name, range.low, range.high);
    return true;
}

bool dac_find_columns(struct iio_dac *dac, const struct config *config, struct error *error)
{
    const struct dac_config *settings = &config->source.iio.dac;
    const size_t driven = settings->channels.count, count = driven + !!config->feedback.channel;
    dac->columns = g_new0(struct column, count);
    dac->limits = (struct volt_range){(float)settings->min, (float)settings->max};
    dac->park = (float)settings->park;
    for (size_t i = 0; i < count; i++) {
        const char *name = i < driven ? settings->channels.values[i] : config->feedback.channel;
        if (!find_column(dac, settings, name, &dac->columns[i], error)) {
            error_prefix(error, i < driven ? "source.dac.channels: " : "feedback.channel: ");
            return false;
        }
    }
    dac->drive_columns = driven;
    dac->column_count = count;
    return true;
}

bool dac_start(struct iio_dac *dac, const struct config *config, const struct iio_plan *plan,
               struct error *error)
{
    dac->per_frame = plan->dac_per_frame;
    dac->block = plan->dac_block;
    dac->frame_rate = plan->frame_rate;
    /* Outputs that come late pile up, since nothing ties them to a drive. */
    const size_t queued = dac->drive_columns ? plan->lead : plan->lead * plan->dac_buffers;
    dac->queue_seconds = (double)queued / plan->frame_rate;
    dac->waits = config->source.iio.dac.lockstep;
    size_t scans = dac->block * dac->per_frame;
    dac->stream = iio_stream_open(dac->device, dac->columns, dac->column_count, &scans,
                                  plan->dac_buffers, error);
    if (!dac->stream)
        error_prefix(error, "source.dac.device: ");
    return dac->stream;
}

void dac_write(struct iio_dac *dac, size_t column, size_t first, size_t frames, const float *volts,
               size_t count)
{
    const struct scans room = iio_stream_room(dac->stream);
    const struct scans scans = {room.data + first * dac->per_frame * room.step, room.step,
                                frames * dac->per_frame};
    if (frames > 0)
        column_encode(&dac->columns[column], volts, scans.count / count, dac->limits, scans);
}

void dac_complete(struct iio_dac *dac, size_t driven, size_t frames)
{
    for (size_t column = 0; column < dac->column_count; column++) {
        const size_t first = column < dac->drive_columns ? driven : 0;
        dac_write(dac, column, first, frames - first, &dac->park, 1);
    }
    dac->prepared = frames;
}

/* libiio has no word of underruns, so the queue is followed by the clock. */
static bool transfer(struct iio_dac *dac, bool *ran_dry, struct error *error)
{
    dac->broken = !iio_stream_push(dac->stream, dac->prepared * dac->per_frame, error);
    const double now = monotonic_seconds();
    const double length = CLOCK_ALLOWANCE * (double)dac->prepared / dac->frame_rate;
    *ran_dry = dac->dry_at > 0 && now > dac->dry_at && !dac->waits;
    dac->dry_at = fmin(fmax(dac->dry_at, now), now + dac->queue_seconds - length) + length;
    return !dac->broken;
}

bool dac_push(struct iio_dac *dac, struct error *error)
{
    bool ran_dry;
    const bool pushed = transfer(dac, &ran_dry, error);
    dac->next_frame += dac->prepared;
    if (pushed && ran_dry)
        dac->underruns++;
    return pushed;
}

bool dac_park(struct iio_dac *dac)
{
    struct error ignored;
    bool ran_dry;
    if (!dac->stream || dac->broken)
        return false;
    const double queued_until = fmax(dac->dry_at, monotonic_seconds());
    dac_complete(dac, 0, min_count(dac->block, (size_t)ceil(PARK_SECONDS * dac->frame_rate)));
    if (!transfer(dac, &ran_dry, &ignored))
        return false;
    const double out_at = queued_until + (double)dac->prepared / dac->frame_rate;
    g_usleep((gulong)(1e6 * (fmax(out_at - monotonic_seconds(), 0) + PARK_SECONDS)));
    dac->dry_at = 0;
    return true;
}

/* Many DACs go back to their `raw` attribute when the stream stops. */
static void write_raw(const struct iio_dac *dac)
{
    for (const struct column *column = dac->columns; column < dac->columns + dac->column_count;
         column++) {
        char code[32];
        g_snprintf(code, sizeof code, "%" PRId64,
                   column_nearest_code(column, dac->park, dac->limits));
        attribute_write(dac->device, column->channel, "raw", code);
    }
}

bool dac_close(struct iio_dac *dac)
{
    const bool played = dac_park(dac);
    iio_stream_close(dac->stream);
    write_raw(dac);
    g_free(dac->columns);
    return played;
}
