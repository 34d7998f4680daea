#include "daemon/pipeline/stream_queue.h"

#include <string.h>

#include "drivers/os/clock.h"

/* Previews carry whole blocks, until this many frames have gone out in one period. */
#define PREVIEW_FRAMES 256
#define PREVIEW_PERIOD (100 * MILLISECOND)

static void queue_view(struct stream_queue *stream, const struct chunk *whole)
{
    const size_t row_bytes = array_row_bytes(&whole->view);
    for (size_t done = 0; done < whole->view.rows;) {
        const size_t rows = min_count(whole->view.rows - done, MAX_CHUNK_BYTES / row_bytes);
        struct chunk *chunk = queue_reserve(&stream->queue, sizeof *chunk + rows * row_bytes);
        if (!chunk)
            return;
        *chunk = *whole;
        chunk->view.first += done;
        chunk->view.rows = rows;
        chunk->view.data = chunk + 1;
        chunk->view.stride = row_bytes;
        array_pack(&whole->view, done, rows, chunk + 1);
        queue_commit(&stream->queue);
        done += rows;
    }
}

static bool claim_preview(struct stream_queue *stream, size_t frames, int64_t now)
{
    if (now - stream->preview_from >= PREVIEW_PERIOD) {
        stream->preview_from = now;
        stream->preview_frames = 0;
    }
    const bool room = stream->preview_frames < PREVIEW_FRAMES;
    stream->preview_frames += frames;
    return room;
}

static void queue_array(struct stream_queue *stream, enum array_kind kind,
                        const struct block *block, const struct lane *lane, uint64_t generation,
                        bool preview)
{
    struct timing_row scratch;
    struct chunk chunk = {block_array(kind, block, lane ? lane->result : NULL, &scratch),
                          .generation = generation, .preview = preview};
    if (lane)
        memcpy(chunk.readout, lane->name, NAME_SIZE);
    queue_view(stream, &chunk);
}

bool stream_queue_add(struct stream_queue *stream, const struct experiment *experiment,
                      const struct block *block, int64_t now)
{
    const uint64_t before = stream->queue.fifo.written;
    const size_t frames = block->count ?: block->capacity; /* a trace may come without frames */
    const bool preview = claim_preview(stream, frames, now);
    const uint8_t weakest = preview ? DEMAND_PREVIEW : DEMAND_ALL;
    for (enum array_kind kind = 0; kind < FIRST_READOUT_ARRAY; kind++)
        if (stream->demand[kind] <= weakest)
            queue_array(stream, kind, block, NULL, experiment->generation, preview);
    for (size_t i = 0; block_has_results(block) && i < experiment->config->readouts.count; i++) {
        const struct lane *lane = experiment->lanes[i];
        for (enum array_kind kind = FIRST_READOUT_ARRAY; kind < ARRAY_KINDS; kind++)
            if (lane->demand[kind] <= weakest)
                queue_array(stream, kind, block, lane, experiment->generation, preview);
    }
    return stream->queue.fifo.written != before;
}
