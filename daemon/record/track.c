#include "daemon/record/track.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <unistd.h>

#include "proto/npy/npy.h"

/* The page cache takes long writes fastest when they begin and end at round offsets. */
#define WRITE_ALIGNMENT (256 << 10)
#define MAX_RESERVE (64 << 20)

static bool write_header(struct track *track, uint64_t rows)
{
    char header[NPY_HEADER_SIZE], descr[8];
    g_snprintf(descr, sizeof descr, "%c%s", track->dtype[1] == '1' ? '|' : '<', track->dtype);
    npy_header_write(header, descr, rows, track->columns);
    return pwrite(track->fd, header, sizeof header, 0) == sizeof header;
}

struct track *track_create(const char *path, const char *dtype, size_t columns, size_t ring_rows,
                           struct error *error)
{
    struct track *track = NEW(struct track);
    track->dtype = dtype;
    track->columns = columns;
    track->row_bytes = MAX(columns, 1) * (size_t)g_ascii_digit_value(dtype[1]);
    track->fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (track->fd < 0 || !write_header(track, 0)) {
        error_runtime(error, "cannot write %s: %s", path, g_strerror(errno));
        if (track->fd >= 0) {
            close(track->fd);
            unlink(path);
        }
        free(track);
        return NULL;
    }
    track->path = g_strdup(path);
    track->first_row = COUNT_UNSET;
    track->fifo.size = ring_rows * track->row_bytes; /* so no row wraps around */
    track->ring = NEW_ARRAY(char, track->fifo.size);
    return track;
}

void track_close(struct track *track)
{
    /* If this fails, readers still go by the header. */
    (void)!ftruncate(track->fd, (off_t)(NPY_HEADER_SIZE + track->declared_rows * track->row_bytes));
    close(track->fd);
    g_free(track->path);
    free(track->ring);
    free(track);
}

void track_append(struct track *track, const struct array_view *view)
{
    const size_t index = fifo_write_index(&track->fifo);
    const size_t before_end = MIN(view->rows, (track->fifo.size - index) / track->row_bytes);
    array_pack(view, 0, before_end, track->ring + index);
    array_pack(view, before_end, view->rows - before_end, track->ring);
    fifo_produce(&track->fifo, view->rows * track->row_bytes);
}

/* Space that is set aside in large steps fills faster than space found page by page. If this fails,
 * the writes will say why. */
static void reserve(struct track *track, off_t offset, size_t size)
{
    if (size < WRITE_ALIGNMENT || offset + (off_t)size <= track->reserved)
        return;
    const off_t ahead = (off_t)size + MIN(offset, MAX_RESERVE);
    track->reserved = offset + ahead;
    fallocate(track->fd, FALLOC_FL_KEEP_SIZE, offset, ahead);
}

struct iovec track_pending(struct track *track, off_t *offset)
{
    const size_t index = fifo_read_index(&track->fifo), used = fifo_used(&track->fifo);
    *offset = (off_t)(NPY_HEADER_SIZE + track->fifo.read);
    /* Half at most, so that the other half can fill while this is written. */
    const size_t most = MIN(track->fifo.size - index, (track->fifo.size + 1) / 2);
    size_t size = MIN(used, most);
    if (size > WRITE_ALIGNMENT && index + size < track->fifo.size)
        size -= ((size_t)*offset + size) % WRITE_ALIGNMENT;
    reserve(track, *offset, size);
    return (struct iovec){track->ring + index, size};
}

void track_declare(struct track *track, uint64_t rows)
{
    if (rows != track->declared_rows && write_header(track, rows))
        track->declared_rows = rows;
}
