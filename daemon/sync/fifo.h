/* The positions of a lock-free ring with one producer and one consumer. What a unit is (a block, a
 * byte) and where the units lie is up to the user. */
#pragma once

#include <stdalign.h>

#include "core/basics.h"
#include "core/memory.h"

/* Positions only grow; 64 bits do not wrap. */
struct fifo {
    size_t size;
    alignas(CACHE_LINE) _Atomic uint64_t written;
    alignas(CACHE_LINE) _Atomic uint64_t read;
};

REALTIME static inline size_t fifo_used(const struct fifo *fifo)
{
    const uint64_t read = fifo->read;
    return fifo->written - read;
}

REALTIME static inline size_t fifo_room(const struct fifo *fifo)
{
    return fifo->size - fifo_used(fifo);
}

REALTIME static inline size_t fifo_write_index(const struct fifo *fifo)
{
    return fifo->written % fifo->size;
}

REALTIME static inline size_t fifo_read_index(const struct fifo *fifo)
{
    return fifo->read % fifo->size;
}

REALTIME static inline void fifo_produce(struct fifo *fifo, size_t units)
{
    fifo->written += units;
}

REALTIME static inline void fifo_consume(struct fifo *fifo, size_t units)
{
    fifo->read += units;
}

/* Messages of any size from one thread to one other, written and read in place. */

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
