/* Draws a network from its settings. */
#include "core/reservoirs/network.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/random.h"

#define DEFAULT_LINKS_A_NEURON 16.0
#define WEIGHT_VARIANCE (1.0 / 12) /* of the uniform on (-0.5, 0.5) */

/* One random word decides a link: the high half whether it exists, the low half its weight. */
#define HALF_WORD 65536

_Static_assert(MAX_NODES + MAX_INPUTS <= UINT16_MAX, "a link's source must fit its field");

/* How the neurons of one cluster listen to one cluster or input. */
struct coupling {
    uint32_t threshold; /* connectivity, in parts of HALF_WORD */
    float scale, mean;
};

/* What drawing the links needs, and the owner of its scratch. Senders are the neurons, then the
 * inputs. */
struct draft {
    size_t senders;
    struct site *sites; /* an input is a cluster of its own, after the real ones */
    double speed;
    struct coupling couplings[MAX_CLUSTERS][MAX_CLUSTERS + MAX_INPUTS]; /* [to][from] */
};

static double item(struct reals list, size_t index)
{
    return list.values[list.count > 1 ? index : 0];
}

static double entry(struct matrix matrix, size_t row, size_t column)
{
    return matrix
        .values[(matrix.rows > 1 ? row : 0) * matrix.columns + (matrix.columns > 1 ? column : 0)];
}

size_t network_cluster_of(const struct network_settings *settings, size_t node)
{
    double total = 0;
    for (size_t cluster = 0; cluster < settings->clusters; cluster++)
        total += item(settings->share, cluster);
    double rest = total * ((double)node + 0.5) / (double)settings->nodes;
    size_t cluster = 0;
    while (cluster + 1 < settings->clusters && rest >= item(settings->share, cluster))
        rest -= item(settings->share, cluster++);
    return cluster;
}

static void scatter(const struct layout_settings *layout, const float normal[2], struct site *site)
{
    const size_t cluster = site->cluster;
    const double correlation = item(layout->correlation, cluster);
    const double across = correlation * normal[0] + sqrt(1 - correlation * correlation) * normal[1];
    const double x = item(layout->x, cluster) + item(layout->spread_x, cluster) * normal[0];
    const double y = item(layout->y, cluster) + item(layout->spread_y, cluster) * across;
    site->x = fmin(fmax(x, 0), layout->width);
    site->y = fmin(fmax(y, 0), layout->height);
}

static struct site *place(const struct network_request *request, struct draft *draft)
{
    const struct layout_settings *layout = request->layout;
    const size_t nodes = request->settings->nodes;
    struct site *sites = OWNED_ARRAY(draft, struct site, nodes + request->inputs);
    float *normals = OWNED_ARRAY(draft, float, 2 * nodes);
    random_normal(random_stream(request->seed, "sites"), 0, 2 * nodes, normals);
    for (size_t node = 0; node < nodes; node++) {
        sites[node].cluster = network_cluster_of(request->settings, node);
        if (request->sites)
            sites[node] = request->sites[node];
        else if (layout)
            scatter(layout, normals + 2 * node, &sites[node]);
    }
    for (size_t input = 0; input < request->inputs; input++) {
        sites[nodes + input] = (struct site){
            .x = layout ? item(layout->input_x, input) : 0,
            .y = layout ? item(layout->input_y, input) : 0,
            .cluster = request->settings->clusters + input,
        };
    }
    return sites;
}

static double connectivity(const struct network_settings *settings, size_t from, size_t to)
{
    return settings->connectivity.rows ? entry(settings->connectivity, from, to)
                                       : fmin(1, DEFAULT_LINKS_A_NEURON / (double)settings->nodes);
}

/* By the circular law the spectral radius is the norm of a neuron's weights. A small network strays
 * further from that law, and so keeps further below 1. */
static double stable_scale(size_t nodes, double links_a_neuron)
{
    const double radius = 0.9 / (1 + 1.5 / sqrt((double)nodes));
    return radius / sqrt(WEIGHT_VARIANCE * fmax(links_a_neuron, 4));
}

static struct coupling coupling_of(double fraction, double scale, double mean)
{
    const uint32_t threshold = scale != 0 || mean != 0 ? (uint32_t)lround(fraction * HALF_WORD) : 0;
    return (struct coupling){threshold, (float)scale, (float)mean};
}

/* Returns how many links to expect. */
static double couple(const struct network_request *request, struct draft *draft)
{
    const struct network_settings *settings = request->settings;
    double sizes[MAX_CLUSTERS] = {0}, links = 0;
    for (size_t node = 0; node < settings->nodes; node++)
        sizes[draft->sites[node].cluster]++;
    for (size_t to = 0; to < settings->clusters; to++) {
        double arriving = 0;
        for (size_t from = 0; from < settings->clusters; from++)
            arriving += sizes[from] * connectivity(settings, from, to);
        links += sizes[to] * arriving;
        for (size_t from = 0; from < settings->clusters; from++)
            draft->couplings[to][from] =
                coupling_of(connectivity(settings, from, to),
                            settings->weight_scale.rows ? entry(settings->weight_scale, from, to)
                                                        : stable_scale(settings->nodes, arriving),
                            entry(settings->weight_mean, from, to));
        for (size_t input = 0; input < request->inputs; input++)
            draft->couplings[to][settings->clusters + input] = coupling_of(
                entry(settings->input_connectivity, input, to),
                entry(settings->input_scale, input, to), entry(settings->input_mean, input, to));
    }
    return links;
}

static float round_to_high_half(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    bits = (bits + HALF_WORD / 2) / HALF_WORD * HALF_WORD;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* Past MAX_DELAY it says no more than that. */
static uint16_t delay_between(const struct site *a, const struct site *b, double speed)
{
    /* On a grid whose pitch is the speed, rounding must not add a frame to some of the links. */
    const double slack = 1e-6;
    const double dx = a->x - b->x, dy = a->y - b->y;
    const double frames = sqrt(dx * dx + dy * dy) / speed - slack;
    return frames < MAX_DELAY ? (uint16_t)((int)frames + 1) : MAX_DELAY + 1;
}

static size_t draw_links(const struct draft *draft, const struct site *here, const uint32_t *words,
                         struct link *links)
{
    const struct coupling *couplings = draft->couplings[here->cluster];
    size_t count = 0;
    for (size_t source = 0; source < draft->senders; source++) {
        const struct coupling *coupling = &couplings[draft->sites[source].cluster];
        links[count].source = (uint16_t)source;
        count += words[source] / HALF_WORD < coupling->threshold;
    }
    for (struct link *link = links; link < links + count; link++) {
        const struct site *there = &draft->sites[link->source];
        const float uniform = ((float)(words[link->source] % HALF_WORD) + 0.5F) / HALF_WORD - 0.5F;
        const struct coupling *coupling = &couplings[there->cluster];
        link->weight = round_to_high_half(coupling->mean + coupling->scale * uniform);
        link->delay = delay_between(here, there, draft->speed);
    }
    return count;
}

static void draw_neurons(const struct network_request *request, struct draft *draft,
                         struct network *network)
{
    const struct network_settings *settings = request->settings;
    const struct random stream = random_stream(request->seed, "neurons");
    float(*uniforms)[2] = owned_new(draft, network->nodes, sizeof *uniforms);
    random_uniform(stream, 0, 2 * network->nodes, *uniforms);
    for (size_t node = 0; node < network->nodes; node++) {
        const size_t cluster = draft->sites[node].cluster;
        network->neurons[node] = (struct neuron){
            .site = draft->sites[node],
            .leak = (float)item(settings->leak, cluster),
            .sign = (uniforms[node][0] + 1) / 2.0 < item(settings->inhibitory, cluster) ? -1 : 1,
            .bias = (float)(item(settings->bias_mean, cluster) +
                            item(settings->bias_scale, cluster) * uniforms[node][1] / 2),
        };
    }
}

static void wire(uint64_t seed, struct draft *draft, struct network *network)
{
    const struct random stream = random_stream(seed, "links");
    uint32_t *words = OWNED_ARRAY(draft, uint32_t, draft->senders);
    struct link *links = OWNED_ARRAY(draft, struct link, draft->senders);
    for (size_t node = 0; node < network->nodes; node++) {
        struct neuron *neuron = &network->neurons[node];
        const uint64_t first = (uint64_t)node << 32;
        random_words(stream, first, network->inputs, words + network->nodes);
        random_words(stream, first + MAX_INPUTS, network->nodes, words);
        neuron->link_count = draw_links(draft, &neuron->site, words, links);
        neuron->links = memory_copy(links, neuron->link_count, sizeof *links);
        network->link_count += neuron->link_count;
        for (size_t i = 0; i < neuron->link_count; i++)
            network->max_delay = max_count(network->max_delay, links[i].delay);
    }
}

static struct network *build(const struct network_request *request, struct draft *draft,
                             struct error *error)
{
    const double links = couple(request, draft);
    if (links > MAX_LINKS) {
        error_input(error,
                    "connectivity: that makes %.0f links, and the limit is %d; lower it, or use "
                    "fewer nodes",
                    links, MAX_LINKS);
        return NULL;
    }
    struct network *network = NEW(struct network);
    *network = (struct network){request->settings->nodes, request->inputs, .max_delay = 1};
    network->neurons = NEW_ARRAY(struct neuron, network->nodes);
    draw_neurons(request, draft, network);
    wire(request->seed, draft, network);
    if (network->max_delay <= MAX_DELAY)
        return network;
    error_input(error,
                "speed: at %g a frame, some links take more than the limit of %d frames; raise it "
                "(it is in the units of the positions), or bring neurons and inputs closer",
                draft->speed, MAX_DELAY);
    network_free(network);
    return NULL;
}

struct network *network_draw(const struct network_request *request, struct error *error)
{
    struct draft *draft = NEW_OWNER(struct draft);
    draft->senders = request->settings->nodes + request->inputs;
    draft->sites = place(request, draft);
    draft->speed = request->layout ? request->layout->speed : 1;
    struct network *network = build(request, draft, error);
    owner_free(draft);
    return network;
}

void network_free(struct network *network)
{
    if (!network)
        return;
    for (size_t node = 0; node < network->nodes; node++)
        free(network->neurons[node].links);
    free(network->neurons);
    free(network);
}

struct delay_statistics network_delays(const struct network *network)
{
    uint64_t count = 0, sum = 0, squares = 0, min = MAX_DELAY, max = 0;
    for (size_t node = 0; node < network->nodes; node++) {
        const struct neuron *neuron = &network->neurons[node];
        for (size_t i = 0; i < neuron->link_count && neuron->links[i].source < network->nodes;
             i++) {
            const uint64_t delay = neuron->links[i].delay;
            count++;
            sum += delay;
            squares += delay * delay;
            min = min_count(min, delay);
            max = max_count(max, delay);
        }
    }
    if (count == 0)
        return (struct delay_statistics){0};
    const double mean = (double)sum / (double)count;
    return (struct delay_statistics){count, (unsigned)min, (unsigned)max, mean,
                                     (double)squares / (double)count - mean * mean};
}
