#include "daemon/record/track.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <sys/uio.h>
#include <unistd.h>

#include "proto/npy.h"

/* The page cache takes long writes fastest when they begin and end at round offsets. */
#define WRITE_ALIGNMENT (256 << 10)
#define WRITEBACK_STEP (4 << 20)
#define QUEUE_DEPTH 32
#define MAX_RESERVE (64 << 20)

static bool write_header(struct track *track, uint64_t rows)
{
    char header[NPY_HEADER_SIZE], descr[8];
    g_snprintf(descr, sizeof descr, "%c%s", track->dtype[1] == '1' ? '|' : '<', track->dtype);
    npy_header_write(header, descr, rows, track->columns);
    return pwritev2(track->fd, &(struct iovec){header, sizeof header}, 1, 0, RWF_DSYNC) ==
           sizeof header;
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

void track_close(struct track *track, bool trim)
{
    if (trim) /* if this fails, readers still go by the header */
        (void)!ftruncate(track->fd,
                         (off_t)(NPY_HEADER_SIZE + track->declared_rows * track->row_bytes));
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

/* The next bytes to go to the file, and where. They are released with fifo_consume(). */
static struct iovec track_pending(struct track *track, off_t *offset)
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

bool track_declare(struct track *track, uint64_t rows)
{
    if (rows == track->declared_rows)
        return true;
    if (fdatasync(track->fd) != 0 || !write_header(track, rows))
        return false;
    track->declared_rows = rows;
    return true;
}

void track_start_writeback(struct track *track)
{
    const uint64_t end = (NPY_HEADER_SIZE + track->fifo.read) / WRITEBACK_STEP * WRITEBACK_STEP;
    if (end > track->written_back)
        sync_file_range(track->fd, (off_t)track->written_back, (off_t)(end - track->written_back),
                        SYNC_FILE_RANGE_WRITE);
    track->written_back = end;
}

int disk_open(struct disk *disk)
{
    const int result = io_uring_queue_init(QUEUE_DEPTH, &disk->ring, 0);
    disk->has_ring = result == 0;
    return -result;
}

void disk_close(struct disk *disk)
{
    if (disk->has_ring)
        io_uring_queue_exit(&disk->ring);
    disk->has_ring = false;
}

/* A short write is no failure: the rest is tried again, and then says what is wrong. */
static size_t account(struct track *track, ssize_t result, int *failure)
{
    if (result < 0 && result != -EINTR && result != -EAGAIN)
        *failure = (int)-result;
    if (result <= 0)
        return 0;
    fifo_consume(&track->fifo, (size_t)result);
    return (size_t)result;
}

static size_t complete(struct disk *disk, unsigned queued, int *failure)
{
    size_t written = 0;
    while (queued > 0) {
        struct io_uring_cqe *completion;
        const int result = io_uring_submit_and_wait(&disk->ring, 1);
        if (result < 0 && result != -EINTR && result != -EAGAIN) {
            disk_close(disk); /* plain writes take over, with the same bytes at the same offsets */
            break;
        }
        for (; queued > 0 && io_uring_peek_cqe(&disk->ring, &completion) == 0; queued--) {
            written += account(io_uring_cqe_get_data(completion), completion->res, failure);
            io_uring_cqe_seen(&disk->ring, completion);
        }
    }
    return written;
}

size_t disk_write(struct disk *disk, struct track *const *tracks, size_t count, int *failure)
{
    size_t written = 0;
    unsigned queued = 0;
    for (size_t i = 0; i < count; i++) {
        off_t offset;
        const struct iovec bytes = track_pending(tracks[i], &offset);
        if (bytes.iov_len == 0)
            continue;
        if (!disk->has_ring) {
            const ssize_t result = pwrite(tracks[i]->fd, bytes.iov_base, bytes.iov_len, offset);
            written += account(tracks[i], result < 0 ? -errno : result, failure);
            continue;
        }
        struct io_uring_sqe *request = io_uring_get_sqe(&disk->ring);
        io_uring_prep_write(request, tracks[i]->fd, bytes.iov_base, bytes.iov_len, offset);
        io_uring_sqe_set_data(request, tracks[i]);
        if (++queued == QUEUE_DEPTH) {
            written += complete(disk, queued, failure);
            queued = 0;
        }
    }
    return written + complete(disk, queued, failure);
}
