/* A table whose rows arrive on a ZeroMQ PULL socket. */
#pragma once

#include "config/config.h"
#include "drivers/table/table.h"

/* What a producer sends: [rows] or [number of the first row][rows]. No rows at all end the run. */

#define MESSAGE_MAX_SIZE (4u << 20)
#define MESSAGE_MAX_JUMP \
    (UINT64_C(1) << 32) /* rows; beyond it the count is taken to be a new one */

struct message_parts {
    size_t parts;
    const void *number; /* the first of two parts */
    size_t number_size;
    size_t size;     /* of the last part */
    bool new_sender; /* it came by another connection than the one before */
};

struct message_counter {
    size_t row_size;
    uint64_t expected; /* number of the next row */
    uint64_t presumed; /* the same, but past messages that were too large */
    const char *doubt; /* why a message without a number could not be placed, or NULL */
};

struct message_content {
    size_t rows;
    uint64_t lost;           /* rows before these; COUNT_UNSET if that is unknown, */
    const char *break_cause; /* and then why */
};

/* Returns NULL, or what is wrong with the message. */
const char *message_decode(struct message_counter *counter, const struct message_parts *message,
                           struct message_content *content);

/* Without `listen` it has its columns, but must not be read. */
struct table *socket_table_open(const struct config *config, bool listen, struct error *error);
