/* Tells whether a file's targets are the channel's symbols, and so have a symbol error rate. */
#pragma once

#include <math.h>
#include <stdbool.h>

#include "core/block.h"

struct symbol_evidence {
    bool begun, outer, other;
};

static inline void symbol_evidence_add(struct symbol_evidence *evidence, double target)
{
    const double size = fabs(target);
    if (!is_reading(size) || (size == 0 && !evidence->begun))
        return; /* a delayed target is often padded with zeros */
    evidence->begun = true;
    evidence->outer |= size == 3;
    evidence->other |= size != 1 && size != 3;
}

static inline bool symbol_evidence_holds(const struct symbol_evidence *evidence)
{
    return evidence->outer && !evidence->other;
}
