/* Holds a replay's outputs against the recorded ones. That shows every cause of a difference, be it
 * a lost event, an edited array, or another release or processor. */
#pragma once

#include "daemon/engine/experiment.h"

struct comparison *comparison_open(const char *folder);
void comparison_free(struct comparison *comparison);

/* After each step, in the recorded order. */
REALTIME void comparison_add(struct comparison *comparison, const struct experiment *experiment,
                             const struct block *block);
/* The first difference, in words, or NULL; release it with g_free. If the replay came through all
 * `recorded_frames`, its scores are held against `recorded_summary` too, which may be NULL. */
char *comparison_verdict(const struct comparison *comparison, uint64_t recorded_frames,
                         const json_t *summary, const json_t *recorded_summary);
