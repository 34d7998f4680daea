#include "core/event.h"

#include <stdarg.h>
#include <stdio.h>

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
