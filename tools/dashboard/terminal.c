#include "tools/dashboard/terminal.h"

#include <glib.h>
#include <math.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "drivers/os/clock.h"

#define DRAW_EVERY 0.25
#define TREND_EVERY 0.5
#define TREND_POINTS 12 /* so that a line fits 80 columns */
#define EVENTS_SHOWN 5
#define MAX_NAME_WIDTH 20
#define MAX_CLASSES_SHOWN 12
#define HOPELESS_NMSE 10

#define PLAIN "\033[0m"
#define FAINT "\033[2m"
#define RED "\033[1;31m"
#define GREEN "\033[1;32m"
#define YELLOW "\033[1;33m"

static void extend_trends(struct terminal *terminal)
{
    json_t *trends = json_object(), *report;
    const char *name;
    json_object_foreach (json_object_get(terminal->metrics, "readouts"), name, report) {
        json_t *trend = json_incref(json_object_get(terminal->trends, name)) ?: json_array();
        append_keeping(trend, json_object_get(report, "nmse"), TREND_POINTS);
        json_object_set_new(trends, name, trend);
    }
    json_decref(terminal->trends);
    terminal->trends = trends;
    terminal->trend_at = monotonic_seconds();
}

void terminal_take(struct terminal *terminal, const struct message *message)
{
    terminal->news.limit = EVENTS_SHOWN;
    if (news_take(&terminal->news, message)) {
        g_clear_pointer(&terminal->metrics, json_decref);
        g_clear_pointer(&terminal->trends, json_decref);
    }
    if (!g_str_equal(message->topic, "metrics"))
        return;
    json_decref(terminal->metrics);
    terminal->metrics = json_incref(message->body);
    if (monotonic_seconds() - terminal->trend_at >= TREND_EVERY)
        extend_trends(terminal);
}

static int columns_of(gunichar letter)
{
    return g_unichar_iswide(letter) ? 2 : !g_unichar_iszerowidth(letter);
}

static int text_columns(const char *text)
{
    int columns = 0;
    for (; *text; text = g_utf8_next_char(text))
        columns += columns_of(g_utf8_get_char(text));
    return columns;
}

/* Users' text must not steer the terminal. Cuts or pads it to `width` columns, unless that is 0. */
static void put_text(GString *view, const char *text, int width)
{
    int used = 0;
    for (; *text; text = g_utf8_next_char(text)) {
        const gunichar letter = g_utf8_get_char(text);
        const int columns = columns_of(letter);
        if (width && used + columns > width)
            break;
        g_string_append_unichar(view, g_unichar_iscntrl(letter) ? ' ' : letter);
        used += columns;
    }
    g_string_append_printf(view, "%*s", MAX(width - used, 0), "");
}

static void put_figure(GString *view, const json_t *report, const char *path)
{
    const double value = number_at(report, path);
    if (isfinite(value))
        g_string_append_printf(view, value == 0 ? " %8.0f" : " %8.2e", value);
    else
        g_string_append_printf(view, " %8s", "-");
}

/* On a log scale that spans at least a factor of four, so that noise looks like noise. */
static void put_trend(GString *view, const json_t *trend)
{
    double scores[TREND_POINTS], low = INFINITY, high = -INFINITY;
    const size_t count = MIN(json_array_size(trend), TREND_POINTS);
    for (size_t i = 0; i < count; i++) {
        scores[i] = log2(fmin(json_number_value(json_array_get(trend, i)), HOPELESS_NMSE));
        low = isfinite(scores[i]) ? fmin(low, scores[i]) : low;
        high = fmax(high, scores[i]);
    }
    for (size_t i = 0; i < count; i++) {
        const double height = (scores[i] - low) / fmax(high - low, 2);
        g_string_append_unichar(view, isfinite(height) ? U'▁' + (int)lround(7 * height) : ' ');
    }
}

static void put_accuracy(GString *view, const json_t *scores)
{
    const json_t *interval = value_at(scores, "accuracy_ci95");
    const char *unit = count_at(scores, "trials") ? "trials" : "frames";
    g_string_append_printf(view, "  accuracy %.4g%% (%.4g to %.4g): %.0f wrong in %.0f %s\n",
                           100 * number_at(scores, "accuracy"),
                           100 * json_number_or_nan(json_array_get(interval, 0)),
                           100 * json_number_or_nan(json_array_get(interval, 1)),
                           number_at(scores, "errors"), number_at(scores, unit), unit);
}

/* Of the first readout. Names come last, so that none need be cut. */
static void put_confusion(GString *view, const json_t *metrics)
{
    const json_t *report = json_object_iter_value(json_object_iter(value_at(metrics, "readouts")));
    const json_t *classes = value_at(report, "classes"), *scores = scores_so_far(report);
    const size_t count = json_array_size(classes);
    if (!count || count > MAX_CLASSES_SHOWN || !isfinite(number_at(scores, "accuracy")))
        return;
    const int width = snprintf(NULL, 0, "%.0f",
                               number_at(scores, "trials") > 0 ? number_at(scores, "trials")
                                                               : number_at(scores, "frames"));
    g_string_append(view,
                    FAINT "confusion: a row for each label, a column for each decision" PLAIN "\n");
    for (size_t label = 0; label < count; label++) {
        const json_t *row = json_array_get(value_at(scores, "confusion"), label);
        for (size_t decision = 0; decision < count; decision++)
            g_string_append_printf(view, "%*.0f ", width,
                                   json_number_or_nan(json_array_get(row, decision)));
        put_text(view, json_string_value(json_array_get(classes, label)) ?: "", 0);
        g_string_append_c(view, '\n');
    }
}

static void put_readout(GString *view, const char *name, int width, const json_t *report,
                        const json_t *trend)
{
    if (text_columns(name) > width) { /* cut short, it might pass for another */
        put_text(view, name, 0);
        g_string_append_c(view, '\n');
        name = "";
    }
    put_text(view, name, width);
    g_string_append_c(view, ' ');
    put_text(view, text_or_empty(report, "state"), strlen("training"));
    put_figure(view, report, "ser");
    put_figure(view, report, "nmse");
    put_figure(view, report, "step");
    const json_t *so_far = scores_so_far(report);
    put_figure(view, so_far, isfinite(number_at(so_far, "ser")) ? "ser" : "nmse");
    put_figure(view, so_far, "ber");
    g_string_append(view, "  ");
    put_trend(view, trend);
    g_string_append_c(view, '\n');
    if (json_array_size(value_at(so_far, "targets")))
        g_string_append_printf(view, FAINT "  means of %zu targets" PLAIN "\n",
                               json_array_size(value_at(so_far, "targets")));
    if (isfinite(number_at(so_far, "memory_capacity")))
        g_string_append_printf(view, "  memory capacity %.3g\n",
                               number_at(so_far, "memory_capacity"));
    if (isfinite(number_at(so_far, "accuracy")))
        put_accuracy(view, so_far);
    if (is_true_at(report, "at_chance"))
        g_string_append(view, RED "  no better than chance" PLAIN "\n");
    if (json_is_false(value_at(report, "verified")))
        g_string_append(view, YELLOW "  unverified: the weights may know these frames" PLAIN "\n");
    if (trend && number_at(report, "test.repeats") > 1)
        g_string_append_printf(view, "  the test is of the same frames, %.3g times over\n",
                               number_at(report, "test.repeats"));
}

static void put_readouts(GString *view, const struct terminal *terminal)
{
    json_t *readouts = json_object_get(terminal->metrics, "readouts"), *report;
    const json_t *baseline = json_object_get(terminal->metrics, "baseline");
    const char *name;
    int width = strlen("(baseline)");
    json_object_foreach (readouts, name, report)
        width = MIN(MAX(width, text_columns(name)), MAX_NAME_WIDTH);
    g_string_append_printf(view, FAINT "%-*s %-8s %8s %8s %8s %8s %8s  %s" PLAIN "\n", width,
                           "readout", "state", "SER", "NMSE", "step", "so far", "BER", "trend");
    json_object_foreach (readouts, name, report) {
        put_readout(view, name, width, report, json_object_get(terminal->trends, name));
        const char *layer = layer_state(terminal->metrics, name);
        if (layer)
            g_string_append_printf(view, "  analogue layer: %s\n", layer);
    }
    if (json_is_object(baseline))
        put_readout(view, "(baseline)", width, baseline, NULL);
}

static void put_health(GString *view, const json_t *metrics)
{
    const double dropped = number_at(metrics, "dropped_frames");
    g_string_append_printf(view, "%s%.0f dropped" PLAIN, dropped > 0 ? YELLOW : "", dropped);
    if (isfinite(number_at(metrics, "latency.p99")))
        g_string_append_printf(view, " | latency p99 %.3g ms",
                               1e3 * number_at(metrics, "latency.p99"));
    if (is_true_at(metrics, "source.waiting"))
        g_string_append(view, " | " RED "WAITING for the source" PLAIN);
    if (count_at(metrics, "source.calls") || count_at(metrics, "source.failed_calls"))
        g_string_append_printf(view, " | bench: %.0f calls answered, %s%.0f failed" PLAIN,
                               number_at(metrics, "source.calls"),
                               count_at(metrics, "source.failed_calls") ? YELLOW : "",
                               number_at(metrics, "source.failed_calls"));
    if (json_is_false(value_at(metrics, "framer.locked")))
        g_string_append(view, " | " RED "UNLOCKED" PLAIN);
    if (is_true_at(metrics, "framer.locked"))
        g_string_append(view, " | locked");
    if (is_true_at(metrics, "framer.locked") && isfinite(number_at(metrics, "framer.ppm")))
        g_string_append_printf(view, ", %+.1f ppm", number_at(metrics, "framer.ppm"));
    if (number_at(metrics, "framer.clipping") > 0)
        g_string_append_printf(view,
                               " | " YELLOW "%.3g%% of samples clip, in %.3g%% of frames" PLAIN,
                               100 * number_at(metrics, "framer.clipped_samples"),
                               100 * number_at(metrics, "framer.clipping"));
    if (json_is_object(value_at(metrics, "recording")))
        g_string_append(view, *text_or_empty(metrics, "recording.error") ? " | " RED
                                                                           "RECORDING FAILED" PLAIN
                                                                         : " | recording");
    g_string_append_c(view, '\n');
}

static void put_heading(GString *view, const json_t *metrics,
                        const struct subscriber_status *status)
{
    if (status->state == LINK_LIVE)
        g_string_append(view, GREEN "LIVE" PLAIN);
    else if (metrics)
        g_string_append_printf(view, RED "STALE for %.0f s" PLAIN, status->silence);
    if (metrics)
        g_string_append_printf(view, " | %.0f s | frame %.0f | %.0f a second | generation %.0f\n",
                               number_at(metrics, "seconds"), number_at(metrics, "frame"),
                               fmax(number_at(metrics, "rate"), 0),
                               number_at(metrics, "generation"));
    if (status->state == LINK_WAITING) {
        g_string_append(view, YELLOW "WAITING" PLAIN ": ");
        g_autofree char *problem = g_utf8_make_valid(status->problem ?: "no metrics yet", -1);
        put_text(view, problem, 0);
        g_string_append_c(view, '\n');
    }
}

static void put_event(GString *view, const json_t *event)
{
    const char *level = text_or_empty(event, "level"), *readout = text_or_empty(event, "readout");
    g_autofree char *text =
        g_strdup_printf("frame %.0f: %s%s%s%s%s", number_at(event, "frame"), readout,
                        *readout ? ": " : "", text_or_empty(event, "message"),
                        text_at(event, "error") ? ": " : "", text_or_empty(event, "error"));
    g_string_append(view, g_str_equal(level, "info")      ? FAINT
                          : g_str_equal(level, "warning") ? YELLOW
                                                          : RED);
    put_text(view, text, 0);
    g_string_append(view, PLAIN "\n");
}

static char *compose(const struct terminal *terminal, const struct subscriber_status *status)
{
    GString *view = g_string_new("");
    put_heading(view, terminal->metrics, status);
    if (terminal->metrics) {
        put_health(view, terminal->metrics);
        put_readouts(view, terminal);
    }
    size_t index;
    json_t *event;
    json_array_foreach (terminal->news.reasons, index, event)
        if (!has_event(terminal->news.events, event) &&
            !g_str_equal(text_or_empty(event, "level"), "info"))
            put_event(view, event);
    json_array_foreach (terminal->news.events, index, event)
        put_event(view, event);
    put_confusion(view, terminal->metrics);
    return g_string_free(view, false);
}

/* Copies one line, breaking it before the terminal would, and gives what follows. */
static const char *put_row(GString *out, const char *view, int width)
{
    for (int used = 0; *view != '\n';) {
        const bool colour = *view == '\033';
        const char *next = colour ? strchr(view, 'm') + 1 : g_utf8_next_char(view);
        used += colour ? 0 : columns_of(g_utf8_get_char(view));
        if (used > width)
            return view;
        g_string_append_len(out, view, next - view);
        view = next;
    }
    return view + 1;
}

/* The view never scrolls away, so the cursor can find its way back to the first row. It sets no
 * mode, so there is nothing to restore after a kill. */
static void overwrite(struct terminal *terminal, const char *view)
{
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_row < 2 || size.ws_col < 2)
        size = (struct winsize){24, 80};
    g_autoptr(GString) out = g_string_new("\r");
    if (terminal->rows)
        g_string_append_printf(out, "\033[%uA", terminal->rows);
    for (terminal->rows = 0; *view && terminal->rows + 1 < size.ws_row; terminal->rows++) {
        g_string_append(out, "\033[K");
        view = put_row(out, view, size.ws_col);
        g_string_append_c(out, '\n');
    }
    printf("%s" PLAIN "\033[J", out->str);
    fflush(stdout);
}

void terminal_draw(struct terminal *terminal, const struct subscriber_status *status, bool last)
{
    if (!last && monotonic_seconds() - terminal->drawn_at < DRAW_EVERY)
        return;
    terminal->drawn_at = monotonic_seconds();
    char *view = compose(terminal, status);
    if (last || g_strcmp0(view, terminal->drawn) != 0)
        overwrite(terminal, view);
    g_free(terminal->drawn);
    terminal->drawn = view;
}

void terminal_release(struct terminal *terminal)
{
    json_decref(terminal->metrics);
    json_decref(terminal->trends);
    news_release(&terminal->news);
    g_free(terminal->drawn);
}
