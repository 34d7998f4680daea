/* RLS with forgetting, for as many frames as the argument says (default 1e9), on dark, constant and
 * collinear features. The light is off for the middle third. Fails if the error is ever too large
 * at the end of a third, or soon after the light is back. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/memory.h"
#include "core/random.h"
#include "core/rules/rule.h"
#include "tests/bench/bench.h"

#define FEATURES 6
#define STRIDE ROW_ALIGNMENT
#define BLOCK 4096
#define NOISE 0.1F

struct soak {
    struct rule *rule;
    uint64_t frames;
    float *features;
    float draws[3 * BLOCK], targets[BLOCK], outputs[BLOCK];
};

static void run_block(struct soak *soak, bool lit)
{
    random_uniform(random_stream(1, "soak"), 3 * soak->frames, 3 * BLOCK, soak->draws);
    for (size_t row = 0; row < BLOCK; row++) {
        const float *draw = soak->draws + 3 * row;
        float *x = soak->features + row * STRIDE;
        x[0] = lit ? draw[0] + 2 : 0;
        x[1] = lit ? 0.01F * draw[1] : 0.25F;
        x[3] = 3.3F;
        x[4] = x[0];
        x[5] = 0.3F * x[0] - 1;
        soak->targets[row] = draw[0] - draw[1] + NOISE * draw[2];
    }
    soak->rule->ops->learn(soak->rule, &(struct batch){soak->frames, BLOCK, soak->features,
                                                       soak->targets, soak->outputs});
    soak->frames += BLOCK;
}

static bool run_until(struct soak *soak, uint64_t end, bool lit)
{
    while (soak->frames < end)
        run_block(soak, lit);
    double squares = 0, largest = 0, weights[FEATURES + 1];
    for (size_t row = 0; row < BLOCK; row++)
        squares += pow(soak->outputs[row] - soak->targets[row], 2);
    soak->rule->ops->get_weights(soak->rule, weights);
    for (size_t i = 0; i <= FEATURES; i++)
        largest = fmax(largest, fabs(weights[i]));
    const double error = sqrt(squares / BLOCK),
                 least = sqrt((NOISE * NOISE + (lit ? 0.0 : 2.0)) / 3);
    printf("  frame %.6g, %s: RMS error %.4f (least possible %.4f), largest weight %.3g\n",
           (double)soak->frames, lit ? "lit" : "dark", error, least, largest);
    return error < 1.05 * least;
}

static bool survives(uint64_t frames, bool standardise)
{
    struct rule_settings settings = rule_defaults(RULE_RLS);
    settings.forgetting = 0.998;
    settings.standardise = standardise;
    struct error error;
    struct soak *soak = NEW(struct soak);
    soak->rule = rule_new(&settings, FEATURES, 1, &(struct host){0}, &error);
    soak->features = NEW_ARRAY(float, (BLOCK * STRIDE));
    puts(standardise ? "standardised" : "raw");
    bool sound = run_until(soak, frames / 3, true) && run_until(soak, frames / 3 * 2, false);
    sound =
        sound && run_until(soak, soak->frames + 4 * BLOCK, true) && run_until(soak, frames, true);
    soak->rule->ops->free(soak->rule);
    free(soak->features);
    free(soak);
    return sound;
}

int main(int argc, char **argv)
{
    const uint64_t frames = (uint64_t)(argc > 1 ? strtod(argv[1], NULL) : 1e9);
    bench_start();
    return survives(frames, true) && survives(frames, false) ? EXIT_SUCCESS : EXIT_FAILURE;
}
