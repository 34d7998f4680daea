/* The default settings on hard data. Loop tests run over lms, nlms and rls. */
#include "tests/unit/rules/frames.h"

#define PAPER_SER 5.8e-3
#define NOISE 0.1F
#define NOISE_RMS (NOISE / sqrt(3))

/* RLS follows changes only if it forgets. */
static struct rule_settings adaptive(int kind)
{
    struct rule_settings settings = rule_defaults(kind);
    settings.forgetting = 0.995;
    return settings;
}

START_TEST(gradient_rules_reach_the_papers_rate_on_volts)
{
    const struct rule_settings settings = rule_defaults(_i);
    for (uint64_t seed = 1; seed <= 6; seed++) {
        struct frames frames =
            ring_frames(60000, seed % 2 ? &paper_ring : &best_ring, 0.05, 0, seed);
        distort(&frames, 10, 5);
        train_and_test(&settings, &frames, 30000);
        ck_assert_double_lt(symbol_error_rate(&frames, 30000, 60000), PAPER_SER);
        frames_free(&frames);
    }
}

START_TEST(rls_is_as_good_on_the_ring_as_with_the_best_ridge)
{
    static const size_t trainings[] = {1000, 30000};
    const size_t train = trainings[_i];
    struct frames frames = ring_frames(train + 10000, &best_ring, 0.1, 2, 1);
    struct rule_settings settings = rule_defaults(RULE_RLS);
    train_and_test(&settings, &frames, train);
    const double automatic = rms_error(&frames, train, frames.count);
    settings.standardise = false;
    for (int decade = -10; decade < 0; decade += 2) {
        settings.ridge = pow(10, decade);
        train_and_test(&settings, &frames, train);
        ck_assert_double_lt(automatic,
                            (_i ? 1.005 : 1.05) * rms_error(&frames, train, frames.count));
    }
    frames_free(&frames);
}

START_TEST(units_do_not_matter)
{
    static const double gains[] = {1e-6, 1e-3, 1e4};
    const struct rule_settings settings = rule_defaults(_i);
    struct frames frames = linear_frames(600, 30, 1, NOISE);
    train_and_test(&settings, &frames, 500);
    const double learning = rms_error(&frames, 1, 500), tested = rms_error(&frames, 500, 600);
    ck_assert_double_lt(tested, 3 * NOISE_RMS);
    frames_free(&frames);
    for (size_t k = 0; k < LENGTH_OF(gains); k++) {
        frames = linear_frames(600, 30, 1, NOISE);
        distort(&frames, gains[k], 50 * gains[k]);
        for (size_t row = 0; row < frames.count; row++)
            frames.wanted[row] += 100;
        train_and_test(&settings, &frames, 500);
        ck_assert_double_eq_tol(rms_error(&frames, 1, 500), learning, 0.02 * learning);
        ck_assert_double_eq_tol(rms_error(&frames, 500, 600), tested, 0.02 * tested);
        frames_free(&frames);
    }
}

START_TEST(raw_states_of_any_size_never_diverge)
{
    struct rule_settings settings = adaptive(_i);
    settings.standardise = false;
    for (int decade = -6; decade <= 6; decade += 3) {
        struct frames frames = ring_frames(5000, &best_ring, 0.1, 2, 1);
        distort(&frames, pow(10, decade), 5 * pow(10, decade));
        train_and_test(&settings, &frames, frames.count);
        ck_assert_double_lt(rms_error(&frames, 1000, frames.count), 3);
        frames_free(&frames);
    }
}

/* Adds a dark feature, a constant one, a copy and a multiple to those that the targets use. */
static struct frames with_useless_features(size_t count)
{
    struct frames frames = linear_frames(count, 8, 1, NOISE);
    frames.features += 4;
    for (float *x = frames.x; x < frames.x + count * frames.stride; x += frames.stride) {
        x[9] = 3.3F;
        x[10] = x[0];
        x[11] = 0.3F * x[1] + 2;
    }
    return frames;
}

START_TEST(useless_features_do_no_harm)
{
    struct frames frames = with_useless_features(100000);
    for (int k = 0; k < 2; k++) {
        struct rule_settings settings = adaptive(_i);
        settings.standardise = k;
        train_and_test(&settings, &frames, 99000);
        ck_assert_double_lt(rms_error(&frames, 90000, frames.count), 1.1 * NOISE_RMS);
    }
    frames_free(&frames);
}

/* From frame `from` to `to`, the features are their offsets plus `glimmer` of unrelated noise. */
static void darken(struct frames *frames, size_t from, size_t to, float glimmer)
{
    float *x = frames->x + from * frames->stride;
    random_uniform(random_stream(1, "glimmer"), 0, (to - from) * frames->stride, x);
    for (size_t row = from; row < to; row++, x += frames->stride)
        for (size_t i = 0; i < frames->stride; i++)
            x[i] = i < frames->features ? glimmer * x[i] - 0.5F * (float)(i % 3) : 0;
}

START_TEST(learning_recovers_when_the_light_returns)
{
    for (int k = 0; k < 8; k++) {
        struct rule_settings settings = adaptive(_i);
        settings.standardise = k & 4;
        struct frames frames = with_useless_features(156000);
        darken(&frames, k & 1 ? 0 : 3000, 150000, k & 2 ? 1e-4F : 0);
        train_and_test(&settings, &frames, frames.count);
        ck_assert_double_lt(rms_error(&frames, 100000, 150000), 2);
        ck_assert_double_lt(rms_error(&frames, 150000, 151000), 1e3);
        ck_assert_msg(rms_error(&frames, 155000, 156000) < (k & 4 ? 1.3 : 10) * NOISE_RMS, "%d: %g",
                      k, rms_error(&frames, 155000, 156000));
        frames_free(&frames);
    }
}

START_TEST(a_jump_in_the_offsets_is_followed)
{
    const struct rule_settings settings = adaptive(_i);
    struct frames frames = linear_frames(40000, 20, 1, NOISE);
    for (size_t row = 1; row < frames.count; row++)
        for (size_t i = 0; i < frames.features; i++)
            frames.x[row * frames.stride + i] += row < 30000 ? 1000 : -2000;
    train_and_test(&settings, &frames, frames.count);
    ck_assert_double_lt(rms_error(&frames, 9000, 10000), 1.2 * NOISE_RMS);
    ck_assert_double_lt(rms_error(&frames, 39000, 40000), 1.2 * NOISE_RMS);
    frames_free(&frames);
}

START_TEST(a_glitch_is_soon_forgotten)
{
    const struct rule_settings settings = adaptive(_i);
    struct frames frames = linear_frames(36000, 20, 1, NOISE);
    frames.x[30000 * frames.stride + 3] = 1e4F;
    train_and_test(&settings, &frames, frames.count);
    ck_assert_double_lt(rms_error(&frames, 35000, 36000), 1.2 * NOISE_RMS);
    frames_free(&frames);
}

START_TEST(rare_spikes_and_slow_ramps_are_learned)
{
    const struct rule_settings settings = rule_defaults(_i);
    struct frames frames = linear_frames(100000, 4, 1, NOISE);
    frames.features += 2;
    for (size_t row = 0; row < frames.count; row++) {
        float *x = frames.x + row * frames.stride;
        x[4] = row % 500 == 499;
        x[5] = 1e-5F * (float)row;
        frames.wanted[row] += 5 * x[4] + 3 * x[5];
    }
    train_and_test(&settings, &frames, frames.count);
    ck_assert_double_lt(rms_error(&frames, 90000, 100000), 1.2 * NOISE_RMS);
    frames_free(&frames);
}

START_TEST(good_weights_survive_the_start_of_learning)
{
    const struct rule_settings settings = rule_defaults(_i);
    struct frames frames = linear_frames(20300, 20, 1, NOISE);
    distort(&frames, 1e-3, 1);
    struct rule *trained = rule_for(&settings, &frames), *rule = rule_for(&settings, &frames);
    double weights[21];
    feed(trained, trained->ops->learn, &frames, 0, 20000);
    trained->ops->get_weights(trained, weights);
    rule->ops->set_weights(rule, weights);
    feed(rule, rule->ops->learn, &frames, 20000, 20300);
    ck_assert_double_lt(rms_error(&frames, 20000, 20300), 1.5 * NOISE_RMS);
    trained->ops->free(trained);
    rule->ops->free(rule);
    frames_free(&frames);
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, gradient_rules_reach_the_papers_rate_on_volts, RULE_LMS, RULE_RLS);
    tcase_add_loop_test(tests, rls_is_as_good_on_the_ring_as_with_the_best_ridge, 0, 2);
    tcase_add_loop_test(tests, units_do_not_matter, RULE_LMS, RULE_RIDGE);
    tcase_add_loop_test(tests, raw_states_of_any_size_never_diverge, RULE_LMS, RULE_RIDGE);
    tcase_add_loop_test(tests, useless_features_do_no_harm, RULE_LMS, RULE_RIDGE);
    tcase_add_loop_test(tests, learning_recovers_when_the_light_returns, RULE_LMS, RULE_RIDGE);
    tcase_add_loop_test(tests, a_jump_in_the_offsets_is_followed, RULE_LMS, RULE_RIDGE);
    tcase_add_loop_test(tests, a_glitch_is_soon_forgotten, RULE_LMS, RULE_RIDGE);
    tcase_add_loop_test(tests, rare_spikes_and_slow_ramps_are_learned, RULE_LMS, RULE_RIDGE);
    tcase_add_loop_test(tests, good_weights_survive_the_start_of_learning, RULE_LMS, RULE_RIDGE);
}
