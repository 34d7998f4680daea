/* Each rule against its textbook form, for each instruction set, at odd sizes. */
#include "tests/unit/rules/frames.h"

static const struct {
    size_t features, targets;
} sizes[] = {{1, 1},  {7, 1},  {8, 2},   {16, 1},  {18, 1},
             {47, 3}, {63, 1}, {70, 19}, {149, 1}, {203, 2}};

static double dot(const double *a, const double *b, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

static void gradient_gain(const struct rule_settings *settings, size_t row, const double *x,
                          size_t n, double *gain)
{
    const uint64_t decays = row / settings->decay_every;
    double step = settings->step_min +
                  (settings->step - settings->step_min) * pow(settings->decay, (double)decays);
    if (settings->kind == RULE_NLMS)
        step /= dot(x, x, n);
    for (size_t i = 0; i < n; i++)
        gain[i] = step * x[i];
}

static void rls_gain(double forgetting, double *p, const double *x, size_t n, double *gain)
{
    for (size_t i = 0; i < n; i++)
        gain[i] = dot(p + i * n, x, n);
    const double scale = 1 / (forgetting + dot(gain, x, n)), growth = 1 / forgetting;
    for (size_t i = 0; i < n; i++)
        for (size_t j = 0; j < n; j++)
            p[i * n + j] = (p[i * n + j] - gain[i] * gain[j] * scale) * growth;
    for (size_t i = 0; i < n; i++)
        gain[i] *= scale;
}

/* `ridges` are by feature, or NULL for the settings' one. */
static double *textbook(const struct rule_settings *settings, const struct frames *frames,
                        const double *ridges)
{
    const size_t n = frames->features + 1, targets = frames->targets;
    double *outputs = NEW_ARRAY(double, (frames->count * targets));
    double *p = NEW_ARRAY(double, (n * (n + targets + 2)));
    double *weights = p + n * n, *x = weights + n * targets, *gain = x + n;
    for (size_t i = 0; i < n; i++)
        p[i * n + i] = i == n - 1 ? 1e6 : 1 / (ridges ? ridges[i] : settings->ridge);
    x[n - 1] = settings->intercept;
    for (size_t row = 0, at = 0; row < frames->count; row++) {
        for (size_t i = 0; i + 1 < n; i++)
            x[i] = frames->x[row * frames->stride + i];
        if (settings->kind == RULE_RLS)
            rls_gain(settings->forgetting, p, x, n, gain);
        else
            gradient_gain(settings, row, x, n, gain);
        for (double *w = weights; w < weights + n * targets; w += n, at++) {
            outputs[at] = dot(w, x, n);
            for (size_t i = 0; i < n; i++)
                w[i] += gain[i] * (frames->wanted[at] - outputs[at]);
        }
    }
    free(p);
    return outputs;
}

static double gap_to_textbook(const struct rule_settings *settings, const struct frames *frames,
                              const double *ridges, size_t from)
{
    double *expected = textbook(settings, frames, ridges);
    train_and_test(settings, frames, frames->count);
    const double gap = largest_gap(frames, expected, from);
    free(expected);
    return gap;
}

START_TEST(gradient_rules_match_the_textbook)
{
    isa_force(_i);
    for (size_t k = 0; k < 4 * LENGTH_OF(sizes); k++) {
        struct frames frames =
            linear_frames(300, sizes[k / 4].features, sizes[k / 4].targets, 0.1F);
        struct rule_settings settings = bare(k & 1 ? RULE_NLMS : RULE_LMS);
        /* Alone, one feature is often too faint for NLMS to divide by. */
        settings.intercept = k & 2 || frames.features == 1;
        settings.step = k & 1 ? 0.7 : 0.5 / (double)frames.features;
        settings.step_min = settings.step / 10;
        settings.decay = 0.9;
        settings.decay_every = 13;
        ck_assert_double_lt(gap_to_textbook(&settings, &frames, NULL, 0), 2e-5);
        frames_free(&frames);
    }
}

START_TEST(rls_matches_the_textbook)
{
    isa_force(_i);
    for (size_t k = 0; k < 2 * LENGTH_OF(sizes); k++) {
        struct frames frames =
            linear_frames(300, sizes[k / 2].features, sizes[k / 2].targets, 0.1F);
        struct rule_settings settings = bare(RULE_RLS);
        settings.intercept = k % 3;
        settings.ridge = 0.1;
        settings.forgetting = k & 1 ? 0.99 : 1;
        ck_assert_double_lt(gap_to_textbook(&settings, &frames, NULL, 0), 2e-6);
        frames_free(&frames);
    }
}

START_TEST(rls_with_forgetting_matches_the_textbook_on_ring_states)
{
    isa_force(_i);
    struct frames frames = ring_frames(20000, &best_ring, 0.1, 2, 1);
    struct rule_settings settings = rule_defaults(RULE_RLS);
    settings.standardise = false;
    settings.ridge = 1e-6;
    settings.forgetting = 0.998;
    ck_assert_double_lt(gap_to_textbook(&settings, &frames, NULL, 0), 1e-5);
    settings.standardise = true; /* changes only the ridge, which is soon forgotten */
    ck_assert_double_lt(gap_to_textbook(&settings, &frames, NULL, 10000), 1e-5);
    frames_free(&frames);
}

START_TEST(a_standardised_ridge_is_in_units_of_each_variance)
{
    isa_force(_i);
    struct frames frames = linear_frames(1500, 70, 2, 0.1F);
    distort(&frames, 10, 1);
    struct rule_settings settings = rule_defaults(RULE_RLS);
    settings.ridge = 100;
    double ridges[70];
    for (size_t i = 0; i < frames.features; i++) {
        double sum = 0, squares = 0;
        for (size_t row = 0; row < frames.count; row++) {
            sum += frames.x[row * frames.stride + i];
            squares += pow(frames.x[row * frames.stride + i], 2);
        }
        ridges[i] = settings.ridge * (squares / 1500 - pow(sum / 1500, 2));
    }
    const double gap = gap_to_textbook(&settings, &frames, ridges, 1400);
    const double effect_of_ridge = rms_error(&frames, 1400, 1500);
    ck_assert_double_gt(effect_of_ridge, 0.15);
    ck_assert_double_lt(gap, 0.25 * effect_of_ridge);
    frames_free(&frames);
}

static long saturated(double value)
{
    return (long)fmax(-32768, fmin(32767, value));
}

static long rounded_product(long a, long b)
{
    return (long)floor((double)(a * b) / 2048 + 0.5);
}

static double *integer_lms(const struct rule_settings *settings, const struct frames *frames)
{
    const size_t n = frames->features + 1;
    double *outputs = NEW_ARRAY(double, (frames->count * frames->targets));
    long *x = NEW_ARRAY(long, (n * (frames->targets + 1)));
    long step = lrint(settings->step * 2048);
    x[n - 1] = 2048L * settings->intercept;
    for (size_t row = 0, at = 0; row < frames->count; row++) {
        for (size_t i = 0; i + 1 < n; i++)
            x[i] = saturated(rint(2048.0 * frames->x[row * frames->stride + i]));
        for (long *w = x + n; w <= x + n * frames->targets; w += n, at++) {
            long sum = 0;
            for (size_t i = 0; i < n; i++)
                sum += rounded_product(w[i], x[i]);
            const long y = saturated((double)sum);
            const long error =
                saturated((double)(saturated(rint(2048.0 * frames->wanted[at])) - y));
            const long change = saturated((double)rounded_product(step, error));
            for (size_t i = 0; i < n; i++)
                w[i] = saturated((double)(w[i] + rounded_product(change, x[i])));
            outputs[at] = (double)y / 2048;
        }
        if ((row + 1) % settings->decay_every == 0)
            step = step * lrint(settings->decay * 2048) / 2048;
    }
    free(x);
    return outputs;
}

START_TEST(fixed_point_is_bit_exact)
{
    isa_force(_i);
    for (size_t k = 0; k < 2 * LENGTH_OF(sizes); k++) {
        struct frames frames =
            linear_frames(300, sizes[k / 2].features, sizes[k / 2].targets, 0.1F);
        struct rule_settings settings = bare(RULE_LMS);
        settings.fixed_point = true;
        settings.intercept = k % 3;
        settings.step = k & 1 ? 3 : 0.02;
        settings.decay = 0.95;
        settings.decay_every = 7;
        if (k & 1) /* everything saturates */
            distort(&frames, 100, 5);
        double *expected = integer_lms(&settings, &frames);
        train_and_test(&settings, &frames, frames.count);
        ck_assert_double_eq(largest_gap(&frames, expected, 0), 0);
        free(expected);
        frames_free(&frames);
    }
}

void add_tests(TCase *tests)
{
    add_test_for_each_isa(tests, gradient_rules_match_the_textbook);
    add_test_for_each_isa(tests, rls_matches_the_textbook);
    add_test_for_each_isa(tests, rls_with_forgetting_matches_the_textbook_on_ring_states);
    add_test_for_each_isa(tests, a_standardised_ridge_is_in_units_of_each_variance);
    add_test_for_each_isa(tests, fixed_point_is_bit_exact);
}
