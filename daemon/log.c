#include "daemon/log.h"

#include <glib.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"

#define PATIENCE_MS 200

static _Atomic unsigned lost_lines;

/* A pipe that nobody reads, or a paused terminal, must not hold up control and publishing. */
static bool has_room(int milliseconds)
{
    struct pollfd out = {STDERR_FILENO, POLLOUT, 0};
    return poll(&out, 1, milliseconds) != 0;
}

void log_line(enum event_level level, const char *format, ...)
{
    static const char *const words[] = {"", "warning: ", "error: "};
    static const char *const priorities[] = {SD_INFO, SD_WARNING, SD_ERR};
    if (!has_room(lost_lines ? 0 : PATIENCE_MS)) {
        lost_lines++;
        return;
    }
    const unsigned lost = atomic_exchange(&lost_lines, 0);
    if (lost)
        fprintf(stderr, "%u lines are missing here, since nothing was reading the log\n", lost);
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    /* A name from a file or a request must not forge lines or drive the terminal. */
    for (char *c = text; *c; c++)
        if (g_ascii_iscntrl(*c))
            *c = ' ';
    if (g_log_writer_is_journald(STDERR_FILENO))
        fprintf(stderr, "%s%s\n", priorities[level], text);
    else
        fprintf(stderr, "%s%s%s\n", isatty(STDERR_FILENO) ? ERASE_LINE : "", words[level], text);
}

void log_status(const char *text)
{
    struct winsize size = {0};
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0 || !has_room(0))
        return;
    g_autofree char *fitted = g_utf8_substring(
        text ?: "", 0, MIN(g_utf8_strlen(text ?: "", -1), (size.ws_col ?: 80) - 1));
    fprintf(stderr, ERASE_LINE "%s", fitted);
}
