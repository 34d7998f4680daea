#include "core/framing/aperture.h"

#include <math.h>
#include <stdlib.h>

#include "core/block.h"
#include "core/memory.h"

#define PLACES_PER_NODE 256
#define NARROWEST 1.001 /* samples */

void aperture_init(struct aperture *aperture, double samples_per_node)
{
    const size_t stride = row_stride((size_t)samples_per_node + 2);
    const unsigned bits = stride == 16
                              ? NARROW_PHASE_BITS
                              : (unsigned)fmax(1, ceil(log2(PLACES_PER_NODE / samples_per_node)));
    *aperture = (struct aperture){
        .node = samples_per_node,
        .taps = {.stride = stride, .phase_bits = bits, .weights = NEW_ARRAY(float, stride << bits)},
    };
    aperture_set(aperture, -0.5 / samples_per_node, 1 + 0.5 / samples_per_node);
}

void aperture_release(struct aperture *aperture)
{
    free(aperture->taps.weights);
}

/* The first sample is `first` samples inside an aperture that is `width` samples wide. */
static void weigh(float *weights, size_t count, double first, double width)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        const double inside = fmin(first + (double)i, width - first - (double)i);
        weights[i] = (float)fmax(0, fmin(inside, fmin(1, width - 1)));
        sum += weights[i];
    }
    for (size_t i = 0; i < count; i++)
        weights[i] = (float)(weights[i] / sum);
}

void aperture_set(struct aperture *aperture, double start, double end)
{
    const double width = fmax((end - start) * aperture->node, NARROWEST);
    aperture->start = (start + end - width / aperture->node) / 2;
    aperture->end = aperture->start + width / aperture->node;

    struct taps *taps = &aperture->taps;
    const size_t phases = (size_t)1 << taps->phase_bits;
    taps->count = (size_t)ceil(width);
    for (size_t phase = 0; phase < phases; phase++)
        weigh(taps->weights + phase * taps->stride, taps->stride,
              1 - ((double)phase + 0.5) / (double)phases, width);
}
