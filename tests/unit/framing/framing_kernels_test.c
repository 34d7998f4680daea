#include <math.h>
#include <stdlib.h>

#include "core/framing/store.h"
#include "core/random.h"
#include "tests/unit/test.h"

#define SAMPLES 2001
#define NODES 13

static void fill_store(struct store *store, int16_t raw[SAMPLES])
{
    float values[SAMPLES];
    random_uniform(random_stream(1, "samples"), 0, SAMPLES, values);
    for (size_t i = 0; i < SAMPLES; i++)
        raw[i] = (int16_t)(30000 * values[i]);
    raw[SAMPLES - 1] = INT16_MAX;
    store_init(store, 1, false, SAMPLES, 512);
    const struct samples samples = {SAMPLE_INT16, SAMPLES, raw,       NULL,
                                    1e-4,         0.5,     INT16_MIN, INT16_MAX};
    ck_assert_uint_eq(store_append(store, &samples, 0, SAMPLES), SAMPLES);
}

/* The aperture as its header defines it, from `start` to `end` in samples. */
static double reference_average(const int16_t *raw, double start, double end)
{
    double sum = 0, weights = 0;
    for (int i = (int)start + 1; i < end; i++) {
        const double weight = fmin(fmin(i - start, end - i), fmin(1, end - start - 1));
        sum += weight * (raw[i] * 1e-4 + 0.5);
        weights += weight;
    }
    return sum / weights;
}

static void check_aperture(const struct store *store, const int16_t *raw, double node)
{
    struct aperture aperture;
    aperture_init(&aperture, node);
    aperture_set(&aperture, 0.2, 0.95);
    const struct timing timing = {.whole = 7, .part = 0.31, .node = node, .nodes = NODES};
    float probe[16] = {0}, out[16];
    random_uniform(random_stream(1, "probe"), 0, NODES, probe);
    const float product = aperture_apply(&aperture, store, 0, &timing, 0, 1, NODES, probe, out);

    const double phases = 1 << aperture.taps.phase_bits;
    double expected_product = 0;
    for (size_t i = 0; i < NODES; i++) {
        const double start = (floor((7.31 + ((double)i + 0.2) * node) * phases) + 0.5) / phases;
        const double expected = reference_average(raw, start, start + 0.75 * node);
        ck_assert_double_eq_tol(out[i], expected, 1e-5);
        expected_product += expected * probe[i];
    }
    ck_assert_double_eq_tol(product, expected_product, 1e-4);
    ck_assert_float_eq_tol(aperture_apply_one(&aperture, store, 0, &timing, 3), out[3], 1e-5);
    ck_assert(out[NODES] == 0 && out[15] == 0);
    aperture_release(&aperture);
}

START_TEST(averages_match_the_definition)
{
    isa_force(_i);
    struct store store;
    int16_t raw[SAMPLES];
    fill_store(&store, raw);
    const double nodes[] = {1.7003, 2.0003, 5.2003, 7.3003, 13.903, 19.103, 50.003, 77.703};
    for (size_t i = 0; i < LENGTH_OF(nodes); i++)
        check_aperture(&store, raw, nodes[i]);
    ck_assert_uint_eq(store_marks(&store, 0, SAMPLES - 1), 0);
    ck_assert_uint_ne(store_marks(&store, SAMPLES - 1, SAMPLES), 0);
    store_release(&store);
}
END_TEST

START_TEST(sums_match_plain_loops)
{
    isa_force(_i);
    const struct framing_kernels *kernels = SIMD_PICK(framing_kernels);
    float values[256], scaled[2][96] = {{0}};
    random_uniform(random_stream(2, "values"), 0, LENGTH_OF(values), values);
    kernels->add_scaled(values, 96, values + 200, 2, scaled[0], 96);
    double product = 0;
    for (size_t i = 0; i < 96; i++) {
        ck_assert_float_eq(scaled[1][i], values[201] * values[i]);
        product += (double)values[i] * values[101 + i];
    }
    ck_assert_double_eq_tol(kernels->dot(values, values + 101, 96), product, 1e-5);
    double sums[MOMENT_TERMS][MOMENT_TERMS] = {{0}};
    kernels->add_products(values, sums);
    for (size_t i = 0; i < MOMENT_TERMS; i++) {
        for (size_t j = 0; j < MOMENT_TERMS; j++)
            ck_assert_double_eq(sums[i][j], (double)values[i] * values[j]);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    add_test_for_each_isa(tests, averages_match_the_definition);
    add_test_for_each_isa(tests, sums_match_plain_loops);
}
