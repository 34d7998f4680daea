/* Writes frames to the DAC, within its limits, and keeps track of whether it has run dry.
 * One thread at a time uses it, but any may read its atomic fields. */
#pragma once

#include "drivers/iio/instrument.h"
#include "drivers/iio/plan.h"
#include "drivers/os/wakeup.h"

struct iio_dac {
    struct device device;
    struct iio_stream *stream; /* NULL until it has started */
    struct column *columns;    /* those of the drive, then any for an output or for weights */
    size_t drive_columns, column_count;
    struct volt_range limits;
    float park;
    size_t per_frame, block; /* scans in a frame, and frames in a transfer */
    double frame_rate;

    size_t prepared;      /* frames that the next push adds */
    double queue_seconds; /* the most that can be waiting to be played */
    bool waits;           /* the experiment waits for it, so running dry does no harm */
    double dry_at;        /* when all that was pushed will have been played; 0 at first */
    _Atomic bool broken;
    _Atomic uint64_t next_frame, underruns;

    /* DMA plays only whole blocks, and may keep whoever sends one waiting for as long as it lasts.
     * So frames gather in a ring, from which another thread may send them. NULL without DMA. */
    uint8_t *ring;
    size_t step;
    size_t slots, filled; /* in blocks; and frames of the one that is being made */
    _Atomic uint64_t staged, sent;
    struct wakeup *sender;
};

bool dac_find_columns(struct iio_dac *dac, const struct config *config, struct error *error);
bool dac_start(struct iio_dac *dac, const struct config *config, const struct iio_plan *plan,
               struct error *error);

/* Spreads `count` values evenly over `frames` frames of the next transfer, from its `first`. */
REALTIME void dac_write(struct iio_dac *dac, size_t column, size_t first, size_t frames,
                        const float *volts, size_t count);
/* Makes the next transfer `frames` long, and parks all but the drive of the first `driven`. */
REALTIME void dac_complete(struct iio_dac *dac, size_t driven, size_t frames);
REALTIME bool dac_push(struct iio_dac *dac, struct error *error);
/* Sends the oldest block of the ring. */
bool dac_send(struct iio_dac *dac, struct error *error);

/* Plays the safe level after what is queued, and waits until it is out. */
bool dac_park(struct iio_dac *dac);
/* Stops it, and asks it to hold the safe level. False if that may not be on its outputs. */
bool dac_close(struct iio_dac *dac);
