#include "tools/fit/feed.h"

#include <glib.h>
#include <string.h>
#include <sys/mman.h>

#include "core/memory.h"
#include "drivers/drivers.h"
#include "drivers/network/network_open.h"

#define BLOCK_FRAMES 256
/* The most memory spent on keeping frames, to save time. */
#define MAX_KEPT_BYTES (256 << 20)

struct feed {
    const struct config *config;
    struct event_sink events;
    const _Atomic bool *stop;
    struct frame_shape shape;

    /* A network has its whole sequence computed at once, if that fits. */
    struct network *network;
    struct task *task;
    struct block sequence, part;

    struct source *source;
    struct block *latest; /* what the source fills */
    uint64_t origin;      /* the source's number for its first frame */
    uint64_t position;    /* frames read, lost ones included */
    bool ended;
    GQueue kept; /* blocks that were read ahead */
    size_t kept_bytes;
    struct block *lent; /* the kept block that the caller has */
};

bool source_is_simulated(const struct source_config *source)
{
    return source->kind != SOURCE_FILE && source->kind != SOURCE_STREAM &&
           source->kind != SOURCE_IIO;
}

static size_t frame_bytes(const struct frame_shape *shape)
{
    return (row_stride(shape->nodes) + shape->inputs + shape->targets) * sizeof(float) + 1;
}

static bool open_source(struct feed *feed, struct error *error)
{
    feed->source = source_open(&(struct source_request){feed->config, feed->events}, error);
    if (!feed->source)
        return false;
    feed->shape = feed->source->shape;
    feed->latest = block_new(&feed->shape, BLOCK_FRAMES, 0);
    feed->position = 0;
    feed->ended = false;
    return true;
}

static void drop_kept(struct feed *feed)
{
    g_queue_clear_full(&feed->kept, (GDestroyNotify)block_free);
    feed->kept_bytes = 0;
}

static void close_source(struct feed *feed)
{
    drop_kept(feed);
    g_clear_pointer(&feed->latest, block_free);
    g_clear_pointer(&feed->source, source_close);
}

static bool open_network(struct feed *feed, struct error *error)
{
    const struct config *config = feed->config;
    struct task *task = feed->task = task_open(config, error);
    if (!task || !(feed->network = network_open(config, task, config->source.seed, error)))
        return false;
    task->events = feed->events;
    feed->shape =
        (struct frame_shape){feed->network->nodes, task->inputs, task->targets, task->symbols};
    return true;
}

struct feed *feed_open(const struct config *config, struct event_sink events,
                       const _Atomic bool *stop, struct error *error)
{
    struct feed *feed = g_new(struct feed, 1);
    *feed = (struct feed){.config = config, .events = events, .stop = stop};
    const enum source_kind kind = config->source.kind;
    const bool network = (kind == SOURCE_ESN || kind == SOURCE_DDN) && !config->drive.given;
    if (!(network ? open_network(feed, error) : open_source(feed, error)))
        g_clear_pointer(&feed, feed_close);
    return feed;
}

void feed_close(struct feed *feed)
{
    if (!feed)
        return;
    close_source(feed);
    block_free(feed->lent);
    network_free(feed->network);
    task_free(feed->task);
    g_free(feed->sequence.inputs);
    g_free(feed->sequence.targets);
    g_free(feed->sequence.flags);
    g_free(feed);
}

const struct frame_shape *feed_shape(const struct feed *feed)
{
    return &feed->shape;
}

const struct network *feed_network(const struct feed *feed)
{
    return feed->network;
}

static const struct task *task_of(const struct feed *feed)
{
    return feed->source ? feed->source->task : feed->task;
}

uint64_t feed_redraws(const struct feed *feed)
{
    return task_of(feed) ? task_of(feed)->redraws : 0;
}

static uint64_t task_length(const struct feed *feed)
{
    return task_of(feed) ? task_of(feed)->length : COUNT_UNSET;
}

static bool data_ends(const struct feed *feed)
{
    const enum source_kind kind = feed->config->source.kind;
    return kind == SOURCE_FILE || (kind == SOURCE_STREAM && !feed->source->live);
}

bool feed_ends(const struct feed *feed)
{
    return data_ends(feed) || task_length(feed) != COUNT_UNSET;
}

static bool check_stop(const struct feed *feed, struct error *error)
{
    return !(feed->stop && *feed->stop) || error_runtime(error, "the fit was interrupted");
}

/* Leaves feed->latest empty if, and only if, the frames have ended. */
static bool read_latest(struct feed *feed, uint64_t end, struct error *error)
{
    struct block *block = feed->latest;
    block->count = 0;
    while (block->count == 0 && !feed->ended && feed->position < end) {
        if (!check_stop(feed, error))
            return false;
        const enum source_result result =
            source_read(feed->source, block, min_count(end - feed->position, BLOCK_FRAMES), error);
        if (result == SOURCE_FAILED)
            return false;
        feed->ended = result == SOURCE_END;
    }
    if (block->count == 0)
        return true;
    if (feed->position == 0)
        feed->origin = block->first;
    block->first -= feed->origin;
    feed->position = block->first + block->count;
    block->count = min_count(feed->position, end) - min_count(block->first, end);
    block_flag_invalid(block);
    return true;
}

/* The frames just before a slip were misaligned. */
static void spoil_before(struct feed *feed, uint64_t slip)
{
    const uint64_t from = slip - min_count(slip, SLIP_HORIZON);
    for (GList *link = feed->kept.tail; link; link = link->prev) {
        struct block *block = link->data;
        if (block->first + block->count <= from)
            return;
        const uint64_t to = min_count(slip, block->first + block->count);
        for (uint64_t frame = max_count(from, block->first); frame < to; frame++)
            block->flags[frame - block->first] |= FRAME_UNLOCKED;
    }
}

static void keep_latest(struct feed *feed)
{
    const struct block *from = feed->latest;
    const size_t count = from->count;
    struct block *block = block_new(&feed->shape, count, 0);
    block->first = from->first;
    block->count = count;
    memcpy(block->states, from->states, count * from->stride * sizeof(float));
    memcpy(block->inputs, from->inputs, count * feed->shape.inputs * sizeof(float));
    memcpy(block->targets, from->targets, count * feed->shape.targets * sizeof(float));
    memcpy(block->flags, from->flags, count);
    g_queue_push_tail(&feed->kept, block);
    feed->kept_bytes += sizeof *block + count * frame_bytes(&feed->shape);
    for (size_t row = 0; row < count; row++)
        if (block->flags[row] & FRAME_SLIP)
            spoil_before(feed, block->first + row);
}

/* Keeps blocks until the frame `until` has been read, or no more fit. */
static bool read_ahead(struct feed *feed, uint64_t until, uint64_t end, struct error *error)
{
    while (feed->position < min_count(until, end) && !feed->ended &&
           feed->kept_bytes < MAX_KEPT_BYTES) {
        if (!read_latest(feed, end, error))
            return false;
        if (feed->latest->count > 0)
            keep_latest(feed);
    }
    return true;
}

/* For a file that is too long to keep. */
static bool count_and_reopen(struct feed *feed, uint64_t *length, struct error *error)
{
    drop_kept(feed);
    do {
        if (!read_latest(feed, *length, error))
            return false;
    } while (feed->latest->count > 0);
    *length = min_count(*length, feed->position);
    close_source(feed);
    return open_source(feed, error);
}

static bool can_reopen(const struct source_config *source)
{
    return source->kind == SOURCE_FILE &&
           g_file_test(source->file.path, G_FILE_TEST_IS_REGULAR | G_FILE_TEST_IS_DIR);
}

bool feed_measure(struct feed *feed, uint64_t *length, struct error *error)
{
    *length = min_count(*length, task_length(feed));
    if (!data_ends(feed))
        return true;
    if (!read_ahead(feed, *length, *length, error))
        return false;
    if (feed->ended || feed->position >= *length) {
        *length = min_count(*length, feed->position);
        return true;
    }
    if (can_reopen(&feed->config->source))
        return count_and_reopen(feed, length, error);
    return *length != COUNT_UNSET ||
           error_input(error,
                       "run.train: this stream is over %d MB, too long to keep until its length is "
                       "known; say how many frames to train on",
                       MAX_KEPT_BYTES >> 20);
}

static enum source_result read_source(struct feed *feed, uint64_t end, const struct block **block,
                                      struct error *error)
{
    g_clear_pointer(&feed->lent, block_free);
    if (g_queue_is_empty(&feed->kept)) {
        if (!read_latest(feed, end, error))
            return SOURCE_FAILED;
        *block = feed->latest;
        if (feed->latest->count == 0)
            return SOURCE_END;
        if (!feed->shape.may_slip)
            return SOURCE_MORE;
        keep_latest(feed);
    }
    const struct block *next = g_queue_peek_head(&feed->kept);
    if (feed->shape.may_slip &&
        !read_ahead(feed, next->first + next->count + SLIP_HORIZON, end, error))
        return SOURCE_FAILED;
    *block = feed->lent = g_queue_pop_head(&feed->kept);
    feed->kept_bytes -= sizeof *next + next->count * frame_bytes(&feed->shape);
    return next->first < end ? SOURCE_MORE : SOURCE_END;
}

/* Fresh pages would take a third as long as running the network, so each thread keeps its own from
 * one feed to the next. */
static float *room_for_states(size_t count)
{
    static GPrivate room = G_PRIVATE_INIT(g_aligned_free);
    static _Thread_local size_t size;
    if (size < count * sizeof(float)) {
        size = round_up(count * sizeof(float), HUGE_PAGE);
        g_private_replace(&room, g_aligned_alloc(1, size, HUGE_PAGE));
        madvise(g_private_get(&room), size, MADV_HUGEPAGE);
    }
    return g_private_get(&room);
}

static void run_sequence(struct feed *feed, size_t count)
{
    const size_t stride = row_stride(feed->shape.nodes);
    struct block *all = &feed->sequence;
    *all = (struct block){
        .shape = feed->shape,
        .stride = stride,
        .count = count,
        .states = room_for_states(count * stride),
        .inputs = g_new(float, (count * feed->shape.inputs)),
        .targets = g_new(float, (count * feed->shape.targets)),
        .flags = g_new(uint8_t, count),
    };
    task_fill(feed->task, 0, count, all->inputs, all->targets, all->flags);
    network_run_sequence(feed->network, all->inputs, count, all->states);
}

static enum source_result read_sequence(struct feed *feed, const struct block **block)
{
    struct block *part = &feed->part;
    *part = feed->sequence;
    part->first = feed->position;
    part->count = part->capacity = min_count(part->count - part->first, BLOCK_FRAMES);
    part->states += part->first * part->stride;
    part->inputs += part->first * feed->shape.inputs;
    part->targets += part->first * feed->shape.targets;
    part->flags += part->first;
    block_flag_invalid(part);
    feed->position += part->count;
    *block = part;
    return part->count > 0 ? SOURCE_MORE : SOURCE_END;
}

enum source_result feed_read(struct feed *feed, uint64_t end, const struct block **block,
                             struct error *error)
{
    if (!check_stop(feed, error))
        return SOURCE_FAILED;
    if (!feed->source && !feed->sequence.states) {
        const uint64_t count = min_count(end, feed->task->length);
        if (count <= MAX_KEPT_BYTES / frame_bytes(&feed->shape))
            run_sequence(feed, count);
        else if (!open_source(feed, error))
            return SOURCE_FAILED;
    }
    return feed->source ? read_source(feed, end, block, error) : read_sequence(feed, block);
}
