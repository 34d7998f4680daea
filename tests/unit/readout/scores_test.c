#include <math.h>

#include "core/random.h"
#include "core/readout/guard.h"
#include "core/readout/score.h"
#include "tests/unit/test.h"

#define FRAMES 1237
#define COLUMNS 9

static const struct alphabet four_levels = {4, {-3, -1, 1, 3}};

static void add_in_groups(struct tally *tally, const float *outputs, const float *targets,
                          size_t group)
{
    for (size_t row = 0; row < FRAMES; row += group) {
        tally_settle(tally);
        tally_add(tally, outputs + row * tally->columns, targets + row * tally->columns,
                  min_count(group, FRAMES - row));
    }
}

static void check_against_two_passes(const struct moments *moments, const float *outputs,
                                     const float *targets)
{
    double output_mean = 0, target_mean = 0, yy = 0, tt = 0, yt = 0, error = 0;
    for (size_t i = 0; i < FRAMES * COLUMNS; i += COLUMNS) {
        output_mean += outputs[i] / (double)FRAMES;
        target_mean += targets[i] / (double)FRAMES;
    }
    for (size_t i = 0; i < FRAMES * COLUMNS; i += COLUMNS) {
        yy += pow(outputs[i] - output_mean, 2);
        tt += pow(targets[i] - target_mean, 2);
        yt += (outputs[i] - output_mean) * (targets[i] - target_mean);
        error += pow((double)outputs[i] - targets[i], 2);
    }
    const struct figures figures = moments_figures(moments, 1, 0, COUNT_UNSET);
    ck_assert_uint_eq(figures.frames, FRAMES);
    ck_assert_double_eq_tol(figures.nmse, error / tt, 1e-9);
    ck_assert_double_eq_tol(moments_squared_correlation(moments), yt * yt / (yy * tt), 1e-9);
    ck_assert_double_nan(figures.ser);
}

START_TEST(figures_are_accurate_under_large_offsets)
{
    isa_force(_i);
    static float outputs[FRAMES * COLUMNS], targets[FRAMES * COLUMNS];
    random_normal(random_stream(1, "targets"), 0, LENGTH_OF(targets), targets);
    random_normal(random_stream(1, "noise"), 0, LENGTH_OF(outputs), outputs);
    for (size_t i = 0; i < LENGTH_OF(targets); i++) {
        targets[i] += 2e5f * (float)(i % COLUMNS);
        outputs[i] += targets[i];
    }
    for (size_t group = 1; group <= TALLY_GROUP; group += 51) {
        struct tally tally;
        struct moments moments[COLUMNS];
        tally_init(&tally, COLUMNS, &four_levels);
        add_in_groups(&tally, outputs, targets, group);
        tally_peek(&tally, moments);
        for (size_t k = 0; k < COLUMNS; k++)
            check_against_two_passes(&moments[k], outputs + k, targets + k);
        tally_release(&tally);
    }
}

START_TEST(an_error_is_an_output_nearer_to_another_symbol)
{
    isa_force(_i);
    static float outputs[FRAMES], targets[FRAMES];
    random_normal(random_stream(2, "outputs"), 0, FRAMES, outputs);
    uint64_t errors = 0;
    for (size_t i = 0; i < FRAMES; i++) {
        targets[i] = (float)(i % 4) * 2 - 3;
        outputs[i] = i % 5 ? outputs[i] * 2 + targets[i] : 0;
        errors += fminf(3, fmaxf(-3, 2 * floorf(outputs[i] / 2) + 1)) != targets[i];
    }
    struct tally tally;
    tally_init(&tally, 1, &four_levels);
    add_in_groups(&tally, outputs, targets, 101);
    tally_settle(&tally);
    ck_assert_uint_eq(moments_figures(tally.total, 1, 4, COUNT_UNSET).errors, errors);
    tally_release(&tally);
}

START_TEST(a_constant_target_has_no_nmse)
{
    static float outputs[FRAMES], targets[FRAMES];
    for (size_t i = 0; i < FRAMES; i++)
        targets[i] = 0.1f;
    struct tally tally;
    tally_init(&tally, 1, &four_levels);
    add_in_groups(&tally, outputs, targets, 77);
    ck_assert_double_nan(moments_figures(tally.total, 1, 0, COUNT_UNSET).nmse);
    tally_release(&tally);
}

START_TEST(sums_stay_right_past_32_bits)
{
    struct moments total = {0};
    for (int i = 0; i < 100000; i++)
        moments_merge(&total, &(struct moments){.frames = 1000000,
                                                .errors = 50000,
                                                .squared_error = 2e5,
                                                .target_mean = 1e6 + (i % 2 ? 1 : -1),
                                                .target_spread = 3e6});
    const struct figures figures = moments_figures(&total, 1, 4, COUNT_UNSET);
    ck_assert_uint_eq(figures.errors, 5000000000);
    ck_assert_double_eq_tol(figures.ser, 0.05, 1e-12);
    ck_assert_double_eq_tol(figures.nmse, 0.2 / (3 + 1), 1e-9);
}

START_TEST(the_interval_is_clopper_and_pearson_s)
{
    /* From scipy.stats.beta.ppf. */
    static const struct {
        uint64_t errors, trials;
        double low, high;
    } cases[] = {
        {0, 1, 0, 0.975},
        {0, 1000000, 0, 3.688873e-06},
        {1, 2, 0.01257912, 0.9874209},
        {5, 100, 0.01643188, 0.1128349},
        {7, 7, 0.5903836, 1},
        {3, 1000000000000, 6.186721e-13, 8.767273e-12},
        {999, 2000, 0.4773513, 0.5216502},
        {1000, 1000000000, 9.38973e-07, 1.063952e-06},
        {1001, 1000000, 0.0009399703, 0.001064949},
        {750000, 1000000, 0.7491501, 0.7508485},
    };
    for (size_t i = 0; i < LENGTH_OF(cases); i++) {
        const struct interval interval = error_rate_interval(cases[i].errors, cases[i].trials);
        ck_assert_double_eq_tol(interval.low, cases[i].low, 5e-4 * cases[i].low + 1e-300);
        ck_assert_double_eq_tol(interval.high, cases[i].high, 5e-4 * cases[i].high);
    }
}

/* How many groups of symbols pass before the detector fires. */
static size_t groups_until_alarm(struct change_detector *detector, float rate, size_t groups)
{
    float draws[TALLY_GROUP];
    for (size_t group = 0; group < groups; group++) {
        random_uniform(random_stream(3, "errors"), group * TALLY_GROUP, TALLY_GROUP, draws);
        struct outcome outcome = {TALLY_GROUP};
        for (size_t i = 0; i < TALLY_GROUP; i++)
            outcome.errors += fabsf(draws[i]) < rate;
        if (change_detector_feed(detector, &outcome, 0.03))
            return group;
    }
    return groups;
}

START_TEST(a_hard_channel_is_no_change_but_a_jump_is)
{
    struct change_detector hard = {0}, easy = {0};
    ck_assert_uint_eq(groups_until_alarm(&hard, 0.045f, 20000), 20000);
    ck_assert_uint_lt(groups_until_alarm(&hard, 0.25f, 100), 4);
    ck_assert_uint_eq(groups_until_alarm(&easy, 0.001f, 100), 100);
    ck_assert_uint_eq(groups_until_alarm(&easy, 0.01f, 100), 100);
    ck_assert_uint_lt(groups_until_alarm(&easy, 0.1f, 100), 4);
}

void add_tests(TCase *tests)
{
    add_test_for_each_isa(tests, figures_are_accurate_under_large_offsets);
    add_test_for_each_isa(tests, an_error_is_an_output_nearer_to_another_symbol);
    tcase_add_test(tests, a_constant_target_has_no_nmse);
    tcase_add_test(tests, sums_stay_right_past_32_bits);
    tcase_add_test(tests, the_interval_is_clopper_and_pearson_s);
    tcase_add_test(tests, a_hard_channel_is_no_change_but_a_jump_is);
}
