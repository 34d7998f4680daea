/* A buffer over a file or a pipe. */
#pragma once

#include <glib.h>

#include "core/basics.h"
#include "core/error.h"

#define INPUT_CAPACITY (4u << 20)
#define INPUT_CHUNK (128u << 10) /* read at a time, so that it is still in the cache when used */
#define INPUT_PATIENCE_MS 100

struct input {
    int descriptor;
    uint64_t size; /* of a regular file; otherwise COUNT_UNSET */
    char *buffer;
    char *next, *end; /* the unused bytes; one more may be written at `end` */
    bool ended;       /* nothing will follow them */

    GIConv decoder; /* NULL unless the bytes are UTF-16 */
    char *encoded;  /* read, but not yet decoded */
    size_t encoded_size;
};

struct input *input_new(int descriptor);
void input_free(struct input *input);

static inline size_t input_available(const struct input *input)
{
    return (size_t)(input->end - input->next);
}

/* Moves the unused bytes to the front and reads more. A silent pipe adds nothing. */
bool input_fill(struct input *input, struct error *error);
/* Turns the unused bytes, and all that follow, from UTF-16 with a byte order mark into UTF-8. */
bool input_decode_utf16(struct input *input, struct error *error);
/* Waits for `size` bytes, or the end. */
bool input_require(struct input *input, size_t size, struct error *error);
