/* An optoelectronic bench, from the DAC's samples to the ADC's. The loop obeys
 *
 *   low_pass dx/dt + x = sin(feedback_gain x(t - delay) + input_gain drive(t) / scale + bias)
 *
 * and the ADC sees gain * x, AC-coupled, offset, noisy and quantised, on a clock of its own.
 * With no low-pass and a delay of one node more than a frame, x is the ring's. */
#pragma once

#include "core/simd/isa.h"

/* A number that is NAN, or a count that is COUNT_UNSET, leaves its effect out. */
struct optoelectronic_settings {
    double feedback_gain, input_gain, bias;
    double bias_drift;  /* radians a second */
    double delay;       /* in nodes; NAN: one more than a frame */
    double low_pass;    /* time constant, in nodes; may be 0 */
    double ac_coupling; /* time constant, in nodes */

    double gain, offset, noise; /* volts */
    double range;               /* the ADC spans -range to range */
    uint64_t bits;
    double rate;         /* the ADC's, nominal */
    double clock_ppm;    /* by which the ADC is fast */
    double clock_drift;  /* ppm a second */
    double first_sample; /* when the ADC takes it: seconds into the first few DAC samples */
    uint64_t lose_every; /* samples kept between two losses */
    uint64_t lose_samples;
};

/* How the drive is played. */
struct dac_format {
    size_t nodes, samples_per_node;
    double rate, scale;
};

struct optoelectronic;

struct optoelectronic *optoelectronic_new(const struct optoelectronic_settings *settings,
                                          const struct dac_format *drive, uint64_t seed);
void optoelectronic_free(struct optoelectronic *bench);

/* The most ADC samples that `count` DAC samples can give. */
size_t optoelectronic_max_samples(const struct optoelectronic *bench, size_t count);
/* Plays `count` DAC samples, and returns how many ADC samples it wrote. */
REALTIME size_t optoelectronic_run(struct optoelectronic *bench, const float *drive, size_t count,
                                   float *volts);
/* Takes the gains, the bias, the offset and the noise of `from`. */
REALTIME void optoelectronic_tune(struct optoelectronic *bench, const struct optoelectronic *from);

struct optoelectronic_kernels {
    /* In place, on an array that is padded to whole vectors. */
    void (*sine)(float *values, size_t count);
    /* Rounds to multiples of `quantum`, unless that is 0, and clips to [-range, range]. */
    void (*quantise)(float *values, size_t count, float quantum, float range);
};

SIMD_DECLARE(struct optoelectronic_kernels, optoelectronic_kernels);
