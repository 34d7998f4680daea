#include "core/framing/response.h"

#include <math.h>
#include <stdlib.h>

#include "core/memory.h"

#define ENOUGH_NODES 16384
#define FEWEST_FRAMES 24
#define REACH 6           /* frames either way */
#define DAMPING 0.03f     /* of the drive's mean power, for frequencies that it lacks */
#define EDGE_SHARE 0.47f  /* of the response, half a node earlier */
#define MAX_PRECURSOR 0.2 /* of the peak; nothing should come before the edge */

void response_meter_init(struct response_meter *meter, size_t nodes, size_t max_frames)
{
    meter->frames = min_count(max_frames, max_count(FEWEST_FRAMES, ENOUGH_NODES / nodes));
    spectrum_init(&meter->spectrum, meter->frames * nodes + APERTURE_GROUP);
    meter->inputs = NEW_ARRAY(float, meter->frames);
    meter->response = NEW_ARRAY(float, nodes * 4 * REACH + 1);
}

void response_meter_release(struct response_meter *meter)
{
    spectrum_release(&meter->spectrum);
    free(meter->inputs);
    free(meter->response);
}

/* Leaves in `kept` what undoes the drive. */
static void invert_drive(struct response_meter *meter, struct gauge *gauge, int64_t position,
                         size_t frames)
{
    struct spectrum *spectrum = &meter->spectrum;
    gauge_inputs(gauge, position, frames, meter->inputs);
    double power = 0;
    for (size_t frame = 0, i = 0; frame < frames; frame++) {
        for (size_t node = 0; node < gauge->nodes; node++, i++) {
            spectrum->signal[i] = meter->inputs[frame] * (gauge->mask[node] + gauge->mask_mean);
            power += (double)spectrum->signal[i] * spectrum->signal[i];
        }
    }
    spectrum_take(spectrum, frames * gauge->nodes, spectrum->kept);
    for (size_t i = 0; power > 0 && i < spectrum->bins; i++) {
        const float re = crealf(spectrum->kept[i]), im = cimagf(spectrum->kept[i]);
        spectrum->kept[i] *= 1 / (re * re + im * im + DAMPING * (float)power);
    }
}

static void measure(struct response_meter *meter, struct gauge *gauge, const struct timing *timing,
                    size_t frames)
{
    struct spectrum *spectrum = &meter->spectrum;
    const size_t count = frames * gauge->nodes, reach = REACH * gauge->nodes;
    invert_drive(meter, gauge, timing->position, frames);
    for (size_t half = 0; half < 2; half++) {
        aperture_apply(&gauge->whole_node, &gauge->store, timing, 0.5 * (double)half, count, NULL,
                       spectrum->signal);
        double sum = 0;
        for (size_t i = 0; i < count; i++)
            sum += spectrum->signal[i];
        for (size_t i = 0; i < count; i++)
            spectrum->signal[i] -= (float)(sum / (double)count);
        spectrum_take(spectrum, count, spectrum->work);
        spectrum_correlate(spectrum);
        for (size_t i = 0; i < 2 * reach; i++)
            meter->response[2 * i + half] =
                spectrum->signal[i < reach ? spectrum->size + i - reach : i - reach];
    }
}

/* Judged by pairs, since a peak that falls between two half nodes would look lower than its echo.
 */
static const float *strongest(const float *first, const float *end)
{
    const float *best = first;
    for (const float *pair = first; pair < end; pair++)
        best = fabsf(pair[0] + pair[1]) > fabsf(best[0] + best[1]) ? pair : best;
    return best + (fabsf(best[1]) > fabsf(best[0]));
}

/* The root mean square of the quarter frame that ends two nodes before the edge. */
static double precursor(const float *edge, size_t nodes)
{
    const size_t count = nodes / 2;
    double squares = 0;
    for (const float *value = edge - 4 - count; value < edge - 4; value++)
        squares += (double)*value * *value;
    return sqrt(squares / (double)count);
}

bool response_find_edge(struct response_meter *meter, struct gauge *gauge, struct timing *timing,
                        size_t frames)
{
    const size_t nodes = gauge->nodes, used = min_count(frames, meter->frames);
    const struct timing middle = timing_after(*timing, (int64_t)(frames - used) / 2);
    measure(meter, gauge, &middle, used);

    const float *peak =
        strongest(meter->response + 4 * nodes, meter->response + 4 * REACH * nodes - 1);
    if (*peak == 0)
        return false;
    const float *edge = peak;
    while (edge > peak - nodes && edge[-1] / edge[0] > EDGE_SHARE)
        edge--;
    /* The share is met between this half node and the next. */
    const double before = edge[-1] / edge[0], after = edge[0] / edge[1];
    const double between = after > before ? (EDGE_SHARE - before) / (after - before) : 0;
    const double half_nodes = (double)(edge - meter->response) + fmax(0, fmin(between, 1));
    timing_shift(timing, (half_nodes / 2 - (double)(REACH * nodes)) * timing->node);
    return nodes < 24 || precursor(edge, nodes) < MAX_PRECURSOR * fabsf(*peak);
}
