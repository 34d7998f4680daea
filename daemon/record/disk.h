/* Writes the tracks' pending bytes through io_uring, or plainly where the kernel refuses that. */
#pragma once

#include <liburing.h>

#include "daemon/record/track.h"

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
