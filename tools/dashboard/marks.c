#include "tools/dashboard/marks.h"

#include <math.h>
#include <string.h>

static void widen(struct mark *mark, struct mark other)
{
    *mark = (struct mark){fmin(mark->from, other.from), fmax(mark->to, other.to)};
}

static void join_nearest(struct marks *marks)
{
    struct mark *items = marks->items;
    size_t best = 0;
    for (size_t i = 1; i + 1 < marks->count; i++)
        if (items[i + 1].to - items[i].from < items[best + 1].to - items[best].from)
            best = i;
    widen(&items[best], items[best + 1]);
    marks->count--;
    memmove(items + best + 1, items + best + 2, (marks->count - best - 1) * sizeof *items);
}

void marks_add(struct marks *marks, double from, double to)
{
    if (marks->count && from <= marks->items[marks->count - 1].to) {
        widen(&marks->items[marks->count - 1], (struct mark){from, to});
        return;
    }
    if (marks->count == MAX_MARKS)
        join_nearest(marks);
    marks->items[marks->count++] = (struct mark){from, to};
}
