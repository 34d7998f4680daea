#include "core/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "core/event.h"

void error_set(struct error *error, enum error_kind kind, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
    error->kind = kind;
}

void error_prefix(struct error *error, const char *format, ...)
{
    const struct error cause = *error;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
    const size_t used = strlen(error->text);
    snprintf(error->text + used, sizeof error->text - used, "%.*s",
             (int)(sizeof error->text - 1 - used), cause.text);
}

void event_raise(const struct event_sink *sink, enum event_level level, const char *kind,
                 uint64_t frame, const char *format, ...)
{
    if (!sink->deliver)
        return;
    struct event event = {.level = level, .kind = kind, .frame = frame};
    if (sink->readout)
        snprintf(event.readout, sizeof event.readout, "%s", sink->readout);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(event.message, sizeof event.message, format, arguments);
    va_end(arguments);
    sink->deliver(sink->context, &event);
}
