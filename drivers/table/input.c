#include "drivers/table/input.h"

#include <errno.h>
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
    if (input->decoder)
        g_iconv_close(input->decoder);
    g_free(input->encoded);
    g_free(input->buffer);
    g_free(input);
}

/* A read may end inside a character, whose bytes then wait for the next. */
static bool decode(struct input *input, struct error *error)
{
    char *from = input->encoded;
    size_t room = INPUT_CAPACITY - input_available(input);
    const bool broken =
        g_iconv(input->decoder, &from, &input->encoded_size, &input->end, &room) == (gsize)-1 &&
        (errno != EINVAL || input->ended);
    memmove(input->encoded, from, input->encoded_size);
    return !broken ||
           error_input(error, "it starts like UTF-16 text, but is damaged or truncated; save it "
                              "again, or for raw binary set dtype, such as int16");
}

bool input_decode_utf16(struct input *input, struct error *error)
{
    GIConv decoder = g_iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)decoder == -1)
        return error_input(error, "this system cannot read UTF-16; save the file as UTF-8");
    input->decoder = decoder;
    input->encoded_size = input_available(input);
    input->encoded = g_malloc(INPUT_CHUNK + max_count(input->encoded_size, 4));
    memcpy(input->encoded, input->next, input->encoded_size);
    input->next = input->end = input->buffer;
    return decode(input, error);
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
    char *to = input->decoder ? input->encoded + input->encoded_size : input->end;
    const ssize_t size = read(input->descriptor, to, min_count(INPUT_CHUNK, INPUT_CAPACITY - kept));
    if (size < 0)
        return errno == EINTR || errno == EAGAIN || error_input(error, "%s", g_strerror(errno));
    input->ended = size == 0;
    if (input->decoder) {
        input->encoded_size += size;
        return decode(input, error);
    }
    input->end += size;
    return true;
}

bool input_require(struct input *input, size_t size, struct error *error)
{
    while (input_available(input) < size && !input->ended)
        if (!input_fill(input, error))
            return false;
    return true;
}
