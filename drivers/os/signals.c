#include "drivers/os/signals.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "drivers/os/clock.h"

/* A signal repeated sooner is the same wish, as when one goes to a process and then to its group.
 */
#define PATIENCE_SECONDS 3

static _Atomic(struct wakeup *) stop_wakeup, reload_wakeup;
static _Atomic int64_t stop_time;
static _Atomic bool stop_wanted, reload_wanted;

static void wake(struct wakeup *wakeup)
{
    const int saved = errno;
    if (wakeup)
        wakeup_signal(wakeup);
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
    wake(stop_wakeup);
}

static void ask_to_reload(int number)
{
    (void)number;
    reload_wanted = true;
    wake(reload_wakeup);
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

void signals_connect(struct wakeup *stop, struct wakeup *reload)
{
    stop_wakeup = stop;
    reload_wakeup = reload;
    catch_signal(SIGINT, ask_to_stop);
    catch_signal(SIGTERM, ask_to_stop);
}

void signals_disconnect(void)
{
    stop_wakeup = reload_wakeup = NULL;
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
