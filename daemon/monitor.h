/* The main thread's loop: it looks at the pipeline, publishes, and keeps the watchdog fed. */
#pragma once

#include "daemon/event_log.h"

/* Binds the telemetry, so that subscribers can connect while the source opens. */
struct monitor *monitor_open(void *context, struct pipeline *pipeline, const struct config *config,
                             struct error *error);
/* Binds the stream, whose backlog depends on the size of a block. */
bool monitor_attach(struct monitor *monitor, void *context, const struct experiment *experiment,
                    struct error *error);
void monitor_close(struct monitor *monitor);
struct event_log *monitor_event_log(struct monitor *monitor);

/* Until the pipeline has finished. Joins it, and gives the summary. */
json_t *monitor_run(struct monitor *monitor);

/* From another thread: waits until the monitor has seen, and announced, all that happened before
 * this call. It then no longer uses an experiment that has been replaced. */
void monitor_catch_up(struct monitor *monitor);
/* From another thread: a copy of the latest metrics, which are about 0.1 s old at most. */
json_t *monitor_status(struct monitor *monitor);
