/* One growing .npy file, and the ring that the learning thread fills for it. */
#pragma once

#include <liburing.h>

#include "core/error.h"
#include "daemon/sync/fifo.h"
#include "proto/arrays.h"

struct track {
    struct fifo fifo; /* in bytes; `read` is also how many the file holds after its header */
    char *ring;
    size_t columns, row_bytes;
    const char *dtype;
    char *path;
    int fd;
    /* For a track with a row for each frame, the row where it joined the recording: those are kept
     * level with each other on disk. COUNT_UNSET for the others. */
    _Atomic uint64_t first_row;
    uint64_t declared_rows; /* in the header */
    bool listed;            /* a commit has had it, and so synced the folder */
    uint64_t written_back;  /* how far the kernel has been told to write it out */
    off_t reserved;         /* how far the file has space set aside */
    _Atomic unsigned users; /* that write to it */
};

/* With no `columns` the array has one dimension. The file must not exist. */
struct track *track_create(const char *path, const char *dtype, size_t columns, size_t ring_rows,
                           struct error *error);
/* With `trim`, it cuts off whatever the header does not declare. */
void track_close(struct track *track, bool trim);

REALTIME static inline bool track_has_room(const struct track *track, size_t rows)
{
    return rows * track->row_bytes <= fifo_room(&track->fifo);
}

REALTIME static inline bool track_is_filling(const struct track *track)
{
    return fifo_used(&track->fifo) > track->fifo.size / 4;
}

REALTIME void track_append(struct track *track, const struct array_view *view);

REALTIME static inline uint64_t track_rows_taken(const struct track *track)
{
    return track->fifo.written / track->row_bytes;
}

static inline uint64_t track_rows_on_disk(const struct track *track)
{
    return track->fifo.read / track->row_bytes;
}

/* Makes the rows durable, and then the header that declares them. That needs no new space, so it
 * works on a full disk. False with errno. */
bool track_declare(struct track *track, uint64_t rows);
/* Sets the disk going on what has piled up, so that it has little left to do at the next commit. */
void track_start_writeback(struct track *track);

/* Writes the tracks' pending bytes through io_uring, or plainly where the kernel refuses that. */

struct disk {
    struct io_uring ring;
    bool has_ring;
};

/* 0, or the errno with which io_uring was refused. */
int disk_open(struct disk *disk);
void disk_close(struct disk *disk);

/* One write for each track that has anything. Gives the bytes written, and sets `failure` to an
 * errno if any write failed; what was not written stays pending. */
size_t disk_write(struct disk *disk, struct track *const *tracks, size_t count, int *failure);
