/* Three bytes give the size of a row, the number of parts and where the last part begins. */
#include <stdlib.h>

#include "drivers/stream/socket_table.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (size < 3)
        return 0;
    struct message_counter counter = {
        .row_size = bytes[0] + 1u, .expected = 1000, .presumed = 1000};
    const size_t number_size = min_count(bytes[2], size - 3);
    const struct message_parts message = {bytes[1] % 3 + 1u, bytes + 3, number_size,
                                          size - 3 - number_size};
    struct message_content content;
    const bool sound = message_decode(&counter, &message, &content)
                           ? counter.expected == 1000
                           : content.rows * counter.row_size == message.size &&
                                 (content.lost <= MESSAGE_MAX_JUMP || content.lost == COUNT_UNSET);
    if (!sound)
        abort();
    return 0;
}
