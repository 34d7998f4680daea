#include "daemon/sync/fifo.h"

#include <stdlib.h>

struct queue_header {
    alignas(16) size_t size; /* with this header and any padding */
    bool filler;             /* skips the end of the buffer, so that no message wraps around */
};

static struct queue_header *header_at(const struct queue *queue, size_t index)
{
    return (struct queue_header *)(queue->bytes + index);
}

void queue_init(struct queue *queue, size_t bytes)
{
    *queue = (struct queue){.fifo.size = round_up(bytes, sizeof(struct queue_header))};
    queue->bytes = NEW_ARRAY(char, queue->fifo.size);
}

void queue_destroy(struct queue *queue)
{
    free(queue->bytes);
}

void *queue_reserve(struct queue *queue, size_t size)
{
    const size_t needed = sizeof(struct queue_header) + round_up(size, sizeof(struct queue_header));
    const size_t index = fifo_write_index(&queue->fifo), to_end = queue->fifo.size - index;
    const size_t filler = needed > to_end ? to_end : 0;
    if (filler + needed > fifo_room(&queue->fifo)) {
        queue->refused++;
        return NULL;
    }
    if (filler)
        *header_at(queue, index) = (struct queue_header){filler, true};
    struct queue_header *header = header_at(queue, filler ? 0 : index);
    *header = (struct queue_header){needed, false};
    queue->reserved = filler + needed;
    return header + 1;
}

void queue_commit(struct queue *queue)
{
    fifo_produce(&queue->fifo, queue->reserved);
}

const void *queue_peek(struct queue *queue)
{
    while (fifo_used(&queue->fifo) > 0) {
        const struct queue_header *header = header_at(queue, fifo_read_index(&queue->fifo));
        if (!header->filler)
            return header + 1;
        queue_pop(queue);
    }
    return NULL;
}

void queue_pop(struct queue *queue)
{
    fifo_consume(&queue->fifo, header_at(queue, fifo_read_index(&queue->fifo))->size);
}
