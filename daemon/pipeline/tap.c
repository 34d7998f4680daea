#include "daemon/pipeline/tap.h"

#include <string.h>

#include "drivers/os/clock.h"

/* Previews carry whole blocks, until this many frames have gone out in one period. */
#define PREVIEW_FRAMES 256
#define PREVIEW_PERIOD (100 * MILLISECOND)

static struct array_view rows_of(enum array_kind kind, uint64_t first, size_t rows, size_t columns,
                                 const void *data)
{
    return (struct array_view){kind,    first, columns ? rows : 0,
                               columns, data,  columns * array_types[kind].item_size};
}

struct array_view block_array(enum array_kind kind, const struct block *block,
                              const struct lane *lane, struct timing_row *scratch)
{
    const struct trace *trace = &block->trace;
    const uint64_t first = block->first;
    switch (kind) {
    case ARRAY_STATES:
        return (struct array_view){kind,          first,
                                   block->count,  block->shape.nodes,
                                   block->states, block->stride * sizeof(float)};
    case ARRAY_INPUTS:
        return rows_of(kind, first, block->count, block->shape.inputs, block->inputs);
    case ARRAY_TARGETS:
        return rows_of(kind, first, block->count, block->shape.targets, block->targets);
    case ARRAY_FLAGS:
        return rows_of(kind, first, block->count, 1, block->flags);
    case ARRAY_SAMPLES:
        return rows_of(kind, trace->first, trace->count, 1, trace->samples);
    case ARRAY_TIMING:
        *scratch =
            (struct timing_row){(double)first, (double)trace->first + trace->frame_start,
                                trace->samples_per_node, trace->window_start, trace->window_end};
        return rows_of(kind, first, trace->count && block->count, sizeof *scratch / sizeof(double),
                       scratch);
    case ARRAY_OUTPUTS:
        return rows_of(kind, first, block->count, lane->result->columns, lane->result->outputs);
    case ARRAY_ALIGNED_TARGETS:
        return rows_of(kind, first, block->count, lane->result->columns, lane->result->targets);
    default:
        return rows_of(kind, first, lane->result->window_count,
                       sizeof(struct window) / sizeof(double), lane->result->windows);
    }
}

static void queue_view(struct tap *tap, const struct chunk *whole)
{
    const size_t row_bytes = array_row_bytes(&whole->view);
    for (size_t done = 0; done < whole->view.rows;) {
        const size_t rows = min_count(whole->view.rows - done, MAX_CHUNK_BYTES / row_bytes);
        struct chunk *chunk = queue_reserve(&tap->queue, sizeof *chunk + rows * row_bytes);
        if (!chunk)
            return;
        *chunk = *whole;
        chunk->view.first += done;
        chunk->view.rows = rows;
        chunk->view.data = chunk + 1;
        chunk->view.stride = row_bytes;
        array_pack(&whole->view, done, rows, chunk + 1);
        queue_commit(&tap->queue);
        done += rows;
    }
}

static bool claim_preview(struct tap *tap, size_t frames, int64_t now)
{
    if (now - tap->preview_from >= PREVIEW_PERIOD) {
        tap->preview_from = now;
        tap->preview_frames = 0;
    }
    const bool room = tap->preview_frames < PREVIEW_FRAMES;
    tap->preview_frames += frames;
    return room;
}

static void tap_array(struct tap *tap, enum array_kind kind, const struct block *block,
                      const struct lane *lane, struct chunk *chunk)
{
    const enum demand demand = lane ? lane->demand[kind] : tap->demand[kind];
    if (demand == DEMAND_NONE || (demand == DEMAND_PREVIEW && !chunk->preview))
        return;
    struct timing_row scratch;
    chunk->view = block_array(kind, block, lane, &scratch);
    if (lane)
        memcpy(chunk->readout, lane->name, NAME_SIZE);
    queue_view(tap, chunk);
}

bool tap_block(struct tap *tap, const struct experiment *experiment, const struct block *block,
               int64_t now)
{
    const uint64_t before = tap->queue.fifo.written;
    const size_t frames = block->count ?: block->capacity; /* a trace may come without frames */
    struct chunk chunk = {.generation = experiment->generation,
                          .preview = claim_preview(tap, frames, now)};
    for (enum array_kind kind = 0; kind < FIRST_READOUT_ARRAY; kind++)
        tap_array(tap, kind, block, NULL, &chunk);
    for (size_t i = 0; block->count && i < experiment->config->readouts.count; i++)
        for (enum array_kind kind = FIRST_READOUT_ARRAY; kind < ARRAY_KINDS; kind++)
            tap_array(tap, kind, block, experiment->lanes[i], &chunk);
    return tap->queue.fifo.written != before;
}
