/* Simulates a 16-bit trace, saves it for the peer, and prints the seconds that the framer takes:
 * for all of it, and for the first lock alone. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/framing/framer.h"
#include "core/memory.h"
#include "core/reservoirs/optoelectronic.h"
#include "tests/bench/bench.h"

#define BLOCK_FRAMES 256
#define REPEATS 3

struct experiment {
    struct task *task, *scout;
    struct drive *drive;
    double rate;
    int16_t *trace;
    size_t count;
};

static void simulate(struct experiment *experiment, size_t frames)
{
    const struct optoelectronic_settings settings = {
        .feedback_gain = 0.45,
        .input_gain = 0.08,
        .bias = 0.1,
        .delay = NAN,
        .low_pass = 0.125,
        .gain = -20000,
        .noise = 4,
        .rate = experiment->rate,
        .clock_ppm = 80,
    };
    const struct dac_format format = drive_dac_format(experiment->drive);
    struct optoelectronic *bench = optoelectronic_new(&settings, &format, 1);
    const size_t played = drive_samples_per_frame(experiment->drive);
    const size_t most = optoelectronic_max_samples(bench, played);
    float *levels = NEW_ARRAY(float, played), *volts = NEW_ARRAY(float, most);
    experiment->trace = NEW_ARRAY(int16_t, (frames * most));
    for (size_t frame = 0; frame < frames; frame++) {
        float input, target;
        uint8_t flags;
        task_fill(experiment->task, frame, 1, &input, &target, &flags);
        drive_levels(experiment->drive, &input, 1, levels);
        const size_t taken = optoelectronic_run(bench, levels, played, volts);
        for (size_t i = 0; i < taken; i++)
            experiment->trace[experiment->count++] = (int16_t)volts[i];
    }
    optoelectronic_free(bench);
    free(levels);
    free(volts);
}

static double time_framer(const struct experiment *experiment, size_t frames, double *locking)
{
    const struct framer_settings settings = {experiment->rate, .channels = 1, .parts = 1,
                                             .start = NAN};
    struct framer *framer =
        framer_new(&settings, experiment->drive, experiment->task, experiment->scout);
    struct block *block =
        block_new(&(struct frame_shape){experiment->drive->nodes, 1, 1}, BLOCK_FRAMES, 0);
    const double start = bench_seconds();
    framer_feed(framer, &(struct samples){SAMPLE_INT16, experiment->count, experiment->trace,
                                          .scale = 1e-4, .clip_low = -32768, .clip_high = 32767});
    framer_finish(framer);
    framer_cut(framer, block, 1, &(struct event_sink){0});
    *locking = fmin(*locking, bench_seconds() - start);
    size_t usable = 0;
    while (block->count > 0) {
        for (size_t row = 0; row < block->count; row++)
            usable += !(block->flags[row] & FRAME_UNUSABLE);
        block->count = 0;
        framer_cut(framer, block, BLOCK_FRAMES, &(struct event_sink){0});
    }
    const double seconds = bench_seconds() - start;
    framer_free(framer);
    block_free(block);
    return usable + 20 > frames ? seconds : NAN;
}

int main(int argc, char **argv)
{
    if (argc != 5) {
        fprintf(stderr, "usage: %s NODES SAMPLES_PER_NODE FRAMES TRACE\n", argv[0]);
        return EXIT_FAILURE;
    }
    bench_start();
    const struct task_settings task = {TASK_CHANNEL, COUNT_UNSET,
                                       .channel = {.noise_amplitude = 0.1}};
    const struct drive_settings drive = {
        strtoul(argv[1], NULL, 10), 1e6,         1, MASK_UNIFORM, NAN, 1, .burst = COUNT_UNSET,
        .rest = COUNT_UNSET,        .repeats = 1};
    const size_t frames = strtoul(argv[3], NULL, 10);
    struct error error;
    struct experiment experiment = {task_new(&task, 1, &error), task_new(&task, 1, &error)};
    experiment.drive = drive_new(&drive, experiment.task, frames, 1, NULL);
    experiment.rate = drive.rate * strtod(argv[2], NULL);
    simulate(&experiment, frames);

    FILE *file = fopen(argv[4], "wb");
    if (!file || fwrite(experiment.trace, 2, experiment.count, file) != experiment.count ||
        fclose(file) != 0) {
        perror(argv[4]);
        return EXIT_FAILURE;
    }
    double best = time_framer(&experiment, frames, &(double){0}), locking = INFINITY;
    for (int i = 0; i < REPEATS; i++)
        best = fmin(best, time_framer(&experiment, frames, &locking));
    printf("%g %g\n", best, locking);
    return EXIT_SUCCESS;
}
