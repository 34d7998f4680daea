#include "drivers/table/input.h"

#include <errno.h>
#include <glib.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct input *input_new(int descriptor)
{
    struct input *input = g_new0(struct input, 1);
    struct stat status;
    const bool regular = fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode);
    input->descriptor = descriptor;
    input->size = regular ? (uint64_t)status.st_size : COUNT_UNSET;
    /* Only the pages that long lines reach are ever touched. */
    input->next = input->end = input->buffer = g_malloc(INPUT_CAPACITY + 1);
    return input;
}

void input_free(struct input *input)
{
    close(input->descriptor);
    g_free(input->buffer);
    g_free(input);
}

bool input_fill(struct input *input, struct error *error)
{
    const size_t kept = input_available(input);
    if (input->next != input->buffer)
        memmove(input->buffer, input->next, kept);
    input->next = input->buffer;
    input->end = input->buffer + kept;

    struct pollfd readable = {input->descriptor, POLLIN};
    if (input->ended || (input->size == COUNT_UNSET && poll(&readable, 1, INPUT_PATIENCE_MS) <= 0))
        return true;
    const ssize_t size =
        read(input->descriptor, input->end, min_count(INPUT_CHUNK, INPUT_CAPACITY - kept));
    if (size < 0)
        return errno == EINTR || errno == EAGAIN || error_input(error, "%s", g_strerror(errno));
    input->end += size;
    input->ended = size == 0;
    return true;
}

bool input_require(struct input *input, size_t size, struct error *error)
{
    while (input_available(input) < size && !input->ended)
        if (!input_fill(input, error))
            return false;
    return true;
}
