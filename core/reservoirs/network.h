/* Echo state networks, and those whose links take time in proportion to their length:
 *
 *   x[i](n) = (1 - leak) x[i](n-1)
 *           + leak sign[i] tanh(sum_j w[i][j] x[j](n - d[i][j])
 *                             + sum_k w[i][k] u[k](n + 1 - d[i][k]) + bias[i])
 *
 * With every delay d at 1, that is an ordinary echo state network. An input that is not finite
 * counts as 0, since it would otherwise stay in the network for good. */
#pragma once

#include "core/error.h"
#include "core/reservoirs/reservoir.h"

#define MAX_CLUSTERS 64
#define MAX_DELAY 1000
#define MAX_LINKS 30000000

/* Each list holds one value for all clusters, or one for each. A matrix has a column for each
 * cluster that receives and a row for each cluster or input that sends; one row or one column
 * stands for all. */
struct network_settings {
    uint64_t nodes, clusters;
    struct reals share, leak, bias_scale, bias_mean, inhibitory;
    struct matrix connectivity, weight_scale; /* either may be empty, for a stable choice */
    struct matrix weight_mean;
    struct matrix input_connectivity, input_scale, input_mean;
};

/* Where the neurons of a delay network lie: a Gaussian for each cluster, clamped to a box. */
struct layout_settings {
    struct reals x, y, spread_x, spread_y, correlation;
    struct reals input_x, input_y; /* one for all inputs, or one for each */
    double width, height;
    double speed; /* distance a frame */
};

struct site {
    double x, y;
    size_t cluster;
};

struct network_request {
    const struct network_settings *settings;
    const struct layout_settings *layout; /* NULL for an echo state network */
    const struct site *sites;             /* if not NULL, the neurons lie here instead */
    size_t inputs;
    uint64_t seed;
};

struct link {
    uint16_t source; /* a neuron, or from `nodes` on an input */
    uint16_t delay;
    float weight; /* its low 16 bits are 0, so that a kernel may store it in half the space */
};

struct neuron {
    struct site site;
    float leak, sign, bias;
    size_t link_count;
    struct link *links; /* those that arrive here, by source */
};

struct network {
    size_t nodes, inputs;
    size_t link_count, max_delay;
    struct neuron *neurons;
};

/* Of the links between neurons, in frames. */
struct delay_statistics {
    size_t links;
    unsigned min, max;
    double mean, variance;
};

/* Under one seed each neuron and each pair keeps its random numbers whatever the settings are, so
 * nearby settings give nearby networks. An error starts with the key at fault. */
struct network *network_draw(const struct network_request *request, struct error *error);
void network_free(struct network *network);

/* The cluster of one neuron: the clusters take the neurons in order, each its share. */
size_t network_cluster_of(const struct network_settings *settings, size_t node);
struct delay_statistics network_delays(const struct network *network);

/* Runs frame by frame, and needs nothing more of `network` once it is made. */
struct reservoir *network_reservoir_new(const struct network *network);

/* What that reservoir would give from rest, to within rounding, but several times faster.
 * `inputs` is [count][inputs] and `states` is [count][row_stride(nodes)]. */
void network_run_sequence(const struct network *network, const float *inputs, size_t count,
                          float *states);
/* The same, from rest again wherever `flags` has FRAME_TRIAL. */
void network_run_trials(const struct network *network, const float *inputs, const uint8_t *flags,
                        size_t count, float *states);
