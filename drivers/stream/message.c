#include "drivers/stream/message.h"

#include <glib.h>
#include <string.h>

const char *message_decode(struct message_counter *counter, const struct message_parts *message,
                           struct message_content *content)
{
    guint64 first = counter->expected + counter->passed_over;
    if (message->parts > 2)
        return "a message of more than two parts";
    if (message->parts == 2 && message->number_size != sizeof first)
        return "a message whose first part is not a row number of 8 bytes";
    if (message->size % counter->row_size)
        return "a message that is not a whole number of rows; check dtype and channels";
    if (message->size > MESSAGE_MAX_SIZE) {
        counter->passed_over += message->size / counter->row_size;
        return "a message larger than 4 MiB; send fewer rows at a time";
    }
    if (message->parts == 2) {
        memcpy(&first, message->number, sizeof first);
        first = GUINT64_FROM_LE(first);
    }
    const uint64_t jump = first - counter->expected; /* huge if it went back */
    content->rows = message->size / counter->row_size;
    content->lost = jump <= MESSAGE_MAX_JUMP ? jump : COUNT_UNSET;
    counter->expected = first + content->rows;
    counter->passed_over = 0;
    return NULL;
}
