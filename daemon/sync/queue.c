#include "daemon/sync/queue.h"

#include <stdlib.h>

struct envelope {
    alignas(16) size_t size; /* with this header and any padding */
    bool filler;             /* skips the end of the buffer, so that no message wraps around */
};

static struct envelope *envelope_at(const struct queue *queue, size_t index)
{
    return (struct envelope *)(queue->bytes + index);
}

void queue_init(struct queue *queue, size_t bytes)
{
    *queue = (struct queue){.fifo.size = round_up(bytes, sizeof(struct envelope))};
    queue->bytes = NEW_ARRAY(char, queue->fifo.size);
}

void queue_destroy(struct queue *queue)
{
    free(queue->bytes);
}

void *queue_reserve(struct queue *queue, size_t size)
{
    const size_t needed = sizeof(struct envelope) + round_up(size, sizeof(struct envelope));
    const size_t index = fifo_write_index(&queue->fifo), to_end = queue->fifo.size - index;
    const size_t filler = needed > to_end ? to_end : 0;
    if (filler + needed > fifo_room(&queue->fifo)) {
        queue->refused++;
        return NULL;
    }
    if (filler)
        *envelope_at(queue, index) = (struct envelope){filler, true};
    struct envelope *envelope = envelope_at(queue, filler ? 0 : index);
    *envelope = (struct envelope){needed, false};
    queue->reserved = filler + needed;
    return envelope + 1;
}

void queue_commit(struct queue *queue)
{
    fifo_produce(&queue->fifo, queue->reserved);
}

const void *queue_peek(struct queue *queue)
{
    while (fifo_used(&queue->fifo) > 0) {
        const struct envelope *envelope = envelope_at(queue, fifo_read_index(&queue->fifo));
        if (!envelope->filler)
            return envelope + 1;
        queue_pop(queue);
    }
    return NULL;
}

void queue_pop(struct queue *queue)
{
    fifo_consume(&queue->fifo, envelope_at(queue, fifo_read_index(&queue->fifo))->size);
}
