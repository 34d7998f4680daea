/* Messages of any size from one thread to one other, written and read in place. */
#pragma once

#include "daemon/sync/fifo.h"

struct queue {
    struct fifo fifo;
    char *bytes;
    size_t reserved;
    _Atomic uint64_t refused; /* messages that found no room */
};

void queue_init(struct queue *queue, size_t bytes);
void queue_destroy(struct queue *queue);

/* Room for a message, or NULL. The reader sees it after queue_commit(). */
REALTIME void *queue_reserve(struct queue *queue, size_t size);
REALTIME void queue_commit(struct queue *queue);

/* The oldest message, or NULL. It stays until queue_pop(). */
REALTIME const void *queue_peek(struct queue *queue);
REALTIME void queue_pop(struct queue *queue);
