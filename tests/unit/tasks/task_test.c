#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/memory.h"
#include "core/random.h"
#include "core/tasks/task.h"
#include "tests/unit/test.h"

#define EPISODE (1 << 18)

static const double gains[] = {1, 0.85, 0.7}, bit_levels[] = {-1, 1};

/* One of each kind; all can loop over PERIOD frames. */
#define PERIOD 6300
static const struct task_settings examples[] = {
    {TASK_CHANNEL, .channel = {0.1, NAN, 2, {3, gains}, 700, 0.05, 2100}},
    {TASK_CHANNEL, .channel = {NAN, 20}},
    {TASK_NARMA, .narma = {10}},
    {TASK_MEMORY, .memory = {5}},
    {TASK_MACKEY_GLASS, .signal = {3, 1, .time_step = 1, .tau = 17}},
    {TASK_LORENZ, .signal = {3, 0.05, .time_step = 0.02, .dimensions = 3}},
    {TASK_SINE, .signal = {3, 2, .cycle = 12.6}},
    {TASK_PATTERN, .signal = {12, 1, .length = 7}},
    {TASK_XOR, .bits = {{2, bit_levels}, 300}},
    {TASK_PARITY, .bits = {{2, bit_levels}, 2, 5}},
    {TASK_HEADER, .bits = {{2, bit_levels}, .header = "0110"}},
    {TASK_PROBE, .probe = {PERIOD, 3, 3, -1, 2}},
};
enum {
    CHANNEL,
    GAUSSIAN_CHANNEL,
    NARMA,
    MEMORY,
    MACKEY_GLASS,
    LORENZ,
    SINE,
    PATTERN
};

static struct task *make(struct task_settings settings, uint64_t period)
{
    struct error error = {0};
    settings.period = period;
    struct task *task = task_new(&settings, 7, &error);
    ck_assert_msg(task, "%s", error.text);
    return task;
}

static struct block *frames_of(struct task *task, uint64_t first, size_t count)
{
    struct block *block =
        block_new(&(struct frame_shape){0, task->inputs, task->targets}, count, 0);
    task_fill(task, first, count, block->inputs, block->targets, block->flags);
    block->count = count;
    return block;
}

/* The same from a task that is then freed. */
static struct block *frames_from(struct task *task, uint64_t first, size_t count)
{
    struct block *block = frames_of(task, first, count);
    task_free(task);
    return block;
}

static bool is_part_of(const struct block *part, const struct block *whole, size_t at)
{
    const size_t inputs = part->shape.inputs, targets = part->shape.targets;
    return !memcmp(part->inputs, whole->inputs + at * inputs,
                   part->count * inputs * sizeof(float)) &&
           !memcmp(part->targets, whole->targets + at * targets,
                   part->count * targets * sizeof(float)) &&
           !memcmp(part->flags, whole->flags + at, part->count);
}

START_TEST(any_stretch_in_any_order_gives_the_same_bits)
{
    const uint64_t starts[] = {0, (1ULL << 33) - 6000};
    for (size_t i = 0; i < LENGTH_OF(starts); i++) {
        struct block *whole = frames_from(make(examples[_i], COUNT_UNSET), starts[i], 9000);
        struct task *task = make(examples[_i], COUNT_UNSET);
        uint32_t draws[12];
        random_words(random_stream(_i, "test"), 0, LENGTH_OF(draws), draws);
        for (size_t k = 0; k < LENGTH_OF(draws); k += 2) {
            struct block *part =
                frames_of(task, starts[i] + draws[k] % 7000, 1 + draws[k + 1] % 2000);
            ck_assert(is_part_of(part, whole, draws[k] % 7000));
            block_free(part);
        }
        block_free(whole);
        task_free(task);
    }
}

START_TEST(a_period_repeats_and_inputs_stay_in_range)
{
    struct task *task = make(examples[_i], PERIOD);
    struct block *lap = frames_of(task, 0, PERIOD + 100);
    struct block *later = frames_of(task, 1000003ULL * PERIOD, PERIOD + 100);
    ck_assert(is_part_of(later, lap, 0));
    size_t outside = 0;
    for (size_t i = 0; i < PERIOD * task->inputs; i++)
        outside += !(lap->inputs[i] >= task->input_min && lap->inputs[i] <= task->input_max);
    ck_assert_uint_eq(outside, 0);
    block_free(lap);
    block_free(later);
    task_free(task);
}

/* What is left of u(n) when the clean channel is taken away. The target is d(n - delay). */
static double channel_noise(const struct block *frames, size_t n, size_t delay, double gain)
{
    const float *d = frames->targets + n + delay;
    const double q = 0.08 * d[2] - 0.12 * d[1] + d[0] + 0.18 * d[-1] - 0.1 * d[-2] + 0.091 * d[-3] -
                     0.05 * d[-4] + 0.04 * d[-5] + 0.03 * d[-6] + 0.01 * d[-7];
    return frames->inputs[n] - (gain * q + 0.036 * q * q - 0.011 * q * q * q);
}

START_TEST(the_channel_follows_its_equation_across_any_seam)
{
    isa_force(_i);
    const uint64_t periods[] = {COUNT_UNSET, PERIOD, 5};
    for (size_t i = 0; i < LENGTH_OF(periods); i++) {
        struct task_settings settings = examples[CHANNEL];
        settings.channel.noise_amplitude = 0;
        struct block *frames = frames_from(make(settings, periods[i]), 0, 8000);
        double worst = 0;
        for (size_t n = 7; n < 7990; n++) {
            const size_t at = n % periods[i];
            const double gain = gains[at / 700 % 3] + 0.05 * sin(2 * M_PI * (double)at / 2100);
            worst = fmax(worst, fabs(channel_noise(frames, n, 2, gain)));
        }
        ck_assert_double_lt(worst, 5e-6);
        block_free(frames);
    }
}

START_TEST(noise_has_the_stated_size)
{
    const size_t count = 200000;
    const struct task_settings uniform = {TASK_CHANNEL, .channel = {0.5}};
    struct block *even = frames_from(make(uniform, COUNT_UNSET), 0, count + 20);
    struct block *normal =
        frames_from(make(examples[GAUSSIAN_CHANNEL], COUNT_UNSET), 0, count + 20);
    double largest = 0, noise = 0, sum = 0, squares = 0;
    for (size_t n = 10; n < count + 10; n++) {
        largest = fmax(largest, fabs(channel_noise(even, n, 0, 1)));
        const double error = channel_noise(normal, n, 0, 1), clean = normal->inputs[n] - error;
        noise += error * error;
        sum += clean;
        squares += clean * clean;
    }
    ck_assert_double_eq_tol(largest, 0.5, 1e-3);
    ck_assert_double_eq_tol(10 * log10((squares - sum * sum / (double)count) / noise), 20, 0.1);
    block_free(even);
    block_free(normal);
}

/* The largest departure from the equation; a target is y(n+1). */
static double narma_residual(const struct block *frames, size_t order, const double *c,
                             bool saturate)
{
    const float *u = frames->inputs, *y = frames->targets;
    double worst = 0;
    for (size_t n = order; n < frames->count; n++) {
        double sum = 0;
        for (size_t i = 1; i <= order; i++)
            sum += y[n - i];
        const double next = y[n - 1] * (c[0] + c[1] * sum) + c[2] * u[n - order + 1] * u[n] + c[3];
        const double residual = fabs(y[n] - (saturate ? tanh(next) : next));
        worst = isnan(residual) ? INFINITY : fmax(worst, residual);
    }
    return worst;
}

static void count_event(void *count, const struct event *event)
{
    *(int *)count += strcmp(event->kind, "redrawn") == 0;
}

START_TEST(narma_obeys_its_equation_through_redraws_and_reports_them)
{
    struct task *task = make(examples[NARMA], COUNT_UNSET);
    int events = 0;
    task->events = (struct event_sink){count_event, &events};
    struct block *frames = frames_of(task, 0, 1500000);
    ck_assert_double_lt(narma_residual(frames, 10, (double[]){0.3, 0.05, 1.5, 0.1}, false), 1e-6);
    ck_assert_uint_gt(task->redraws, 0);
    ck_assert_int_eq(events, 1 + (task->redraws >= 10));
    block_free(frames);
    task_free(task);
}

START_TEST(narma_of_other_orders_and_in_a_loop)
{
    static const struct {
        size_t order;
        uint64_t period;
        double coefficients[4];
        bool given, saturate;
    } cases[] = {
        {1, COUNT_UNSET, {0.3, 0.05, 1.5, 0.1}},
        {10, 640, {0.3, 0.05, 1.5, 0.1}},
        {10, PERIOD, {0.3, 0.05, 1.5, 0.1}},
        {50, COUNT_UNSET, {0.3, 0.01, 1.5, 0.1}},
        {20, COUNT_UNSET, {0.3, 0.05, 1.5, 0.01}, true, true},
        {30, COUNT_UNSET, {0.2, 0.004, 1.5, 0.001}, true},
    };
    const double *coefficients = cases[_i].coefficients;
    const struct task_settings settings = {
        TASK_NARMA,
        .narma = {cases[_i].order, {cases[_i].given ? 4 : 0, coefficients}, cases[_i].saturate}};
    struct block *frames = frames_from(make(settings, cases[_i].period), 0, 30000);
    ck_assert_double_lt(narma_residual(frames, cases[_i].order, coefficients, cases[_i].saturate),
                        1e-6);
    block_free(frames);
}

START_TEST(narma_that_always_diverges_is_refused)
{
    const struct task_settings settings = {TASK_NARMA, COUNT_UNSET,
                                           .narma = {20, {4, (double[]){0.3, 0.05, 1.5, 0.1}}}};
    struct error error = {0};
    ck_assert_ptr_null(task_new(&settings, 1, &error));
    ck_assert_ptr_nonnull(strstr(error.text, "task.coefficients"));
}

START_TEST(memory_targets_are_past_inputs)
{
    struct block *frames = frames_from(make(examples[MEMORY], _i ? 300 : COUNT_UNSET), 0, 1000);
    size_t wrong = 0;
    for (size_t n = 5; n < 1000; n++)
        for (size_t k = 1; k <= 5; k++)
            wrong += frames->targets[n * 5 + k - 1] != frames->inputs[n - k];
    ck_assert_uint_eq(wrong, 0);
    ck_assert_int_eq(frames->flags[4], _i ? FRAME_TARGET_KNOWN : 0);
    ck_assert_int_eq(frames->flags[5], FRAME_TARGET_KNOWN);
    block_free(frames);
}

START_TEST(a_prediction_s_target_is_the_input_ahead)
{
    struct task *task = make(examples[_i], COUNT_UNSET);
    struct block *frames = frames_of(task, EPISODE - 1000, 2000);
    const size_t width = task->inputs;
    size_t known = 0, wrong = 0;
    for (size_t i = 0; i < 1900 * width; i++) {
        known += frames->flags[i / width];
        wrong += frames->flags[i / width] &&
                 frames->targets[i] != frames->inputs[i + task->horizon * width];
    }
    ck_assert_uint_eq(wrong, 0);
    ck_assert_uint_eq(known / width, _i < SINE ? 1900 - 256 - 3 : 1900);
    block_free(frames);
    task_free(task);
}

static double slope(const float *at, ptrdiff_t stride, double step)
{
    return (8.0 * (at[stride] - at[-stride]) - (at[2 * stride] - at[-2 * stride])) / (12 * step);
}

START_TEST(mackey_glass_obeys_its_equation_where_targets_are_known)
{
    struct block *frames = frames_from(make(examples[MACKEY_GLASS], PERIOD), PERIOD / 2, PERIOD);
    const float *x = frames->inputs;
    double worst = 0, longest_step = 0;
    for (size_t n = 17; n < PERIOD - 2; n++) {
        const double expected = 0.2 * x[n - 17] / (1 + pow(x[n - 17], 10)) - 0.1 * x[n];
        if (frames->flags[n])
            worst = fmax(worst, fabs(slope(x + n, 1, 1) - expected));
        longest_step = fmax(longest_step, fabsf(x[n] - x[n - 1]));
    }
    ck_assert_double_lt(worst, 5e-4);
    ck_assert_double_lt(longest_step, 0.1); /* the seam is no jump */
    block_free(frames);
}

START_TEST(lorenz_obeys_its_equations)
{
    const struct task_settings settings = {TASK_LORENZ,
                                           .signal = {1, 1, .time_step = 0.005, .dimensions = 3}};
    struct block *frames = frames_from(make(settings, COUNT_UNSET), 0, 5000);
    double worst = 0;
    for (size_t n = 2; n < 4998; n++) {
        const float *p = frames->inputs + 3 * n;
        const double x = p[0], y = p[1], z = p[2];
        const double expected[] = {10 * (y - x), x * (28 - z) - y, x * y - 8 * z / 3};
        for (size_t i = 0; i < 3; i++)
            worst = fmax(worst, fabs(slope(p + i, 3, 0.005) - expected[i]));
    }
    ck_assert_double_lt(worst, 0.01);
    block_free(frames);
}

START_TEST(a_missing_value_is_held_and_flagged)
{
    const struct task_settings settings = {TASK_PREDICTION, COUNT_UNSET, .signal = {1, 2}};
    const double values[] = {NAN, 1, 2, INFINITY, 4, 5};
    struct error error;
    struct task *task = series_task_new(&settings, &(struct series){6, 1, 0, values}, &error);
    ck_assert_uint_eq(task->length, 6);
    struct block *frames = frames_from(task, 0, 7);
    const uint8_t known = FRAME_TARGET_KNOWN, held = FRAME_INVALID | FRAME_TARGET_KNOWN;
    ck_assert_mem_eq(frames->inputs, ((float[]){2, 2, 4, 4, 8, 10, 10}), 7 * sizeof(float));
    ck_assert_mem_eq(frames->flags, ((uint8_t[]){held, known, 0, held, known, 0, 0}), 7);
    ck_assert_float_eq(frames->targets[4], 10);
    block_free(frames);
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, any_stretch_in_any_order_gives_the_same_bits, 0,
                        LENGTH_OF(examples));
    tcase_add_loop_test(tests, a_period_repeats_and_inputs_stay_in_range, 0, LENGTH_OF(examples));
    add_test_for_each_isa(tests, the_channel_follows_its_equation_across_any_seam);
    tcase_add_test(tests, noise_has_the_stated_size);
    tcase_add_test(tests, narma_obeys_its_equation_through_redraws_and_reports_them);
    tcase_add_loop_test(tests, narma_of_other_orders_and_in_a_loop, 0, 6);
    tcase_add_test(tests, narma_that_always_diverges_is_refused);
    tcase_add_loop_test(tests, memory_targets_are_past_inputs, 0, 2);
    tcase_add_loop_test(tests, a_prediction_s_target_is_the_input_ahead, MACKEY_GLASS, PATTERN + 1);
    tcase_add_test(tests, mackey_glass_obeys_its_equation_where_targets_are_known);
    tcase_add_test(tests, lorenz_obeys_its_equations);
    tcase_add_test(tests, a_missing_value_is_held_and_flagged);
}
