#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/memory.h"
#include "core/random.h"
#include "core/reservoirs/optoelectronic.h"
#include "core/reservoirs/ring.h"
#include "tests/unit/test.h"

#define FRAMES 200
#define INPUTS 2

/* The ring as what it models: one delay line, a node longer than a frame. */
static double *delay_line(const struct ring_settings *settings, const float *inputs)
{
    const size_t nodes = settings->nodes;
    float *masks = NEW_ARRAY(float, (INPUTS * nodes));
    for (size_t k = 0; k < INPUTS; k++)
        ring_mask(7, k, nodes, masks + k * nodes);
    double *line = NEW_ARRAY(double, (FRAMES * nodes));
    for (size_t t = 0; t < FRAMES * nodes; t++) {
        double phase =
            settings->bias + (t > nodes ? settings->feedback_gain * line[t - nodes - 1] : 0);
        for (size_t k = 0; k < INPUTS; k++)
            phase += settings->input_gain * masks[k * nodes + t % nodes] *
                     inputs[t / nodes * INPUTS + k];
        line[t] = sin(phase);
    }
    free(masks);
    return line;
}

static void check_ring(size_t nodes)
{
    const struct ring_settings settings = {nodes, 0.8, 0.7, 0.2};
    float inputs[FRAMES * INPUTS];
    random_normal(random_stream(1, "inputs"), 0, LENGTH_OF(inputs), inputs);
    double *expected = delay_line(&settings, inputs);
    struct reservoir *ring = ring_new(&settings, INPUTS, 7);
    struct block *block = block_new(&(struct frame_shape){nodes, INPUTS}, FRAMES, 0);
    for (size_t first = 0; first < FRAMES; first += block->count) {
        block->count = min_count(first % 7 + 1, FRAMES - first);
        memcpy(block->inputs, inputs + first * INPUTS, block->count * INPUTS * sizeof *inputs);
        ring->ops->run(ring, block);
        size_t wrong = 0;
        for (size_t row = 0; row < block->count; row++)
            for (size_t i = 0; i < block->stride; i++)
                wrong += !(fabs(block->states[row * block->stride + i] -
                                (i < nodes ? expected[(first + row) * nodes + i] : 0)) < 3e-6);
        ck_assert_uint_eq(wrong, 0);
    }
    block_free(block);
    reservoir_free(ring);
    free(expected);
}

START_TEST(the_ring_is_a_delay_line)
{
    isa_force(_i);
    const size_t sizes[] = {1, 2, 7, 16, 17, 18, 50, 64, 65, 127, 333};
    for (size_t i = 0; i < LENGTH_OF(sizes); i++)
        check_ring(sizes[i]);
}

/* Long blocks and small phases take short cuts, which must not show. */
START_TEST(long_blocks_give_the_bits_of_single_frames)
{
    isa_force(_i);
    const size_t count = 1001;
    for (size_t nodes = 1; nodes < 70; nodes += 7) {
        const struct ring_settings settings = {nodes, nodes % 2 ? 0.5 : -0.9, nodes % 3 ? 0.3 : -2,
                                               0.1};
        struct reservoir *whole = ring_new(&settings, 1, 7), *single = ring_new(&settings, 1, 7);
        struct block *block = block_new(&(struct frame_shape){nodes, 1}, count, 0);
        struct block *frame = block_new(&block->shape, 1, 0);
        block->count = count;
        frame->count = 1;
        size_t differences = 0;
        for (size_t round = 0; round < 3; round++) {
            random_uniform(random_stream(1, "inputs"), round * count, count, block->inputs);
            whole->ops->run(whole, block);
            for (size_t row = 0; row < count; row++) {
                frame->inputs[0] = block->inputs[row];
                single->ops->run(single, frame);
                for (size_t i = 0; i < block->stride; i++)
                    differences += frame->states[i] != block->states[row * block->stride + i];
            }
        }
        ck_assert_uint_eq(differences, 0);
        block_free(block);
        block_free(frame);
        reservoir_free(whole);
        reservoir_free(single);
    }
}

START_TEST(the_sine_is_right_at_any_angle)
{
    isa_force(_i);
    const size_t count = 1 << 17;
    float *angles = NEW_ARRAY(float, count);
    random_uniform(random_stream(1, "angles"), 0, count, angles);
    for (size_t i = 0; i < count; i++) /* of every size, and around the zeros and the peaks */
        angles[i] = i % 2 ? ldexpf(angles[i], (int)(i % 101) - 50)
                          : (float)((double)i * M_PI / 16) + 3e-4F * angles[i];
    float *sines = memory_copy(angles, count, sizeof *angles);
    SIMD_PICK(optoelectronic_kernels)->sine(sines, count);
    size_t wrong = 0;
    for (size_t i = 0; i < count; i++)
        wrong += fabsf(sines[i]) > 1 ||
                 !(fabs(sines[i] - sin((double)angles[i])) <= 2e-7 * fmin(1, fabsf(angles[i])));
    ck_assert_uint_eq(wrong, 0);
    free(angles);
    free(sines);
}

START_TEST(any_stretch_of_random_numbers_is_the_same)
{
    isa_force(_i);
    const struct random stream = random_stream(3, "noise");
    const uint64_t first = (UINT64_C(1) << 36) - 100;
    float whole[300], part[300];
    random_normal(stream, first, 300, whole);
    for (size_t skip = 0; skip < 300; skip += 37) {
        random_normal(stream, first + skip, 300 - skip, part);
        ck_assert_mem_eq(part, whole + skip, (300 - skip) * sizeof *part);
    }
}

static double mean_product(const float *a, const float *b, size_t count, int power)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += pow((double)a[i] * b[i], power);
    return sum / (double)count;
}

START_TEST(random_numbers_have_their_moments_and_streams_are_independent)
{
    isa_force(_i);
    const size_t count = 200000;
    float *normal = NEW_ARRAY(float, count), *other = NEW_ARRAY(float, count);
    random_normal(random_stream(1, "a"), 0, count, normal);
    ck_assert_double_eq_tol(mean_product(normal, normal, count, 1), 1, 0.02);
    ck_assert_double_eq_tol(mean_product(normal, normal, count, 2), 3, 0.1);
    ck_assert_double_eq_tol(mean_product(normal, normal + 32, count - 32, 1), 0, 0.01);
    const struct random others[] = {random_stream(2, "a"), random_stream(1, "b"),
                                    random_fork(random_stream(1, "a"), 0)};
    for (size_t i = 0; i < LENGTH_OF(others); i++) {
        random_normal(others[i], 0, count, other);
        ck_assert_double_eq_tol(mean_product(normal, other, count, 1), 0, 0.01);
    }
    random_uniform(others[0], 0, count, other);
    ck_assert_double_eq_tol(mean_product(other, other, count, 1), 1.0 / 3, 0.005);
    ck_assert_double_eq_tol(mean_product(other, other + 1, count - 1, 1), 0, 0.005);
    free(normal);
    free(other);
}

START_TEST(denormals_are_flushed)
{
    volatile float tiny = 1e-30F;
    ck_assert(tiny * 1e-10F == 0);
}

void add_tests(TCase *tests)
{
    add_test_for_each_isa(tests, the_ring_is_a_delay_line);
    add_test_for_each_isa(tests, long_blocks_give_the_bits_of_single_frames);
    add_test_for_each_isa(tests, the_sine_is_right_at_any_angle);
    add_test_for_each_isa(tests, any_stretch_of_random_numbers_is_the_same);
    add_test_for_each_isa(tests, random_numbers_have_their_moments_and_streams_are_independent);
    tcase_add_test(tests, denormals_are_flushed);
}
