/* A table whose rows arrive on a ZeroMQ PULL socket. */
#pragma once

#include "config/options/file.h"
#include "drivers/table/table.h"

/* Without `listen` it has its columns, but must not be read. */
struct table *socket_table_open(const struct stream_config *config, bool listen,
                                struct error *error);
