#include "daemon/record/disk.h"

#include <errno.h>
#include <unistd.h>

#define QUEUE_DEPTH 32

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
