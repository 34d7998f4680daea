/* The folder that a recording is; docs/recording.md is the specification. */
#pragma once

#include <jansson.h>

#include "core/block.h"
#include "core/error.h"

#define RECORDING_MANIFEST "recording.json"
#define RECORDING_CONFIG "config.yaml"
#define RECORDING_EVENTS "events.jsonl"
#define RECORDING_LEVELS "levels"
#define RECORDING_VARIATIONS "variations"
#define RECORDING_FRAMES "frames"

/* Kinds of events that a replay acts on. The first three hold what it needs under "replay", and
 * like that field, the fourth is only recorded, not published. */
#define JOURNAL_START "recording"
#define JOURNAL_RELOAD "reloaded"
#define JOURNAL_COMMAND "command"
#define JOURNAL_JOB "slow_work"
#define JOURNAL_LAG "lag" /* in version 1, where a search for the lag was not yet slow work */
#define JOURNAL_STOP "recorded"
#define JOURNAL_END "finished"

struct manifest {
    struct frame_shape shape;
    bool live;
    uint64_t first_frame;
    uint64_t frames;      /* rows that are safely written */
    uint64_t lost_frames; /* that the disk did not take */
    bool complete;        /* it was closed, not cut short */
    int version;          /* as read; in 1, the shape lacks target_kind, from_task and period */
};

/* What changes has a fixed width and comes first, so that it can be written again in place, on a
 * full disk too, and within one sector, which a power cut does not tear. Release it with g_free. */
char *manifest_format(const struct manifest *manifest);

bool recording_exists(const char *folder);
bool recording_read_manifest(const char *folder, struct manifest *manifest, struct error *error);
/* The events that a replay acts on, as a list. A last line that was cut short is left out. */
json_t *recording_read_journal(const char *folder, struct error *error);
