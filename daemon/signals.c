#include "daemon/signals.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "drivers/clock.h"

/* A signal repeated sooner is the same wish, as when one goes to a process and then to its group.
 */
#define PATIENCE_SECONDS 3

static _Atomic(struct bell *) stop_bell, reload_bell;
static _Atomic int64_t stop_time;
static _Atomic bool reload_wanted;

static void handle(int number)
{
    const int saved = errno;
    if (number == SIGHUP)
        reload_wanted = true;
    else if (!stop_time)
        stop_time = monotonic_ns();
    else if (monotonic_ns() - stop_time > PATIENCE_SECONDS * SECOND)
        _exit(1);
    struct bell *bell = number == SIGHUP ? reload_bell : stop_bell;
    if (bell)
        bell_ring(bell);
    errno = saved;
}

static void catch_signal(int number)
{
    sigaction(number, &(struct sigaction){.sa_handler = handle, .sa_flags = SA_RESTART}, NULL);
}

void signals_install(void)
{
    catch_signal(SIGHUP);
    /* A shell starts background jobs with SIGINT ignored. */
    signal(SIGINT, SIG_DFL);
}

void signals_connect(struct bell *stop, struct bell *reload)
{
    stop_bell = stop;
    reload_bell = reload;
    catch_signal(SIGINT);
    catch_signal(SIGTERM);
}

void signals_disconnect(void)
{
    stop_bell = reload_bell = NULL;
}

bool signals_stop_wanted(void)
{
    return stop_time != 0;
}

bool signals_reload_wanted(void)
{
    return reload_wanted;
}

bool signals_take_reload(void)
{
    return atomic_exchange(&reload_wanted, false);
}
