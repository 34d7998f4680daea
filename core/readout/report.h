/* How a readout is doing. */
#pragma once

#include "core/readout/moments.h"
#include "core/readout/readout.h"

/* Plain data of readout_report_size() bytes. */
struct readout_report {
    enum phase phase;
    int64_t lag;      /* LAG_UNKNOWN while it is being sought */
    double step;      /* NAN if the rule has none */
    uint64_t skipped; /* frames after the washout that were neither trained nor tested on */
    uint64_t divergences, retrains;
    struct window latest;
    bool symbols;
    size_t targets;
    struct moments moments[]; /* [targets] of training, then [targets] of the test */
};

/* [targets], of PHASE_TRAINING or PHASE_TESTING. */
static inline const struct moments *report_moments(const struct readout_report *report,
                                                   enum phase phase)
{
    return report->moments + (phase == PHASE_TESTING ? report->targets : 0);
}
