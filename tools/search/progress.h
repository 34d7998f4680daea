/* How far a search has come, on standard error: a live line on a terminal, else one now and then.
 */
#pragma once

#include "core/basics.h"

struct search_progress {
    size_t total, done, failed;
    size_t resumed; /* of those done, the ones that took no time */
    char note[100];
    int64_t started_at, shown_at;
    bool on_screen;
};

void progress_start(struct search_progress *progress, size_t total);
/* Shows it, unless it was shown a moment ago. */
void progress_show(struct search_progress *progress);
/* Makes way for other text. */
void progress_clear(struct search_progress *progress);
