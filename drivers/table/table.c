#include "drivers/table/table.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/memory.h"
#include "drivers/table/format.h"
#include "proto/npy.h"

static int64_t written_ns(const struct stat *status)
{
    return status->st_mtim.tv_sec * INT64_C(1000000000) + status->st_mtim.tv_nsec;
}

struct input *input_new(int descriptor)
{
    struct input *input = g_new0(struct input, 1);
    struct stat status;
    const bool regular = fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode);
    input->descriptor = descriptor;
    input->size = regular ? (uint64_t)status.st_size : COUNT_UNSET;
    input->written_ns = regular ? written_ns(&status) : 0;
    /* Only the pages that long lines reach are ever touched. */
    input->next = input->end = input->front = input->buffer = g_malloc(INPUT_CAPACITY + CACHE_LINE);
    input->capacity = INPUT_CAPACITY;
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

bool input_check(const struct input *input, struct error *error)
{
    struct stat now;
    if (input->size == COUNT_UNSET || fstat(input->descriptor, &now) != 0 ||
        (uint64_t)now.st_size > input->size)
        return true;
    const bool cut = (uint64_t)now.st_size < input->size;
    return (!cut && written_ns(&now) == input->written_ns) ||
           error_input(error, "%s while it was being read; run again once it is complete",
                       cut ? "truncated: it shrank" : "it was written anew");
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

/* Turns the unused bytes, and all that follow, from UTF-16 with a byte order mark into UTF-8. */
static bool input_decode_utf16(struct input *input, struct error *error)
{
    GIConv decoder = g_iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)decoder == -1)
        return error_input(error, "this system cannot read UTF-16; save the file as UTF-8");
    input->decoder = decoder;
    input->encoded_size = input_available(input);
    input->encoded = g_malloc(INPUT_CHUNK + max_count(input->encoded_size, 4));
    memcpy(input->encoded, input->next, input->encoded_size);
    input->end = input->next;
    return decode(input, error);
}

/* The kernel copies up to four times as fast if the bytes keep their place in a cache line. */
static void make_room(struct input *input, size_t size)
{
    const size_t kept = input_available(input);
    char *outgrown = NULL;
    if (size > input->capacity) {
        outgrown = input->buffer;
        input->buffer = g_malloc((input->capacity = size) + CACHE_LINE);
    }
    char *front = input->buffer + (input->taken - kept - (uintptr_t)input->buffer) % CACHE_LINE;
    input->next = input->front = memmove(front, input->next, kept);
    input->end = front + kept;
    g_free(outgrown);
}

bool input_fill(struct input *input, struct error *error)
{
    return input_fill_to(input, min_count(input_available(input) + INPUT_CHUNK, INPUT_CAPACITY),
                         error);
}

bool input_fill_to(struct input *input, size_t wanted, struct error *error)
{
    make_room(input, wanted);
    struct pollfd readable = {input->descriptor, POLLIN};
    if (input->ended || (input->size == COUNT_UNSET && poll(&readable, 1, INPUT_PATIENCE_MS) <= 0))
        return true;
    char *to = input->decoder ? input->encoded + input->encoded_size : input->end;
    const ssize_t size = read(input->descriptor, to, wanted - input_available(input));
    if (size < 0)
        return errno == EINTR || errno == EAGAIN || error_input(error, "%s", g_strerror(errno));
    if (!input_check(input, error))
        return false;
    input->ended = size == 0;
    input->taken += size;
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

static bool put_path_first(const char *path, struct error *error)
{
    error_prefix(error, g_ascii_isdigit(error->text[0]) ? "%s:" : "%s: ", path);
    return false;
}

static bool starts_with(const struct input *input, const char *magic)
{
    return input_available(input) >= strlen(magic) &&
           memcmp(input->next, magic, strlen(magic)) == 0;
}

static struct table *open_format(struct input *input, const char *path,
                                 const struct table_settings *settings, struct error *error)
{
    if (settings->dtype && input->size == COUNT_UNSET) /* a pipe, and no need to wait for it */
        return raw_open(input, settings, error);
    /* One byte tells whether more are worth waiting for, since a row can be as short as "1\n". */
    if (!input_require(input, 1, error) ||
        (*input->next == NPY_MAGIC[0] && !input_require(input, NPY_PREFIX_SIZE, error)))
        return NULL;
    g_autofree char *lower = g_ascii_strdown(path, -1);
    if (input_available(input) == 0) {
        error_input(error, "there is no data: it is empty");
        return NULL;
    }
    if (starts_with(input, NPY_MAGIC) || g_str_has_suffix(lower, ".npy"))
        return npy_open(input, settings, error);
    if (settings->dtype && !starts_with(input, "MATLAB "))
        return raw_open(input, settings, error);
    container_lister *list;
    if (!signature_find(input, lower, &list, error))
        return NULL;
    if (list)
        return container_open(input, list, settings, error);
    if ((starts_with(input, "\xff\xfe") || starts_with(input, "\xfe\xff")) &&
        !input_decode_utf16(input, error))
        return NULL;
    return text_open(input, settings, error);
}

struct table *table_open_descriptor(int descriptor, const char *path,
                                    const struct table_settings *settings, struct error *error)
{
    static const struct table_settings automatic;
    struct input *input = input_new(descriptor);
    struct table *table = open_format(input, path, settings ? settings : &automatic, error);
    if (table) {
        table->path = g_strdup(path);
    } else {
        input_free(input);
        put_path_first(path, error);
    }
    return table;
}

struct table *table_open(const char *path, const struct table_settings *settings,
                         struct error *error)
{
    const bool standard_input = strcmp(path, "-") == 0;
    const int descriptor = standard_input ? fcntl(0, F_DUPFD_CLOEXEC, 3)
                                          : open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    const char *name = standard_input ? "standard input" : path;
    if (descriptor < 0) {
        error_input(error, "%s: %s", name, g_strerror(errno));
        return NULL;
    }
    return table_open_descriptor(descriptor, name, settings, error);
}

void table_close(struct table *table)
{
    if (!table)
        return;
    for (size_t i = 0; i < table->width; i++) {
        g_free(table->columns[i].name);
        g_free(table->columns[i].unit);
    }
    g_free(table->columns);
    g_free(table->wanted);
    g_free(table->path);
    g_free(table->format);
    g_free(table->warning);
    g_free(table->wide);
    container_free(table->container);
    table->ops->free(table);
}

void table_take_axes(struct table *table, const struct axes *axes, bool trials, bool transposed)
{
    const uint64_t *length = axes->length + trials, rows = length[0];
    if (axes->rank == 3u + trials)
        table->image = (struct image){length[1], length[2]};
    /* A spectrum has some more pixels than frames; a reservoir on its side has far more. */
    if (!trials && !transposed && rows < table->width / 10 &&
        (!table->image.width || rows < table->image.width))
        table->wide = g_strdup_printf("the array is read as %" PRIu64 " time steps of %zu columns; "
                                      "if it is the other way round, set transpose: true",
                                      rows, table->width);
}

bool table_check_first_row(const struct table *table, struct error *error)
{
    return !table->empty_line ||
           error_input(
               error,
               "%s:%" PRIu64
               ": an empty row above the data could be frame 0 or padding; set data_line: %" PRIu64
               " to count it, or %" PRIu64 " to leave it out",
               table->path, table->empty_line, table->empty_line, table->first_line);
}

void table_want(struct table *table, const struct selection *selection)
{
    if (!table->wanted)
        table->wanted = g_new0(bool, table->width);
    for (size_t i = 0; i < selection->count; i++)
        table->wanted[selection->indices[i]] = true;
}

double table_full_scale(const struct table *table)
{
    return table->type.kind == 'i' ? ldexp(1, 8 * table->type.size - 1) - 1 : table->full_scale;
}

bool table_can_view(const struct table *table)
{
    return table->ops->view;
}

bool table_view(struct table *table, const void **rows, size_t limit, size_t *count,
                struct error *error)
{
    *count = 0;
    return table->ops->view(table, rows, limit, count, error) || put_path_first(table->path, error);
}

bool table_check_view(const struct table *table, struct error *error)
{
    return !table->ops->check || table->ops->check(table, error) ||
           put_path_first(table->path, error);
}

bool table_read(struct table *table, double *values, size_t limit, size_t *count,
                struct error *error)
{
    *count = 0;
    if (table->ops->read)
        return table->ops->read(table, values, limit, count, error) ||
               (!table->ops->wraps && put_path_first(table->path, error));
    const void *rows = NULL;
    if (!table_view(table, &rows, limit, count, error))
        return false;
    dtype_convert(table->type, rows, *count * table->width, values, 1);
    return table_check_view(table, error);
}

static bool append_rows(struct table *table, const struct selection *selection, double *rows,
                        GArray *all, struct error *error)
{
    while (!table->ended) {
        size_t count, used = all->len;
        if (!table_read(table, rows, table_batch_rows(table), &count, error))
            return false;
        if (used + count * selection->count > TABLE_MAX_LOADED)
            return error_input(error,
                               "%s: more than %u numbers, the limit for a file that is "
                               "held in memory",
                               table->path, TABLE_MAX_LOADED);
        g_array_set_size(all, used + count * selection->count);
        for (size_t row = 0; row < count; row++)
            for (size_t i = 0; i < selection->count; i++)
                g_array_index(all, double, used++) =
                    rows[row * table->width + selection->indices[i]];
    }
    return all->len > 0 || error_input(error, "%s: there are no rows", table->path);
}

bool table_read_all(struct table *table, const struct selection *selection, struct table_data *data,
                    struct error *error)
{
    table_want(table, selection);
    g_autoptr(GArray) all = g_array_new(false, false, sizeof(double));
    double *rows = g_new(double, (table_batch_rows(table) * table->width));
    const bool read = append_rows(table, selection, rows, all, error);
    g_free(rows);
    if (!read)
        return false;
    data->columns = selection->count;
    data->rows = all->len / selection->count;
    data->values = g_array_steal(all, NULL);
    return true;
}

bool table_load(const char *path, const struct table_settings *settings, struct texts columns,
                struct table_data *data, struct error *error)
{
    struct table *table = table_open(path, settings, error);
    struct selection selection = {0};
    const bool loaded = table && table_select(table, columns, NULL, &selection, error) &&
                        table_read_all(table, &selection, data, error);
    g_free(selection.indices);
    table_close(table);
    return loaded;
}
