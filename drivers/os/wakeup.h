/* Lets one thread sleep until another has something for it. Signalling takes no lock, and makes a
 * system call only if the sleeper has armed the wakeup. */
#pragma once

#include "core/basics.h"

struct wakeup {
    int fd; /* readable once signalled, for sleepers that wait on other descriptors too */
    _Atomic bool armed;
};

void wakeup_init(struct wakeup *wakeup);
void wakeup_destroy(struct wakeup *wakeup);

/* Publish the news first, then signal. Safe in a signal handler. */
REALTIME void wakeup_signal(struct wakeup *wakeup);

/* Arm, look for news once more, and only then sleep: that way no signal is missed. */
REALTIME void wakeup_arm(struct wakeup *wakeup);
REALTIME void wakeup_sleep(struct wakeup *wakeup, int64_t nanoseconds);
/* Ends a wait on `fd`. */
REALTIME void wakeup_clear(struct wakeup *wakeup);

/* Sleeps once, for at most that long, unless there is news already. */
#define WAKEUP_SLEEP_UNLESS(wakeup, news, nanoseconds) \
    do { \
        wakeup_arm(wakeup); \
        if (!(news)) \
            wakeup_sleep(wakeup, nanoseconds); \
        (wakeup)->armed = false; \
    } while (0)
