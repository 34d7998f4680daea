#include "daemon/sync/bell.h"

#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "drivers/clock.h"

void bell_init(struct bell *bell)
{
    bell->armed = false;
    bell->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (bell->fd < 0) {
        perror("eventfd");
        _Exit(EXIT_FAILURE);
    }
}

void bell_destroy(struct bell *bell)
{
    close(bell->fd);
}

void bell_ring(struct bell *bell)
{
    if (bell->armed && atomic_exchange(&bell->armed, false))
        eventfd_write(bell->fd, 1);
}

void bell_arm(struct bell *bell)
{
    bell->armed = true;
}

void bell_sleep(struct bell *bell, int64_t nanoseconds)
{
    struct pollfd wait = {bell->fd, POLLIN, 0};
    const struct timespec timeout = {nanoseconds / SECOND, nanoseconds % SECOND};
    if (ppoll(&wait, 1, &timeout, NULL) > 0)
        bell_clear(bell);
}

void bell_clear(struct bell *bell)
{
    eventfd_t rings;
    eventfd_read(bell->fd, &rings);
}
