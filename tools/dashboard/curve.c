#include "tools/dashboard/curve.h"

#include <math.h>
#include <string.h>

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

static double stretch_of(const struct curve *curve, const struct window *window)
{
    return ceil(ldexp(window->end_frame, -curve->pool_bits));
}

static void add_to_pools(struct curve *curve, struct window window)
{
    struct window *pools = curve->points[SPAN_WHOLE];
    if (curve->pools && stretch_of(curve, &pools[curve->pools - 1]) == stretch_of(curve, &window))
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
