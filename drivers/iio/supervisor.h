/* A thread that does all that can take long: it connects, lends the connection to the reader,
 * plays the drive meanwhile, and parks and reconnects after a fault. Sources that follow one
 * another by reloads share it. The reader's side takes no lock. */
#pragma once

#include "drivers/iio/connection.h"

/* Waits a little for the first attempt. NULL if the instrument and the configuration disagree;
 * *rate is 0 if there is no answer yet. */
struct supervisor *supervisor_start(const struct config *config, double *rate, struct error *error);
struct supervisor *supervisor_share(struct supervisor *supervisor);
/* The last to let go waits a few seconds at most for the DAC to be parked. */
void supervisor_release(struct supervisor *supervisor);

/* Makes the bench follow `config`: at once where it can, and otherwise at the next connection. */
enum reconfigured supervisor_configure(struct supervisor *supervisor, const struct config *config,
                                       struct error *error);
/* It goes up before each change to a running bench. */
REALTIME uint64_t supervisor_revision(const struct supervisor *supervisor);

/* Waits a little for a running connection. *connection is NULL if there is none yet. False if there
 * never will be. */
REALTIME bool supervisor_borrow(struct supervisor *supervisor, struct connection **connection,
                                struct error *error);
/* Ends the connection; the next comes sooner if this one `worked`. If it was the DAC that failed,
 * its reason replaces *error. */
REALTIME void supervisor_return(struct supervisor *supervisor, bool worked, struct error *error);
REALTIME void supervisor_pass_events(struct supervisor *supervisor, const struct event_sink *sink,
                                     uint64_t frame);

/* It outlasts connections and reloads. */
REALTIME struct weights_exchange *supervisor_weights(struct supervisor *supervisor);

/* From any other thread: makes the ADC's transfers fail, now and for good. */
void supervisor_interrupt(struct supervisor *supervisor);
REALTIME bool supervisor_interrupted(const struct supervisor *supervisor);
