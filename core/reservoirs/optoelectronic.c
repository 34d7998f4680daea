#include "core/reservoirs/optoelectronic.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/memory.h"
#include "core/random.h"

/* The modulator's output is held for a step, within which the low-pass is solved exactly. */
#define MIN_STEPS_PER_NODE 8
#define BATCH 256 /* steps, and a whole number of vectors */
#define DECAY_BITS 10
#define DECAY_POINTS (1 << DECAY_BITS)
#define TICK_BITS 40 /* the ADC's clock counts in these fractions of a step */
#define MAX_CLOCK_ERROR 2e-3

struct loop {
    size_t steps_per_sample; /* of the DAC */
    double step_seconds, drive_scale;
    size_t delay;                  /* in whole steps */
    float delay_fraction;          /* and this much of one more */
    float decay[DECAY_POINTS + 1]; /* of the low-pass, across a step */
    float mean_decay;

    uint64_t step;
    float x;
    float *line; /* the means of x over the last delay + 1 steps, as a ring */
    size_t oldest;
};

struct digitiser {
    double nominal_interval; /* in steps */
    double leak;             /* of the AC coupling, in one sample */
    struct random noise_stream;

    uint64_t taken;
    uint64_t next;  /* ticks from the start of the batch to the next sample */
    double blocked; /* what the AC coupling takes away */
    uint64_t since_loss;
};

struct optoelectronic {
    struct optoelectronic_settings settings;
    const struct optoelectronic_kernels *kernels;
    struct loop loop;
    struct digitiser adc;
};

/* Steps for which the modulator's output does not depend on itself. */
struct loop_steps {
    size_t count;
    float target[BATCH]; /* what x moves towards */
    float start[BATCH];  /* x as the step begins */
};

static void loop_init(struct loop *loop, const struct optoelectronic_settings *settings,
                      const struct dac_format *drive)
{
    const size_t hold = drive->samples_per_node;
    loop->steps_per_sample = (MIN_STEPS_PER_NODE + hold - 1) / hold;
    loop->step_seconds = 1 / (drive->rate * (double)loop->steps_per_sample);
    loop->drive_scale = drive->scale;

    const double steps_per_node = (double)(hold * loop->steps_per_sample);
    const double nodes = isnan(settings->delay) ? (double)drive->nodes + 1 : settings->delay;
    const double delay = fmax(1, nodes * steps_per_node);
    loop->delay = (size_t)delay;
    loop->delay_fraction = (float)(delay - floor(delay));
    loop->line = NEW_ARRAY(float, loop->delay + 1);

    const double time_constant = settings->low_pass * steps_per_node;
    if (time_constant > 0) {
        for (size_t i = 0; i <= DECAY_POINTS; i++)
            loop->decay[i] = (float)exp(-(double)i / DECAY_POINTS / time_constant);
        loop->mean_decay = (float)(-time_constant * expm1(-1 / time_constant));
    }
}

struct optoelectronic *optoelectronic_new(const struct optoelectronic_settings *settings,
                                          const struct dac_format *drive, uint64_t seed)
{
    struct optoelectronic *bench = NEW(struct optoelectronic);
    bench->settings = *settings;
    bench->kernels = SIMD_PICK(optoelectronic_kernels);
    loop_init(&bench->loop, settings, drive);

    const double nodes_per_sample = drive->rate / (double)drive->samples_per_node / settings->rate;
    const double first = settings->first_sample / bench->loop.step_seconds;
    bench->adc = (struct digitiser){
        .nominal_interval = 1 / (settings->rate * bench->loop.step_seconds),
        .leak = settings->ac_coupling > 0 ? -expm1(-nodes_per_sample / settings->ac_coupling) : 0,
        .noise_stream = random_stream(seed, "detector noise"),
        .next = (uint64_t)ldexp(first, TICK_BITS),
    };
    return bench;
}

void optoelectronic_free(struct optoelectronic *bench)
{
    if (bench)
        free(bench->loop.line);
    free(bench);
}

size_t optoelectronic_max_samples(const struct optoelectronic *bench, size_t count)
{
    const double steps = (double)(count * bench->loop.steps_per_sample);
    return (size_t)(steps / bench->adc.nominal_interval * (1 + 2 * MAX_CLOCK_ERROR)) + 2;
}

void optoelectronic_tune(struct optoelectronic *bench, const struct optoelectronic *from)
{
    bench->settings.feedback_gain = from->settings.feedback_gain;
    bench->settings.input_gain = from->settings.input_gain;
    bench->settings.bias = from->settings.bias;
    bench->settings.gain = from->settings.gain;
    bench->settings.offset = from->settings.offset;
    bench->settings.noise = from->settings.noise;
    bench->loop.drive_scale = from->loop.drive_scale;
}

/* The batch begins `done` steps into `drive`. */
static void modulate(const struct optoelectronic *bench, const float *drive, size_t done,
                     struct loop_steps *batch)
{
    const struct optoelectronic_settings *settings = &bench->settings;
    const struct loop *loop = &bench->loop;
    const float feedback_gain = (float)settings->feedback_gain;
    const float input_gain = (float)(settings->input_gain / loop->drive_scale);
    const double drift = settings->bias_drift * loop->step_seconds;
    size_t at = loop->oldest, held = done % loop->steps_per_sample;
    drive += done / loop->steps_per_sample;
    for (size_t i = 0; i < batch->count; i++) {
        const float earlier = loop->line[at];
        at = at == loop->delay ? 0 : at + 1;
        const float delayed = loop->line[at] + loop->delay_fraction * (earlier - loop->line[at]);
        const float bias = (float)(settings->bias + drift * (double)(int64_t)(loop->step + i));
        batch->target[i] = feedback_gain * delayed + input_gain * *drive + bias;
        if (++held == loop->steps_per_sample) {
            held = 0;
            drive++;
        }
    }
    bench->kernels->sine(batch->target, batch->count);
}

static void filter(struct loop *loop, struct loop_steps *batch)
{
    const float decay = loop->decay[DECAY_POINTS], mean_decay = loop->mean_decay;
    float x = loop->x;
    for (size_t i = 0; i < batch->count; i++) {
        const float target = batch->target[i];
        batch->start[i] = x;
        loop->line[loop->oldest] = target + (x - target) * mean_decay;
        loop->oldest = loop->oldest == loop->delay ? 0 : loop->oldest + 1;
        x = x * decay + target * (1 - decay);
    }
    loop->x = x;
}

static double bounded(double value, double limit)
{
    return value > limit ? limit : value < -limit ? -limit : value;
}

/* Writes x at each tick of the ADC's clock within the batch. */
static size_t sample(struct optoelectronic *bench, const struct loop_steps *batch, float *out)
{
    const struct loop *loop = &bench->loop;
    const double error = bench->settings.clock_ppm * 1e-6;
    const double drift = bench->settings.clock_drift * 1e-6 / bench->settings.rate;
    const double ticks = bench->adc.nominal_interval * (double)(1ull << TICK_BITS);
    const uint64_t end = (uint64_t)batch->count << TICK_BITS;
    uint64_t next = bench->adc.next;
    int64_t taken = (int64_t)bench->adc.taken;
    size_t count = 0;
    for (; next < end; count++) {
        const size_t i = next >> TICK_BITS;
        const float decay = loop->decay[(next >> (TICK_BITS - DECAY_BITS)) % DECAY_POINTS];
        out[count] = batch->target[i] + (batch->start[i] - batch->target[i]) * decay;
        const double fast = bounded(error + drift * (double)taken++, MAX_CLOCK_ERROR);
        next += (uint64_t)(int64_t)(ticks / (1 + fast));
    }
    bench->adc.next = next - end;
    bench->adc.taken += count;
    return count;
}

static void amplify(struct optoelectronic *bench, float *values, size_t count)
{
    const struct optoelectronic_settings *settings = &bench->settings;
    struct digitiser *adc = &bench->adc;
    float noise[BATCH];
    for (size_t done = 0; done < count; done += BATCH) {
        const size_t part = min_count(BATCH, count - done);
        random_normal(adc->noise_stream, adc->taken - count + done, part, noise);
        for (size_t i = 0; i < part; i++) {
            const double passed = values[done + i] - adc->blocked;
            adc->blocked = adc->blocked * (1 - adc->leak) + adc->leak * values[done + i];
            values[done + i] =
                (float)(settings->gain * passed + settings->offset + settings->noise * noise[i]);
        }
    }
}

static size_t lose(struct optoelectronic *bench, float *values, size_t count)
{
    const uint64_t every = bench->settings.lose_every, lost = bench->settings.lose_samples;
    if (every == COUNT_UNSET || lost == 0)
        return count;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (bench->adc.since_loss < every)
            values[kept++] = values[i];
        if (++bench->adc.since_loss == every + lost)
            bench->adc.since_loss = 0;
    }
    return kept;
}

size_t optoelectronic_run(struct optoelectronic *bench, const float *drive, size_t count,
                          float *volts)
{
    const struct optoelectronic_settings *settings = &bench->settings;
    const size_t steps = count * bench->loop.steps_per_sample;
    struct loop_steps batch = {0};
    size_t taken = 0;
    for (size_t done = 0; done < steps; done += batch.count) {
        batch.count = min_count(min_count(BATCH, bench->loop.delay), steps - done);
        modulate(bench, drive, done, &batch);
        filter(&bench->loop, &batch);
        taken += sample(bench, &batch, volts + taken);
        bench->loop.step += batch.count;
    }
    amplify(bench, volts, taken);
    if (settings->range > 0) {
        const bool exact = settings->bits == COUNT_UNSET;
        const double quantum = exact ? 0 : ldexp(settings->range, 1 - (int)settings->bits);
        bench->kernels->quantise(volts, taken, (float)quantum, (float)settings->range);
    }
    return lose(bench, volts, taken);
}
