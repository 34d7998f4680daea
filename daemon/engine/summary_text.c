#include <glib.h>
#include <inttypes.h>
#include <math.h>
#include <stdbool.h>

#include "daemon/engine/summary.h"
#include "proto/json.h"

#define BASELINE_LABEL "linear filter"
#define MAX_CLASSES_SHOWN 30
#define MAX_NAME_SHOWN 16

static void print_label(const char *label, int width, FILE *out)
{
    fprintf(out, "%s%*s", label, width - (int)g_utf8_strlen(label, -1), "");
}

void accuracy_print(const json_t *score, FILE *out)
{
    const json_t *interval = json_object_get(score, "accuracy_ci95");
    fprintf(out, " %11" PRIu64 " %9.0f %9.4f  %.4f to %.4f\n",
            count_at(score, "trials") ?: count_at(score, "frames"), number_at(score, "errors"),
            number_at(score, "accuracy"), json_number_or_nan(json_array_get(interval, 0)),
            json_number_or_nan(json_array_get(interval, 1)));
}

/* A label is the user's, and must not steer the terminal. */
static void print_class(const json_t *name, int width, FILE *out)
{
    const char *text = json_string_value(name) ?: "";
    const int length = (int)MIN(g_utf8_strlen(text, -1), width);
    fprintf(out, " %*s", width - length, "");
    for (int i = 0; i < length; i++, text = g_utf8_next_char(text)) {
        const bool plain = g_unichar_isprint(g_utf8_get_char(text));
        fprintf(out, "%.*s", plain ? (int)(g_utf8_next_char(text) - text) : 1, plain ? text : "?");
    }
}

void confusion_print(const json_t *score, const json_t *classes, FILE *out)
{
    size_t label, decision;
    const json_t *name, *count;
    if (!count_at(score, "frames") || !json_is_array(classes) ||
        json_array_size(classes) > MAX_CLASSES_SHOWN)
        return;
    int width = (int)log10(count_at(score, "trials") ?: count_at(score, "frames")) + 1;
    json_array_foreach (classes, label, name)
        width =
            MAX(width, (int)MIN(g_utf8_strlen(json_string_value(name) ?: "", -1), MAX_NAME_SHOWN));
    fprintf(out, "\nthe test's labels (rows) and decisions (columns)\n %*s", width, "");
    json_array_foreach (classes, label, name)
        print_class(name, width, out);
    json_array_foreach (classes, label, name) {
        fputc('\n', out);
        print_class(name, width, out);
        json_array_foreach (json_array_get(json_object_get(score, "confusion"), label), decision,
                            count)
            fprintf(out, " %*.0f", width, json_number_value(count));
    }
    fputc('\n', out);
}

static void print_scores(const char *name, const json_t *report, int width, FILE *out)
{
    static const char *const phases[] = {"train", "test"};
    for (size_t i = 0; i < LENGTH_OF(phases); i++) {
        const json_t *score = json_object_get(report, phases[i]);
        if (!(number_at(score, "frames") > 0))
            continue;
        print_label(name, width, out);
        name = "";
        fprintf(out, "  %-5s", phases[i]);
        if (json_object_get(score, "accuracy")) {
            accuracy_print(score, out);
            continue;
        }
        fprintf(out, " %11.0f %10.4g %10.4g", number_at(score, "frames"), number_at(score, "nmse"),
                number_at(score, "nrmse"));
        const json_t *interval = json_object_get(score, "ser_ci95");
        if (isfinite(number_at(score, "ser")))
            fprintf(out, " %9.0f %9.2e  %.1e to %.1e", number_at(score, "errors"),
                    number_at(score, "ser"), json_number_or_nan(json_array_get(interval, 0)),
                    json_number_or_nan(json_array_get(interval, 1)));
        if (isfinite(number_at(score, "ber")))
            fprintf(out, " %9.2e", number_at(score, "ber"));
        fputc('\n', out);
    }
    if (*name) {
        print_label(name, width, out);
        fputs("  no frame was scored\n", out);
    }
}

static void print_table(const json_t *summary, FILE *out)
{
    json_t *readouts = json_object_get(summary, "readouts"), *report;
    const char *name;
    int width = (int)strlen(BASELINE_LABEL);
    bool symbols = false;
    json_object_foreach (readouts, name, report) {
        width = MAX(width, (int)g_utf8_strlen(name, -1));
        symbols = symbols || isfinite(number_at(report, "train.ser")) ||
                  isfinite(number_at(report, "test.ser"));
    }
    const json_t *first = json_object_iter_value(json_object_iter(readouts));
    const json_t *classes = json_object_get(first, "classes");
    fprintf(out, "\n%-*s  %-5s %11s", width, "readout", "",
            json_is_number(value_at(first, "test.trials")) ? "trials" : "frames");
    if (classes)
        fprintf(out, " %9s %9s  %s", "errors", "accuracy", "95% interval");
    else
        fprintf(out, " %10s %10s", "NMSE", "NRMSE");
    if (symbols && !classes)
        fprintf(out, " %9s %9s  %-18s %9s", "errors", "SER", "95% interval", "BER");
    fputc('\n', out);
    json_object_foreach (readouts, name, report)
        print_scores(name, report, width, out);
    if (json_is_object(json_object_get(summary, "baseline")))
        print_scores(classes ? "no reservoir" : BASELINE_LABEL,
                     json_object_get(summary, "baseline"), width, out);
    confusion_print(json_object_get(first, "test"), classes, out);
}

/* Notes are for what is not zero. */
static void print_note(const char *owner, const json_t *object, const char *key, const char *what,
                       FILE *out)
{
    const double value = number_at(object, key);
    if (isfinite(value) && value != 0)
        fprintf(out, "%s: %s %.*g\n", owner, what, value == floor(value) ? 15 : 5, value);
}

static void print_valid_time(const json_t *valid, FILE *out)
{
    if (!json_is_object(valid))
        return;
    fprintf(out, "valid prediction time: %s%.6g frames",
            number_at(valid, "unfinished") > 0 ? "at least " : "", number_at(valid, "frames"));
    if (isfinite(number_at(valid, "lyapunov_times")))
        fprintf(out, ", or %.3g Lyapunov times", number_at(valid, "lyapunov_times"));
    if (number_at(valid, "starts") > 1)
        fprintf(out, "; the mean of %.0f starts, from %.0f to %.0f frames\n",
                number_at(valid, "starts"), number_at(valid, "min"), number_at(valid, "max"));
    else
        fputs(", from one start (see feedback.starts)\n", out);
}

static void print_notes(const json_t *summary, FILE *out)
{
    const char *name;
    json_t *report;
    json_object_foreach (json_object_get(summary, "readouts"), name, report) {
        print_note(name, json_object_get(report, "test"), "memory_capacity", "memory capacity",
                   out);
        print_note(name, report, "lag", "lag", out);
        print_note(name, report, "skipped_frames", "frames skipped:", out);
        print_note(name, report, "known_frames",
                   "frames not tested, as the weights were learned from them:", out);
        print_note(name, report, "skipped_trials", "trials skipped:", out);
        print_note(name, report, "known_trials",
                   "trials not tested, as the weights were learned from them:", out);
        if (number_at(report, "test.repeats") > 1)
            fprintf(out,
                    "%s: the task is looped, so the test is of distinct frames, each scored %.3g "
                    "times\n",
                    name, number_at(report, "test.repeats"));
        if (is_true_at(report, "at_chance"))
            fprintf(out, "%s: %s: %s\n", name,
                    json_is_object(json_object_get(summary, "valid_time"))
                        ? "the free run as a whole scores as chance"
                        : "NO BETTER THAN CHANCE",
                    text_at(report, "likely_cause")
                        ?: "it tells the target no better than its mean does");
        else if (number_at(report, "test.ber") > 0.9 * number_at(report, "test.constant_ber"))
            fprintf(out, "%s: its BER SAYS LITTLE, as always giving the commoner bit has %.2e\n",
                    name, number_at(report, "test.constant_ber"));
        if (json_is_false(json_object_get(report, "verified")))
            fprintf(out,
                    "%s: UNVERIFIED: its weights do not say what they were learned from, so the "
                    "test may include that; train them again\n",
                    name);
        print_note(name, report, "divergences",
                   "DIVERGED and went back to earlier weights, times:", out);
    }
    print_note(BASELINE_LABEL, value_at(summary, "baseline.test"), "memory_capacity",
               "memory capacity", out);
    const json_t *source = json_object_get(summary, "source");
    print_note("source", source, "lost_samples", "samples lost:", out);
    print_note("source", source, "malformed", "malformed messages or lines skipped:", out);
    print_note("source", source, "underruns", "DAC underruns:", out);
    print_note("source", source, "failed_calls", "calls that failed:", out);
    print_note("source", source, "reconnects", "reconnections:", out);
    print_note("task", summary, "redraws", "stretches redrawn because the series diverged:", out);
    print_valid_time(json_object_get(summary, "valid_time"), out);

    const json_t *framer = json_object_get(summary, "framer");
    if (json_is_object(framer)) {
        fprintf(out, "framer: %s, ", is_true_at(framer, "locked") ? "locked" : "NOT LOCKED");
        if (json_is_number(json_object_get(framer, "ppm")))
            fprintf(out, "clock %+.1f ppm, ", number_at(framer, "ppm"));
        fprintf(out, "%.3g%% of recent frames clipped\n", 100 * number_at(framer, "clipping"));
    }
    if (json_is_number(json_object_get(framer, "repeats")))
        fprintf(out, "repeats: %.3g averaged, consistency %.4f\n", number_at(framer, "repeats"),
                json_is_number(json_object_get(framer, "consistency"))
                    ? number_at(framer, "consistency")
                    : NAN);
    if (json_is_false(value_at(summary, "replay.exact")))
        fprintf(out, "replay: NOT EXACT: %s\n", text_at(summary, "replay.reason"));
    const json_t *recording = json_object_get(summary, "recording");
    if (json_is_object(recording))
        fprintf(out, "recording: %s\n", text_at(recording, "path"));
    print_note("recording", recording, "lost_frames", "frames LOST:", out);
}

void summary_print(const json_t *summary, FILE *out)
{
    fprintf(out, "%.0f frames in %.3g s, %.0f dropped\n", number_at(summary, "frames"),
            number_at(summary, "seconds"), number_at(summary, "dropped_frames"));
    print_table(summary, out);
    print_notes(summary, out);
}

static void append_readout(GString *line, const char *name, const json_t *report)
{
    const char *state = text_at(report, "state");
    const json_t *test = json_object_get(report, "test");
    const bool testing = g_strcmp0(state, "testing") == 0;
    g_string_append_printf(line, " | %s: %s", name, state);
    if (json_object_get(test, "accuracy")) {
        const double accuracy =
            testing ? number_at(test, "accuracy") : 1 - number_at(report, "ser");
        if (isfinite(accuracy))
            g_string_append_printf(line, ", accuracy %.3f", accuracy);
    } else if (testing && isfinite(number_at(test, "ser")))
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
