/* Lines on standard error, for a terminal or the journal. Not for the real-time threads. */
#pragma once

#include "core/event.h"

PRINTF_LIKE(2) void log_line(enum event_level level, const char *format, ...);
/* On a terminal, replaces the status line under the log; NULL removes it. */
void log_status(const char *text);
