/* One recording: its folder, the thread that writes the tracks and the events, and the one that
 * makes them durable. */
#pragma once

#include <glib.h>

#include "daemon/engine/experiment.h"
#include "daemon/record/track.h"
#include "drivers/os/wakeup.h"
#include "proto/recording.h"

struct recorder {
    char *folder;
    bool raw;

    /* From the learning thread. */
    _Atomic uint64_t first_frame, rows, lost_frames;
    _Atomic int failure; /* errno of the latest write, if it failed */
    struct wakeup work, room;

    /* Under the lock, from the other threads. */
    pthread_mutex_t lock;
    GPtrArray *new_tracks;
    GString *new_events;
    _Atomic bool closing;

    /* The recorder thread's own. */
    pthread_t thread;
    struct disk disk;
    GPtrArray *tracks;
    GString *events;
    int folder_fd, events_fd, manifest_fd;
    off_t events_size, events_committed;

    /* The commit thread's while `committing`, and else the recorder thread's. */
    pthread_t commit_thread;
    struct wakeup commit_wanted;
    _Atomic bool committing;
    _Atomic int sync_failure; /* an errno, for good */
    GArray *due;              /* the rows that each track is to declare */
    bool new_files;
    struct manifest manifest;
};

/* Makes a new folder inside record.path. */
struct recorder *recorder_open(const struct experiment *experiment, struct error *error);
/* Once no track set is left. Writes what remains, and gives the last recorder_status(). */
json_t *recorder_close(struct recorder *recorder);

/* The recorder closes the track when its `users` is back at 0 and all of it is written. */
struct track *recorder_add_track(struct recorder *recorder, const char *name, const char *dtype,
                                 size_t columns, size_t ring_rows, struct error *error);
void recorder_add_event(struct recorder *recorder, const json_t *event);
/* {"path", "frames", "lost_frames", "error"} */
json_t *recorder_status(const struct recorder *recorder);
