#include <lapacke.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/memory.h"
#include "core/random.h"
#include "core/ridge/ridge.h"
#include "core/rules/rule.h"
#include "tests/unit/test.h"

struct data {
    size_t count, features, targets, stride;
    float *x, *y;
};

/* Correlated features with offsets of kilovolts and gains spread over 100x. */
static struct data data_new(size_t count, size_t features, size_t targets, float noise)
{
    struct data d = {count, features, targets, row_stride(features)};
    d.x = NEW_ARRAY(float, (count * d.stride));
    d.y = NEW_ARRAY(float, (count * targets));
    random_normal(random_stream(count, "noise"), 0, count * targets, d.y);
    for (size_t n = 0; n < count; n++) {
        float *x = d.x + n * d.stride, *y = d.y + n * targets;
        random_normal(random_stream(count, "x"), n * features, features, x);
        for (size_t t = 0; t < targets; t++)
            y[t] = 5 + x[t % features] - 0.5F * x[features - 1] + noise * y[t];
        for (size_t i = features; i-- > 0;)
            x[i] = 1000 + (x[i] + (i ? 3 * x[i - 1] : 0)) * powf(10, (float)(i % 3) - 1);
    }
    return d;
}

static void data_free(struct data *d)
{
    free(d->x);
    free(d->y);
}

static double column_mean(const float *column, size_t stride, size_t count, size_t from, size_t to)
{
    double sum = 0;
    for (size_t n = 0; n < count; n++)
        sum += n < from || n >= to ? column[n * stride] : 0;
    return sum / (double)(count - (to - from));
}

/* By QR of [X; sqrt(penalty)], which forms no Gram matrix. Frames [from, to) are left out. */
static void reference(const struct data *d, const struct rule_settings *settings, size_t target,
                      size_t from, size_t to, double *w)
{
    const size_t p = d->features, rows = d->count + p;
    double *a = NEW_ARRAY(double, (rows * p)), *b = NEW_ARRAY(double, rows);
    double *mean = NEW_ARRAY(double, p + 1);
    for (size_t i = 0; i <= p; i++) {
        const float *column = i < p ? d->x + i : d->y + target;
        const size_t stride = i < p ? d->stride : d->targets;
        double *out = i < p ? a + i * rows : b, variance = 0;
        mean[i] = settings->intercept ? column_mean(column, stride, d->count, from, to) : 0;
        const double overall =
            settings->intercept ? column_mean(column, stride, d->count, 0, 0) : 0;
        for (size_t n = 0; n < d->count; n++) {
            out[n] = n < from || n >= to ? column[n * stride] - mean[i] : 0;
            variance += pow(column[n * stride] - overall, 2) / (double)d->count;
        }
        if (i < p)
            out[d->count + i] = sqrt(settings->ridge * (settings->standardise ? variance : 1));
    }
    ck_assert_int_eq(LAPACKE_dgels(LAPACK_COL_MAJOR, 'N', rows, p, 1, a, rows, b, rows), 0);
    w[p] = mean[p];
    for (size_t i = 0; i < p; i++) {
        w[i] = b[i];
        w[p] -= b[i] * mean[i];
    }
    free(a);
    free(b);
    free(mean);
}

static double output_of(const struct data *d, const double *w, size_t n)
{
    double sum = w[d->features];
    for (size_t i = 0; i < d->features; i++)
        sum += w[i] * d->x[n * d->stride + i];
    return sum;
}

static struct batch batch_of(const struct data *d, size_t first, size_t count, float *outputs)
{
    return (struct batch){first, count, d->x + first * d->stride, d->y + first * d->targets,
                          outputs + first * d->targets};
}

static struct rule *rule_for(const struct data *d, struct rule_settings settings,
                             const struct host *host)
{
    struct error error;
    struct rule *rule =
        rule_new(&settings, d->features, d->targets, host ? host : &(struct host){0}, &error);
    ck_assert_ptr_nonnull(rule);
    return rule;
}

/* Learns the frames before `train` and predicts the rest, `cut` frames at a time. */
static float *run(struct rule *rule, const struct data *d, size_t train, size_t cut)
{
    float *outputs = NEW_ARRAY(float, (d->count * d->targets));
    for (size_t n = 0, count = 0; n < d->count; n += count) {
        count = min_count(cut, (n < train ? train : d->count) - n);
        const struct batch batch = batch_of(d, n, count, outputs);
        (n < train ? rule->ops->learn : rule->ops->predict)(rule, &batch);
        if (n + count == train)
            rule->ops->conclude(rule, train);
    }
    return outputs;
}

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

static void check_against_reference(const struct data *d, struct rule_settings settings)
{
    const size_t width = d->features + 1;
    struct rule *rule = rule_for(d, settings, NULL);
    float *outputs = run(rule, d, d->count, 50);
    const struct batch all = batch_of(d, 0, d->count, outputs);
    rule->ops->predict(rule, &all);
    double *ours = NEW_ARRAY(double, (d->targets * width)), *expected = NEW_ARRAY(double, width);
    rule->ops->get_weights(rule, ours);
    for (size_t t = 0; t < d->targets; t += 4) {
        reference(d, &settings, t, 0, 0, expected);
        for (size_t n = 0; n < d->count; n += 97) {
            const double output = output_of(d, expected, n);
            ck_assert_double_eq_tol(output_of(d, ours + t * width, n), output,
                                    settings.intercept ? 1e-8 : 1e-5);
            ck_assert_double_eq_tol(outputs[n * d->targets + t], output, 1e-5);
        }
    }
    rule->ops->free(rule);
    free(outputs);
    free(ours);
    free(expected);
}

START_TEST(a_given_ridge_matches_least_squares_by_qr)
{
    isa_force(_i);
    static const size_t sizes[][2] = {{1, 1}, {7, 5}, {33, 9}, {141, 1}};
    for (size_t i = 0; i < LENGTH_OF(sizes); i++) {
        struct data d = data_new(401, sizes[i][0], sizes[i][1], 0.3F);
        for (int variant = 0; variant < 4; variant++)
            check_against_reference(&d, (struct rule_settings){RULE_RIDGE, .intercept = variant & 1,
                                                               .standardise = variant & 2,
                                                               .ridge = 0.7});
        data_free(&d);
    }
}
END_TEST

static double held_out_nmse(const struct data *d, double ridge, size_t target)
{
    struct rule_settings settings = rule_defaults(RULE_RIDGE);
    settings.ridge = ridge;
    double *w = NEW_ARRAY(double, d->features + 1), errors = 0, spread = 0;
    const double mean = column_mean(d->y + target, d->targets, d->count, 0, 0);
    const size_t length = d->count / RIDGE_FOLDS;
    for (size_t n = 0; n < d->count; n++) {
        if (n % length == 0)
            reference(d, &settings, target, n, n + length, w);
        errors += pow(output_of(d, w, n) - d->y[n * d->targets + target], 2);
        spread += pow(d->y[n * d->targets + target] - mean, 2);
    }
    free(w);
    return errors / spread;
}

START_TEST(cross_validation_matches_refitting_without_each_fold)
{
    isa_force(_i);
    struct data d = data_new(60, 19, 3, 0.5F);
    struct ridge_sums *sums =
        sums_new(&(struct sums_shape){d.features, d.targets, true, RIDGE_FOLDS});
    for (size_t i = 0; i < RIDGE_FOLDS; i++)
        sums_add(sums, i, d.x + 12 * i * d.stride, d.y + 12 * i * d.targets, 12);
    sums_flush(sums);
    struct ridge_solution *solution = ridge_solution_new(d.features, d.targets);
    ridge_solve(&(struct ridge_problem){sums, true, NAN}, solution);
    for (size_t t = 0; t < d.targets; t++) {
        const double ridge = solution->ridge[t], nmse = solution->held_out_nmse[t];
        ck_assert_double_eq_tol(nmse, held_out_nmse(&d, ridge, t), 1e-9);
        ck_assert_double_lt(nmse, held_out_nmse(&d, ridge * 10, t));
        ck_assert_double_lt(nmse, held_out_nmse(&d, ridge / 10, t));
    }
    sums_free(sums);
    ridge_solution_free(solution);
    data_free(&d);
}
END_TEST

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
    add_test_for_each_isa(tests, a_given_ridge_matches_least_squares_by_qr);
    add_test_for_each_isa(tests, cross_validation_matches_refitting_without_each_fold);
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
