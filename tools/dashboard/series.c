#include "tools/dashboard/series.h"

#include <glib.h>
#include <math.h>
#include <string.h>

#define TAIL_VALUES (1 << 18)

static double pooled_mean(double a, double a_frames, double b, double b_frames)
{
    return isnan(a) ? b : isnan(b) ? a : (a * a_frames + b * b_frames) / (a_frames + b_frames);
}

static struct window pooled(const struct window *a, const struct window *b)
{
    return (struct window){
        .end_frame = b->end_frame,
        .frames = a->frames + b->frames,
        .errors = a->errors + b->errors,
        .ser = pooled_mean(a->ser, a->frames, b->ser, b->frames),
        .nmse = pooled_mean(a->nmse, a->frames, b->nmse, b->frames),
        .step = isnan(b->step) ? a->step : b->step,
        .learning =
            fmax(a->learning, b->learning), /* or training errors would pass for the test's */
    };
}

static double bin_of(const struct curve *curve, const struct window *window)
{
    return ceil(ldexp(window->end_frame, -curve->pool_bits));
}

static void add_to_pools(struct curve *curve, struct window window)
{
    struct window *pools = curve->points[SPAN_WHOLE];
    if (curve->pools && bin_of(curve, &pools[curve->pools - 1]) == bin_of(curve, &window))
        window = pooled(&pools[--curve->pools], &window);
    pools[curve->pools++] = window;
}

static double latest_frame(const struct curve *curve)
{
    return curve->pools ? curve->points[SPAN_WHOLE][curve->pools - 1].end_frame : 0;
}

void curve_add(struct curve *curve, const struct window *window)
{
    if (!(window->end_frame > 0 && isfinite(window->end_frame)))
        return;
    /* Frames never go back, so what came before was a backlog from another run. */
    if (window->end_frame < latest_frame(curve))
        memset(curve, 0, sizeof *curve);
    if (curve->windows < CURVE_POINTS)
        curve->points[SPAN_FIRST][curve->windows] = *window;
    curve->points[SPAN_LATEST][curve->windows++ % CURVE_POINTS] = *window;
    while (curve->pools == CURVE_POINTS) {
        curve->pool_bits++;
        curve->pools = 0;
        for (size_t i = 0; i < CURVE_POINTS; i++)
            add_to_pools(curve, curve->points[SPAN_WHOLE][i]);
    }
    add_to_pools(curve, *window);
}

void curve_break(struct curve *curve, const struct window *next)
{
    curve_add(curve,
              &(struct window){floor((latest_frame(curve) + next->end_frame) / 2), .ser = NAN,
                               .nmse = NAN, .step = NAN, .learning = next->learning});
}

size_t curve_read(const struct curve *curve, enum curve_span span, struct window out[CURVE_POINTS])
{
    const size_t count =
        span == SPAN_WHOLE ? curve->pools : min_count(curve->windows, CURVE_POINTS);
    const uint64_t first = span == SPAN_LATEST ? curve->windows - count : 0;
    for (size_t i = 0; i < count; i++)
        out[i] = curve->points[span][(first + i) % CURVE_POINTS];
    return count;
}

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

void tail_clear(struct tail *tail)
{
    g_free(tail->frames);
    g_free(tail->values);
    *tail = (struct tail){tail->max_rows, tail->max_columns};
}

static void reshape(struct tail *tail, size_t width)
{
    tail_clear(tail);
    tail->width = width;
    tail->stride = (width + tail->max_columns - 1) / tail->max_columns;
    tail->columns = (width + tail->stride - 1) / tail->stride;
    tail->capacity = MIN(tail->max_rows, TAIL_VALUES / tail->columns);
    tail->frames = g_new(uint64_t, tail->capacity);
    tail->values = g_new(float, (tail->capacity * tail->columns));
}

void tail_add(struct tail *tail, const struct message *message)
{
    const struct stream_header *header = &message->header;
    const bool another_run = tail->added && header->first < tail_frame(tail, tail_length(tail) - 1);
    if (header->columns != tail->width || another_run)
        reshape(tail, header->columns);
    for (size_t row = header->rows - MIN(header->rows, tail->capacity); row < header->rows; row++) {
        const size_t slot = tail->added++ % tail->capacity;
        const char *from = (const char *)message->rows + row * tail->width * sizeof(float);
        tail->frames[slot] = header->first + row;
        for (size_t i = 0; i < tail->columns; i++)
            memcpy(&tail->values[slot * tail->columns + i], from + i * tail->stride * sizeof(float),
                   sizeof(float));
    }
}

static size_t slot_of(const struct tail *tail, size_t row)
{
    return (tail->added - tail_length(tail) + row) % tail->capacity;
}

uint64_t tail_frame(const struct tail *tail, size_t row)
{
    return tail->frames[slot_of(tail, row)];
}

const float *tail_row(const struct tail *tail, size_t row)
{
    return tail->values + slot_of(tail, row) * tail->columns;
}
