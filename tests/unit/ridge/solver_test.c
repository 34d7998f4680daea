#include <lapacke.h>

#include "core/ridge/packed.h"
#include "tests/unit/ridge/data.h"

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
    const size_t length = max_count(d->count / RIDGE_FOLDS, 1);
    for (size_t n = 0; n < d->count; n++) {
        if (n % length == 0)
            reference(d, &settings, target, n, n + length, w);
        errors += pow(output_of(d, w, n) - d->y[n * d->targets + target], 2);
        spread += pow(d->y[n * d->targets + target] - mean, 2);
    }
    free(w);
    return errors / spread;
}

/* The folds are consecutive fifths. */
static struct ridge_solution *solve(const struct data *d, double ridge, bool offline,
                                    const struct jobs *jobs)
{
    struct ridge_sums *sums =
        sums_new(&(struct sums_shape){d->features, d->targets, true, RIDGE_FOLDS, offline, jobs});
    for (size_t i = 0, length = d->count / RIDGE_FOLDS; i < RIDGE_FOLDS; i++)
        sums_add(sums, i, d->x + length * i * d->stride, d->y + length * i * d->targets, length);
    sums_flush(sums);
    struct ridge_solution *solution = ridge_solution_new(d->features, d->targets);
    ridge_solve(&(struct ridge_problem){sums, true, ridge}, solution);
    sums_free(sums);
    return solution;
}

START_TEST(cross_validation_matches_refitting_without_each_fold)
{
    isa_force(_i);
    for (int wide = 0; wide < 2; wide++) {
        struct data d = data_new(wide ? 45 : 60, wide ? 50 : 19, 3, 0.5F);
        struct ridge_solution *solution = solve(&d, NAN, wide, NULL);
        for (size_t t = 0; t < d.targets; t++) {
            const double ridge = solution->ridge[t], nmse = solution->held_out_nmse[t];
            ck_assert_double_eq_tol(nmse, held_out_nmse(&d, ridge, t), 1e-9);
            ck_assert_double_lt(nmse, held_out_nmse(&d, ridge * 10, t) + 1e-9);
            ck_assert_double_lt(nmse, held_out_nmse(&d, ridge / 10, t) + 1e-9);
        }
        ridge_solution_free(solution);
        data_free(&d);
    }
}
END_TEST

START_TEST(fewer_frames_than_features_match_least_squares_by_qr)
{
    isa_force(_i);
    static const size_t sizes[][3] = {{2, 2, 1}, {21, 33, 9}, {139, 141, 1}};
    for (size_t i = 0; i < LENGTH_OF(sizes); i++) {
        struct data d = data_new(sizes[i][0], sizes[i][1], sizes[i][2], 0.3F);
        for (int variant = 0; variant < 4; variant++)
            check_against_reference(&d, (struct rule_settings){RULE_RIDGE, .intercept = variant & 1,
                                                               .standardise = variant & 2,
                                                               .ridge = 0.7, .batch = true});
        data_free(&d);
    }
}
END_TEST

static void run_backwards(const struct jobs *jobs, size_t count, void (*job)(void *, size_t),
                          void *context)
{
    (void)jobs;
    while (count--)
        job(context, count);
}

START_TEST(the_order_of_jobs_changes_no_bit)
{
    struct data d = data_new(_i ? 285 : 400, _i == 2 ? 1200 : 290, 1, 1);
    struct ridge_solution *alone = solve(&d, 1, true, NULL);
    struct ridge_solution *shared = solve(&d, 1, true, &(struct jobs){run_backwards});
    ck_assert_mem_eq(alone->map->weights, shared->map->weights, d.features * sizeof(double));
    ck_assert_double_eq(*alone->held_out_nmse, *shared->held_out_nmse);
    ridge_solution_free(alone);
    ridge_solution_free(shared);
    data_free(&d);
}
END_TEST

/* Half of the target lies four decades beneath the other half. */
static struct data faint_signal(size_t count, size_t features, float jitter, size_t glitch)
{
    struct data d = data_new(count, features, 1, 0);
    float *gains = NEW_ARRAY(float, (2 * d.features)), causes[3];
    random_normal(random_stream(1, "gains"), 0, 2 * d.features, gains);
    for (size_t n = 0; n < d.count; n++) {
        float *x = d.x + n * d.stride;
        random_normal(random_stream(1, "causes"), 3 * n, 3, causes);
        random_normal(random_stream(1, "jitter"), n * d.features, d.features, x);
        for (size_t i = 0; i < d.features; i++)
            x[i] = gains[2 * i] * causes[0] + 1e-4F * gains[2 * i + 1] * causes[1] +
                   (n == glitch ? 1 : jitter) * x[i];
        d.y[n] = causes[0] + causes[1] + 0.2F * causes[2];
    }
    free(gains);
    return d;
}

/* In the second case the scout's fold has a glitch, which hides the faint half from it. */
START_TEST(a_scout_finds_a_faint_signal_in_spite_of_a_glitch)
{
    struct data d = faint_signal(1000, 256, 1e-5F, _i ? 900 : SIZE_MAX);
    struct ridge_solution *chosen = solve(&d, NAN, true, NULL);
    for (int decade = -1; decade <= 1; decade++) {
        struct ridge_solution *given = solve(&d, *chosen->ridge * pow(10, decade), true, NULL);
        const double ratio = *chosen->held_out_nmse / *given->held_out_nmse;
        ck_assert_double_lt(ratio, 1.01);
        ck_assert(decade || ratio > 0.99);
        ridge_solution_free(given);
    }
    ck_assert_double_lt(*chosen->held_out_nmse, 0.05); /* the noise is 0.02, and one half 0.5 */
    ridge_solution_free(chosen);
    data_free(&d);
}
END_TEST

/* Float32 products would do for the noisiest, and drown the faint half in the quietest. */
START_TEST(wide_frames_lose_nothing_to_rounding)
{
    isa_force(_i);
    for (int decade = -5; decade < 0; decade++) {
        struct data d = faint_signal(135, 541, powf(10, (float)decade), SIZE_MAX);
        struct ridge_solution *wide = solve(&d, 1e-8, true, NULL);
        struct rule_settings settings = rule_defaults(RULE_RIDGE);
        settings.ridge = 1e-8;
        double w[542], error = 0, norm = 0;
        reference(&d, &settings, 0, 0, 0, w);
        for (size_t i = 0; i < d.features; i++) {
            error += pow(wide->map->weights[i] - w[i], 2);
            norm += w[i] * w[i];
        }
        ck_assert_double_lt(sqrt(error / norm), 0.01);
        ridge_solution_free(wide);
        data_free(&d);
    }
}
END_TEST

/* Noise on equal weights makes the best ridge known: 30, far from any power of ten. */
START_TEST(a_ridge_between_decades_is_found)
{
    struct data d = data_new(1000, 800, 1, 0);
    random_normal(random_stream(1, "noise"), 0, d.count, d.y);
    for (size_t n = 0; n < d.count; n++) {
        float *x = d.x + n * d.stride;
        random_normal(random_stream(1, "x"), n * d.features, d.features, x);
        for (size_t i = 0; i < d.features; i++)
            d.y[n] += x[i] / sqrtf(30);
    }
    struct ridge_solution *solution = solve(&d, NAN, true, NULL);
    ck_assert_double_eq(*solution->ridge, 30);
    ridge_solution_free(solution);
    data_free(&d);
}
END_TEST

/* Ridges that were scaled by the number of frames alone would all leave the noise fitted. */
START_TEST(noise_is_not_fitted_by_very_many_features)
{
    struct data d = data_new(20, 30000, 1, 100);
    float causes[20 * 10];
    random_normal(random_stream(1, "causes"), 0, LENGTH_OF(causes), causes);
    for (size_t n = 0; n < d.count; n++)
        for (size_t i = 0; i < d.features; i++)
            d.x[n * d.stride + i] = causes[n * 10 + i % 10];
    struct ridge_solution *solution = solve(&d, NAN, true, NULL);
    ck_assert_double_gt(*solution->ridge, (double)d.features);
    ridge_solution_free(solution);
    data_free(&d);
}
END_TEST

START_TEST(rows_are_packed_exactly)
{
    static const struct {
        float usual, last;
        size_t bytes;
    } cases[] = {{0, 255, 1},  {1000, 1255, 1}, {0, 256, 2}, {-32768, 32767, 2},    {0, 65536, 4},
                 {3, 3.5F, 4}, {3, 1e30F, 4},   {3, NAN, 4}, {-0x1p24F, 0x1p24F, 4}};
    float values[1000], read[1000];
    for (size_t i = 0; i < LENGTH_OF(values); i++)
        values[i] = i == 999 ? cases[_i].last : cases[_i].usual;
    struct packed_row *row = packed_row_new(values, LENGTH_OF(values));
    ck_assert_uint_eq(packed_row_size(row) / LENGTH_OF(values), cases[_i].bytes);
    packed_row_read(row, 7, 993, read);
    ck_assert_mem_eq(read, values + 7, 993 * sizeof(float));
    free(row);
}
END_TEST

/* Back from the sums to the frames themselves, and on again. */
START_TEST(a_copy_of_a_batch_undoes_the_frames_learned_since)
{
    struct data d = data_new(90, 40, 1, 0.3F);
    struct rule_settings settings = rule_defaults(RULE_RIDGE);
    settings.batch = true;
    struct rule *rule = rule_for(&d, settings, NULL), *saved = rule_for(&d, settings, NULL);
    const size_t good = _i & 1 ? 50 : 20, end = _i & 2 ? 90 : good + 5;
    float outputs[90];
    const struct batch head = batch_of(&d, 0, good, outputs), bad = batch_of(&d, 0, 60, outputs);
    const struct batch tail = batch_of(&d, good, end - good, outputs);
    rule->ops->learn(rule, &head);
    saved->ops->copy(saved, rule);
    rule->ops->learn(rule, &bad);
    rule->ops->copy(rule, saved);
    rule->ops->learn(rule, &tail);
    rule->ops->conclude(rule, end);
    saved->ops->reset(saved);
    free(run(saved, &d, end, 7));
    double weights[41], expected[41];
    rule->ops->get_weights(rule, weights);
    saved->ops->get_weights(saved, expected);
    ck_assert_mem_eq(weights, expected, sizeof weights);
    rule->ops->free(rule);
    saved->ops->free(saved);
    data_free(&d);
}
END_TEST

void add_tests(TCase *tests)
{
    add_test_for_each_isa(tests, a_given_ridge_matches_least_squares_by_qr);
    add_test_for_each_isa(tests, cross_validation_matches_refitting_without_each_fold);
    add_test_for_each_isa(tests, fewer_frames_than_features_match_least_squares_by_qr);
    tcase_add_loop_test(tests, the_order_of_jobs_changes_no_bit, 0, 3);
    tcase_add_loop_test(tests, a_scout_finds_a_faint_signal_in_spite_of_a_glitch, 0, 2);
    add_test_for_each_isa(tests, wide_frames_lose_nothing_to_rounding);
    tcase_add_test(tests, a_ridge_between_decades_is_found);
    tcase_add_test(tests, noise_is_not_fitted_by_very_many_features);
    tcase_add_loop_test(tests, rows_are_packed_exactly, 0, 9);
    tcase_add_loop_test(tests, a_copy_of_a_batch_undoes_the_frames_learned_since, 0, 4);
}
