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
static _Atomic bool stop_wanted, reload_wanted;

static void ring(struct bell *bell)
{
    const int saved = errno;
    if (bell)
        bell_ring(bell);
    errno = saved;
}

static void ask_to_stop(int number)
{
    (void)number;
    if (!stop_time)
        stop_time = monotonic_ns();
    else if (monotonic_ns() - stop_time > PATIENCE_SECONDS * SECOND)
        _exit(1);
    stop_wanted = true;
    ring(stop_bell);
}

static void ask_to_reload(int number)
{
    (void)number;
    reload_wanted = true;
    ring(reload_bell);
}

static void catch_signal(int number, void (*handle)(int))
{
    sigaction(number, &(struct sigaction){.sa_handler = handle, .sa_flags = SA_RESTART}, NULL);
}

void signals_install(void)
{
    catch_signal(SIGHUP, ask_to_reload);
    /* A shell starts background jobs with SIGINT ignored. */
    signal(SIGINT, SIG_DFL);
}

void signals_connect(struct bell *stop, struct bell *reload)
{
    stop_bell = stop;
    reload_bell = reload;
    catch_signal(SIGINT, ask_to_stop);
    catch_signal(SIGTERM, ask_to_stop);
}

void signals_disconnect(void)
{
    stop_bell = reload_bell = NULL;
}

_Atomic bool *signals_stop_flag(void)
{
    signals_connect(NULL, NULL);
    if (signal(SIGHUP, SIG_IGN) != SIG_IGN) /* as under nohup */
        catch_signal(SIGHUP, ask_to_stop);
    return &stop_wanted;
}

bool signals_stop_wanted(void)
{
    return stop_wanted;
}

bool signals_reload_wanted(void)
{
    return reload_wanted;
}

bool signals_take_reload(void)
{
    return atomic_exchange(&reload_wanted, false);
}
