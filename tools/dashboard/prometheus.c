#include "tools/dashboard/history.h"

#include <math.h>

/* A name that ends in _total is a counter. */
struct family {
    const char *name, *path, *help;
};

static const struct family of_run[] = {
    {"frames_total", "frames", "Frames so far, lost ones included."},
    {"dropped_frames_total", "dropped_frames", "Frames that were lost."},
    {"dropped_messages_total", "dropped_messages", "Messages that reached no reader."},
    {"frames_per_second", "rate", "The rate of late."},
    {"run_seconds", "seconds", "Time since the run began."},
    {"generation", "generation", "Of the configuration: 1, and one more for each reload."},
    {"latency_median_seconds", "latency.p50", "From acquiring a block to its outputs."},
    {"latency_p99_seconds", "latency.p99", "The 99th percentile of the latency."},
    {"latency_max_seconds", "latency.max", "The longest latency of the run."},
    {"source_waiting", "source.waiting", "1 while the instrument is waited for."},
    {"source_lost_samples_total", "source.lost_samples", "Samples that the source lost."},
    {"source_underruns_total", "source.underruns", "Times that the DAC ran dry."},
    {"source_reconnects_total", "source.reconnects", "Times that the instrument came back."},
    {"source_calls_total", "source.calls", "Calls that a bench's program has answered."},
    {"source_failed_calls_total", "source.failed_calls", "Calls to a bench's program that failed."},
    {"framer_locked", "framer.locked", "1 while the framer follows the drive."},
    {"framer_latency_seconds", "framer.latency", "From the drive to the trace."},
    {"framer_clock_offset_ppm", "framer.ppm", "Of the ADC's clock against the DAC's."},
    {"framer_correlation", "framer.correlation", "Of the trace with the drive."},
    {"framer_clipping_ratio", "framer.clipping", "The share of recent frames that are clipped."},
    {"framer_clipped_samples_ratio", "framer.clipped_samples",
     "The share of recent samples that are clipped."},
    {"recording_frames_total", "recording.frames", "Frames in the present recording."},
    {"recording_lost_frames_total", "recording.lost_frames", "Frames missing from it."},
    {"baseline_ser", "baseline.ser", "Symbol error rate of the linear baseline's latest window."},
    {"baseline_test_ser", "baseline.test.ser",
     "Symbol error rate of the baseline over all of the test."},
    {"baseline_test_accuracy", "baseline.test.accuracy", "Test accuracy with no reservoir."},
    {"baseline_nmse", "baseline.nmse", "NMSE of the linear baseline's latest window."},
};

/* Scores start afresh on a command and go back after a slip, so they are no counters. */
static const struct family of_readout[] = {
    {"readout_ser", "ser", "Symbol error rate of the latest window."},
    {"readout_nmse", "nmse", "NMSE of the latest window."},
    {"readout_step", "step", "Step size of gradient descent."},
    {"readout_train_frames", "train.frames", "Frames scored in training."},
    {"readout_train_errors", "train.errors", "Symbol errors in training."},
    {"readout_train_ser", "train.ser", "Symbol error rate over all of training."},
    {"readout_train_ber", "train.ber", "Bit error rate over all of training, in a Gray code."},
    {"readout_train_nmse", "train.nmse", "NMSE over all of training."},
    {"readout_test_frames", "test.frames", "Frames scored in the test."},
    {"readout_test_errors", "test.errors", "Symbol errors in the test."},
    {"readout_test_ser", "test.ser", "Symbol error rate over all of the test."},
    {"readout_test_ber", "test.ber", "Bit error rate over all of the test, in a Gray code."},
    {"readout_test_repeats", "test.repeats", "Times that each frame of a looped task was tested."},
    {"readout_at_chance", "at_chance", "1 while the scores are no better than chance."},
    {"readout_verified", "verified", "0 if the weights may have been learned from the test."},
    {"readout_test_nmse", "test.nmse", "NMSE over all of the test."},
    {"readout_test_memory_capacity", "test.memory_capacity", "Memory capacity in the test."},
    {"readout_train_accuracy", "train.accuracy", "The share of right decisions in training."},
    {"readout_test_accuracy", "test.accuracy", "The share of right decisions in the test."},
    {"readout_test_trials", "test.trials", "Trials scored in the test."},
    {"readout_skipped_trials_total", "skipped_trials", "Trials neither learned from nor scored."},
    {"readout_skipped_frames_total", "skipped_frames", "Frames neither learned from nor scored."},
    {"readout_divergences_total", "divergences", "Times that the readout blew up."},
    {"readout_retrains_total", "retrains", "Times that training started over by itself."},
};

static const struct family up = {"up", NULL, "1 while fresh metrics come from a daemon."};
static const struct family training = {"readout_training", NULL, "1 while in training."};
static const struct family reason = {"reason", NULL, "1 for each warning or error that stands."};
static const struct family confusion = {
    "readout_test_confusion", NULL,
    "Decisions in the test, by label and decision; cells of 0 are left out."};
static const struct family layer = {"readout_layer", NULL, "1 for an analogue layer's state."};

static void put_heading(GString *out, const struct family *family)
{
    g_string_append_printf(out, "# HELP reservoird_%s %s\n# TYPE reservoird_%s %s\n", family->name,
                           family->help, family->name,
                           g_str_has_suffix(family->name, "_total") ? "counter" : "gauge");
}

/* Names and values by turns. */
#define LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})

static void put_sample(GString *out, const struct family *family, const char *const *labels,
                       double value)
{
    if (isnan(value))
        return;
    g_string_append_printf(out, "reservoird_%s", family->name);
    for (size_t i = 0; labels && labels[i]; i += 2) {
        g_autoptr(GString) text = g_string_new(labels[i + 1]);
        g_string_replace(text, "\\", "\\\\", 0);
        g_string_replace(text, "\"", "\\\"", 0);
        g_string_replace(text, "\n", "\\n", 0);
        g_string_append_printf(out, "%c%s=\"%s\"", i ? ',' : '{', labels[i], text->str);
    }
    g_string_append_printf(out, "%s %.16g\n", labels ? "}" : "", value);
}

static double value_of(const json_t *object, const struct family *family)
{
    if (family == &training)
        return g_str_equal(text_or_empty(object, "state"), "training");
    const json_t *value = value_at(object, family->path);
    return json_is_boolean(value) ? json_is_true(value) : number_at(object, family->path);
}

static void put_readouts(GString *out, const struct family *family, const json_t *metrics)
{
    const char *name;
    json_t *report;
    put_heading(out, family);
    json_object_foreach (value_at(metrics, "readouts"), name, report)
        put_sample(out, family, LABELS("readout", name), value_of(report, family));
}

static void put_reasons(GString *out, const json_t *metrics)
{
    size_t index;
    json_t *event;
    put_heading(out, &reason);
    json_array_foreach (value_at(metrics, "reasons"), index, event)
        if (!g_str_equal(text_or_empty(event, "level"), "info"))
            put_sample(out, &reason,
                       LABELS("kind", text_or_empty(event, "kind"), "readout",
                              text_or_empty(event, "readout")),
                       1);
}

static void put_confusion(GString *out, const char *readout, const json_t *report)
{
    const json_t *classes = value_at(report, "classes");
    size_t label, decision;
    json_t *row, *cell;
    json_array_foreach (value_at(report, "test.confusion"), label, row)
        json_array_foreach (row, decision, cell)
            if (json_number_value(cell) > 0)
                put_sample(out, &confusion,
                           LABELS("readout", readout, "label",
                                  json_string_value(json_array_get(classes, label)) ?: "",
                                  "decision",
                                  json_string_value(json_array_get(classes, decision)) ?: ""),
                           json_number_value(cell));
}

static void put_classes_and_layer(GString *out, const json_t *metrics)
{
    const char *name;
    json_t *report;
    put_heading(out, &confusion);
    json_object_foreach (value_at(metrics, "readouts"), name, report)
        put_confusion(out, name, report);
    put_heading(out, &layer);
    if ((name = text_at(metrics, "analogue")))
        put_sample(out, &layer, LABELS("readout", name, "state", layer_state(metrics, name)), 1);
}

char *prometheus_text(const struct history *history)
{
    /* Old figures are left out: a graph would show them as a steady experiment. */
    const bool live = history->status.state == LINK_LIVE && !history->ending;
    GString *out = g_string_new("");
    put_heading(out, &up);
    put_sample(out, &up, NULL, live);
    if (!live)
        return g_string_free(out, false);
    for (size_t i = 0; i < LENGTH_OF(of_run); i++) {
        put_heading(out, &of_run[i]);
        put_sample(out, &of_run[i], NULL, value_of(history->metrics, &of_run[i]));
    }
    put_reasons(out, history->metrics);
    put_classes_and_layer(out, history->metrics);
    put_readouts(out, &training, history->metrics);
    for (size_t i = 0; i < LENGTH_OF(of_readout); i++)
        put_readouts(out, &of_readout[i], history->metrics);
    return g_string_free(out, false);
}
