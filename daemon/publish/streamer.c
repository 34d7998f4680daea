#include "daemon/publish/streamer.h"

#include <glib.h>

#include "proto/arrays.h"

/* What may wait for each slow subscriber. libzmq counts messages, so the limit comes from the
 * largest one. */
#define BACKLOG_BYTES (12 << 20)
#define MESSAGE_OVERHEAD 512
#define CHUNKS_A_CALL 256
/* After this many messages in a row that nobody took, a topic's readers have all stalled. It is
 * then only tried now and again, so that it costs the pipeline nothing. */
#define STALLED_AFTER 8

/* One array, in each family. */
struct topic {
    char names[STREAM_FAMILIES][sizeof "preview/readouts//decisions" + NAME_SIZE];
    bool wanted[STREAM_FAMILIES];
    uint64_t seq[STREAM_FAMILIES];
    unsigned refusals;
    uint64_t generation; /* the latest that has it */
};

struct streamer {
    struct publisher *publisher;
    struct stream_queue *stream;
    GHashTable *topics; /* readout's name, or "" -> struct topic[ARRAY_KINDS] */
    uint64_t generation, refused;
};

static void look_up_wanted(const struct streamer *streamer, struct topic *topic,
                           enum array_kind kind)
{
    for (size_t family = 0; family < STREAM_FAMILIES; family++)
        topic->wanted[family] =
            publisher_wants(streamer->publisher, topic->names[family]) &&
            (family != STREAM_BARE || g_str_equal(array_types[kind].dtype, "f4"));
}

static struct topic *topics_of(struct streamer *streamer, const char *readout)
{
    static const char *const families[] = {"block", "preview", "bare"};
    struct topic *topics = g_hash_table_lookup(streamer->topics, readout);
    if (topics)
        return topics;
    topics = g_new0(struct topic, ARRAY_KINDS);
    for (size_t kind = 0; kind < ARRAY_KINDS; kind++) {
        for (size_t family = 0; family < STREAM_FAMILIES; family++)
            g_snprintf(topics[kind].names[family], sizeof *topics->names, "%s%s%s/%s",
                       families[family], *readout ? "/readouts/" : "", readout,
                       array_types[kind].name);
        look_up_wanted(streamer, &topics[kind], kind);
    }
    topics->generation = streamer->generation + 1;
    g_hash_table_insert(streamer->topics, g_strdup(readout), topics);
    return topics;
}

static void set_demand(struct streamer *streamer, const char *readout, _Atomic uint8_t *demand,
                       bool joined)
{
    struct topic *topics = topics_of(streamer, readout);
    topics->generation = streamer->generation;
    for (size_t kind = 0; kind < ARRAY_KINDS; kind++) {
        struct topic *topic = &topics[kind];
        look_up_wanted(streamer, topic, kind);
        if (joined)
            topic->refusals = 0;
        const bool all = topic->wanted[STREAM_BLOCK] || topic->wanted[STREAM_BARE];
        demand[kind] = all && topic->refusals < STALLED_AFTER ? DEMAND_ALL
                       : all || topic->wanted[STREAM_PREVIEW] ? DEMAND_PREVIEW
                                                              : DEMAND_NONE;
    }
}

static gboolean is_gone(void *readout, void *topics, void *streamer)
{
    (void)readout;
    return ((struct topic *)topics)->generation < ((struct streamer *)streamer)->generation;
}

void streamer_update(struct streamer *streamer, const struct experiment *experiment)
{
    const bool joined = publisher_update(streamer->publisher);
    streamer->generation = experiment->generation;
    set_demand(streamer, "", streamer->stream->demand, joined);
    for (size_t i = 0; i < experiment->config->readouts.count; i++)
        set_demand(streamer, experiment->lanes[i]->name, experiment->lanes[i]->demand, joined);
    g_hash_table_foreach_remove(streamer->topics, is_gone, streamer);
}

struct streamer *streamer_open(void *context, const struct experiment *experiment,
                               struct stream_queue *stream, struct error *error)
{
    const struct config *config = experiment->config;
    const struct source *source = experiment->source;
    const size_t widest = MAX(MAX(source->shape.nodes, source->shape.targets),
                              MAX(source->shape.inputs, 2 * source->samples_per_frame));
    const size_t largest = MIN(experiment->block_frames * widest * sizeof(float), MAX_CHUNK_BYTES);
    struct publisher *publisher =
        publisher_open(context, config, config->publish.stream,
                       (int)(BACKLOG_BYTES / (largest + MESSAGE_OVERHEAD)), error);
    if (!publisher)
        return NULL;
    struct streamer *streamer = g_new0(struct streamer, 1);
    streamer->publisher = publisher;
    streamer->stream = stream;
    streamer->topics = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    streamer_update(streamer, experiment);
    return streamer;
}

void streamer_close(struct streamer *streamer)
{
    if (!streamer)
        return;
    publisher_close(streamer->publisher);
    g_hash_table_unref(streamer->topics);
    g_free(streamer);
}

void *streamer_socket(const struct streamer *streamer)
{
    return streamer->publisher->socket;
}

static bool send_in(struct streamer *streamer, struct topic *topic, enum stream_family family,
                    const struct chunk *chunk)
{
    const struct array_view *view = &chunk->view;
    const char *dtype = array_types[view->kind].dtype;
    const struct stream_header header = {
        PROTOCOL_VERSION, {dtype[0], dtype[1]}, (uint32_t)chunk->generation, topic->seq[family]++,
        view->first,      (uint32_t)view->rows, (uint32_t)view->columns,
    };
    const bool taken = publisher_send(streamer->publisher, topic->names[family],
                                      family == STREAM_BARE ? NULL : &header, sizeof header,
                                      view->data, view->rows * view->stride);
    streamer->refused += !taken;
    return taken;
}

/* Whether the topic has just stalled or recovered. */
static bool send_chunk(struct streamer *streamer, const struct chunk *chunk)
{
    struct topic *topic = &topics_of(streamer, chunk->readout)[chunk->view.kind];
    if (chunk->preview && topic->wanted[STREAM_PREVIEW])
        send_in(streamer, topic, STREAM_PREVIEW, chunk);
    const bool block_taken =
        topic->wanted[STREAM_BLOCK] && send_in(streamer, topic, STREAM_BLOCK, chunk);
    const bool bare_taken =
        topic->wanted[STREAM_BARE] && send_in(streamer, topic, STREAM_BARE, chunk);
    const bool was_stalled = topic->refusals >= STALLED_AFTER;
    topic->refusals = block_taken || bare_taken ? 0 : MIN(topic->refusals + 1, STALLED_AFTER);
    return was_stalled != (topic->refusals >= STALLED_AFTER);
}

bool streamer_drain(struct streamer *streamer)
{
    struct queue *queue = &streamer->stream->queue;
    bool changed = false;
    const struct chunk *chunk;
    for (int i = 0; i < CHUNKS_A_CALL && (chunk = queue_peek(queue)); i++) {
        changed = send_chunk(streamer, chunk) || changed;
        queue_pop(queue);
    }
    return changed;
}

uint64_t streamer_dropped(const struct streamer *streamer)
{
    return streamer->refused + streamer->stream->queue.refused;
}
