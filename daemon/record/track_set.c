#include "daemon/record/track_set.h"

#include <inttypes.h>
#include <unistd.h>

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
    LANE_DECISIONS, /* only with classes */
    LANE_TRACKS,
};

struct lane_tracks {
    struct track *tracks[LANE_TRACKS];
    struct weights *scratch;
};

/* A track and the rows that a block has for it. */
struct pending_rows {
    struct track *track;
    struct array_view view;
    bool per_frame;
};

struct track_set {
    struct recorder *recorder;
    const struct experiment *experiment;
    size_t ring_frames;
    struct track *frames, *shared[FIRST_READOUT_ARRAY]; /* NULL where there is nothing to record */
    struct track *levels, *variations;                  /* likewise */
    struct lane_tracks lanes[MAX_READOUTS];

    uint64_t *numbers; /* of a block's frames */
    struct timing_row timing;
    struct pending_rows entries[3 + FIRST_READOUT_ARRAY + 3 * MAX_READOUTS];
    int64_t weights_time;
};

static size_t lane_count(const struct track_set *set)
{
    return set->experiment->config->readouts.count;
}

static struct track *share(struct track *track)
{
    if (track)
        track->users++;
    return track;
}

static bool add_shared_tracks(struct track_set *set, struct error *error)
{
    const struct source *source = set->experiment->source;
    const bool raw = set->recorder->raw;
    const struct {
        bool wanted;
        size_t columns, rows;
    } arrays[FIRST_READOUT_ARRAY] = {
        [ARRAY_STATES] = {true, source->shape.nodes, set->ring_frames},
        [ARRAY_INPUTS] = {source->shape.inputs, source->shape.inputs, set->ring_frames},
        [ARRAY_TARGETS] = {source->shape.targets, source->shape.targets, set->ring_frames},
        [ARRAY_MEASURED] = {source->shape.layer, 1, set->ring_frames},
        [ARRAY_FLAGS] = {true, 0, set->ring_frames},
        [ARRAY_SAMPLES] = {raw, 0, set->ring_frames * source->samples_per_frame},
        [ARRAY_TIMING] = {raw, sizeof set->timing / sizeof(double), set->ring_frames},
    };
    for (size_t kind = 0; kind < FIRST_READOUT_ARRAY; kind++) {
        if (arrays[kind].wanted &&
            !(set->shared[kind] =
                  recorder_add_track(set->recorder, array_types[kind].name, array_types[kind].dtype,
                                     arrays[kind].columns, arrays[kind].rows, error)))
            return false;
    }
    const size_t nodes = source->shape.nodes;
    if (source->shape.levelled &&
        !((set->levels =
               recorder_add_track(set->recorder, RECORDING_LEVELS, "f4", nodes, 1, error)) &&
          (set->variations = recorder_add_track(set->recorder, RECORDING_VARIATIONS, "f4", nodes,
                                                set->ring_frames, error))))
        return false;
    set->frames =
        recorder_add_track(set->recorder, RECORDING_FRAMES, "u8", 0, set->ring_frames, error);
    return set->frames;
}

static size_t weight_count(const struct lane *lane)
{
    return weights_count(readout_description(lane->readout));
}

static const struct lane_tracks *continuable(const struct track_set *previous,
                                             const struct lane *lane)
{
    for (size_t i = 0; previous && i < lane_count(previous); i++) {
        const struct lane *old = previous->experiment->lanes[i];
        if (g_str_equal(old->name, lane->name) && weight_count(old) == weight_count(lane) &&
            readout_columns(old->readout) == readout_columns(lane->readout) &&
            readout_description(old->readout)->classes ==
                readout_description(lane->readout)->classes)
            return &previous->lanes[i];
    }
    return NULL;
}

static bool add_lane_tracks(struct track_set *set, size_t index, const struct track_set *previous,
                            struct error *error)
{
    const struct lane *lane = set->experiment->lanes[index];
    const size_t windows = set->ring_frames / set->experiment->config->run.schedule.window + 16;
    const struct {
        const char *name, *dtype;
        size_t columns, rows;
    } arrays[LANE_TRACKS] = {
        {"outputs", "f4", readout_columns(lane->readout), set->ring_frames},
        {"windows", "f8", sizeof(struct window) / sizeof(double), windows},
        {"weights", "f8", weight_count(lane), WEIGHTS_RING_ROWS},
        {"weight_frames", "u8", 0, WEIGHTS_RING_ROWS},
        {"decisions", "f8", sizeof(struct decision) / sizeof(double), set->ring_frames},
    };
    const size_t count = readout_description(lane->readout)->classes ? LANE_TRACKS : LANE_DECISIONS;
    const struct lane_tracks *old = continuable(previous, lane);
    struct lane_tracks *own = &set->lanes[index];
    own->scratch = owned_new(set, 1, readout_weights_size(lane->readout));
    for (size_t i = 0; i < count; i++) {
        /* Files that do not begin with the recording say so, by the generation in their names. */
        g_autofree char *name = previous ? g_strdup_printf("%s-%s.%" PRIu64, arrays[i].name,
                                                           lane->name, set->experiment->generation)
                                         : g_strdup_printf("%s-%s", arrays[i].name, lane->name);
        own->tracks[i] = old ? share(old->tracks[i])
                             : recorder_add_track(set->recorder, name, arrays[i].dtype,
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

struct track_set *track_set_new(struct recorder *recorder, const struct experiment *experiment,
                                const struct track_set *previous, struct error *error)
{
    struct track_set *set = NEW_OWNER(struct track_set);
    set->recorder = recorder;
    set->experiment = experiment;
    set->ring_frames = choose_ring_frames(recorder, experiment);
    set->numbers = OWNED_ARRAY(set, uint64_t, experiment->block_frames);
    set->weights_time = monotonic_ns();
    if (previous) {
        set->frames = share(previous->frames);
        set->levels = share(previous->levels);
        set->variations = share(previous->variations);
        for (size_t kind = 0; kind < FIRST_READOUT_ARRAY; kind++)
            set->shared[kind] = share(previous->shared[kind]);
    }
    bool ok = previous || add_shared_tracks(set, error);
    for (size_t i = 0; ok && i < lane_count(set); i++)
        ok = add_lane_tracks(set, i, previous, error);
    if (!ok)
        g_clear_pointer(&set, track_set_discard);
    return set;
}

static void release(struct track *track)
{
    if (track)
        track->users--;
}

void track_set_free(struct track_set *set)
{
    if (!set)
        return;
    release(set->frames);
    release(set->levels);
    release(set->variations);
    for (size_t kind = 0; kind < FIRST_READOUT_ARRAY; kind++)
        release(set->shared[kind]);
    for (size_t i = 0; i < MAX_READOUTS; i++)
        for (size_t j = 0; j < LANE_TRACKS; j++)
            release(set->lanes[i].tracks[j]);
    owner_free(set);
}

void track_set_discard(struct track_set *set)
{
    for (size_t i = 0; set && i < lane_count(set); i++) {
        for (size_t j = 0; j < LANE_TRACKS; j++) {
            const struct track *track = set->lanes[i].tracks[j];
            if (track && track->users == 1)
                unlink(track->path);
        }
    }
    track_set_free(set);
}

/* Eight bytes an item, as windows are. */
static struct array_view wide_rows(const void *data, size_t rows, size_t columns)
{
    return (struct array_view){ARRAY_WINDOWS, 0, rows, columns, data, columns * sizeof(double)};
}

static size_t list_entries(struct track_set *set, const struct block *block)
{
    struct pending_rows *entry = set->entries;
    *entry++ = (struct pending_rows){set->frames, wide_rows(set->numbers, block->count, 1), true};
    for (enum array_kind kind = 0; kind < FIRST_READOUT_ARRAY; kind++)
        if (set->shared[kind])
            *entry++ = (struct pending_rows){set->shared[kind],
                                             block_array(kind, block, NULL, &set->timing),
                                             kind <= ARRAY_FLAGS};
    if (set->levels && block->levels) {
        struct array_view view = block_array(ARRAY_STATES, block, NULL, NULL);
        view.data = block->variations;
        *entry++ = (struct pending_rows){set->variations, view, true};
        view.data = block->levels;
        view.rows = !track_rows_taken(set->levels);
        *entry++ = (struct pending_rows){set->levels, view};
    }
    for (size_t i = 0; block_has_results(block) && i < lane_count(set); i++) {
        const struct lane *lane = set->experiment->lanes[i];
        *entry++ =
            (struct pending_rows){set->lanes[i].tracks[LANE_OUTPUTS],
                                  block_array(ARRAY_OUTPUTS, block, lane->result, NULL), true};
        *entry++ = (struct pending_rows){set->lanes[i].tracks[LANE_WINDOWS],
                                         block_array(ARRAY_WINDOWS, block, lane->result, NULL)};
        if (set->lanes[i].tracks[LANE_DECISIONS])
            *entry++ =
                (struct pending_rows){set->lanes[i].tracks[LANE_DECISIONS],
                                      block_array(ARRAY_DECISIONS, block, lane->result, NULL)};
    }
    return (size_t)(entry - set->entries);
}

static bool has_room(const struct track_set *set, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!track_has_room(set->entries[i].track, set->entries[i].view.rows))
            return false;
    return true;
}

bool track_set_await_room(struct track_set *set, const struct block *block)
{
    struct recorder *recorder = set->recorder;
    const size_t count = list_entries(set, block);
    if (has_room(set, count) || recorder->failure)
        return true;
    wakeup_signal(&recorder->work);
    WAKEUP_SLEEP_UNLESS(&recorder->room, has_room(set, count), 50 * MILLISECOND);
    return false;
}

static void write_weights(struct track_set *set, size_t index, uint64_t frame)
{
    const struct lane *lane = set->experiment->lanes[index];
    struct lane_tracks *own = &set->lanes[index];
    if (!track_has_room(own->tracks[LANE_WEIGHTS], 1) ||
        !track_has_room(own->tracks[LANE_WEIGHT_FRAMES], 1))
        return;
    readout_get_weights(lane->readout, own->scratch);
    const struct array_view weights = wide_rows(own->scratch->values, 1, weight_count(lane));
    const struct array_view number = wide_rows(&frame, 1, 1);
    track_append(own->tracks[LANE_WEIGHTS], &weights);
    track_append(own->tracks[LANE_WEIGHT_FRAMES], &number);
}

void track_set_write(struct track_set *set, const struct block *block, int64_t now)
{
    struct recorder *recorder = set->recorder;
    const size_t count = list_entries(set, block);
    if (!has_room(set, count)) {
        recorder->lost_frames += block->count;
        return;
    }
    for (size_t row = 0; row < block->count; row++)
        set->numbers[row] = block->first + row;
    if (recorder->raw) /* the file may begin late and have holes, so count in the file */
        set->timing.first_sample =
            (double)track_rows_taken(set->shared[ARRAY_SAMPLES]) + block->trace.frame_start;
    bool filling = false;
    for (const struct pending_rows *entry = set->entries; entry < set->entries + count; entry++) {
        if (entry->per_frame && entry->track->first_row == COUNT_UNSET)
            entry->track->first_row = recorder->rows;
        if (entry->view.rows)
            track_append(entry->track, &entry->view);
        filling = filling || track_is_filling(entry->track);
    }
    recorder->rows += block->count;
    if (filling)
        wakeup_signal(&recorder->work);
    if (now - set->weights_time >= WEIGHTS_EVERY) {
        set->weights_time = now;
        for (size_t i = 0; i < lane_count(set); i++)
            write_weights(set, i, block->first + block->count);
    }
}

void track_set_switch(struct track_set *from, struct track_set *to, uint64_t frame)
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
