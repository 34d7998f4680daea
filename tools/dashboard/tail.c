#include "tools/dashboard/tail.h"

#include <glib.h>

void tail_clear(struct tail *tail)
{
    g_free(tail->frames);
    g_free(tail->values);
    *tail = (struct tail){tail->capacity, tail->max_columns};
}

static void reshape(struct tail *tail, size_t width)
{
    tail_clear(tail);
    tail->width = width;
    tail->stride = (width + tail->max_columns - 1) / tail->max_columns;
    tail->columns = (width + tail->stride - 1) / tail->stride;
    tail->frames = g_new(uint64_t, tail->capacity);
    tail->values = g_new(float, (tail->capacity * tail->columns));
}

void tail_add(struct tail *tail, const struct message *message)
{
    const struct stream_header *header = &message->header;
    const bool another_run = tail->added && header->first < tail_frame(tail, tail_length(tail) - 1);
    if (header->columns != tail->width || another_run)
        reshape(tail, header->columns);
    for (size_t row = header->rows - MIN(header->rows, tail->capacity); row < header->rows; row++) {
        const size_t slot = tail->added++ % tail->capacity;
        const char *from = (const char *)message->rows + row * tail->width * sizeof(float);
        tail->frames[slot] = header->first + row;
        for (size_t i = 0; i < tail->columns; i++)
            memcpy(&tail->values[slot * tail->columns + i], from + i * tail->stride * sizeof(float),
                   sizeof(float));
    }
}

static size_t slot_of(const struct tail *tail, size_t row)
{
    return (tail->added - tail_length(tail) + row) % tail->capacity;
}

uint64_t tail_frame(const struct tail *tail, size_t row)
{
    return tail->frames[slot_of(tail, row)];
}

const float *tail_row(const struct tail *tail, size_t row)
{
    return tail->values + slot_of(tail, row) * tail->columns;
}
