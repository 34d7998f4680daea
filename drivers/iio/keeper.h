/* A thread that does all that can take long: it connects, lends the connection to the reader,
 * plays the drive meanwhile, and parks and reconnects after a fault. */
#pragma once

#include "drivers/iio/connection.h"

/* What the thread plays. Without a waveform it plays nothing. */
struct programme {
    struct waveform *waveform;
    struct task *task;
};

struct keeper;

/* Takes over the programme. */
struct keeper *keeper_new(const struct config *config, struct programme programme);
/* Waits a little for the first attempt. False if the instrument and the configuration disagree;
 * *rate is 0 if there is no answer yet. */
bool keeper_await_first(struct keeper *keeper, double *rate, struct error *error);

/* Waits a little for a running connection, and passes on the thread's events. *connection is NULL
 * if there is none yet. False if there never will be. */
bool keeper_borrow(struct keeper *keeper, struct connection **connection, struct reporter reporter,
                   struct error *error);
/* Ends the connection; the next comes sooner if this one `worked`. If it was the DAC that failed,
 * its reason replaces *error. */
void keeper_return(struct keeper *keeper, bool worked, struct error *error);

/* After a reload. It hands back the old programme. */
void keeper_follow(struct keeper *keeper, const struct config *config, struct programme *programme);

/* From any thread: makes the ADC's transfers fail, now and for good. */
void keeper_interrupt(struct keeper *keeper);
REALTIME bool keeper_interrupted(const struct keeper *keeper);
/* Waits a few seconds at most for the DAC to be parked. A thread that is stuck is left behind. */
void keeper_close(struct keeper *keeper);

void programme_clear(struct programme *programme);
