/* Keeps an IIO source's scans coming, and reports what was lost on the way. This is the reading
 * thread's side: see supervisor.h. */
#pragma once

#include "drivers/iio/parallel.h"
#include "drivers/iio/playback.h"
#include "drivers/iio/supervisor.h"

/* What a reload hands on. */
struct capture {
    struct connection *connection; /* borrowed from the supervisor, or NULL */
    bool fresh, broken;            /* it has delivered nothing yet; it must be given up */
    struct error breakage;
    double last_arrival;            /* 0 until the first scan of the run */
    uint64_t stale_scans, revision; /* the latest of the bench that was seen */
    double rate, rate_told;         /* at which the scans really come */
    bool outage_told;
    double silence; /* seconds waited for the first scan of the run */

    struct parallel parallel;
    struct pacer pacer;
    bool parked;
    double parked_until;

    uint64_t underruns_seen, underrun_streak, underrun_frame;
    double loss_told_at, underrun_told_at;
};

struct iio_source {
    struct source source;
    const struct config *config;
    struct supervisor *supervisor; /* NULL if it is only being checked */
    _Atomic uint64_t revision;     /* of the bench, when that was made to follow `config` */
    _Atomic bool outdated;         /* `config` needs another connection */
    struct dac_waveform *waveform; /* for the pacer */
    struct lock_scratch *scratch;
    struct capture now;
};

struct delivery {
    struct scans scans;
    struct scan_run stretch;
    bool stale;
};

struct playback_signal capture_signal(const struct iio_source *iio);
/* All that is in the queues now was played or sampled before a change. */
void capture_mark_stale(struct capture *now);
/* Makes sure that there are unread scans, if that can be done soon. */
enum source_result capture_await(struct iio_source *iio, bool *resumed, struct error *error);
struct delivery capture_take(struct iio_source *iio, size_t limit);
