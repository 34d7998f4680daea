/* Runs a network: as a reservoir, frame by frame, or over a whole sequence at once. */
#include <string.h>

#include "core/reservoirs/wiring.h"

struct stepper {
    struct reservoir reservoir;
    const struct network_kernels *kernels;
    struct wiring wiring;
    struct activity activity;
};

static struct activity activity_new(void *owner, const struct wiring *wiring, size_t lanes)
{
    return (struct activity){
        .cells = OWNED_ARRAY(owner, float, (lanes * 2 * ring_cells(wiring))),
        .sums = OWNED_ARRAY(owner, float, (lanes * wiring->slots)),
        .states = OWNED_ARRAY(owner, float, (lanes * wiring->slots)),
    };
}

static struct stepper *stepper_of(const struct reservoir *reservoir)
{
    return CONTAINER_OF(reservoir, struct stepper, reservoir);
}

static void stepper_run(struct reservoir *reservoir, struct block *block)
{
    struct stepper *stepper = stepper_of(reservoir);
    for (size_t row = 0; row < block->count; row++)
        stepper->kernels->step(&stepper->wiring, &stepper->activity,
                               block->inputs + row * block->shape.inputs,
                               block->states + row * block->stride);
}

/* The neurons may have moved, and with them the slots and the length of the ring. */
static void stepper_take_over(struct reservoir *reservoir, const struct reservoir *old)
{
    const struct stepper *from = stepper_of(old);
    const struct wiring *wiring = &stepper_of(reservoir)->wiring;
    struct activity *activity = &stepper_of(reservoir)->activity;
    const size_t row_size = wiring->width * sizeof(float);
    for (size_t age = 1; age <= min_count(wiring->max_delay, from->wiring.max_delay); age++)
        memcpy(activity->cells + row_start(wiring, activity, age),
               from->activity.cells + row_start(&from->wiring, &from->activity, age), row_size);
    memcpy(activity->cells + ring_cells(wiring), activity->cells, wiring->max_delay * row_size);
    const float *latest = activity->cells + row_start(wiring, activity, 1);
    for (size_t slot = 0; slot < wiring->nodes; slot++)
        activity->states[slot] = latest[wiring->node_in[slot]];
}

static void lane_rest(struct activity *activity, const struct wiring *wiring, size_t lane,
                      size_t lanes)
{
    for (size_t i = 0; i < 2 * ring_cells(wiring); i++)
        activity->cells[i * lanes + lane] = 0;
    for (size_t i = 0; i < wiring->slots; i++)
        activity->states[i * lanes + lane] = 0;
}

static void stepper_rest(struct reservoir *reservoir)
{
    lane_rest(&stepper_of(reservoir)->activity, &stepper_of(reservoir)->wiring, 0, 1);
}

struct reservoir *network_reservoir_new(const struct network *network)
{
    static const struct reservoir_ops ops = {stepper_run, stepper_take_over, stepper_rest};
    struct stepper *stepper = NEW_OWNER(struct stepper);
    stepper->reservoir = (struct reservoir){&ops, network->nodes};
    stepper->kernels = SIMD_PICK(network_kernels);
    stepper->wiring = wiring_for_steps(stepper, network);
    stepper->activity = activity_new(stepper, &stepper->wiring, 1);
    return &stepper->reservoir;
}

/* A whole sequence at once, cut into one piece for each vector lane.
 *
 * Every piece first runs from rest, which is right only for the first. Then each runs again from
 * where the piece before it ended, until the two runs agree: that is its washout, as long as this
 * network needs. A network that cannot forget within a piece is run frame by frame instead. */

#define MAX_PIECES ROW_ALIGNMENT

/* Runs agree within this much of a neuron's peak. It is well above rounding, so that they do. */
#define AGREEMENT 1e-5F

/* Shorter pieces than this many of the longest delay would be mostly washout. */
#define MIN_DELAYS_A_PIECE 8

struct pieces {
    const struct network_kernels *kernels;
    struct wiring wiring;
    struct activity activity;
    const float *inputs;
    float *states;
    size_t count, length, stride;
    float *spare; /* a row for each lane */
};

/* Writes to the sequence if `in_place`, and otherwise or past its end to the spare rows. */
static void step_pieces(struct pieces *pieces, size_t step, bool in_place)
{
    const float *inputs[MAX_PIECES];
    float *rows[MAX_PIECES];
    for (size_t lane = 0; lane < pieces->kernels->lanes; lane++) {
        const size_t frame = lane * pieces->length + step;
        inputs[lane] = pieces->inputs + min_count(frame, pieces->count - 1) * pieces->wiring.inputs;
        rows[lane] = in_place && frame < pieces->count ? pieces->states + frame * pieces->stride
                                                       : pieces->spare + lane * pieces->stride;
    }
    pieces->kernels->step_lanes(&pieces->wiring, &pieces->activity, inputs, rows);
}

/* Moves each lane's values to the next lane. The first lane's are then of no use. */
static void pass_on(float *values, size_t count, size_t lanes)
{
    memmove(values + 1, values, (count * lanes - 1) * sizeof *values);
}

/* Runs one step again, and says whether any piece came out differently. */
static bool redo_step(struct pieces *pieces, size_t step, float *peaks)
{
    step_pieces(pieces, step, false);
    bool moved = false;
    for (size_t lane = 1; lane < pieces->kernels->lanes; lane++) {
        const size_t frame = lane * pieces->length + step;
        if (frame < pieces->count)
            moved |= pieces->kernels->replace_row(pieces->states + frame * pieces->stride,
                                                  pieces->spare + lane * pieces->stride, peaks,
                                                  pieces->stride, AGREEMENT);
    }
    return moved;
}

/* False if the runs never came to agree. */
static bool wash_out(struct pieces *pieces)
{
    const struct wiring *wiring = &pieces->wiring;
    pass_on(pieces->activity.cells, 2 * ring_cells(wiring), pieces->kernels->lanes);
    pass_on(pieces->activity.states, wiring->slots, pieces->kernels->lanes);
    float *peaks = OWNED_ARRAY(pieces, float, pieces->stride);
    size_t needed = wiring->max_delay;
    for (size_t step = 0; step < needed && needed <= pieces->length; step++) {
        /* Half as long again takes the difference from AGREEMENT down to rounding, and a
         * difference may be on its way along the longest link. */
        if (redo_step(pieces, step, peaks))
            needed = step + 1 + max_count(step / 2, wiring->max_delay);
    }
    return needed <= pieces->length;
}

static struct pieces *pieces_new(const struct network *network, const float *inputs, size_t count,
                                 float *states)
{
    const struct network_kernels *kernels = SIMD_PICK(network_kernels);
    struct pieces *pieces = NEW_OWNER(struct pieces);
    *pieces = (struct pieces){kernels,          wiring_with_taps(pieces, network, kernels->lanes),
                              .inputs = inputs, .states = states,
                              .count = count,   .stride = row_stride(network->nodes)};
    pieces->activity = activity_new(pieces, &pieces->wiring, kernels->lanes);
    pieces->spare = OWNED_ARRAY(pieces, float, (kernels->lanes * pieces->stride));
    return pieces;
}

static bool run_in_pieces(const struct network *network, const float *inputs, size_t count,
                          float *states)
{
    const size_t lanes = SIMD_PICK(network_kernels)->lanes, length = round_up(count, lanes) / lanes;
    if (length < MIN_DELAYS_A_PIECE * network->max_delay)
        return false;
    struct pieces *pieces = pieces_new(network, inputs, count, states);
    pieces->length = length;
    for (size_t step = 0; step < length; step++)
        step_pieces(pieces, step, true);
    const bool agreed = wash_out(pieces);
    owner_free(pieces);
    return agreed;
}

void network_run_sequence(const struct network *network, const float *inputs, size_t count,
                          float *states)
{
    if (run_in_pieces(network, inputs, count, states))
        return;
    struct block whole = {
        .shape = {network->nodes, network->inputs},
        .stride = row_stride(network->nodes),
        .count = count,
        .states = memset(states, 0, count * row_stride(network->nodes) * sizeof *states),
        .inputs = (float *)inputs,
    };
    struct reservoir *reservoir = network_reservoir_new(network);
    reservoir->ops->run(reservoir, &whole);
    reservoir_free(reservoir);
}

/* Trials need no washout: a lane that has ended one takes the next. */
static void run_side_by_side(struct pieces *pieces, const uint8_t *flags)
{
    const size_t lanes = pieces->kernels->lanes;
    size_t frames[MAX_PIECES] = {0}, ends[MAX_PIECES] = {0};
    for (size_t taken = 0, done = 0; done < pieces->count;) {
        const float *inputs[MAX_PIECES];
        float *rows[MAX_PIECES];
        for (size_t lane = 0; lane < lanes; lane++) {
            if (frames[lane] == ends[lane] && taken < pieces->count) {
                frames[lane] = taken;
                ends[lane] = taken = trial_end(flags, taken, pieces->count);
                lane_rest(&pieces->activity, &pieces->wiring, lane, lanes);
            }
            const bool busy = frames[lane] < ends[lane];
            inputs[lane] = pieces->inputs + (busy ? frames[lane] : 0) * pieces->wiring.inputs;
            rows[lane] = busy ? pieces->states + frames[lane]++ * pieces->stride
                              : pieces->spare + lane * pieces->stride;
            done += busy;
        }
        pieces->kernels->step_lanes(&pieces->wiring, &pieces->activity, inputs, rows);
    }
}

void network_run_trials(const struct network *network, const float *inputs, const uint8_t *flags,
                        size_t count, float *states)
{
    size_t trials = 0;
    for (size_t row = 0; row < count; row = trial_end(flags, row, count))
        trials++;
    if (trials >= MAX_PIECES) {
        struct pieces *pieces = pieces_new(network, inputs, count, states);
        run_side_by_side(pieces, flags);
        owner_free(pieces);
        return;
    }
    for (size_t row = 0, end; row < count; row = end) {
        end = trial_end(flags, row, count);
        network_run_sequence(network, inputs + row * network->inputs, end - row,
                             states + row * row_stride(network->nodes));
    }
}
