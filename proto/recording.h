/* The folder that a recording is; docs/recording.md is the specification. */
#pragma once

#include <jansson.h>

#include "core/block.h"
#include "core/error.h"

#define RECORDING_MANIFEST "recording.json"
#define RECORDING_CONFIG "config.yaml"
#define RECORDING_EVENTS "events.jsonl"
#define RECORDING_FRAMES "frames"

/* Kinds of events that a replay acts on. The first three hold what it needs under "replay", and
 * like that field, the last is only recorded, not published. */
#define JOURNAL_START "recording"
#define JOURNAL_RELOAD "reloaded"
#define JOURNAL_COMMAND "command"
#define JOURNAL_JOB "slow_work"

struct manifest {
    struct frame_shape shape;
    bool live;
    uint64_t first_frame;
    uint64_t frames;      /* rows that are safely written */
    uint64_t lost_frames; /* that the disk did not take */
    bool complete;        /* it was closed, not cut short */
};

/* Of fixed size, so that it can be written again in place on a full disk. */
#define MANIFEST_SIZE 1024
void manifest_format(const struct manifest *manifest, char text[MANIFEST_SIZE]);

bool recording_exists(const char *folder);
bool recording_read_manifest(const char *folder, struct manifest *manifest, struct error *error);
/* The events that a replay acts on, as a list. A last line that was cut short is left out. */
json_t *recording_read_journal(const char *folder, struct error *error);
