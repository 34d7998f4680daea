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

json_t *score_to_json(const struct readout_report *report, enum phase phase)
{
    const struct moments *moments = report_moments(report, phase);
    const size_t targets = report->targets;
    const uint64_t distinct = phase == PHASE_TESTING ? report->distinct : COUNT_UNSET;
    const struct figures all = report_figures(report, phase);
    json_t *object = figures_to_json(&all);
    if (report->recalls)
        json_object_set_new(object, "memory_capacity",
                            json_number_or_null(moments_capacity(moments, targets, distinct)));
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
    json_object_set_new(object, "skipped_frames", json_count(report->skipped));
    json_object_set_new(object, "known_frames", json_count(report->known));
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
