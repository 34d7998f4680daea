#include "config/options/source.h"

#define MAX_SCALE 1e9
#define MAX_DISTANCE 1e12

static bool check_list(const char *key, size_t count, size_t clusters, struct error *error)
{
    if (count == 1 || count == clusters)
        return true;
    return error_input(error,
                       "%s: has %zu values, but clusters is %zu; give one number, or one for each "
                       "cluster",
                       key, count, clusters);
}

static bool check_pairs(const char *key, struct matrix matrix, size_t clusters, struct error *error)
{
    const bool square = matrix.rows == clusters && matrix.columns == clusters;
    if (square || matrix.rows == 0 || matrix.rows * matrix.columns == 1)
        return true;
    return error_input(error,
                       "%s: is %zu by %zu, but clusters is %zu; give one number, or a row for each "
                       "cluster that sends with a column for each that receives",
                       key, matrix.rows, matrix.columns, clusters);
}

static bool check_shares(struct reals share, struct error *error)
{
    for (size_t i = 0; i < share.count; i++)
        if (share.values[i] > 0)
            return true;
    return error_input(error, "share: all are 0; give some cluster a share of the neurons");
}

static bool check_network(void *section, struct error *error)
{
    const struct network_settings *settings = &((struct network_config *)section)->settings;
    const size_t clusters = settings->clusters;
    return check_list("share", settings->share.count, clusters, error) &&
           check_shares(settings->share, error) &&
           check_list("leak", settings->leak.count, clusters, error) &&
           check_list("bias_scale", settings->bias_scale.count, clusters, error) &&
           check_list("bias_mean", settings->bias_mean.count, clusters, error) &&
           check_list("inhibitory", settings->inhibitory.count, clusters, error) &&
           check_pairs("connectivity", settings->connectivity, clusters, error) &&
           check_pairs("weight_scale", settings->weight_scale, clusters, error) &&
           check_pairs("weight_mean", settings->weight_mean, clusters, error) &&
           check_list("input_mean", settings->input_mean.columns, clusters, error) &&
           check_list("input_connectivity", settings->input_connectivity.columns, clusters,
                      error) &&
           (settings->input_scale.rows == 0 ||
            check_list("input_scale", settings->input_scale.columns, clusters, error));
}

static bool check_delay_network(void *section, struct error *error)
{
    const struct network_config *config = section;
    const struct layout_settings *layout = &config->layout;
    const size_t clusters = config->settings.clusters;
    return check_network(section, error) && check_list("x", layout->x.count, clusters, error) &&
           check_list("y", layout->y.count, clusters, error) &&
           check_list("spread_x", layout->spread_x.count, clusters, error) &&
           check_list("spread_y", layout->spread_y.count, clusters, error) &&
           check_list("correlation", layout->correlation.count, clusters, error);
}

#define SETTINGS struct network_settings
#define MEAN .min = -MAX_SCALE, .max = MAX_SCALE, .reload = RELOAD_LIVE
static const struct option_table network_options = {(const struct option_spec[]){
    {OPTION(COUNT, nodes), "auto", .min = 1, .max = MAX_NODES, .word = "auto",
     .help = "Neurons. Auto is 300, or as many as a file of positions has."},
    {OPTION(COUNT, clusters), "1", .min = 1, .max = MAX_CLUSTERS, .reload = RELOAD_SOURCE,
     .help = "Groups of neurons. A key of the clusters takes one number for all, or a list with "
             "one for each."},
    {OPTION(REALS, share), "1", .min = 0, .max = MAX_SCALE, .reload = RELOAD_LIVE,
     .help = "Each cluster's part of the neurons, relative to the others'."},
    {OPTION(REALS, leak), "1", .min = 0, .max = 1, .reload = RELOAD_LIVE,
     .help = "How much of a neuron's state each frame replaces, for each cluster."},
    {OPTION(REALS, bias_scale), "1", .min = 0, .max = MAX_SCALE, .reload = RELOAD_LIVE,
     .help = "Multiplies biases drawn from (-0.5, 0.5), for each cluster."},
    {OPTION(REALS, bias_mean), "0", MEAN, .help = "Added to each cluster's biases."},
    {OPTION(REALS, inhibitory), "0", .min = 0, .max = 1, .reload = RELOAD_LIVE,
     .help = "Fraction of each cluster's neurons whose activation is negated."},
    {OPTION(MATRIX, connectivity), .min = 0, .max = 1, .reload = RELOAD_LIVE,
     .help = "Fraction of the possible links that exist, from each cluster (row) to each "
             "(column). Left out, about 16 arrive at each neuron."},
    {OPTION(MATRIX, weight_scale), .min = 0, .max = MAX_SCALE, .reload = RELOAD_LIVE,
     .help = "Multiplies weights drawn from (-0.5, 0.5), from each cluster (row) to each (column). "
             "Left out, it is chosen to keep the network stable."},
    {OPTION(MATRIX, weight_mean), "0", MEAN,
     .help = "Added to the weights of the links that exist, laid out as weight_scale. At half of "
             "weight_scale, all are positive."},
    {OPTION(MATRIX, input_connectivity), "1", .min = 0, .max = 1, .reload = RELOAD_LIVE,
     .help = "Fraction of each cluster that hears the input: one row for all inputs, or one for "
             "each."},
    {OPTION(MATRIX, input_scale), .min = 0, .max = MAX_SCALE, .reload = RELOAD_LIVE,
     .help = "Multiplies input weights drawn from (-0.5, 0.5), laid out as input_connectivity. "
             "Left out, it is 0.4 for one input that peaks between 0.012 and 12, and scaled in "
             "steps of 32 for others."},
    {OPTION(MATRIX, input_mean), "0", MEAN,
     .help = "Added to the input weights, laid out as input_connectivity."},
    {0},
}};
#undef SETTINGS

#define SETTINGS struct layout_settings
#define ANYWHERE .min = -MAX_DISTANCE, .max = MAX_DISTANCE, .reload = RELOAD_LIVE
#define DISTANCE .min = 0, .max = MAX_DISTANCE, .reload = RELOAD_LIVE
static const struct option_table layout_options = {(const struct option_spec[]){
    {OPTION(REALS, x), "0.6", ANYWHERE, .help = "Centre of each cluster, across the box."},
    {OPTION(REALS, y), "0.8", ANYWHERE, .help = "Centre of each cluster, along the box."},
    {OPTION(REALS, spread_x), "0.25", DISTANCE, .help = "Standard deviation of each cluster in x."},
    {OPTION(REALS, spread_y), "0.25", DISTANCE, .help = "Standard deviation of each cluster in y."},
    {OPTION(REALS, correlation), "0", .min = -1, .max = 1, .reload = RELOAD_LIVE,
     .help = "Correlation of x and y in each cluster."},
    {OPTION(REALS, input_x), "0.6", ANYWHERE,
     .help = "Where the input enters, in x: one number for all inputs, or one for each."},
    {OPTION(REALS, input_y), "0.8", ANYWHERE, .help = "Where the input enters, in y."},
    {OPTION(REAL, width), "2", DISTANCE, .help = "Drawn neurons are clamped to x from 0 to this."},
    {OPTION(REAL, height), "4", DISTANCE, .help = "Drawn neurons are clamped to y from 0 to this."},
    {OPTION(REAL, speed), "0.24", .min = 1e-12, .max = MAX_DISTANCE, .reload = RELOAD_LIVE,
     .help = "Distance that a signal covers in a frame. A link's delay is its length over this, "
             "rounded up, and at least 1."},
    {0},
}};
#undef SETTINGS

#define SETTINGS struct network_config
const struct option_table esn_options = {
    (const struct option_spec[]){
        {OPTION(INCLUDE, settings), .table = &network_options},
        {0},
    },
    .check = check_network,
};

const struct option_table ddn_options = {
    (const struct option_spec[]){
        {OPTION(INCLUDE, settings), .table = &network_options},
        {OPTION(INCLUDE, layout), .table = &layout_options},
        {OPTION(PATH, positions), .reload = RELOAD_SOURCE,
         .help = "A table with a row for each neuron, in place of the clusters' Gaussians: columns "
                 "x, y and, if wanted, cluster (from 0)."},
        {OPTION(INCLUDE, table), .table = &table_options},
        {0},
    },
    .check = check_delay_network,
};
