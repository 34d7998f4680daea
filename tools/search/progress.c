#include "tools/search/progress.h"

#include <glib.h>
#include <stdio.h>
#include <unistd.h>

#define TERMINAL_INTERVAL (G_TIME_SPAN_SECOND / 5)
#define LOG_INTERVAL (5 * G_TIME_SPAN_SECOND)

void progress_start(struct search_progress *progress, size_t total)
{
    const int64_t now = g_get_monotonic_time();
    *progress = (struct search_progress){.total = total, .started_at = now, .shown_at = now};
}

static char *describe(const struct search_progress *progress, int64_t now)
{
    GString *line = g_string_new("");
    g_string_printf(line, "%zu/%zu evaluated", progress->done, progress->total);
    if (progress->failed)
        g_string_append_printf(line, ", %zu failed", progress->failed);
    if (progress->done > progress->resumed) {
        const double each = (double)(now - progress->started_at) / G_TIME_SPAN_SECOND /
                            (double)(progress->done - progress->resumed);
        const long left = (long)(each * (double)(progress->total - progress->done) + 0.5);
        g_string_append_printf(line, ", %ld:%02ld:%02ld left", left / 3600, left / 60 % 60,
                               left % 60);
    }
    if (*progress->note)
        g_string_append_printf(line, "; %s", progress->note);
    return g_string_free(line, false);
}

void progress_show(struct search_progress *progress)
{
    const int64_t now = g_get_monotonic_time();
    if (now - progress->shown_at < TERMINAL_INTERVAL)
        return;
    const bool terminal = isatty(STDERR_FILENO);
    /* A log gets ever fewer lines, so that a night's search does not fill it. */
    if (!terminal &&
        now - progress->shown_at < MAX(LOG_INTERVAL, (now - progress->started_at) / 20))
        return;
    g_autofree char *line = describe(progress, now);
    fprintf(stderr, terminal ? "\r%.79s\033[K" : "%s\n", line);
    progress->shown_at = now;
    progress->on_screen = terminal;
}

void progress_clear(struct search_progress *progress)
{
    if (progress->on_screen)
        fputs("\r\033[K", stderr);
    progress->on_screen = false;
}
