/* How far an experiment has come and how well it does: the summary, and the core of the metrics. */
#pragma once

#include <stdio.h>

#include "daemon/engine/experiment.h"

struct progress {
    uint64_t frames; /* lost ones included, so also the number of the next frame */
    uint64_t dropped_frames;
    uint64_t redraws;
    double seconds;
    struct source_status source;
};

REALTIME static inline void progress_count(struct progress *progress, const struct block *block)
{
    progress->dropped_frames += block->first - progress->frames;
    progress->frames = block->first + block->count;
}

REALTIME static inline void progress_note_source(struct progress *progress,
                                                 const struct source *source)
{
    progress->source = source->status;
    progress->redraws = source->task ? source->task->redraws : 0;
}

/* From the reports of the latest lane_look(). */
json_t *summary_json(const struct experiment *experiment, const struct progress *progress);
/* For a run whose source has not opened yet. */
json_t *summary_of_no_frames(const struct config *config);
/* A summary, or a status, as a table for people. */
void summary_print(const json_t *summary, FILE *out);
/* The metrics on one line. Release it with g_free(). */
char *status_line(const json_t *metrics);
