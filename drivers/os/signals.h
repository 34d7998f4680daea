/* SIGINT and SIGTERM end the run, and SIGHUP reloads. */
#pragma once

#include "drivers/os/wakeup.h"

/* Until signals_connect(), SIGINT and SIGTERM simply kill: only the configuration is being read. */
void signals_install(void);
/* From now on a signal wakes one of these. */
void signals_connect(struct wakeup *stop, struct wakeup *reload);
void signals_disconnect(void);

/* Instead of those, for a command that has nothing to reload: all three signals set this flag. */
_Atomic bool *signals_stop_flag(void);

bool signals_stop_wanted(void);
bool signals_reload_wanted(void);
/* The same, and forgets it. */
bool signals_take_reload(void);
