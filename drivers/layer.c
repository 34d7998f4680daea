#include "drivers/layer.h"

#include <math.h>
#include <string.h>

#include "core/owner.h"
#include "core/random.h"

/* What a reload hands on. */
struct layer_state {
    uint64_t seen; /* frames, lost ones not included */
    double sum;
};

struct layer {
    struct source source;
    struct source *inner;
    const struct layer_config *settings;
    struct random noise;
    double carry_over, *fading; /* of the frame before, and of each node */

    struct layer_state now;
    size_t slots;
    float *taken; /* [slots][nodes]: the weights of update k are in slot k % slots */
    /* The update in force, or COUNT_UNSET; and the faded sine and cosine of each weight. */
    uint64_t applied;
    double *sines, *cosines;
    float *draws; /* for one frame: the states, then the output */
};

static struct layer *layer_of(struct source *source)
{
    return CONTAINER_OF(source, struct layer, source);
}

static float *slot_of(const struct layer *layer, uint64_t update)
{
    return layer->taken + update % layer->slots * layer->source.shape.nodes;
}

static void take_weights(struct layer *layer, const float *weights)
{
    const uint64_t bits = layer->settings->bits;
    const float steps = bits == COUNT_UNSET ? 0x1p24F : (float)((1 << (bits - 1)) - 1);
    float *slot = slot_of(layer, layer->now.seen / layer->settings->update_every);
    for (size_t i = 0; i < layer->source.shape.nodes; i++)
        slot[i] = weights ? rintf(weights[i] * steps) / steps : 0;
}

static void apply_weights(struct layer *layer)
{
    const struct layer_config *settings = layer->settings;
    const uint64_t seen = layer->now.seen;
    const uint64_t update = (seen - min_count(seen, settings->delay)) / settings->update_every;
    if (update == layer->applied)
        return;
    layer->applied = update;
    const float *weights = slot_of(layer, update);
    for (size_t i = 0; i < layer->source.shape.nodes; i++) {
        layer->sines[i] = layer->fading[i] * sin(M_PI_2 * weights[i]);
        layer->cosines[i] = layer->fading[i] * cos(M_PI_2 * weights[i]);
    }
}

static void measure(struct layer *layer, struct block *block, size_t row)
{
    const struct layer_config *settings = layer->settings;
    const size_t nodes = block->shape.nodes;
    const uint64_t frame = block->first + row;
    float *states = block->states + row * block->stride;
    apply_weights(layer);
    random_normal(layer->noise, frame * round_up(nodes + 1, RANDOM_GROUP), nodes + 1, layer->draws);
    double in_phase = 0, quadrature = 0;
    for (size_t i = 0; i < nodes; i++) {
        in_phase += layer->sines[i] * states[i];
        quadrature += layer->cosines[i] * states[i];
        states[i] += (float)settings->state_noise * layer->draws[i];
    }
    const double bias = settings->bias + settings->bias_drift * (double)frame;
    const bool afresh = block->flags[row] & FRAME_TRIAL || !isfinite(layer->now.sum);
    const double sum = layer->now.sum = (afresh ? 0 : layer->carry_over * layer->now.sum) +
                                        cos(bias) * in_phase + sin(bias) * quadrature;
    const double limit = settings->saturation;
    block->measured[row] =
        (float)(settings->offset +
                settings->gain * (isnan(limit) ? sum : limit * tanh(sum / limit)) +
                settings->noise * layer->draws[nodes]);
    layer->now.seen++;
}

/* A block ends where weights are next taken, so its size cannot change which those are. */
static enum source_result layer_read(struct source *source, struct block *block, size_t limit,
                                     struct error *error)
{
    struct layer *layer = layer_of(source);
    struct source *inner = layer->inner;
    const uint64_t every = layer->settings->update_every, since = layer->now.seen % every;
    if (since == 0)
        take_weights(layer, source->weights);
    inner->events = source->events;
    inner->next_frame = source->next_frame;
    const enum source_result result =
        inner->ops->read(inner, block, min_count(limit, every - since), error);
    source->status = inner->status;
    for (size_t row = 0; row < block->count; row++)
        measure(layer, block, row);
    return result;
}

static bool layer_take_over(struct source *source, struct source *old, struct error *error)
{
    struct layer *layer = layer_of(source), *from = layer_of(old);
    layer->now = from->now;
    memcpy(layer->taken, from->taken, layer->slots * source->shape.nodes * sizeof *layer->taken);
    return source_take_over(layer->inner, from->inner, error);
}

static void layer_adopt_cut(struct source *source, const struct node_cut *cut)
{
    struct source *inner = layer_of(source)->inner;
    inner->ops->adopt_cut(inner, cut);
}

static void layer_interrupt(struct source *source)
{
    source_interrupt(layer_of(source)->inner);
}

/* The task is shared, and goes with the outer source. */
static void layer_close(struct source *source)
{
    struct layer *layer = layer_of(source);
    layer->inner->ops->close(layer->inner);
    owner_free(layer);
}

static struct source *layer_new(struct source *inner, const struct config *config)
{
    static const struct source_ops ops = {
        .read = layer_read,
        .take_over = layer_take_over,
        .interrupt = layer_interrupt,
        .close = layer_close,
        .adopt_cut = layer_adopt_cut,
    };
    const struct layer_config *settings = &config->source.layer;
    const size_t nodes = inner->shape.nodes, slots = settings->delay / settings->update_every + 3;
    struct layer *layer = NEW_OWNER(struct layer);
    *layer = (struct layer){
        .source = *inner,
        .inner = inner,
        .settings = settings,
        .noise = random_stream(config->seed, "layer noise"),
        .carry_over = exp(-settings->decay * (double)nodes),
        .fading = OWNED_ARRAY(layer, double, nodes),
        .slots = slots,
        .taken = OWNED_ARRAY(layer, float, (slots * nodes)),
        .applied = COUNT_UNSET,
        .sines = OWNED_ARRAY(layer, double, nodes),
        .cosines = OWNED_ARRAY(layer, double, nodes),
        .draws = OWNED_ARRAY(layer, float, nodes + 1),
    };
    layer->source.ops = &ops;
    layer->source.shape.layer = true;
    for (size_t i = 0; i < nodes; i++)
        layer->fading[i] = exp(-settings->decay * (double)(nodes - 1 - i));
    return &layer->source;
}

/* The first analogue readout from `index` on, or the number of readouts. */
static size_t find_analogue(const struct config *config, size_t index)
{
    while (index < config->readouts.count &&
           config_readout(config, index)->rule.kind != RULE_ANALOGUE)
        index++;
    return index;
}

bool layer_is_wanted(const struct config *config)
{
    return find_analogue(config, 0) < config->readouts.count;
}

static bool check_layer(const struct source *source, const struct config *config,
                        struct error *error)
{
    if (config->source.layer.given && !source_traits(config).simulated)
        return error_input(error, "source.layer: only a simulated reservoir can have a simulated "
                                  "layer; remove it");
    if (config->feedback.given)
        return error_input(error, "feedback: an analogue layer's output cannot be fed back; remove "
                                  "this section");
    return source->shape.nodes <= MAX_LAYER_NODES ||
           error_input(error, "source: an analogue layer has at most %d nodes, and this has %zu",
                       MAX_LAYER_NODES, source->shape.nodes);
}

struct source *source_add_layer(struct source *source, const struct config *config,
                                struct error *error)
{
    if (!layer_is_wanted(config) && !config->source.layer.given)
        return source;
    if (check_layer(source, config, error))
        return source_traits(config).simulated ? layer_new(source, config) : source;
    source_close(source);
    return NULL;
}
