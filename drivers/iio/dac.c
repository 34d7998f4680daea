#include "drivers/iio/dac.h"

#include <glib.h>
#include <math.h>

#include "core/memory.h"
#include "drivers/iio/adalm2000.h"
#include "drivers/iio/attributes.h"
#include "drivers/iio/volts.h"
#include "drivers/os/clock.h"

/* So that a DAC whose clock is a little slow is not taken to have run dry. */
#define CLOCK_ALLOWANCE 1.001
/* The safe level is played for this long, and given as long again to get out. */
#define PARK_SECONDS 0.02

static bool find_column(struct iio_dac *dac, const struct dac_config *settings, const char *name,
                        struct column *column, struct error *error)
{
    if (!device_find_column(dac->device, name, column, error) ||
        !column_read_scale(dac->device, column, settings->scale, error))
        return false;
    if (column->doubt)
        return error_input(error,
                           "%s %s, so min and max cannot be kept to; measure the volts for a step "
                           "of its code, and give them as source.dac.scale",
                           name, column->doubt);
    const struct volt_range range = column_range(column);
    const double step = fabs(column->scale);
    if (settings->min < range.low - 1.5 * step || settings->max > range.high + 1.5 * step)
        return error_input(error, "%s spans %g to %g V; keep source.dac.min and max within that",
                           name, range.low, range.high);
    return dac->limits.high - dac->limits.low >= step ||
           error_input(
               error,
               "%s cannot keep between %g and %g V; move source.dac.min and max further apart",
               name, settings->min, settings->max);
}

bool dac_find_columns(struct iio_dac *dac, const struct config *config, struct error *error)
{
    const struct dac_config *settings = &config->source.iio.dac;
    const char *extra = settings->weights ?: config->feedback.channel;
    const size_t driven = settings->channels.count, count = driven + !!extra;
    dac->columns = g_new0(struct column, count);
    dac->limits = (struct volt_range){(float)settings->min, (float)settings->max};
    if (adalm2000_has(dac->device)) {
        dac->limits.low += (float)adalm2000_uncertainty(settings->min);
        dac->limits.high -= (float)adalm2000_uncertainty(settings->max);
    }
    dac->park = (float)settings->park;
    for (size_t i = 0; i < count; i++) {
        const char *name = i < driven ? settings->channels.values[i] : extra;
        if (!find_column(dac, settings, name, &dac->columns[i], error)) {
            error_prefix(error, i < driven          ? "source.dac.channels: "
                                : settings->weights ? "source.dac.weights: "
                                                    : "feedback.channel: ");
            return false;
        }
    }
    dac->drive_columns = driven;
    dac->column_count = count;
    return true;
}

/* Many DACs idle at their `raw` attribute. */
static void write_raw(const struct iio_dac *dac)
{
    for (const struct column *column = dac->columns; column < dac->columns + dac->column_count;
         column++)
        attribute_write_number(dac->device, column->channel, "raw",
                               (double)column_nearest_code(column, dac->park, dac->limits));
}

bool dac_start(struct iio_dac *dac, const struct config *config, const struct iio_plan *plan,
               struct error *error)
{
    dac->per_frame = plan->dac_per_frame;
    dac->block = plan->dac.block / dac->per_frame;
    dac->frame_rate = plan->frame_rate;
    /* Outputs that come late pile up, since nothing ties them to a drive. */
    const size_t queued =
        dac->drive_columns && !plan->dac.multiple ? plan->lead : dac->block * plan->dac.buffers;
    dac->queue_seconds = (double)queued / plan->frame_rate;
    dac->waits = config->source.iio.dac.lockstep;
    write_raw(dac);
    struct iio_queue queue = plan->dac;
    dac->stream = iio_stream_open(dac->device, dac->columns, dac->column_count, &queue, error);
    if (!dac->stream)
        error_prefix(error, "source.dac.device: ");
    dac->slots = plan->lead / dac->block + 3;
    if (dac->stream && plan->dac.multiple) {
        dac->step = iio_stream_room(dac->stream).step;
        dac->ring = memory_new(dac->slots, queue.block * dac->step);
    }
    return dac->stream;
}

static struct scans room_for(const struct iio_dac *dac, uint64_t block)
{
    if (!dac->ring)
        return iio_stream_room(dac->stream);
    const size_t scans = dac->block * dac->per_frame;
    return (struct scans){dac->ring + block % dac->slots * scans * dac->step, dac->step, scans};
}

void dac_write(struct iio_dac *dac, size_t column, size_t first, size_t frames, const float *volts,
               size_t count)
{
    const struct scans room = room_for(dac, dac->staged);
    const struct scans scans = {room.data + (dac->filled + first) * dac->per_frame * room.step,
                                room.step, frames * dac->per_frame};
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

/* libiio has no word of underruns, so the queue is followed by the clock. DMA may keep a push
 * waiting until the block before has ended, which is no underrun. */
static bool transfer(struct iio_dac *dac, size_t frames, struct error *error)
{
    const double length = CLOCK_ALLOWANCE * (double)frames / dac->frame_rate;
    const double called = dac->ring ? monotonic_seconds() : 0;
    if (!iio_stream_push(dac->stream, frames * dac->per_frame, error)) {
        dac->broken = true;
        return false;
    }
    const double now = monotonic_seconds();
    if (dac->dry_at > 0 && !dac->waits &&
        (dac->ring ? fmax(called, now - length) : now) > dac->dry_at)
        dac->underruns++;
    dac->dry_at = fmin(fmax(dac->dry_at, now), now + dac->queue_seconds - length) + length;
    return true;
}

bool dac_push(struct iio_dac *dac, struct error *error)
{
    dac->next_frame += dac->prepared;
    if (!dac->ring)
        return transfer(dac, dac->prepared, error);
    dac->filled = (dac->filled + dac->prepared) % dac->block;
    if (dac->filled > 0)
        return true;
    dac->staged++;
    wakeup_signal(dac->sender);
    while (dac->staged - dac->sent == dac->slots && !dac->broken)
        g_usleep(1000);
    return !dac->broken || error_runtime(error, "the DAC takes no samples");
}

bool dac_send(struct iio_dac *dac, struct error *error)
{
    const struct scans block = room_for(dac, dac->sent);
    memcpy(iio_stream_room(dac->stream).data, block.data, block.count * block.step);
    dac->sent++;
    return transfer(dac, dac->block, error);
}

bool dac_park(struct iio_dac *dac)
{
    struct error ignored;
    if (!dac->stream || dac->broken)
        return false;
    const size_t frames = dac->ring
                              ? dac->block
                              : min_count(dac->block, (size_t)ceil(PARK_SECONDS * dac->frame_rate));
    const double queued_until = dac->dry_at;
    dac->filled = 0; /* what has not been sent never will be */
    /* DMA takes a second block only once the first is playing, which the clock cannot vouch for. */
    for (int i = 0; i < (dac->ring ? 2 : 1); i++) {
        dac_complete(dac, 0, frames);
        dac->sent = dac->staged++;
        if (!(dac->ring ? dac_send(dac, &ignored) : transfer(dac, frames, &ignored)))
            return false;
    }
    dac->sent = dac->staged;
    const double length = (double)frames / dac->frame_rate;
    g_usleep((gulong)(1e6 * (fmax(queued_until - monotonic_seconds(), 0) + length + PARK_SECONDS)));
    dac->dry_at = 0;
    return true;
}

bool dac_close(struct iio_dac *dac)
{
    const bool played = dac_park(dac);
    iio_stream_close(dac->stream);
    write_raw(dac);
    free(dac->ring);
    g_free(dac->columns);
    return played;
}
