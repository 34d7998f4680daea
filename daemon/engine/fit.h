/* The first readout as `rule: ridge`, run offline as a batch: `reservoir fit`, and what searches
 * evaluate. It settles what the configuration leaves open, and the readout does the rest. */
#pragma once

#include "daemon/engine/folds.h"

/* All zeros asks for what the configuration says, on the calling thread. */
struct fit_request {
    uint64_t networks;       /* instead of fit.networks */
    const struct jobs *jobs; /* optional threads; they change no result */
    bool validation_only;    /* makes no test frames, and reports the validation scores instead */
    bool explain;            /* adds the provenance, and looks for the cause of a score at chance */
    const _Atomic bool *stop;        /* once it is true, the fit fails */
    struct event_sink events;        /* of the first network's source */
    struct weights **weights;        /* receives the first network's; release them with free() */
    struct predictions *predictions; /* the same; all zeros, and then to be released */
};

/* The object that `reservoir fit --json` prints. Any number of threads may call it at once. */
json_t *fit_evaluate(const struct config *config, const struct fit_request *request,
                     struct error *error);
