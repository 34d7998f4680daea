#include "proto/readout_json.h"

#include <math.h>

#include "proto/json.h"

static json_t *interval_to_json(const struct figures *figures)
{
    if (!figures->symbols)
        return json_null();
    const struct interval interval = error_rate_interval(figures->errors, figures->symbols);
    return json_pack("[ff]", interval.low, interval.high);
}

static json_t *figures_to_json(const struct figures *figures)
{
    json_t *object = json_object();
    json_object_set_new(object, "frames", json_count(figures->frames));
    json_object_set_new(object, "repeats", json_number_or_null(figures->repeats));
    json_object_set_new(object, "errors", json_count(figures->errors));
    json_object_set_new(object, "ser", json_number_or_null(figures->ser));
    json_object_set_new(object, "ser_ci95", interval_to_json(figures));
    json_object_set_new(object, "ber", json_number_or_null(figures->ber));
    json_object_set_new(object, "nmse", json_number_or_null(figures->nmse));
    json_object_set_new(object, "nrmse", json_number_or_null(sqrt(figures->nmse)));
    json_object_set_new(object, "snr_db", json_number_or_null(-10 * log10(figures->nmse)));
    return object;
}

static json_t *confusion_to_json(const struct confusion *confusion, size_t classes)
{
    json_t *rows = json_array();
    for (size_t label = 0; label < classes; label++) {
        json_t *row = json_array();
        for (size_t decision = 0; decision < classes; decision++)
            json_array_append_new(row, json_count(confusion->counts[label * classes + decision]));
        json_array_append_new(rows, row);
    }
    return rows;
}

static json_t *class_score_to_json(const struct readout_report *report, enum phase phase)
{
    const struct confusion *confusion = report_confusion(report, phase);
    const struct figures figures = report_figures(report, phase);
    const uint64_t count = figures.frames;
    const struct interval right =
        count ? error_rate_interval(count - figures.errors, count) : (struct interval){0};
    json_t *object = figures_to_json(&figures);
    json_object_update_new(
        object,
        json_pack("{so so so so so}", "frames",
                  json_count(report->pooled ? confusion->frames : count), "trials",
                  json_count(report->pooled ? count : COUNT_UNSET), "accuracy",
                  json_number_or_null((double)(count - figures.errors) / (double)count),
                  "accuracy_ci95", count ? json_pack("[ff]", right.low, right.high) : json_null(),
                  "confusion", confusion_to_json(confusion, report->targets)));
    return object;
}

json_t *score_to_json(const struct readout_report *report, enum phase phase)
{
    if (report->classes)
        return class_score_to_json(report, phase);
    const struct moments *moments = report_moments(report, phase);
    const size_t targets = report->targets;
    const uint64_t distinct = phase == PHASE_TESTING ? report->distinct : COUNT_UNSET;
    const struct figures all = report_figures(report, phase);
    json_t *object = figures_to_json(&all);
    if (report->recalls)
        json_object_set_new(object, "memory_capacity",
                            json_number_or_null(moments_capacity(moments, targets, distinct)));
    if (targets == 1 && report->symbols.size == 2 && all.frames) { /* of always the commoner bit */
        const float *levels = report->symbols.levels;
        const double ones = (moments->target_mean - levels[0]) / (levels[1] - levels[0]);
        json_object_set_new(object, "constant_ber", json_number_or_null(fmin(ones, 1 - ones)));
    }
    if (targets == 1)
        return object;
    json_t *each = json_array();
    for (size_t i = 0; i < targets; i++) {
        const struct figures one = moments_figures(moments + i, 1, report->symbols.size, distinct);
        json_t *target = figures_to_json(&one);
        json_object_set_new(target, "squared_correlation",
                            json_number_or_null(moments_squared_correlation(moments + i)));
        json_array_append_new(each, target);
    }
    json_object_set_new(object, "targets", each);
    return object;
}

json_t *alphabet_to_json(const struct alphabet *alphabet)
{
    json_t *levels = alphabet->size ? json_array() : json_null();
    for (size_t i = 0; i < alphabet->size; i++)
        json_array_append_new(levels, json_real(alphabet->levels[i]));
    return levels;
}

json_t *texts_to_json(const struct texts *texts)
{
    json_t *list = texts ? json_array() : json_null();
    for (size_t i = 0; texts && i < texts->count; i++)
        json_array_append_new(list, json_text(texts->values[i]));
    return list;
}

const struct texts *classes_from_json(const json_t *list)
{
    const char *names[MAX_CLASSES];
    struct texts read = {0, names};
    for (; read.count < min_count(json_array_size(list), MAX_CLASSES); read.count++) {
        const char *name = names[read.count] = json_string_value(json_array_get(list, read.count));
        if (!name || texts_find(&read, name) < read.count)
            return NULL;
    }
    return read.count && read.count == json_array_size(list) ? texts_intern(names, read.count)
                                                             : NULL;
}

json_t *report_to_json(const struct readout_report *report)
{
    static const char *const phases[] = {[PHASE_WASHOUT] = "washout",
                                         [PHASE_TRAINING] = "training",
                                         [PHASE_VALIDATING] = "validating",
                                         [PHASE_TESTING] = "testing"};
    json_t *object = json_object();
    json_object_set_new(object, "state", json_string(phases[report->phase]));
    json_object_set_new(object, "train", score_to_json(report, PHASE_TRAINING));
    json_object_set_new(object, "test", score_to_json(report, PHASE_TESTING));
    json_object_set_new(object, "ser", json_number_or_null(report->latest.ser));
    json_object_set_new(object, "nmse", json_number_or_null(report->latest.nmse));
    json_object_set_new(object, "step", json_number_or_null(report->step));
    json_object_set_new(object, "lag", lag_to_json(report->lag));
    json_object_set_new(object, report->pooled ? "skipped_trials" : "skipped_frames",
                        json_count(report->skipped));
    json_object_set_new(object, report->pooled ? "known_trials" : "known_frames",
                        json_count(report->known));
    if (report->classes)
        json_object_set_new(object, "classes", texts_to_json(report->classes));
    json_object_set_new(object, "verified", json_boolean(report->verified));
    json_object_set_new(object, "at_chance", json_boolean(report_at_chance(report)));
    json_object_set_new(object, "symbols", alphabet_to_json(&report->symbols));
    json_object_set_new(object, "divergences", json_count(report->divergences));
    json_object_set_new(object, "retrains", json_count(report->retrains));
    return object;
}

json_t *lag_to_json(int64_t lag)
{
    return lag == LAG_UNKNOWN ? json_null() : json_integer(lag);
}
