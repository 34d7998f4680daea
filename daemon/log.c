#include "daemon/log.h"

#include <glib.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"

void log_line(enum event_level level, const char *format, ...)
{
    static const char *const words[] = {"", "warning: ", "error: "};
    static const char *const priorities[] = {SD_INFO, SD_WARNING, SD_ERR};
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
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0)
        return;
    g_autofree char *fitted = g_utf8_substring(
        text ?: "", 0, MIN(g_utf8_strlen(text ?: "", -1), (size.ws_col ?: 80) - 1));
    fprintf(stderr, ERASE_LINE "%s", fitted);
}
