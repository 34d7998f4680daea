/* Where things of one kind happened in a run. None is forgotten: when there are too many, the two
 * nearest become one stretch. */
#pragma once

#include <stddef.h>

#define MAX_MARKS 128

struct marks {
    size_t count;
    struct mark {
        double from, to; /* frames */
    } items[MAX_MARKS];
};

/* In the order of their frames, or nearly. */
void marks_add(struct marks *marks, double from, double to);
