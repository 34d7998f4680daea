#include "daemon/engine/summary.h"

#include <math.h>

#include "core/memory.h"
#include "core/readout/readout.h"
#include "proto/json.h"
#include "proto/readout_json.h"

static json_t *source_json(const struct source_status *status)
{
    return json_pack("{sb so so so so so so so}", "waiting", status->waiting, "lost_samples",
                     json_count(status->lost_samples), "underruns", json_count(status->underruns),
                     "reconnects", json_count(status->reconnects), "malformed",
                     json_count(status->malformed), "calls", json_count(status->calls),
                     "failed_calls", json_count(status->failed_calls), "error",
                     *status->error ? json_text(status->error) : json_null());
}

static json_t *framer_json(const struct source_status *status)
{
    if (!status->framed)
        return json_null();
    return json_pack("{sb sb so so so so so so so}", "locked", status->locked, "inverted",
                     status->inverted, "latency", json_number_or_null(status->latency), "ppm",
                     json_number_or_null(status->ppm), "correlation",
                     json_number_or_null(status->correlation), "clipping",
                     json_number_or_null(status->clipping), "clipped_samples",
                     json_number_or_null(status->clipped_samples), "consistency",
                     json_number_or_null(status->repeats > 0 ? status->consistency : NAN),
                     "repeats", json_number_or_null(status->repeats > 0 ? status->repeats : NAN));
}

static json_t *forecast_json(const struct forecast *forecast)
{
    if (!forecast->starts)
        return json_null();
    const double starts = (double)forecast->starts, mean = forecast->sum / starts;
    const double variance = fmax(forecast->squares - starts * mean * mean, 0) / (starts - 1);
    return json_pack("{sf so sf sf so so so so}", "frames", mean, "std",
                     json_number_or_null(sqrt(variance)), "min", forecast->min, "max",
                     forecast->max, "lyapunov_times",
                     json_number_or_null(mean * forecast->lyapunov), "lyapunov_exponent",
                     json_number_or_null(forecast->lyapunov), "starts",
                     json_count(forecast->starts), "unfinished", json_count(forecast->unfinished));
}

json_t *summary_json(const struct experiment *experiment, const struct progress *progress)
{
    json_t *readouts = json_object(), *baseline = json_null();
    for (size_t i = 0; i < experiment->lane_count; i++) {
        const struct lane *lane = experiment->lanes[i];
        /* It is no comparison if the readout is kept from frames on which it is scored. */
        if (lane->baseline && experiment->lanes[0]->report->known <=
                                  (lane->report->classes ? lane->report->known : 0))
            baseline = report_to_json(lane->report);
        else if (!lane->baseline)
            json_object_set_new(readouts, lane->name, report_to_json(lane->report));
    }
    return json_pack("{so so sf so so so so so so}", "frames", json_count(progress->frames),
                     "dropped_frames", json_count(progress->dropped_frames), "seconds",
                     progress->seconds, "readouts", readouts, "baseline", baseline, "source",
                     source_json(&progress->source), "framer", framer_json(&progress->source),
                     "redraws", json_count(progress->redraws), "valid_time",
                     forecast_json(&progress->source.forecast));
}

json_t *summary_of_no_frames(const struct config *config)
{
    struct readout_report *report = memory_new(1, sizeof *report + 2 * sizeof(struct moments));
    *report =
        (struct readout_report){.lag = LAG_UNKNOWN, .step = NAN, .verified = true, .targets = 1};
    report->latest.ser = report->latest.nmse = NAN;
    json_t *summary =
        summary_json(&(struct experiment){0}, &(struct progress){.source.waiting = true});
    for (size_t i = 0; i < config->readouts.count; i++)
        json_object_set_new(json_object_get(summary, "readouts"), config->readouts.names[i],
                            report_to_json(report));
    free(report);
    return summary;
}
