/* Lets one thread sleep until another has something for it. Ringing takes no lock, and makes a
 * system call only if the sleeper has armed the bell. */
#pragma once

#include "core/basics.h"

struct bell {
    int fd; /* readable once rung, for sleepers that wait on other descriptors too */
    _Atomic bool armed;
};

void bell_init(struct bell *bell);
void bell_destroy(struct bell *bell);

/* Publish the news first, then ring. Safe in a signal handler. */
REALTIME void bell_ring(struct bell *bell);

/* Arm, look for news once more, and only then sleep: that way no ring is missed. */
REALTIME void bell_arm(struct bell *bell);
REALTIME void bell_sleep(struct bell *bell, int64_t nanoseconds);
/* Ends a wait on `fd`. */
REALTIME void bell_clear(struct bell *bell);

/* Sleeps once, for at most that long, unless there is news already. */
#define BELL_SLEEP_UNLESS(bell, news, nanoseconds) \
    do { \
        bell_arm(bell); \
        if (!(news)) \
            bell_sleep(bell, nanoseconds); \
        (bell)->armed = false; \
    } while (0)
