#pragma once

#include "tools/dashboard/history.h"

/* The latest metrics in Prometheus's text format. Release it with g_free. */
char *prometheus_text(const struct history *history);
