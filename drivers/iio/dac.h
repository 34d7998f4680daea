/* Writes frames to the DAC, within its limits, and keeps track of whether it has run dry.
 * One thread at a time uses it, but any may read its atomic fields. */
#pragma once

#include "drivers/iio/instrument.h"
#include "drivers/iio/plan.h"
#include "drivers/iio/waveform.h"

struct dac {
    struct device device;
    struct iio_stream *stream; /* NULL until it has started */
    struct column *columns;    /* those of the drive, then any for the readout's output */
    size_t drive_columns, column_count;
    struct volt_range limits;
    float park;
    size_t per_frame, block; /* scans in a frame, and frames in a transfer */
    double frame_rate;

    size_t prepared;      /* frames of the next transfer */
    double queue_seconds; /* the most that can be waiting to be played */
    bool waits;           /* the experiment waits for it, so running dry does no harm */
    double dry_at;        /* when all that was pushed will have been played; 0 at first */
    bool broken;
    _Atomic uint64_t next_frame, underruns;
};

bool dac_find_columns(struct dac *dac, const struct config *config, struct error *error);
bool dac_start(struct dac *dac, const struct config *config, const struct iio_plan *plan,
               struct error *error);

/* Begins a transfer of at most dac->block frames. Without a waveform the drive is parked, and so is
 * the output's channel until it is set. */
REALTIME void dac_prepare(struct dac *dac, size_t frames, struct waveform *waveform,
                          struct task *task);
REALTIME void dac_set_output(struct dac *dac, size_t frame, float volts);
REALTIME bool dac_push(struct dac *dac, struct error *error);

/* Plays the safe level after what is queued, and waits until it is out. */
bool dac_park(struct dac *dac);
/* Stops it, and asks it to hold the safe level. False if that may not be on its outputs. */
bool dac_close(struct dac *dac);
