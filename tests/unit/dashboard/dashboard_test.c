#include <glib.h>
#include <math.h>

#include "proto/control_client.h"
#include "tests/unit/test.h"
#include "tools/dashboard/series.h"

START_TEST(a_long_curve_keeps_every_error_and_both_ends)
{
    const size_t windows = 300000;
    const double length = 1e5; /* which takes it past 2^32 frames */
    g_autofree struct curve *curve = g_new0(struct curve, 1);
    double errors = 0;
    for (size_t i = 1; i <= windows; i++) {
        const double wrong = (double)(i * 7919 % 13);
        errors += wrong;
        curve_add(curve, &(struct window){(double)i * length, length, wrong, wrong / length, 0.5,
                                          NAN, i <= 3});
    }

    struct window points[CURVE_POINTS];
    const size_t count = curve_read(curve, SPAN_WHOLE, points);
    ck_assert_uint_ge(count, CURVE_POINTS / 2);
    for (size_t i = 0; i < count; i++) {
        errors -= points[i].ser * points[i].frames;
        ck_assert_double_eq_tol(points[i].nmse, 0.5, 1e-9);
        ck_assert_double_eq(points[i].learning, i == 0);
        if (i + 1 < count)
            ck_assert_double_eq_tol(points[i].frames, points[0].frames, 1.5 * length);
    }
    ck_assert_double_eq_tol(errors, 0, 1e-3);

    ck_assert_uint_eq(curve_read(curve, SPAN_FIRST, points), CURVE_POINTS);
    ck_assert_double_eq(points[0].end_frame, length);
    ck_assert_uint_eq(curve_read(curve, SPAN_LATEST, points), CURVE_POINTS);
    ck_assert_double_eq(points[0].end_frame, (double)(windows - CURVE_POINTS + 1) * length);
    ck_assert_double_eq(points[CURVE_POINTS - 1].end_frame, (double)windows * length);

    curve_add(curve, &(struct window){.end_frame = 1}); /* of a new run */
    ck_assert_uint_eq(curve_read(curve, SPAN_WHOLE, points), 1);
}

START_TEST(no_mark_is_forgotten)
{
    struct marks marks = {0};
    marks_add(&marks, 5, 5);
    for (int i = 0; i < 1000; i++)
        marks_add(&marks, 1e6 + 10 * i, 1e6 + 10 * i);
    ck_assert_uint_eq(marks.count, MAX_MARKS);
    ck_assert_double_eq(marks.items[0].to, 5);
    size_t at = 0;
    for (int i = 0; i < 1000; i++) {
        while (marks.items[at].to < 1e6 + 10 * i)
            ck_assert_uint_lt(++at, MAX_MARKS);
        ck_assert_double_le(marks.items[at].from, 1e6 + 10 * i);
    }
}

START_TEST(publishers_are_reached_from_where_we_are)
{
    static const struct {
        const char *bound, *control, *reached;
    } cases[] = {
        {"tcp://*:7", "ipc:///c", "tcp://127.0.0.1:7"},
        {"tcp://0.0.0.0:7", "tcp://bench:9", "tcp://bench:7"},
        {"tcp://eth0:7", "tcp://bench:9", "tcp://bench:7"},
        {"tcp://192.0.2.1:7", "ipc:///c", "tcp://192.0.2.1:7"},
        {"tcp://127.0.0.1:7", "tcp://localhost:9", "tcp://127.0.0.1:7"},
        {"ipc:///t", "ipc:///c", "ipc:///t"},
        {"tcp://127.0.0.1:7", "tcp://bench:9", NULL},
        {"ipc:///t", "tcp://bench:9", NULL},
        {"tcp://127.0.0.1:*", "ipc:///c", NULL},
        {"off", "ipc:///c", NULL},
    };
    for (size_t i = 0; i < LENGTH_OF(cases); i++) {
        g_autofree char *reached = publishers_reach(cases[i].bound, cases[i].control);
        ck_assert_pstr_eq(reached, cases[i].reached);
    }
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_long_curve_keeps_every_error_and_both_ends);
    tcase_add_test(tests, no_mark_is_forgotten);
    tcase_add_test(tests, publishers_are_reached_from_where_we_are);
}
