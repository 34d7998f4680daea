/* What rule.h promises, for every online rule. */
#include "tests/unit/rules/frames.h"

#define VARIANTS 8
#define COUNT 700

static struct rule_settings variant(size_t index)
{
    static const enum rule_kind kinds[VARIANTS] = {RULE_LMS,  RULE_NLMS, RULE_RLS, RULE_LMS,
                                                   RULE_NLMS, RULE_RLS,  RULE_LMS, RULE_RLS};
    struct rule_settings settings = rule_defaults(kinds[index]);
    settings.standardise = index < 3 || index == 7;
    settings.fixed_point = index == 6;
    if (index == 3 || index == 6) {
        settings.step = 0.01;
        settings.decay = 0.9;
    }
    if (index == 7)
        settings.forgetting = 0.99;
    return settings;
}

/* With a feature that wakes late and a glitch, so that the rules' rarer paths run too. */
static struct frames eventful_frames(size_t features, size_t targets)
{
    struct frames frames = linear_frames(COUNT, features, targets, 0.1F);
    for (size_t row = 0; row < 333; row++)
        frames.x[row * frames.stride + 1] = 0.25F;
    frames.x[400 * frames.stride] = 50;
    return frames;
}

static float *take_outputs(const struct frames *frames)
{
    float *outputs = memory_copy(frames->outputs, frames->count * frames->targets, sizeof(float));
    memset(frames->outputs, 0, frames->count * frames->targets * sizeof(float));
    return outputs;
}

static void assert_outputs(const struct frames *frames, float *expected)
{
    ck_assert(!memcmp(frames->outputs, expected, frames->count * frames->targets * sizeof(float)));
    free(expected);
}

static void learn_decisions(struct rule *rule, const struct batch *batch)
{
    rule->ops->learn(rule, &(struct batch){batch->first, batch->count, batch->features, NULL,
                                           batch->outputs, &CHANNEL_ALPHABET});
}

static frames_op op_at(const struct rule *rule, size_t row)
{
    return row / 50 == 9 ? learn_decisions : row / 50 == 11 ? rule->ops->predict : rule->ops->learn;
}

/* With pieces of 7 it also looks at the weights after each, and goes on with a copy. */
static void run_in_pieces(const struct rule_settings *settings, const struct frames *frames,
                          size_t piece)
{
    struct rule *rule = rule_for(settings, frames), *spare = rule_for(settings, frames);
    double *weights = NEW_ARRAY(double, (frames->targets * (frames->features + 1)));
    for (size_t row = 0, end; row < frames->count; row = end) {
        for (end = row + 1; end < min_count(row + piece, frames->count); end++)
            if (op_at(rule, end) != op_at(rule, row))
                break;
        feed(rule, op_at(rule, row), frames, row, end);
        if (piece == 7) {
            struct rule *original = rule;
            rule->ops->get_weights(rule, weights);
            rule->ops->copy(spare, rule);
            rule = spare;
            spare = original;
        }
    }
    free(weights);
    rule->ops->free(rule);
    spare->ops->free(spare);
}

START_TEST(batches_copies_and_looks_change_no_bit)
{
    static const size_t sizes[][2] = {{5, 1},   {50, 1},  {83, 1},  {23, 11},
                                      {203, 1}, {211, 2}, {1301, 1}};
    isa_force(_i);
    for (size_t k = 0; k < VARIANTS * LENGTH_OF(sizes); k++) {
        const struct rule_settings settings = variant(k % VARIANTS);
        if (settings.kind == RULE_RLS && sizes[k / VARIANTS][0] > 100)
            continue; /* slow, and it has no other path for long rows */
        struct frames frames = eventful_frames(sizes[k / VARIANTS][0], sizes[k / VARIANTS][1]);
        run_in_pieces(&settings, &frames, COUNT);
        ck_assert(isfinite(rms_error(&frames, 0, COUNT)));
        for (size_t piece = 1; piece <= 7; piece += 6) {
            float *expected = take_outputs(&frames);
            run_in_pieces(&settings, &frames, piece);
            assert_outputs(&frames, expected);
        }
        frames_free(&frames);
    }
}

START_TEST(reset_forgets_everything)
{
    const struct rule_settings settings = variant(_i);
    struct frames frames = eventful_frames(20, 2);
    struct rule *rule = rule_for(&settings, &frames);
    feed(rule, rule->ops->learn, &frames, 0, COUNT);
    float *expected = take_outputs(&frames);
    rule->ops->set_weights(rule, (double[2 * 21]){1, INFINITY, 3});
    feed(rule, rule->ops->learn, &frames, 0, 10);
    rule->ops->reset(rule);
    feed(rule, rule->ops->learn, &frames, 0, COUNT);
    assert_outputs(&frames, expected);
    rule->ops->free(rule);
    frames_free(&frames);
}

START_TEST(targets_do_not_affect_each_other)
{
    const struct rule_settings settings = variant(_i);
    struct frames all = eventful_frames(21, 30), one = eventful_frames(21, 1);
    for (size_t row = 0; row < COUNT; row++)
        one.wanted[row] = all.wanted[row * 30 + 17];
    train_and_test(&settings, &all, 600);
    train_and_test(&settings, &one, 600);
    for (size_t row = 0; row < COUNT; row++)
        ck_assert_float_eq_tol(all.outputs[row * 30 + 17], one.outputs[row],
                               1e-5F * fmaxf(1, fabsf(one.outputs[row])));
    frames_free(&all);
    frames_free(&one);
}

static void assert_output_is_from(const struct frames *frames, size_t row, const double *weights,
                                  double tolerance)
{
    for (size_t t = 0; t < frames->targets; t++, weights += frames->features + 1) {
        double sum = weights[frames->features];
        for (size_t i = 0; i < frames->features; i++)
            sum += weights[i] * frames->x[row * frames->stride + i];
        ck_assert_double_eq_tol(frames->outputs[row * frames->targets + t], sum, tolerance);
    }
}

START_TEST(outputs_come_from_the_raw_weights_before_the_update)
{
    const struct rule_settings settings = variant(_i);
    const double tolerance = settings.fixed_point ? 1e-2 : 1e-4;
    struct frames frames = linear_frames(COUNT, 19, 2, 0.1F);
    distort(&frames, 1, 1);
    struct rule *rule = rule_for(&settings, &frames), *other = rule_for(&settings, &frames);
    double weights[2 * 20];
    feed(rule, rule->ops->learn, &frames, 0, 500);
    rule->ops->get_weights(rule, weights);
    feed(rule, rule->ops->learn, &frames, 500, 600);
    assert_output_is_from(&frames, 500, weights, tolerance);

    rule->ops->set_weights(rule, weights);
    feed(rule, rule->ops->predict, &frames, 600, 601);
    assert_output_is_from(&frames, 600, weights, tolerance);
    feed(rule, rule->ops->learn, &frames, 601, 602);
    assert_output_is_from(&frames, 601, weights, tolerance);

    other->ops->set_weights(other, weights);
    feed(other, other->ops->learn, &frames, 602, 650);
    assert_output_is_from(&frames, 602, weights, tolerance);
    other->ops->get_weights(other, weights);
    other->ops->restart(other);
    feed(other, other->ops->learn, &frames, 650, 651);
    assert_output_is_from(&frames, 650, weights, tolerance);
    rule->ops->free(rule);
    other->ops->free(other);
    frames_free(&frames);
}

START_TEST(decisions_are_learned_as_targets_would_be)
{
    const struct rule_settings settings = variant(_i);
    struct frames frames = linear_frames(COUNT, 19, 2, 0.1F);
    struct rule *rule = rule_for(&settings, &frames);
    feed(rule, rule->ops->learn, &frames, 0, 200);
    feed(rule, learn_decisions, &frames, 200, COUNT);
    float *decided = take_outputs(&frames);
    for (size_t i = 2 * 200; i < 2 * COUNT; i++)
        frames.wanted[i] = fmaxf(-3, fminf(3, 2 * floorf(decided[i] / 2) + 1));
    train_and_test(&settings, &frames, COUNT);
    for (size_t i = 0; i < 2 * COUNT; i++)
        ck_assert_float_eq_tol(frames.outputs[i], decided[i], 1e-5F);
    free(decided);
    rule->ops->free(rule);
    frames_free(&frames);
}

START_TEST(the_step_settles_and_starts_over)
{
    struct frames frames = linear_frames(900, 3, 1, 0);
    struct rule_settings settings = bare(RULE_LMS);
    settings.step = 0.4;
    settings.decay = 0.999;
    settings.decay_every = 1;
    settings.fixed_point = _i;
    struct rule *rule = rule_for(&settings, &frames);
    feed(rule, rule->ops->learn, &frames, 0, 818);
    ck_assert(!rule->ops->settled(rule));
    ck_assert_double_eq_tol(rule->ops->step(rule), _i ? 1.0 / 2048 : 0.4 * pow(0.999, 818), 1e-9);
    rule->ops->tune(rule, &settings);
    for (int round = 0; round < 3; round++)
        feed(rule, rule->ops->learn, &frames, 0, _i ? 1 : 900);
    ck_assert(rule->ops->settled(rule));

    rule->ops->restart(rule);
    ck_assert_double_eq_tol(rule->ops->step(rule), 0.4, 1e-3);
    settings.step = 0.125;
    settings.decay = NAN;
    rule->ops->tune(rule, &settings);
    feed(rule, rule->ops->learn, &frames, 0, 900);
    ck_assert_double_eq(rule->ops->step(rule), 0.125);
    rule->ops->free(rule);
    frames_free(&frames);
}

static void assert_refused(const struct rule_settings *settings, const char *key)
{
    struct error error;
    ck_assert_ptr_null(rule_new(settings, 3, 1, &(struct host){0}, &error));
    ck_assert_msg(!strncmp(error.text, key, strlen(key)), "%s", error.text);
}

START_TEST(senseless_settings_are_refused_by_key)
{
    struct rule_settings settings = rule_defaults(RULE_LMS);
    settings.step_min = 0.2;
    assert_refused(&settings, "step_min:");
    settings.step = 0.1;
    assert_refused(&settings, "step_min:");
    settings.step_min = NAN;
    settings.fixed_point = true;
    assert_refused(&settings, "fixed_point:");
    settings.standardise = false;
    settings.decay = 0.9999;
    assert_refused(&settings, "decay:");
    settings.step = 1e-5;
    assert_refused(&settings, "step:");
}

void add_tests(TCase *tests)
{
    add_test_for_each_isa(tests, batches_copies_and_looks_change_no_bit);
    tcase_add_loop_test(tests, reset_forgets_everything, 0, VARIANTS);
    tcase_add_loop_test(tests, targets_do_not_affect_each_other, 0, VARIANTS);
    tcase_add_loop_test(tests, outputs_come_from_the_raw_weights_before_the_update, 0, VARIANTS);
    tcase_add_loop_test(tests, decisions_are_learned_as_targets_would_be, 0, VARIANTS);
    tcase_add_loop_test(tests, the_step_settles_and_starts_over, 0, 2);
    tcase_add_test(tests, senseless_settings_are_refused_by_key);
}
