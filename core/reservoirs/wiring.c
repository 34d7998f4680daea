#include "core/reservoirs/wiring.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A strip takes about as long as this many taps. */
#define TAPS_A_STRIP 1.5

struct sortable {
    double key;
    uint32_t node;
};

static int compare_keys(const void *left, const void *right)
{
    const struct sortable *a = left, *b = right;
    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    return (a->node > b->node) - (a->node < b->node);
}

static bool wider_than_tall(const struct neuron *neurons, const struct sortable *items,
                            size_t count)
{
    double left = INFINITY, right = -INFINITY, bottom = INFINITY, top = -INFINITY;
    for (size_t i = 0; i < count; i++) {
        const struct site *site = &neurons[items[i].node].site;
        left = fmin(left, site->x);
        right = fmax(right, site->x);
        bottom = fmin(bottom, site->y);
        top = fmax(top, site->y);
    }
    return right - left > top - bottom;
}

/* A k-d tree's order, with its cuts between whole tiles. */
static void sort_by_place(const struct neuron *neurons, struct sortable *items, size_t count)
{
    const bool by_x = wider_than_tall(neurons, items, count);
    for (size_t i = 0; i < count; i++)
        items[i].key = by_x ? neurons[items[i].node].site.x : neurons[items[i].node].site.y;
    qsort(items, count, sizeof *items, compare_keys);
    if (count > TILE_SLOTS) {
        const size_t half = round_up(count / 2, TILE_SLOTS);
        sort_by_place(neurons, items, half);
        sort_by_place(neurons, items + half, count - half);
    }
}

static void fill_slots(struct wiring *wiring, const struct network *network)
{
    struct sortable *items = NEW_ARRAY(struct sortable, network->nodes);
    for (uint32_t node = 0; node < network->nodes; node++)
        items[node].node = node;
    sort_by_place(network->neurons, items, network->nodes);
    for (size_t slot = 0; slot < network->nodes; slot++) {
        const struct neuron *neuron = &network->neurons[items[slot].node];
        wiring->node_in[slot] = items[slot].node;
        wiring->bias[slot] = neuron->bias;
        wiring->keep[slot] = 1 - neuron->leak;
        wiring->gain[slot] = neuron->leak * neuron->sign;
    }
    free(items);
}

static struct wiring without_links(void *owner, const struct network *network)
{
    const size_t slots = round_up(network->nodes, TILE_SLOTS);
    struct wiring wiring = {
        .nodes = network->nodes,
        .inputs = network->inputs,
        .max_delay = network->max_delay,
        .width = network->nodes + network->inputs,
        .slots = slots,
        .node_in = OWNED_ARRAY(owner, uint32_t, network->nodes),
        .bias = OWNED_ARRAY(owner, float, slots),
        .keep = OWNED_ARRAY(owner, float, slots),
        .gain = OWNED_ARRAY(owner, float, slots),
        .ends = OWNED_ARRAY(owner, size_t, slots),
    };
    fill_slots(&wiring, network);
    return wiring;
}

static uint32_t offset_of(const struct wiring *wiring, const struct link *link)
{
    return (uint32_t)((wiring->max_delay - link->delay) * wiring->width + link->source);
}

static void put_weight(weight_pair *pair, bool second, float weight)
{
    uint32_t bits;
    memcpy(&bits, &weight, sizeof bits);
    *pair |= second ? bits >> 16 : bits;
}

static void add_taps(void *owner, struct wiring *wiring, const struct network *network,
                     size_t lanes)
{
    wiring->taps =
        OWNED_ARRAY(owner, struct tap_group, network->link_count / TAP_GROUP + network->nodes);
    size_t end = 0;
    for (size_t slot = 0; slot < network->nodes; slot++) {
        const struct neuron *neuron = &network->neurons[wiring->node_in[slot]];
        for (size_t i = 0; i < neuron->link_count; i++) {
            struct tap_group *group = &wiring->taps[end + i / TAP_GROUP];
            group->offsets[i % TAP_GROUP] =
                (uint32_t)(offset_of(wiring, &neuron->links[i]) * lanes * sizeof(float));
            put_weight(&group->weights[i % TAP_GROUP / 2], i % 2, neuron->links[i].weight);
        }
        end += round_up(neuron->link_count, TAP_GROUP) / TAP_GROUP;
        wiring->ends[slot] = end;
    }
}

/* Counts the strips, and fills them in if they have been allocated. */
static size_t lay_strips(struct wiring *wiring, const struct network *network)
{
    /* Each offset's last strip, plus 1. */
    uint32_t *latest = NEW_ARRAY(uint32_t, (wiring->max_delay * wiring->width));
    uint32_t count = 0, tile_start = 0;
    for (size_t slot = 0; slot < network->nodes; slot++) {
        const struct neuron *neuron = &network->neurons[wiring->node_in[slot]];
        if (slot % TILE_SLOTS == 0)
            tile_start = count;
        for (size_t i = 0; i < neuron->link_count; i++) {
            const uint32_t offset = offset_of(wiring, &neuron->links[i]);
            if (latest[offset] <= tile_start)
                latest[offset] = ++count;
            if (wiring->strips) {
                const size_t strip = latest[offset] - 1;
                wiring->strip_offsets[strip] = offset;
                put_weight(&wiring->strips[strip].weights[slot % (TILE_SLOTS / 2)],
                           slot % TILE_SLOTS >= TILE_SLOTS / 2, neuron->links[i].weight);
            }
        }
        wiring->ends[slot / TILE_SLOTS] = count;
    }
    free(latest);
    return count;
}

struct wiring wiring_with_taps(void *owner, const struct network *network, size_t lanes)
{
    struct wiring wiring = without_links(owner, network);
    add_taps(owner, &wiring, network, lanes);
    return wiring;
}

struct wiring wiring_for_steps(void *owner, const struct network *network)
{
    struct wiring wiring = without_links(owner, network);
    const size_t strips = lay_strips(&wiring, network);
    if (TAPS_A_STRIP * (double)strips > (double)network->link_count) {
        add_taps(owner, &wiring, network, 1);
    } else {
        wiring.strips = OWNED_ARRAY(owner, struct strip, strips);
        wiring.strip_offsets = OWNED_ARRAY(owner, uint32_t, strips);
        lay_strips(&wiring, network);
    }
    return wiring;
}
