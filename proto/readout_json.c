#include "proto/readout_json.h"

#include <math.h>

#include "core/readout/interval.h"
#include "core/readout/report.h"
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
    json_object_set_new(object, "errors", json_count(figures->errors));
    json_object_set_new(object, "ser", json_number_or_null(figures->ser));
    json_object_set_new(object, "ser_ci95", interval_to_json(figures));
    json_object_set_new(object, "nmse", json_number_or_null(figures->nmse));
    json_object_set_new(object, "nrmse", json_number_or_null(sqrt(figures->nmse)));
    json_object_set_new(object, "snr_db", json_number_or_null(-10 * log10(figures->nmse)));
    return object;
}

json_t *moments_to_json(const struct moments *moments, size_t targets, bool symbols)
{
    const struct figures all = moments_figures(moments, targets, symbols);
    json_t *object = figures_to_json(&all);
    if (targets == 1)
        return object;
    json_t *each = json_array();
    for (size_t i = 0; i < targets; i++) {
        const struct figures one = moments_figures(moments + i, 1, symbols);
        json_t *target = figures_to_json(&one);
        json_object_set_new(target, "squared_correlation", json_number_or_null(one.capacity));
        json_array_append_new(each, target);
    }
    json_object_set_new(object, "memory_capacity", json_number_or_null(all.capacity));
    json_object_set_new(object, "targets", each);
    return object;
}

static json_t *phase_to_json(const struct readout_report *report, enum phase phase)
{
    return moments_to_json(report_moments(report, phase), report->targets, report->symbols);
}

json_t *report_to_json(const struct readout_report *report)
{
    static const char *const phases[] = {
        [PHASE_WASHOUT] = "washout", [PHASE_TRAINING] = "training", [PHASE_TESTING] = "testing"};
    json_t *object = json_object();
    json_object_set_new(object, "state", json_string(phases[report->phase]));
    json_object_set_new(object, "train", phase_to_json(report, PHASE_TRAINING));
    json_object_set_new(object, "test", phase_to_json(report, PHASE_TESTING));
    json_object_set_new(object, "ser", json_number_or_null(report->latest.ser));
    json_object_set_new(object, "nmse", json_number_or_null(report->latest.nmse));
    json_object_set_new(object, "step", json_number_or_null(report->step));
    json_object_set_new(object, "lag", lag_to_json(report->lag));
    json_object_set_new(object, "skipped_frames", json_count(report->skipped));
    json_object_set_new(object, "divergences", json_count(report->divergences));
    json_object_set_new(object, "retrains", json_count(report->retrains));
    return object;
}

json_t *lag_to_json(int64_t lag)
{
    return lag == LAG_UNKNOWN ? json_null() : json_integer(lag);
}
