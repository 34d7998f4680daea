#include "daemon/record/tape.h"

#include <inttypes.h>
#include <unistd.h>

#include "daemon/pipeline/tap.h"
#include "drivers/os/clock.h"

/* A live source needs room for the disk's hiccups; for any other, less stays in the cache. */
#define LIVE_RING_BYTES (16 << 20)
#define RING_BYTES (4 << 20)
#define MIN_RING_BLOCKS 8
#define WEIGHTS_EVERY SECOND
#define WEIGHTS_RING_ROWS 4

enum {
    LANE_OUTPUTS,
    LANE_WINDOWS,
    LANE_WEIGHTS,
    LANE_WEIGHT_FRAMES,
    LANE_TRACKS,
};

struct lane_tracks {
    struct track *tracks[LANE_TRACKS];
    struct weights *scratch;
};

/* A track and the rows that a block has for it. */
struct entry {
    struct track *track;
    struct array_view view;
    bool per_frame;
};

struct tape {
    struct recorder *recorder;
    const struct experiment *experiment;
    size_t ring_frames;
    struct track *frames, *shared[FIRST_READOUT_ARRAY]; /* NULL where there is nothing to record */
    struct lane_tracks lanes[MAX_READOUTS];

    uint64_t *numbers; /* of a block's frames */
    struct timing_row timing;
    struct entry entries[1 + FIRST_READOUT_ARRAY + 2 * MAX_READOUTS];
    int64_t weights_time;
};

static size_t lane_count(const struct tape *tape)
{
    return tape->experiment->config->readouts.count;
}

static struct track *share(struct track *track)
{
    if (track)
        track->tapes++;
    return track;
}

static bool add_shared_tracks(struct tape *tape, struct error *error)
{
    const struct source *source = tape->experiment->source;
    const bool raw = tape->recorder->raw;
    const struct {
        bool wanted;
        size_t columns, rows;
    } arrays[FIRST_READOUT_ARRAY] = {
        [ARRAY_STATES] = {true, source->shape.nodes, tape->ring_frames},
        [ARRAY_INPUTS] = {source->shape.inputs, source->shape.inputs, tape->ring_frames},
        [ARRAY_TARGETS] = {source->shape.targets, source->shape.targets, tape->ring_frames},
        [ARRAY_FLAGS] = {true, 0, tape->ring_frames},
        [ARRAY_SAMPLES] = {raw, 0, tape->ring_frames * source->samples_per_frame},
        [ARRAY_TIMING] = {raw, sizeof tape->timing / sizeof(double), tape->ring_frames},
    };
    for (size_t kind = 0; kind < FIRST_READOUT_ARRAY; kind++) {
        if (arrays[kind].wanted &&
            !(tape->shared[kind] = recorder_add_track(tape->recorder, array_types[kind].name,
                                                      array_types[kind].dtype, arrays[kind].columns,
                                                      arrays[kind].rows, error)))
            return false;
    }
    tape->frames =
        recorder_add_track(tape->recorder, RECORDING_FRAMES, "u8", 0, tape->ring_frames, error);
    return tape->frames;
}

static size_t weight_count(const struct lane *lane)
{
    return (readout_weights_size(lane->readout) - sizeof(struct weights)) / sizeof(double);
}

static const struct lane_tracks *continuable(const struct tape *previous, const struct lane *lane)
{
    for (size_t i = 0; previous && i < lane_count(previous); i++) {
        const struct lane *old = previous->experiment->lanes[i];
        if (g_str_equal(old->name, lane->name) && weight_count(old) == weight_count(lane) &&
            readout_columns(old->readout) == readout_columns(lane->readout))
            return &previous->lanes[i];
    }
    return NULL;
}

static bool add_lane_tracks(struct tape *tape, size_t index, const struct tape *previous,
                            struct error *error)
{
    const struct lane *lane = tape->experiment->lanes[index];
    const size_t windows = tape->ring_frames / tape->experiment->config->run.schedule.window + 16;
    const struct {
        const char *name, *dtype;
        size_t columns, rows;
    } arrays[LANE_TRACKS] = {
        {"outputs", "f4", readout_columns(lane->readout), tape->ring_frames},
        {"windows", "f8", sizeof(struct window) / sizeof(double), windows},
        {"weights", "f8", weight_count(lane), WEIGHTS_RING_ROWS},
        {"weight_frames", "u8", 0, WEIGHTS_RING_ROWS},
    };
    const struct lane_tracks *old = continuable(previous, lane);
    struct lane_tracks *own = &tape->lanes[index];
    own->scratch = memory_new(1, readout_weights_size(lane->readout));
    for (size_t i = 0; i < LANE_TRACKS; i++) {
        /* Files that do not begin with the recording say so, by the generation in their names. */
        g_autofree char *name = previous ? g_strdup_printf("%s-%s.%" PRIu64, arrays[i].name,
                                                           lane->name, tape->experiment->generation)
                                         : g_strdup_printf("%s-%s", arrays[i].name, lane->name);
        own->tracks[i] = old ? share(old->tracks[i])
                             : recorder_add_track(tape->recorder, name, arrays[i].dtype,
                                                  arrays[i].columns, arrays[i].rows, error);
        if (!own->tracks[i])
            return false;
    }
    return true;
}

static size_t choose_ring_frames(const struct recorder *recorder,
                                 const struct experiment *experiment)
{
    const struct source *source = experiment->source;
    const size_t floats = source->shape.nodes + source->shape.inputs +
                          source->shape.targets * (1 + experiment->lane_count) +
                          (recorder->raw ? source->samples_per_frame : 0);
    return MAX((source->live ? LIVE_RING_BYTES : RING_BYTES) /
                   (floats * sizeof(float) + sizeof(uint64_t)),
               MIN_RING_BLOCKS * experiment->block_frames);
}

struct tape *tape_new(struct recorder *recorder, const struct experiment *experiment,
                      const struct tape *previous, struct error *error)
{
    struct tape *tape = NEW(struct tape);
    tape->recorder = recorder;
    tape->experiment = experiment;
    tape->ring_frames = choose_ring_frames(recorder, experiment);
    tape->numbers = NEW_ARRAY(uint64_t, experiment->block_frames);
    tape->weights_time = monotonic_ns();
    if (previous) {
        tape->frames = share(previous->frames);
        for (size_t kind = 0; kind < FIRST_READOUT_ARRAY; kind++)
            tape->shared[kind] = share(previous->shared[kind]);
    }
    bool ok = previous || add_shared_tracks(tape, error);
    for (size_t i = 0; ok && i < lane_count(tape); i++)
        ok = add_lane_tracks(tape, i, previous, error);
    if (!ok)
        g_clear_pointer(&tape, tape_discard);
    return tape;
}

static void release(struct track *track)
{
    if (track)
        track->tapes--;
}

void tape_free(struct tape *tape)
{
    if (!tape)
        return;
    release(tape->frames);
    for (size_t kind = 0; kind < FIRST_READOUT_ARRAY; kind++)
        release(tape->shared[kind]);
    for (size_t i = 0; i < MAX_READOUTS; i++) {
        for (size_t j = 0; j < LANE_TRACKS; j++)
            release(tape->lanes[i].tracks[j]);
        free(tape->lanes[i].scratch);
    }
    free(tape->numbers);
    free(tape);
}

void tape_discard(struct tape *tape)
{
    for (size_t i = 0; tape && i < lane_count(tape); i++) {
        for (size_t j = 0; j < LANE_TRACKS; j++) {
            const struct track *track = tape->lanes[i].tracks[j];
            if (track && track->tapes == 1)
                unlink(track->path);
        }
    }
    tape_free(tape);
}

/* Eight bytes an item, as windows are. */
static struct array_view wide_rows(const void *data, size_t rows, size_t columns)
{
    return (struct array_view){ARRAY_WINDOWS, 0, rows, columns, data, columns * sizeof(double)};
}

static size_t list_entries(struct tape *tape, const struct block *block)
{
    struct entry *entry = tape->entries;
    *entry++ = (struct entry){tape->frames, wide_rows(tape->numbers, block->count, 1), true};
    for (enum array_kind kind = 0; kind < FIRST_READOUT_ARRAY; kind++)
        if (tape->shared[kind])
            *entry++ =
                (struct entry){tape->shared[kind], block_array(kind, block, NULL, &tape->timing),
                               kind <= ARRAY_FLAGS};
    for (size_t i = 0; block->count && i < lane_count(tape); i++) {
        const struct lane *lane = tape->experiment->lanes[i];
        *entry++ = (struct entry){tape->lanes[i].tracks[LANE_OUTPUTS],
                                  block_array(ARRAY_OUTPUTS, block, lane, NULL), true};
        *entry++ = (struct entry){tape->lanes[i].tracks[LANE_WINDOWS],
                                  block_array(ARRAY_WINDOWS, block, lane, NULL)};
    }
    return (size_t)(entry - tape->entries);
}

static bool has_room(const struct tape *tape, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!track_has_room(tape->entries[i].track, tape->entries[i].view.rows))
            return false;
    return true;
}

bool tape_await_room(struct tape *tape, const struct block *block)
{
    struct recorder *recorder = tape->recorder;
    const size_t count = list_entries(tape, block);
    if (has_room(tape, count) || recorder->failure)
        return true;
    wakeup_signal(&recorder->work);
    WAKEUP_SLEEP_UNLESS(&recorder->room, has_room(tape, count), 50 * MILLISECOND);
    return false;
}

static void write_weights(struct tape *tape, size_t index, uint64_t frame)
{
    const struct lane *lane = tape->experiment->lanes[index];
    struct lane_tracks *own = &tape->lanes[index];
    if (!track_has_room(own->tracks[LANE_WEIGHTS], 1) ||
        !track_has_room(own->tracks[LANE_WEIGHT_FRAMES], 1))
        return;
    readout_get_weights(lane->readout, own->scratch);
    const struct array_view weights = wide_rows(own->scratch->values, 1, weight_count(lane));
    const struct array_view number = wide_rows(&frame, 1, 1);
    track_append(own->tracks[LANE_WEIGHTS], &weights);
    track_append(own->tracks[LANE_WEIGHT_FRAMES], &number);
}

void tape_write(struct tape *tape, const struct block *block, int64_t now)
{
    struct recorder *recorder = tape->recorder;
    const size_t count = list_entries(tape, block);
    if (!has_room(tape, count)) {
        recorder->lost_frames += block->count;
        return;
    }
    for (size_t row = 0; row < block->count; row++)
        tape->numbers[row] = block->first + row;
    if (recorder->raw) /* the file may begin late and have holes, so count in the file */
        tape->timing.first_sample =
            (double)track_rows_taken(tape->shared[ARRAY_SAMPLES]) + block->trace.frame_start;
    bool filling = false;
    for (const struct entry *entry = tape->entries; entry < tape->entries + count; entry++) {
        if (entry->per_frame && entry->track->first_row == COUNT_UNSET)
            entry->track->first_row = recorder->rows;
        if (entry->view.rows)
            track_append(entry->track, &entry->view);
        filling = filling || track_is_filling(entry->track);
    }
    recorder->rows += block->count;
    if (filling)
        wakeup_signal(&recorder->work);
    if (now - tape->weights_time >= WEIGHTS_EVERY) {
        tape->weights_time = now;
        for (size_t i = 0; i < lane_count(tape); i++)
            write_weights(tape, i, block->first + block->count);
    }
}

void tape_switch(struct tape *from, struct tape *to, uint64_t frame)
{
    if (to && from)
        to->weights_time = from->weights_time;
    else if (to)
        to->recorder->first_frame = frame;
    for (size_t i = 0; from && i < lane_count(from); i++) {
        const struct lane *lane = from->experiment->lanes[i];
        if (!to || experiment_lane(to->experiment, lane->name) != lane)
            write_weights(from, i, frame);
    }
}
