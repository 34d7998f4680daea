#include "drivers/os/wakeup.h"

#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "drivers/os/clock.h"

void wakeup_init(struct wakeup *wakeup)
{
    wakeup->armed = false;
    wakeup->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (wakeup->fd < 0) {
        perror("eventfd");
        _Exit(EXIT_FAILURE);
    }
}

void wakeup_destroy(struct wakeup *wakeup)
{
    close(wakeup->fd);
}

void wakeup_signal(struct wakeup *wakeup)
{
    if (wakeup->armed && atomic_exchange(&wakeup->armed, false))
        eventfd_write(wakeup->fd, 1);
}

void wakeup_arm(struct wakeup *wakeup)
{
    wakeup->armed = true;
}

void wakeup_sleep(struct wakeup *wakeup, int64_t nanoseconds)
{
    struct pollfd wait = {wakeup->fd, POLLIN, 0};
    const struct timespec timeout = {nanoseconds / SECOND, nanoseconds % SECOND};
    if (ppoll(&wait, 1, &timeout, NULL) > 0)
        wakeup_clear(wakeup);
}

void wakeup_clear(struct wakeup *wakeup)
{
    eventfd_t count;
    eventfd_read(wakeup->fd, &count);
}
