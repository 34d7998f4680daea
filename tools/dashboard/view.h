/* What the page asks for, a few times a second. page/types.d.ts describes it. */
#pragma once

#include "tools/dashboard/history.h"

struct view_choice {
    const char *readout; /* the first, if there is none of this name */
    size_t target;
    enum curve_span span;
};

json_t *view_json(const struct history *history, const struct view_choice *choice);
