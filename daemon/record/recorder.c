#include "daemon/record/recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/log.h"
#include "drivers/os/clock.h"
#include "drivers/os/process.h"
#include "proto/json.h"

/* A kill loses what came since the headers were last brought up to date. */
#define COMMIT_EVERY (200 * MILLISECOND)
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
    char text[MANIFEST_SIZE];
    manifest_format(&recorder->manifest, text);
    return pwrite(recorder->manifest_fd, text, sizeof text, 0) == sizeof text;
}

/* Headers only ever declare rows that are written, so the files open whenever we are killed. */
static void commit(struct recorder *recorder, uint64_t rows, bool last)
{
    const uint64_t level = level_rows(recorder, rows);
    for (size_t i = recorder->tracks->len; i-- > 0;) {
        struct track *track = track_at(recorder, i);
        const bool finished = !track->users && !fifo_used(&track->fifo);
        const uint64_t on_disk = track_rows_on_disk(track);
        const uint64_t first = track->first_row;
        const uint64_t due = first == COUNT_UNSET ? on_disk : level - MIN(level, first);
        track_declare(track, MIN(due, on_disk));
        if (last || (finished && track->declared_rows == on_disk))
            track_close(g_ptr_array_remove_index(recorder->tracks, i));
    }
    if (last) {
        recorder->lost_frames += rows - level;
        recorder->rows = level;
    }
    recorder->manifest.first_frame = recorder->first_frame;
    recorder->manifest.frames = level;
    recorder->manifest.lost_frames = recorder->lost_frames;
    recorder->manifest.complete = last;
    write_manifest(recorder);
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
    for (int64_t committed = 0;;) {
        const bool closing = recorder->closing;
        const uint64_t rows = recorder->rows; /* first, so that its tracks are among the news */
        take_news(recorder);
        int failure = 0;
        write_events(recorder, &failure);
        const size_t written = disk_write(&recorder->disk, (struct track **)recorder->tracks->pdata,
                                          recorder->tracks->len, &failure);
        recorder->failure = failure;
        wakeup_signal(&recorder->room);

        const bool last = closing && written == 0;
        if (last || monotonic_ns() - committed >= COMMIT_EVERY) {
            commit(recorder, rows, last);
            committed = monotonic_ns();
        }
        if (last)
            return NULL;
        if (failure && !closing)
            g_usleep(RETRY_AFTER_US);
        else
            WAKEUP_SLEEP_UNLESS(&recorder->work, is_urgent(recorder), COMMIT_EVERY / 2);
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

static int create(const struct recorder *recorder, const char *name)
{
    g_autofree char *path = g_build_filename(recorder->folder, name, NULL);
    return open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
}

static bool create_files(struct recorder *recorder, const struct config *config,
                         struct error *error)
{
    g_autofree char *path = g_build_filename(recorder->folder, RECORDING_CONFIG, NULL);
    g_autofree char *yaml = config_tree_to_yaml(config->resolved);
    g_autoptr(GError) problem = NULL;
    if (!g_file_set_contents_full(path, yaml, -1, G_FILE_SET_CONTENTS_NONE, 0666, &problem))
        return error_runtime(error, "%s", problem->message);
    recorder->events_fd = create(recorder, RECORDING_EVENTS);
    recorder->manifest_fd = create(recorder, RECORDING_MANIFEST);
    return (recorder->events_fd >= 0 && recorder->manifest_fd >= 0 && write_manifest(recorder)) ||
           error_runtime(error, "cannot write in %s: %s", recorder->folder, g_strerror(errno));
}

static void recorder_free(struct recorder *recorder)
{
    if (recorder->events_fd >= 0)
        close(recorder->events_fd);
    if (recorder->manifest_fd >= 0)
        close(recorder->manifest_fd);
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
        .events_fd = -1,
        .manifest_fd = -1,
        .manifest = {experiment->source->shape, experiment->source->live},
    };
    wakeup_init(&recorder->work);
    wakeup_init(&recorder->room);
    if (!recorder->folder || !create_files(recorder, config, error)) {
        recorder_free(recorder);
        return NULL;
    }
    const int refusal = disk_open(&recorder->disk);
    if (refusal)
        log_line(EVENT_INFO, "io_uring: %s; recording with plain writes", g_strerror(refusal));
    recorder->thread = thread_start("recorder", record, recorder);
    return recorder;
}

json_t *recorder_close(struct recorder *recorder)
{
    recorder->closing = true;
    wakeup_signal(&recorder->work);
    pthread_join(recorder->thread, NULL);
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
    const int failure = recorder->failure;
    return json_pack("{so so so ss?}", "path", json_text(recorder->folder), "frames",
                     json_count(recorder->rows), "lost_frames", json_count(recorder->lost_frames),
                     "error", failure ? g_strerror(failure) : NULL);
}
