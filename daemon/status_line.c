#include "daemon/status_line.h"

#include <glib.h>
#include <math.h>
#include <stdbool.h>

#include "proto/json.h"

static void append_readout(GString *line, const char *name, const json_t *report)
{
    const char *state = text_at(report, "state");
    const json_t *test = json_object_get(report, "test");
    const bool testing = g_strcmp0(state, "testing") == 0;
    g_string_append_printf(line, " | %s: %s", name, state);
    if (testing && isfinite(number_at(test, "ser")))
        g_string_append_printf(line, ", SER %.1e (%.0f errors)", number_at(test, "ser"),
                               number_at(test, "errors"));
    else if (isfinite(number_at(report, "ser")))
        g_string_append_printf(line, ", SER %.1e", number_at(report, "ser"));
    else if (isfinite(number_at(testing ? test : report, "nmse")))
        g_string_append_printf(line, ", NMSE %.3g", number_at(testing ? test : report, "nmse"));
}

char *status_line(const json_t *metrics)
{
    GString *line = g_string_new("");
    g_string_printf(line, "%.1f s | frame %.0f", number_at(metrics, "seconds"),
                    number_at(metrics, "frame"));
    if (is_true_at(metrics, "source.waiting"))
        g_string_append(line, " | WAITING for the source");
    if (json_is_false(value_at(metrics, "framer.locked")))
        g_string_append(line, " | UNLOCKED");
    if (number_at(metrics, "dropped_frames") > 0)
        g_string_append_printf(line, " | %.0f dropped", number_at(metrics, "dropped_frames"));
    const char *name;
    json_t *report;
    json_object_foreach (json_object_get(metrics, "readouts"), name, report)
        append_readout(line, name, report);
    return g_string_free(line, false);
}
