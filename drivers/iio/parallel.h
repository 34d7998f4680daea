/* Turns scans into frames, one channel for each node, and pairs each with its target. */
#pragma once

#include "drivers/iio/adc.h"
#include "drivers/iio/input_lock.h"
#include "drivers/source.h"

enum alignment {
    ALIGNED_BY_FRAMER,   /* the scans are a trace, and do not come here */
    ALIGNED_BY_CHANNELS, /* the targets are in the scan */
    ALIGNED_BY_INPUT,    /* the scan holds a copy of the task's input */
    ALIGNED_BY_COUNT,    /* the first scan is the first frame, and every loss is counted */
};

/* Plain data, which a reload copies. */
struct parallel {
    enum alignment alignment;
    uint64_t position;  /* the frame of the next scan, as far as is known */
    uint64_t origin;    /* the task's frame at frame 0, if the input began to play before we did */
    uint64_t delivered; /* the frame after the last that was handed on */
    bool miscounted;

    struct input_lock lock;
    bool ever_locked, complained;
    bool starting;      /* a capture has just begun */
    bool unchecked;     /* the lock was given up before the last frames had been checked */
    uint64_t last_seen; /* the task's frame when the lock was lost */
    uint64_t searched;  /* scans since then */
};

/* What a read needs besides. */
struct parallel_context {
    struct source *source;
    struct iio_adc *adc;
    struct lock_scratch *scratch;
    uint64_t played; /* how far our DAC has come, or COUNT_UNSET if it plays no drive */
    bool stale;
};

enum alignment parallel_alignment(const struct iio_config *iio);

/* A new capture begins at frame `position`; unless that is `exact`, it is an estimate. */
void parallel_restart(struct parallel *parallel, struct source *source, uint64_t position,
                      bool exact);
/* How many scans parallel_fill() can take next. */
REALTIME size_t parallel_room(const struct parallel *parallel, const struct block *block,
                              size_t limit);
REALTIME void parallel_fill(struct parallel *parallel, const struct parallel_context *context,
                            struct scans scans, struct scan_run stretch, struct block *block);
