/* The peer of the whole daemon: channel, ring, LMS and SER in one plain loop. It prints the seconds
 * that it took and the symbol error rate. */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define NODES 50
#define TAPS 10

static uint64_t seed = 88172645463325252U;

static uint64_t draw(void)
{
    seed ^= seed << 13;
    seed ^= seed >> 7;
    return seed ^= seed << 17;
}

static float uniform(uint64_t bits)
{
    return (float)(int32_t)bits * 0x1p-31F;
}

static double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

int main(int argc, char **argv)
{
    static const float taps[TAPS] = {0.08F,  -0.12F, 1,     0.18F, -0.1F,
                                     0.091F, -0.05F, 0.04F, 0.03F, 0.01F};
    const long frames = argc > 1 ? atol(argv[1]) : 1;
    float symbols[TAPS] = {0}, mask[NODES], weights[NODES] = {0}, step = 0.05F;
    float line[2][NODES + 1] = {{0}}; /* [0] is the last node of the frame before */
    for (int i = 0; i < NODES; i++)
        mask[i] = 0.1F * uniform(draw());

    long errors = 0;
    const double start = seconds();
    for (long n = 0; n < frames; n++) {
        const uint64_t bits = draw();
        for (int k = TAPS - 1; k > 0; k--)
            symbols[k] = symbols[k - 1];
        symbols[0] = (float)(2 * (int)(bits >> 62) - 3);
        float q = 0;
        for (int k = 0; k < TAPS; k++)
            q += taps[k] * symbols[k];
        const float input = q + 0.036F * q * q - 0.011F * q * q * q + 0.05F * uniform(bits);

        const float *restrict old = line[n & 1];
        float *restrict states = line[~n & 1] + 1;
        states[-1] = old[NODES];
        for (int i = 0; i < NODES; i++)
            states[i] = sinf(0.5F * old[i] + mask[i] * input);
        float output = 0;
        for (int i = 0; i < NODES; i++)
            output += weights[i] * states[i];
        const float change = step * (symbols[2] - output);
        for (int i = 0; i < NODES; i++)
            weights[i] += change * states[i];
        errors += fminf(fmaxf(2 * floorf(output / 2) + 1, -3), 3) != symbols[2];
    }
    printf("%g %g\n", seconds() - start, (double)errors / (double)frames);
    return 0;
}
