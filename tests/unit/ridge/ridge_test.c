#include "tests/unit/ridge/data.h"

static double mean_squared_error(const struct data *d, const float *outputs, size_t from)
{
    double sum = 0;
    for (size_t i = from * d->targets; i < d->count * d->targets; i++)
        sum += pow(outputs[i] - d->y[i], 2);
    return sum / (double)((d->count - from) * d->targets);
}

static double test_error(const struct data *d, struct rule_settings settings, size_t train)
{
    struct rule *rule = rule_for(d, settings, NULL);
    float *outputs = run(rule, d, train, 64);
    const double error = mean_squared_error(d, outputs, train);
    rule->ops->free(rule);
    free(outputs);
    return error;
}

START_TEST(the_chosen_ridge_saves_a_short_record)
{
    struct data d = data_new(600, 60, 1, 1);
    struct rule_settings settings = rule_defaults(RULE_RIDGE);
    const double chosen = test_error(&d, settings, 66);
    settings.ridge = 0;
    ck_assert_double_lt(chosen, test_error(&d, settings, 66) / 2);
    data_free(&d);
}
END_TEST

START_TEST(dark_constant_and_collinear_channels_do_no_harm)
{
    struct data d = data_new(500, 12, 1, 0.1F);
    for (size_t n = 0; n < d.count; n++) {
        float *x = d.x + n * d.stride;
        d.y[n] = x[0] - 1000 + 0.01F * (d.y[n] - 5);
        x[1] = 0;
        x[2] = n < 400 ? 3.3F : 100;
        x[3] = x[0];
        x[4] = -2 * x[0];
    }
    struct rule_settings settings = rule_defaults(RULE_RIDGE);
    settings.ridge = _i & 1 ? 0 : NAN;
    settings.standardise = _i & 2;
    ck_assert_double_lt(test_error(&d, settings, 400), 1e-4);
    data_free(&d);
}
END_TEST

START_TEST(a_single_frame_gives_its_own_target)
{
    struct data d = data_new(2, 5, 1, 0);
    struct rule *rule = rule_for(&d, rule_defaults(RULE_RIDGE), NULL);
    float *outputs = run(rule, &d, 1, 1);
    ck_assert_float_eq(outputs[1], d.y[0]);
    rule->ops->free(rule);
    free(outputs);
    data_free(&d);
}
END_TEST

START_TEST(the_mean_answers_until_the_first_solve)
{
    struct data d = data_new(100, 60, 1, 0.1F);
    struct rule *rule = rule_for(&d, rule_defaults(RULE_RIDGE), NULL);
    float *outputs = run(rule, &d, 100, 7);
    ck_assert_float_eq_tol(outputs[99], column_mean(d.y, 1, 16, 0, 0), 1e-5);
    rule->ops->free(rule);
    free(outputs);
    data_free(&d);
}
END_TEST

/* A worker that runs each job at the last moment, once it has been asked `patience` times. */
struct late_worker {
    unsigned patience, asked;
    uint64_t solved[32];
    size_t solves;
};

static void late_start(void *context, struct slow_job *job)
{
    (void)job;
    ((struct late_worker *)context)->asked = 0;
}

static bool late_ready(void *context, struct slow_job *job, uint64_t frame)
{
    (void)frame;
    struct late_worker *worker = context;
    if (worker->asked++ < worker->patience)
        return false;
    job->run(job);
    return true;
}

static void note_solve(void *context, const struct event *event)
{
    struct late_worker *worker = context;
    ck_assert_str_eq(event->kind, "solved");
    worker->solved[worker->solves++] = event->frame;
}

static float *run_with(struct late_worker *worker, const struct data *d, size_t train, size_t cut)
{
    const struct host host = {{note_solve, worker}, {late_start, late_ready, worker}};
    struct rule *rule = rule_for(d, rule_defaults(RULE_RIDGE), &host);
    float *outputs = run(rule, d, train, cut);
    rule->ops->free(rule);
    return outputs;
}

START_TEST(batches_and_workers_change_no_bit)
{
    isa_force(_i);
    struct data d = data_new(1500, 21, 5, 0.3F);
    struct rule *rule = rule_for(&d, rule_defaults(RULE_RIDGE), NULL);
    float *expected = run(rule, &d, 1400, 1);
    static const size_t cuts[] = {7, 127, 4096};
    for (size_t i = 0; i < LENGTH_OF(cuts); i++) {
        struct late_worker worker = {0};
        float *outputs = run_with(&worker, &d, 1400, cuts[i]);
        ck_assert_mem_eq(outputs, expected, d.count * d.targets * sizeof *outputs);
        ck_assert_uint_eq(worker.solved[0], 42 + 42 / 8);
        ck_assert_uint_eq(worker.solved[worker.solves - 1], 1400);
        free(outputs);
    }
    rule->ops->free(rule);
    free(expected);
    data_free(&d);
}
END_TEST

START_TEST(a_late_worker_still_delivers_the_final_weights)
{
    struct data d = data_new(1200, 8, 1, 0.3F);
    struct late_worker prompt = {0}, late = {.patience = 3};
    float *expected = run_with(&prompt, &d, 1030, 100), *outputs = run_with(&late, &d, 1030, 100);
    ck_assert_uint_gt(late.solved[late.solves - 1], 1030);
    ck_assert_float_ne(outputs[1030], expected[1030]);
    ck_assert_float_eq_tol(outputs[1199], expected[1199], 1e-6);
    free(expected);
    free(outputs);
    data_free(&d);
}
END_TEST

START_TEST(learning_goes_on_from_loaded_weights)
{
    struct data d = data_new(2000, 30, 1, 0.3F);
    struct rule *trained = rule_for(&d, rule_defaults(RULE_RIDGE), NULL);
    struct rule *loaded = rule_for(&d, rule_defaults(RULE_RIDGE), NULL);
    float *best = run(trained, &d, 1500, 500);
    double weights[31];
    trained->ops->get_weights(trained, weights);
    loaded->ops->set_weights(loaded, weights);
    float *outputs = run(loaded, &d, 25, 500);
    ck_assert_double_lt(mean_squared_error(&d, outputs, 1500),
                        1.5 * mean_squared_error(&d, best, 1500));
    loaded->ops->reset(loaded);
    loaded->ops->get_weights(loaded, weights);
    ck_assert_mem_eq(weights, (double[31]){0}, sizeof weights);
    trained->ops->free(trained);
    loaded->ops->free(loaded);
    free(best);
    free(outputs);
    data_free(&d);
}
END_TEST

START_TEST(a_copy_undoes_the_frames_learned_since)
{
    struct data d = data_new(600, 8, 1, 0.3F), spoilt = data_new(300, 8, 1, 100);
    struct rule *rule = rule_for(&d, rule_defaults(RULE_RIDGE), NULL);
    struct rule *saved = rule_for(&d, rule_defaults(RULE_RIDGE), NULL);
    float outputs[600];
    const struct batch head = batch_of(&d, 0, 260, outputs), tail = batch_of(&d, 260, 340, outputs);
    const struct batch bad = batch_of(&spoilt, 0, 260, outputs);
    rule->ops->learn(rule, &head);
    saved->ops->copy(saved, rule);
    rule->ops->learn(rule, &bad);
    rule->ops->copy(rule, saved);
    rule->ops->learn(rule, &tail);
    ck_assert_double_lt(mean_squared_error(&d, outputs, 260), 0.2);
    rule->ops->conclude(rule, 600);

    saved->ops->reset(saved);
    free(run(saved, &d, 600, 600));
    double weights[9], expected[9];
    rule->ops->get_weights(rule, weights);
    saved->ops->get_weights(saved, expected);
    for (size_t i = 0; i < LENGTH_OF(weights); i++)
        ck_assert_double_eq_tol(weights[i], expected[i], 1e-6 * fabs(expected[i]));
    rule->ops->free(rule);
    saved->ops->free(saved);
    data_free(&d);
    data_free(&spoilt);
}
END_TEST

START_TEST(too_many_features_are_refused)
{
    const struct rule_settings settings = rule_defaults(RULE_RIDGE);
    struct error error;
    ck_assert_ptr_null(rule_new(&settings, RIDGE_MAX_FEATURES + 1, 1, &(struct host){0}, &error));
    ck_assert_ptr_nonnull(strstr(error.text, "at most 5000"));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, the_chosen_ridge_saves_a_short_record);
    tcase_add_loop_test(tests, dark_constant_and_collinear_channels_do_no_harm, 0, 4);
    tcase_add_test(tests, a_single_frame_gives_its_own_target);
    tcase_add_test(tests, the_mean_answers_until_the_first_solve);
    add_test_for_each_isa(tests, batches_and_workers_change_no_bit);
    tcase_add_test(tests, a_late_worker_still_delivers_the_final_weights);
    tcase_add_test(tests, learning_goes_on_from_loaded_weights);
    tcase_add_test(tests, a_copy_undoes_the_frames_learned_since);
    tcase_add_test(tests, too_many_features_are_refused);
}
