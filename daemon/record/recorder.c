#include "daemon/record/recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "daemon/log.h"
#include "drivers/os/clock.h"
#include "drivers/os/process.h"
#include "proto/json.h"

/* A kill or a power cut loses what came since the last whole commit began. So that this stays
 * bounded, a source that can wait does so when a commit takes longer than MAX_COMMIT. */
#define COMMIT_EVERY (400 * MILLISECOND)
#define MAX_COMMIT SECOND
#define WRITE_EVERY (100 * MILLISECOND)
#define RETRY_AFTER_US 200000
/* Space kept ahead of the events, so that they can still say that the disk is full. */
#define EVENTS_RESERVE (64 << 10)
#define MAX_UNWRITTEN_EVENTS (64 << 20)

static struct track *track_at(const struct recorder *recorder, size_t index)
{
    return recorder->tracks->pdata[index];
}

static void take_news(struct recorder *recorder)
{
    pthread_mutex_lock(&recorder->lock);
    g_ptr_array_extend(recorder->tracks, recorder->new_tracks, NULL, NULL);
    g_ptr_array_set_size(recorder->new_tracks, 0);
    if (recorder->events->len < MAX_UNWRITTEN_EVENTS)
        g_string_append(recorder->events, recorder->new_events->str);
    g_string_truncate(recorder->new_events, 0);
    pthread_mutex_unlock(&recorder->lock);
}

static void write_events(struct recorder *recorder, int *failure)
{
    GString *events = recorder->events;
    if (events->len == 0)
        return;
    const ssize_t written = write(recorder->events_fd, events->str, events->len);
    if (written < 0) {
        *failure = errno;
        return;
    }
    g_string_erase(events, 0, written);
    recorder->events_size += written;
    fallocate(recorder->events_fd, FALLOC_FL_KEEP_SIZE, recorder->events_size, EVENTS_RESERVE);
}

/* How many of the first `rows` frames every array has on disk. */
static uint64_t level_rows(const struct recorder *recorder, uint64_t rows)
{
    for (size_t i = 0; i < recorder->tracks->len; i++) {
        const struct track *track = track_at(recorder, i);
        if (fifo_used(&track->fifo) && track->first_row != COUNT_UNSET)
            rows = MIN(rows, track->first_row + track_rows_on_disk(track));
    }
    return rows;
}

static bool write_manifest(struct recorder *recorder)
{
    g_autofree char *text = manifest_format(&recorder->manifest);
    const struct iovec bytes = {text, strlen(text)};
    return pwritev2(recorder->manifest_fd, &bytes, 1, 0, RWF_DSYNC) == (ssize_t)bytes.iov_len;
}

struct declaration {
    struct track *track;
    uint64_t rows;
};

/* Each step is durable before the next begins, so whenever the power fails, no header declares rows
 * that its file lacks, and the manifest none that a header lacks. */
static bool commit(struct recorder *recorder)
{
    if (recorder->new_files && fsync(recorder->folder_fd) != 0 && errno != EINVAL)
        return false;
    recorder->new_files = false;
    for (size_t i = 0; i < recorder->due->len; i++) {
        const struct declaration due = g_array_index(recorder->due, struct declaration, i);
        if (!track_declare(due.track, due.rows))
            return false;
    }
    return fdatasync(recorder->events_fd) == 0 && write_manifest(recorder);
}

/* After a sync has failed, the kernel may have dropped the data and call the next one a success. So
 * nothing more is declared. */
static void *run_commits(void *argument)
{
    struct recorder *recorder = argument;
    for (bool last = false; !last;) {
        WAKEUP_SLEEP_UNLESS(&recorder->commit_wanted, recorder->committing, 60 * SECOND);
        if (!recorder->committing)
            continue;
        if (!recorder->sync_failure && !commit(recorder))
            recorder->sync_failure = errno ?: EIO;
        last = recorder->manifest.complete;
        recorder->committing = false;
        wakeup_signal(&recorder->work);
    }
    return NULL;
}

/* Hands what is written to the other thread, so that writing goes on while that waits for the disk.
 */
static void begin_commit(struct recorder *recorder, uint64_t rows, bool last)
{
    const uint64_t level = level_rows(recorder, rows);
    struct manifest *manifest = &recorder->manifest;
    bool changed = last || level != manifest->frames ||
                   recorder->lost_frames != manifest->lost_frames ||
                   recorder->events_size != recorder->events_committed;
    g_array_set_size(recorder->due, 0);
    for (size_t i = recorder->tracks->len; i-- > 0;) {
        struct track *track = track_at(recorder, i);
        const bool finished = !track->users && !fifo_used(&track->fifo);
        const uint64_t on_disk = track_rows_on_disk(track), first = track->first_row;
        const struct declaration due = {
            track, first == COUNT_UNSET ? on_disk : MIN(level - MIN(level, first), on_disk)};
        recorder->new_files |= !track->listed;
        track->listed = true;
        changed |= due.rows != track->declared_rows;
        if (finished && track->declared_rows == on_disk)
            track_close(g_ptr_array_remove_index(recorder->tracks, i), true);
        else
            g_array_append_val(recorder->due, due);
    }
    if (last) {
        recorder->lost_frames += rows - level;
        recorder->rows = level;
    }
    manifest->first_frame = recorder->first_frame;
    manifest->frames = level;
    manifest->lost_frames = recorder->lost_frames;
    manifest->complete = last;
    recorder->events_committed = recorder->events_size;
    recorder->committing = changed;
    wakeup_signal(&recorder->commit_wanted);
}

static bool is_urgent(const struct recorder *recorder)
{
    bool urgent = recorder->closing;
    for (size_t i = 0; i < recorder->tracks->len; i++)
        urgent = urgent || track_is_filling(track_at(recorder, i));
    return urgent;
}

static void *record(void *argument)
{
    struct recorder *recorder = argument;
    for (int64_t began = monotonic_ns();;) {
        const bool closing = recorder->closing;
        const uint64_t rows = recorder->rows; /* first, so that its tracks are among the news */
        take_news(recorder);
        int failure = 0;
        write_events(recorder, &failure);
        const size_t written = disk_write(&recorder->disk, (struct track **)recorder->tracks->pdata,
                                          recorder->tracks->len, &failure);
        recorder->failure = failure;
        wakeup_signal(&recorder->room);
        /* Whatever may wait for the disk would cost a live source frames. */
        const bool may_wait = !recorder->manifest.live;
        for (size_t i = 0; may_wait && i < recorder->tracks->len; i++)
            track_start_writeback(track_at(recorder, i));

        const bool last = closing && written == 0;
        while (recorder->committing && (last || (may_wait && monotonic_ns() - began > MAX_COMMIT)))
            WAKEUP_SLEEP_UNLESS(&recorder->work, !recorder->committing, SECOND);
        if (last || (!recorder->committing && monotonic_ns() - began >= COMMIT_EVERY)) {
            begin_commit(recorder, rows, last);
            began = monotonic_ns();
        }
        if (last)
            return NULL;
        if (failure && !closing)
            g_usleep(RETRY_AFTER_US);
        else
            WAKEUP_SLEEP_UNLESS(&recorder->work, is_urgent(recorder), WRITE_EVERY);
    }
}

static char *make_folder(const char *parent, struct error *error)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_local();
    g_autofree char *stamp = g_date_time_format(now, "%Y-%m-%d_%H-%M-%S");
    bool taken = g_mkdir_with_parents(parent, 0777) == 0;
    for (unsigned attempt = 1; taken; attempt++) {
        g_autofree char *folder = attempt == 1
                                      ? g_strdup_printf("%s/%s", parent, stamp)
                                      : g_strdup_printf("%s/%s_%03u", parent, stamp, attempt);
        if (mkdir(folder, 0777) == 0)
            return g_steal_pointer(&folder);
        taken = errno == EEXIST;
    }
    error_input(error, "record.path: cannot make a folder in %s: %s", parent, g_strerror(errno));
    return NULL;
}

static void close_if_open(int fd)
{
    if (fd >= 0)
        close(fd);
}

/* Never over another file. */
static int create(const struct recorder *recorder, const char *name)
{
    return openat(recorder->folder_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
}

static bool create_files(struct recorder *recorder, const struct config *config,
                         struct error *error)
{
    recorder->folder_fd = open(recorder->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    g_autofree char *yaml = config_tree_to_yaml(config->resolved);
    const struct iovec bytes = {yaml, strlen(yaml)};
    const int config_fd = create(recorder, RECORDING_CONFIG);
    const bool ok = config_fd >= 0 &&
                    pwritev2(config_fd, &bytes, 1, 0, RWF_DSYNC) == (ssize_t)bytes.iov_len &&
                    (recorder->events_fd = create(recorder, RECORDING_EVENTS)) >= 0 &&
                    (recorder->manifest_fd = create(recorder, RECORDING_MANIFEST)) >= 0 &&
                    write_manifest(recorder);
    if (!ok)
        error_runtime(error, "cannot write in %s: %s", recorder->folder, g_strerror(errno));
    close_if_open(config_fd);
    const int parent = openat(recorder->folder_fd, "..", O_RDONLY | O_CLOEXEC);
    if (parent >= 0) /* a drop box may not be readable */
        fsync(parent);
    close_if_open(parent);
    return ok;
}

static void recorder_free(struct recorder *recorder)
{
    for (size_t i = 0; i < recorder->tracks->len; i++)
        track_close(track_at(recorder, i), !recorder->sync_failure);
    close_if_open(recorder->folder_fd);
    close_if_open(recorder->events_fd);
    close_if_open(recorder->manifest_fd);
    g_array_unref(recorder->due);
    wakeup_destroy(&recorder->commit_wanted);
    disk_close(&recorder->disk);
    wakeup_destroy(&recorder->work);
    wakeup_destroy(&recorder->room);
    g_ptr_array_unref(recorder->new_tracks);
    g_ptr_array_unref(recorder->tracks);
    g_string_free(recorder->new_events, true);
    g_string_free(recorder->events, true);
    g_free(recorder->folder);
    g_free(recorder);
}

struct recorder *recorder_open(const struct experiment *experiment, struct error *error)
{
    const struct config *config = experiment->config;
    struct recorder *recorder = g_new(struct recorder, 1);
    *recorder = (struct recorder){
        .folder = make_folder(config->record.path, error),
        .raw = config->record.raw && experiment->source->samples_per_frame,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .new_tracks = g_ptr_array_new(),
        .new_events = g_string_new(""),
        .tracks = g_ptr_array_new(),
        .events = g_string_new(""),
        .due = g_array_new(false, false, sizeof(struct declaration)),
        .folder_fd = -1,
        .events_fd = -1,
        .manifest_fd = -1,
        .manifest = {experiment->shape, experiment->source->live},
    };
    wakeup_init(&recorder->work);
    wakeup_init(&recorder->room);
    wakeup_init(&recorder->commit_wanted);
    if (!recorder->folder || !create_files(recorder, config, error)) {
        recorder_free(recorder);
        return NULL;
    }
    const int refusal = disk_open(&recorder->disk);
    if (refusal)
        log_line(EVENT_INFO, "io_uring: %s; recording with plain writes", g_strerror(refusal));
    recorder->commit_thread = thread_start("commit", run_commits, recorder);
    recorder->thread = thread_start("recorder", record, recorder);
    return recorder;
}

json_t *recorder_close(struct recorder *recorder)
{
    recorder->closing = true;
    wakeup_signal(&recorder->work);
    pthread_join(recorder->thread, NULL);
    pthread_join(recorder->commit_thread, NULL);
    json_t *status = recorder_status(recorder);
    recorder_free(recorder);
    return status;
}

struct track *recorder_add_track(struct recorder *recorder, const char *name, const char *dtype,
                                 size_t columns, size_t ring_rows, struct error *error)
{
    g_autofree char *path = g_strdup_printf("%s/%s.npy", recorder->folder, name);
    struct track *track = track_create(path, dtype, columns, ring_rows, error);
    if (track) {
        track->users = 1;
        pthread_mutex_lock(&recorder->lock);
        g_ptr_array_add(recorder->new_tracks, track);
        pthread_mutex_unlock(&recorder->lock);
    }
    return track;
}

void recorder_add_event(struct recorder *recorder, const json_t *event)
{
    char *line = json_dumps(event, JSON_COMPACT);
    pthread_mutex_lock(&recorder->lock);
    g_string_append_printf(recorder->new_events, "%s\n", line);
    pthread_mutex_unlock(&recorder->lock);
    free(line);
    wakeup_signal(&recorder->work);
}

json_t *recorder_status(const struct recorder *recorder)
{
    const int failure = recorder->sync_failure ?: recorder->failure;
    return json_pack("{so so so ss?}", "path", json_text(recorder->folder), "frames",
                     json_count(recorder->rows), "lost_frames", json_count(recorder->lost_frames),
                     "error", failure ? g_strerror(failure) : NULL);
}
