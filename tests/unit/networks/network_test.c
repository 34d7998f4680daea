#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/memory.h"
#include "core/random.h"
#include "core/reservoirs/wiring.h"
#include "tests/unit/test.h"

#define LIST(...) ((struct reals){LENGTH_OF(((double[]){__VA_ARGS__})), (double[]){__VA_ARGS__}})
#define MATRIX(rows, columns, ...) ((struct matrix){rows, columns, (double[]){__VA_ARGS__}})

static const double zero = 0, one = 1, middle = 1, spread = 0.6;

static struct network_settings plain_settings(size_t nodes)
{
    return (struct network_settings){nodes,
                                     1,
                                     .share = {1, &one},
                                     .leak = {1, &one},
                                     .bias_scale = {1, &one},
                                     .bias_mean = {1, &zero},
                                     .inhibitory = {1, &zero},
                                     .weight_mean = {1, 1, &zero},
                                     .input_mean = {1, 1, &zero},
                                     .input_connectivity = {1, 1, &one},
                                     .input_scale = {1, 1, &one}};
}

static const struct layout_settings plain_layout = {
    .x = {1, &middle},
    .y = {1, &middle},
    .spread_x = {1, &spread},
    .spread_y = {1, &spread},
    .correlation = {1, &zero},
    .input_x = {1, &middle},
    .input_y = {1, &middle},
    .width = 2,
    .height = 4,
    .speed = 0.24,
};

static struct network *draw(const struct network_settings *settings,
                            const struct layout_settings *layout, size_t inputs, uint64_t seed)
{
    struct error error = {0};
    struct network *network =
        network_draw(&(struct network_request){settings, layout, NULL, inputs, seed}, &error);
    ck_assert_msg(network, "%s", error.text);
    return network;
}

static struct block *random_inputs(const struct network *network, size_t count)
{
    struct block *block =
        block_new(&(struct frame_shape){network->nodes, network->inputs, 1}, count, 0);
    block->count = count;
    random_uniform(random_stream(5, "inputs"), 0, count * network->inputs, block->inputs);
    return block;
}

static void run_part(struct reservoir *reservoir, const struct block *block, size_t first,
                     size_t count)
{
    struct block part = *block;
    part.count = count;
    part.inputs += first * block->shape.inputs;
    part.states += first * block->stride;
    reservoir->ops->run(reservoir, &part);
}

static struct block *run_steps(const struct network *network, size_t count)
{
    struct block *block = random_inputs(network, count);
    struct reservoir *reservoir = network_reservoir_new(network);
    run_part(reservoir, block, 0, count);
    reservoir_free(reservoir);
    return block;
}

static struct block *run_sequence(const struct network *network, size_t count)
{
    struct block *block = random_inputs(network, count);
    memset(block->states, 0x7F, count * block->stride * sizeof(float));
    network_run_sequence(network, block->inputs, count, block->states);
    return block;
}

static double reference_sum(const struct network *network, const struct block *block,
                            const double *states, size_t frame, const struct neuron *neuron)
{
    double sum = neuron->bias;
    for (const struct link *link = neuron->links; link < neuron->links + neuron->link_count;
         link++) {
        if (link->source < network->nodes && frame >= link->delay)
            sum += link->weight * states[(frame - link->delay) * block->stride + link->source];
        if (link->source >= network->nodes && frame + 1 >= link->delay)
            sum +=
                (double)link->weight * block->inputs[(frame + 1 - link->delay) * network->inputs +
                                                     link->source - network->nodes];
    }
    return sum;
}

/* The equations in float64. The padding must be 0, and the block is freed. */
static void assert_follows_equations(const struct network *network, struct block *block)
{
    double *states = NEW_ARRAY(double, (block->count * block->stride));
    for (size_t frame = 0; frame < block->count; frame++) {
        for (size_t node = 0; node < network->nodes; node++) {
            const struct neuron *neuron = &network->neurons[node];
            const double last = frame ? states[(frame - 1) * block->stride + node] : 0;
            states[frame * block->stride + node] =
                (1.0 - neuron->leak) * last +
                neuron->leak * neuron->sign *
                    tanh(reference_sum(network, block, states, frame, neuron));
        }
    }
    size_t wrong = 0;
    for (size_t i = 0; i < block->count * block->stride; i++)
        wrong += !(fabs(states[i] - block->states[i]) < 3e-6);
    ck_assert_uint_eq(wrong, 0);
    free(states);
    block_free(block);
}

static float largest_difference(const struct block *a, const struct block *b, size_t from)
{
    float largest = 0;
    for (size_t i = from * a->stride; i < a->count * a->stride; i++)
        largest = isfinite(a->states[i] - b->states[i])
                      ? fmaxf(largest, fabsf(a->states[i] - b->states[i]))
                      : INFINITY;
    return largest;
}

static bool has_strips(const struct network *network)
{
    void *owner = owner_new(0);
    const bool strips = wiring_for_steps(owner, network).strips;
    owner_free(owner);
    return strips;
}

START_TEST(both_kernels_follow_the_equations)
{
    isa_force(_i);
    const size_t sizes[] = {1, 7, 33, 77};
    size_t with_strips = 0;
    for (size_t trial = 0; trial < 4 * LENGTH_OF(sizes); trial++) {
        struct network_settings settings = plain_settings(sizes[trial / 4]);
        settings.clusters = 2;
        settings.leak = LIST(0.6, 1);
        settings.inhibitory = LIST(0.3);
        settings.connectivity = MATRIX(1, 1, trial % 2 ? 0.9 : 0.02);
        struct network *network =
            draw(&settings, trial / 2 % 2 ? &plain_layout : NULL, 1 + trial % 3, trial);
        with_strips += has_strips(network);
        assert_follows_equations(network, run_steps(network, 200));
        assert_follows_equations(network, run_sequence(network, 3001));
        assert_follows_equations(network, run_sequence(network, 5));
        network_free(network);
    }
    ck_assert(with_strips > 2 && with_strips < 14);
}
END_TEST

/* From networks that forget within a piece, through those that barely do, to chaos. */
START_TEST(sequence_equals_steps_however_slowly_the_network_forgets)
{
    isa_force(_i);
    const double cases[][2] = {{0.5, 1}, {0.1, 1}, {0.03, 1}, {0.001, 1}, {1, 8}};
    for (size_t i = 0; i < LENGTH_OF(cases); i++) {
        struct network_settings settings = plain_settings(40);
        settings.leak = LIST(cases[i][0]);
        settings.weight_scale = MATRIX(1, 1, 0.6 * cases[i][1]);
        struct network *network = draw(&settings, &plain_layout, 1, i);
        struct block *steps = run_steps(network, 12000), *sequence = run_sequence(network, 12000);
        ck_assert_float_lt(largest_difference(steps, sequence, 0), 2e-6);
        block_free(steps);
        block_free(sequence);
        network_free(network);
    }
}
END_TEST

START_TEST(blocks_and_reloads_change_no_bit)
{
    isa_force(_i);
    const struct network_settings settings = plain_settings(45);
    struct network *network = draw(&settings, &plain_layout, 2, 1);
    struct block *whole = run_steps(network, 120), *parts = random_inputs(network, 120);
    struct reservoir *reservoir = network_reservoir_new(network);
    for (size_t first = 0, count = 1; first < 120; first += count++) {
        run_part(reservoir, parts, first, count);
        struct reservoir *next = network_reservoir_new(network);
        next->ops->take_over(next, reservoir);
        reservoir_free(reservoir);
        reservoir = next;
    }
    ck_assert_mem_eq(whole->states, parts->states, 120 * whole->stride * sizeof(float));
    reservoir_free(reservoir);
    block_free(whole);
    block_free(parts);
    network_free(network);
}
END_TEST

START_TEST(a_missing_input_is_forgotten)
{
    const struct network_settings settings = plain_settings(20);
    struct network *network = draw(&settings, NULL, 1, 1);
    struct block *clean = run_steps(network, 2000), *holed = random_inputs(network, 2000);
    holed->inputs[10] = NAN;
    network_run_sequence(network, holed->inputs, 2000, holed->states);
    ck_assert_float_lt(largest_difference(clean, holed, 100), 1e-6);
    struct reservoir *reservoir = network_reservoir_new(network);
    run_part(reservoir, holed, 0, 2000);
    ck_assert_float_lt(largest_difference(clean, holed, 100), 1e-6);
    reservoir_free(reservoir);
    block_free(clean);
    block_free(holed);
    network_free(network);
}
END_TEST

START_TEST(default_networks_forget_their_past)
{
    const size_t sizes[] = {1, 2, 3, 5, 7, 12, 20, 50, 150};
    for (uint64_t seed = 0; seed < 20 * LENGTH_OF(sizes); seed++) {
        const struct network_settings settings = plain_settings(sizes[seed % LENGTH_OF(sizes)]);
        struct network *network = draw(&settings, seed % 2 ? &plain_layout : NULL, 1, seed);
        struct block *first = run_steps(network, 600), *again = random_inputs(network, 600);
        again->inputs[0] = 50;
        network_run_sequence(network, again->inputs, 600, again->states);
        ck_assert_float_lt(largest_difference(first, again, 580), 1e-5);
        block_free(first);
        block_free(again);
        network_free(network);
    }
}
END_TEST

START_TEST(clusters_get_their_shares_and_couplings)
{
    struct network_settings settings = plain_settings(400);
    settings.clusters = 2;
    settings.share = LIST(3, 1);
    settings.inhibitory = LIST(0, 1);
    settings.connectivity = MATRIX(2, 2, 0.1, 0.5, 0, 1);
    settings.weight_scale = MATRIX(2, 2, 1, 2, 3, 4);
    settings.input_connectivity = MATRIX(1, 2, 1, 0);
    settings.input_scale = MATRIX(1, 1, 5);
    struct network *network = draw(&settings, NULL, 1, 3);
    double links[3][2] = {0}, squares[3][2] = {0};
    for (size_t node = 0; node < 400; node++) {
        const struct neuron *neuron = &network->neurons[node];
        const size_t to = node >= 300;
        ck_assert(neuron->site.cluster == to && neuron->sign == (to ? -1 : 1));
        for (size_t i = 0; i < neuron->link_count; i++) {
            const size_t from = (neuron->links[i].source >= 300) + (neuron->links[i].source >= 400);
            links[from][to]++;
            squares[from][to] += pow(neuron->links[i].weight, 2);
        }
    }
    ck_assert_double_eq_tol(links[0][0], 9000, 300);
    ck_assert_double_eq_tol(links[0][1], 15000, 300);
    ck_assert(links[1][0] == 0 && links[1][1] == 10000 && links[2][0] == 300 && links[2][1] == 0);
    ck_assert_double_eq_tol(sqrt(12 * squares[0][1] / links[0][1]), 2, 0.05);
    ck_assert_double_eq_tol(sqrt(12 * squares[1][1] / links[1][1]), 4, 0.1);
    ck_assert_double_eq_tol(sqrt(12 * squares[2][0] / links[2][0]), 5, 0.5);
    network_free(network);
}
END_TEST

START_TEST(means_alone_give_fixed_weights)
{
    struct network_settings settings = plain_settings(2);
    settings.clusters = 2;
    settings.bias_scale = LIST(0);
    settings.bias_mean = LIST(0.25, -1);
    settings.weight_scale = settings.input_scale = MATRIX(1, 1, 0);
    settings.weight_mean = MATRIX(2, 2, 0, -3, 0, 0);
    settings.input_mean = MATRIX(1, 2, 0.5, 0);
    struct network *network = draw(&settings, NULL, 1, 1);
    const struct neuron *first = &network->neurons[0], *second = &network->neurons[1];
    ck_assert(network->link_count == 2 && first->bias == 0.25 && second->bias == -1);
    ck_assert(first->links[0].source == 2 && first->links[0].weight == 0.5);
    ck_assert(second->links[0].source == 0 && second->links[0].weight == -3);
    network_free(network);
}
END_TEST

START_TEST(neurons_follow_their_gaussian_within_the_box)
{
    const struct network_settings settings = plain_settings(2000);
    struct layout_settings layout = plain_layout;
    layout.spread_x = LIST(0.1);
    layout.spread_y = LIST(0.2);
    layout.correlation = LIST(-0.6);
    struct network *network = draw(&settings, &layout, 1, 4);
    double xx = 0, xy = 0, yy = 0;
    for (size_t node = 0; node < 2000; node++) {
        const struct site *site = &network->neurons[node].site;
        xx += pow(site->x - 1, 2) / 2000;
        xy += (site->x - 1) * (site->y - 1) / 2000;
        yy += pow(site->y - 1, 2) / 2000;
    }
    ck_assert_double_eq_tol(sqrt(xx), 0.1, 0.005);
    ck_assert_double_eq_tol(sqrt(yy), 0.2, 0.01);
    ck_assert_double_eq_tol(xy / sqrt(xx * yy), -0.6, 0.05);
    network_free(network);

    layout.spread_x = layout.spread_y = LIST(100);
    network = draw(&settings, &layout, 1, 4);
    ck_assert_uint_eq(network_delays(network).max, 19); /* the box's diagonal */
    network_free(network);
}
END_TEST

START_TEST(delay_is_distance_rounded_up)
{
    struct network_settings settings = plain_settings(3);
    struct layout_settings layout = plain_layout;
    layout.speed = 0.1;
    layout.input_x = LIST(0.1, 0.1);
    layout.input_y = LIST(0, 0.25);
    const struct site sites[] = {{0.1, 0}, {0.4, 0}, {0.4, 0.4}};
    const unsigned delays[3][5] = {{1, 3, 5, 1, 3}, {3, 1, 4, 3, 4}, {5, 4, 1, 5, 4}};
    struct error error;
    const struct network_request request = {&settings, &layout, sites, 2, 1};
    struct network *network = network_draw(&request, &error);
    for (size_t to = 0; to < 3; to++)
        for (size_t from = 0; from < 5; from++)
            ck_assert_uint_eq(network->neurons[to].links[from].delay, delays[to][from]);
    const struct delay_statistics statistics = network_delays(network);
    ck_assert(statistics.links == 9 && statistics.min == 1 && statistics.max == 5);
    ck_assert_double_eq_tol(statistics.mean, 3, 1e-12);
    ck_assert_double_eq_tol(statistics.variance, 103.0 / 9 - 9, 1e-12);
    network_free(network);

    layout.speed = 1e-4;
    ck_assert_ptr_null(network_draw(&request, &error));
    ck_assert_ptr_nonnull(strstr(error.text, "speed: "));
}
END_TEST

START_TEST(nearby_settings_give_nearby_networks)
{
    struct network_settings settings = plain_settings(100);
    struct layout_settings layout = plain_layout;
    settings.connectivity = MATRIX(1, 1, 0.3);
    struct network *before = draw(&settings, &layout, 1, 9),
                   *other = draw(&settings, &layout, 1, 10);
    settings.connectivity = MATRIX(1, 1, 0.301);
    layout.spread_x = LIST(0.6003);
    struct network *after = draw(&settings, &layout, 1, 9);
    struct block *blocks[] = {run_steps(before, 100), run_steps(after, 100), run_steps(other, 100)};
    double near = 0, far = 0;
    for (size_t i = 0; i < 100 * blocks[0]->stride; i++) {
        near += pow(blocks[0]->states[i] - blocks[1]->states[i], 2);
        far += pow(blocks[0]->states[i] - blocks[2]->states[i], 2);
    }
    ck_assert(near > 0 && near < 0.02 * far);
    for (size_t i = 0; i < LENGTH_OF(blocks); i++)
        block_free(blocks[i]);
    network_free(before);
    network_free(after);
    network_free(other);
}
END_TEST

void add_tests(TCase *tests)
{
    add_test_for_each_isa(tests, both_kernels_follow_the_equations);
    add_test_for_each_isa(tests, sequence_equals_steps_however_slowly_the_network_forgets);
    add_test_for_each_isa(tests, blocks_and_reloads_change_no_bit);
    tcase_add_test(tests, a_missing_input_is_forgotten);
    tcase_add_test(tests, default_networks_forget_their_past);
    tcase_add_test(tests, clusters_get_their_shares_and_couplings);
    tcase_add_test(tests, means_alone_give_fixed_weights);
    tcase_add_test(tests, neurons_follow_their_gaussian_within_the_box);
    tcase_add_test(tests, delay_is_distance_rounded_up);
    tcase_add_test(tests, nearby_settings_give_nearby_networks);
}
