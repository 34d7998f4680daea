#pragma once

#include <stdbool.h>

/* Moves the process into mount and network namespaces of its own, where `folder`/bus is /sys/bus,
 * `folder`/dev is /dev, `folder`/kernel is /sys/kernel, and the only interface is the loopback.
 * False, with errno, if refused. */
bool isolate(const char *folder);
