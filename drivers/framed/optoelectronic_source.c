/* The task's drive played into a simulated bench. It yields raw samples, as an ADC does. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/memory.h"
#include "drivers/drivers.h"
#include "drivers/framed/drive_open.h"

#define DEFAULT_SAMPLES_PER_NODE 7.3
#define BATCH_SAMPLES 16384
#define MAX_LOOP_SAMPLES 1e7
#define MAX_LATENCY_FRAMES 1e6

struct simulator {
    struct source source;
    const struct optoelectronic_config *config;
    struct drive *drive;
    struct optoelectronic *bench;
    float range;
    uint64_t silence; /* DAC samples still to pass before the drive arrives */
    uint64_t next;    /* the frame of time */
    uint64_t taken;   /* by the ADC */

    struct block *rows; /* of one batch */
    float *played, *volts;
};

static struct simulator *simulator_of(struct source *source)
{
    return CONTAINER_OF(source, struct simulator, source);
}

/* The sample at which a frame of time reaches the bench. */
static double sample_at(const struct simulator *simulator, uint64_t time)
{
    const struct optoelectronic_config *config = simulator->config;
    const double seconds = config->latency + (double)time / drive_frame_rate(simulator->drive);
    const double ppm = config->bench.clock_ppm + config->bench.clock_drift * seconds / 2;
    return seconds * simulator->source.sample_rate * (1 + ppm * 1e-6) - 0.5;
}

/* Writes the DAC's next samples, for up to `frames` frames, and returns how many. */
static size_t play(struct simulator *simulator, size_t frames)
{
    const size_t frame_samples = drive_samples_per_frame(simulator->drive);
    if (simulator->silence > 0) {
        const size_t count = min_count(simulator->silence, frames * frame_samples);
        memset(simulator->played, 0, count * sizeof *simulator->played);
        simulator->silence -= count;
        return count;
    }
    const struct drive *drive = simulator->drive;
    struct task *task = simulator->source.task;
    const bool whole = !drive_has_bursts(drive);
    const uint64_t end = !whole                        ? drive_duration(drive)
                         : task->length == COUNT_UNSET ? COUNT_UNSET
                                                       : drive->sync_frames + task->length;
    if (simulator->next >= end)
        return 0;
    frames = drive_play(drive, task, simulator->next, min_count(frames, end - simulator->next),
                        simulator->rows, simulator->played);
    simulator->next += frames;
    return frames * frame_samples;
}

static enum source_result simulator_read(struct source *source, struct samples *samples,
                                         size_t wanted, struct error *error)
{
    (void)error;
    struct simulator *simulator = simulator_of(source);
    const double frames = (double)wanted / source->sample_rate * drive_frame_rate(simulator->drive);
    const size_t batch =
        source->closed_loop ? 1 : min_count((size_t)frames + 1, simulator->rows->capacity);
    const struct play due = drive_play_at(simulator->drive, simulator->next);
    const bool triggered = source->placed && simulator->next == due.start && due.start > 0;
    const size_t played = play(simulator, batch);
    *samples = (struct samples){
        .type = SAMPLE_FLOAT32,
        .count = optoelectronic_run(simulator->bench, simulator->played, played, simulator->volts),
        .values = simulator->volts,
        .scale = 1,
        .clip_low = -simulator->range,
        .clip_high = simulator->range,
        .segment = triggered,
        .position = due.burst.first,
        .lateness = sample_at(simulator, due.start) - (double)simulator->taken - source->start,
    };
    simulator->taken += samples->count;
    return played > 0 ? SOURCE_MORE : SOURCE_END;
}

static bool simulator_take_over(struct source *source, struct source *old, struct error *error)
{
    (void)error;
    struct simulator *simulator = simulator_of(source), *from = simulator_of(old);
    struct optoelectronic *running = from->bench;
    optoelectronic_tune(running, simulator->bench);
    from->bench = simulator->bench;
    simulator->bench = running;
    simulator->silence = from->silence;
    simulator->next = from->next;
    simulator->taken = from->taken;
    return true;
}

static void simulator_close(struct source *source)
{
    struct simulator *simulator = simulator_of(source);
    drive_free(simulator->drive);
    optoelectronic_free(simulator->bench);
    block_free(simulator->rows);
    free(simulator->played);
    free(simulator->volts);
    free(simulator);
}

static void allocate_batch(struct simulator *simulator)
{
    const struct task *task = simulator->source.task;
    const size_t played = drive_samples_per_frame(simulator->drive);
    const size_t taken = optoelectronic_max_samples(simulator->bench, played);
    const size_t frames = 1 + BATCH_SAMPLES / max_count(played, taken);
    const struct frame_shape shape = task_shape(task, 0);
    simulator->rows = block_new(&shape, frames, 0);
    simulator->played = NEW_ARRAY(float, (frames * played));
    simulator->volts = NEW_ARRAY(float, (frames * taken));
}

static bool build_bench(struct simulator *simulator, const struct config *config,
                        struct error *error)
{
    const struct drive *drive = simulator->drive;
    struct optoelectronic_settings settings = config->source.optoelectronic.bench;
    if (isnan(settings.rate))
        settings.rate = DEFAULT_SAMPLES_PER_NODE * drive_node_rate(drive);
    if (!drive_check_rate(drive, settings.rate, error))
        return false;
    if (settings.delay * (double)drive->samples_per_node > MAX_LOOP_SAMPLES)
        return error_input(error, "source.delay: the loop may hold at most %.0f DAC samples",
                           MAX_LOOP_SAMPLES);
    if (drive->bursts.trials &&
        (settings.lose_every != COUNT_UNSET || !isnan(config->source.start)))
        return error_input(error,
                           "source.%s: each of the task's trials triggers a capture of its own, so "
                           "it does not apply",
                           isnan(config->source.start) ? "lose_every" : "start");
    const double latency = config->source.optoelectronic.latency;
    const double late_frames = latency * drive_frame_rate(drive);
    if (late_frames > MAX_LATENCY_FRAMES)
        return error_input(error,
                           "source.latency: %g s is more than %.0f frames; is it in seconds?",
                           latency, MAX_LATENCY_FRAMES);

    /* Whole DAC samples of silence are a little too long, so the ADC starts that much later; and
     * half a sample more, so that equal clocks do not put samples on the edges of nodes. */
    const double silence = ceil(latency * drive->rate);
    settings.first_sample = silence / drive->rate - latency + 0.5 / settings.rate;
    simulator->silence = (uint64_t)silence;
    simulator->range = (float)settings.range;
    const struct dac_format format = drive_dac_format(drive);
    simulator->bench = optoelectronic_new(&settings, &format, config->seed);
    simulator->source.sample_rate = settings.rate;
    simulator->source.start = sample_at(simulator, 0);
    /* A task's trials may be too short to find, so each triggers a capture of its own. */
    simulator->source.placed = drive->bursts.trials;
    simulator->source.lookahead = (size_t)ceil(late_frames) + 1;
    allocate_batch(simulator);
    return true;
}

struct source *optoelectronic_source_open(const struct source_request *request, struct error *error)
{
    static const struct source_ops ops = {
        .read_samples = simulator_read,
        .take_over = simulator_take_over,
        .close = simulator_close,
    };
    struct task *task = task_open(request->config, error);
    if (!task)
        return NULL;
    struct simulator *simulator = NEW(struct simulator);
    simulator->source = (struct source){.ops = &ops, .task = task};
    simulator->config = &request->config->source.optoelectronic;
    simulator->drive = drive_open(request->config, task, error);
    if (simulator->drive && build_bench(simulator, request->config, error))
        return &simulator->source;
    source_close(&simulator->source);
    return NULL;
}
