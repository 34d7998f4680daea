#include "drivers/bench/calls.h"

#include <glib.h>
#include <string.h>

#include "core/memory.h"
#include "drivers/framed/drive_open.h"
#include "drivers/layer.h"

#define USUAL_FRAMES 1000
#define LAYER_FRAMES 250 /* its weights change only between calls */
#define USUAL_MOST_VALUES (1 << 22)
#define CLOCK_TOLERANCE 1e-3

static bool check_keys(const struct config *config, struct error *error)
{
    const struct bench_config *bench = &config->source.bench;
    const char *for_states = bench->nodes != COUNT_UNSET && !bench->making.image.count ? "nodes"
                             : bench->burst != COUNT_UNSET                             ? "burst"
                             : bench->repeats > 1                                      ? "repeats"
                             : bench->limits.count                                     ? "limits"
                                                                                       : NULL;
    const char *for_samples = !isnan(bench->rate)   ? "rate"
                              : bench->channels > 1 ? "channels"
                              : bench->clip.count   ? "clip"
                                                    : NULL;
    if (config->feedback.channel)
        return error_input(error, "feedback.channel: only source.kind iio has a DAC");
    if (config->drive.given)
        return !for_states ||
               error_input(error,
                           "source.%s: with a drive section the bench returns samples, and this is "
                           "drive.%s; for states, remove that section and use source.nodes and "
                           "source.burst",
                           for_states, g_str_equal(for_states, "limits") ? "clamp" : for_states);
    if (for_samples)
        return error_input(error, "source.%s: only samples have it; add a drive section",
                           for_samples);
    if (camera_key(&bench->making) && layer_is_wanted(config))
        return error_input(error,
                           "source.%s: an analogue layer has a weight for each state that "
                           "comes back; remove this key",
                           camera_key(&bench->making));
    return bench->nodes != COUNT_UNSET ||
           error_input(error, "source.nodes: say how many states the bench returns for each frame, "
                              "or add a drive section if it returns samples");
}

static bool init_states(struct calls *calls, struct task *task, struct error *error)
{
    const struct config *config = calls->config;
    const struct bench_config *bench = &config->source.bench;
    struct drive *drive = calls->drive = NEW(struct drive);
    *drive = (struct drive){
        .inputs = task->inputs,
        .frames = min_count(config->run.frames, task->length),
        .bursts = bursts_of(task, bench->burst),
        .repeats = bench->repeats,
    };
    calls->limits = rails_of(bench->limits, (struct rails){task->input_min, task->input_max}, 0);
    if (drive->bursts.trials && bench->burst != COUNT_UNSET)
        return error_input(error,
                           "source.burst: each of the task's trials is a burst; remove this key");
    if (drive_has_bursts(drive) && config->feedback.given)
        return error_input(error, "feedback: a closed loop plays the task without a break, so it "
                                  "cannot have bursts or trials");
    if (bench->repeats > 1 && calls->layer)
        return error_input(
            error, "source.repeats: an analogue layer's output is not averaged; remove this key");
    return bench->repeats == 1 || drive_has_bursts(drive) ||
           error_input(error,
                       "source.repeats: say how many frames are repeated, with source.burst");
}

static bool init_samples(struct calls *calls, struct task *task, struct error *error)
{
    const double rate = calls->config->source.bench.rate;
    calls->drive = drive_open(calls->config, task, error);
    if (!calls->drive)
        return false;
    calls->sample_rate = isnan(rate) ? calls->drive->rate : rate;
    return drive_check_rate(calls->drive, calls->sample_rate, error);
}

static double samples_a_frame(const struct calls *calls)
{
    return calls->sample_rate / drive_frame_rate(calls->drive);
}

static bool choose_frames(struct calls *calls, const struct task *task, struct error *error)
{
    const struct config *config = calls->config;
    const struct bench_config *bench = &config->source.bench;
    const struct drive *drive = calls->drive;
    const double values = calls->samples
                              ? fmax((double)drive_samples_per_frame(drive),
                                     samples_a_frame(calls) * (double)bench->channels)
                              : (double)max_count(bench->nodes, task->inputs + task->targets);
    const bool bursts = drive_has_bursts(drive), given = bench->frames != COUNT_UNSET;
    if (given && (bursts || (config->feedback.given && bench->frames > 1)))
        return error_input(error, "source.frames: each call is one %s; remove this key",
                           bursts ? "burst" : "frame of the closed loop");
    calls->frames = bursts                   ? drive->bursts.longest
                    : config->feedback.given ? 1
                    : given                  ? bench->frames
                            : (uint64_t)fmin(calls->layer ? LAYER_FRAMES : USUAL_FRAMES,
                                             ceil(USUAL_MOST_VALUES / values));
    const double all =
        ((double)calls->frames + (double)(drive->sync_frames + drive->rest)) * values;
    return all <= MAX_CALL_VALUES || error_input(error,
                                                 "%s: a call would hold %.3g numbers, and the most "
                                                 "is %d; play fewer frames at a time",
                                                 !bursts                ? "source.frames"
                                                 : drive->bursts.trials ? "task.trial"
                                                 : calls->samples       ? "drive.burst"
                                                                        : "source.burst",
                                                 all, MAX_CALL_VALUES);
}

bool calls_init(struct calls *calls, const struct config *config, struct task *task,
                struct error *error)
{
    const json_t *attributes = config->source.bench.attributes;
    *calls = (struct calls){config, config->drive.given, .layer = layer_is_wanted(config)};
    calls->attributes = attributes ? json_dumps(attributes, JSON_COMPACT) : strdup("{}");
    if (!check_keys(config, error) ||
        !(calls->samples ? init_samples : init_states)(calls, task, error))
        return false;
    if (calls->drive->bursts.trials && calls->drive->any_rest)
        calls->drive->rest = 0; /* the bench rests between calls */
    if (calls->samples && config->feedback.given)
        calls->drive->frames = task->length; /* the run is counted from the framer's lock */
    return choose_frames(calls, task, error);
}

void calls_release(struct calls *calls)
{
    drive_free(calls->drive);
    free(calls->attributes);
}

/* Joined calls must each bring their share of one trace. A burst's capture may be longer, but
 * without source.rate that more likely means another rate. */
static void size_trace(const struct calls *calls, uint64_t time, uint64_t duration,
                       struct call *call)
{
    const struct source_config *source = &calls->config->source;
    const struct drive *drive = calls->drive;
    const double frame = samples_a_frame(calls);
    const bool bursts = drive_has_bursts(drive), own_clock = !isnan(source->bench.rate);
    const double before = bursts ? 0 : fmod((double)time * frame, 1);
    const double lead = bursts ? fmax(source->start, 0) : 0;
    const double wanted = round(before + lead + (double)duration * frame) - round(before);
    const double slack = own_clock ? 1 + floor(CLOCK_TOLERANCE * wanted) : 0;
    call->rows = duration * drive_samples_per_frame(drive);
    call->rate = drive->rate;
    call->wanted_columns = source->bench.channels;
    call->wanted_rows = (size_t)fmin(wanted, MAX_CALL_VALUES + 1);
    call->fewest_rows = (size_t)fmax(wanted - slack - (double)drive->rest * frame, 1);
    call->most_rows = !bursts     ? (size_t)(wanted + slack)
                      : own_clock ? SIZE_MAX
                                  : (size_t)(wanted + 2 * frame);
}

struct call calls_describe(const struct calls *calls, uint64_t time, uint64_t *next)
{
    const struct drive *drive = calls->drive;
    struct call call = {.attributes = calls->attributes, .fresh = true, .outputs = calls->layer};
    if (calls->layer)
        call.weight_count = calls->samples ? drive->nodes : calls->config->source.bench.nodes;
    uint64_t duration;
    if (drive_has_bursts(drive)) {
        const struct play play = drive_play_at(drive, time);
        call.first = play.burst.first;
        call.frames =
            min_count(play.burst.frames, drive->frames - min_count(call.first, drive->frames));
        duration = drive->sync_frames + call.frames + drive->rest;
        *next = time + play.duration;
    } else {
        const uint64_t end = drive_duration(drive), pattern = time ? 0 : drive->sync_frames;
        call.fresh = time == 0;
        call.first = time + pattern - drive->sync_frames;
        call.frames = min_count(calls->frames, end - min_count(time + pattern, end));
        duration = pattern + call.frames;
        *next = time + duration;
    }
    if (calls->samples) {
        size_trace(calls, time, duration, &call);
        return call;
    }
    call.rows = call.wanted_rows = call.fewest_rows = call.most_rows = call.frames;
    call.columns = drive->inputs;
    call.wanted_columns = calls->config->source.bench.nodes;
    return call;
}

void calls_play(const struct calls *calls, const struct call *call, struct task *task,
                uint64_t time, bool resting, struct block *rows, float *drive)
{
    if (!calls->samples) {
        task_fill(task, call->first, call->frames, rows->inputs, rows->targets, rows->flags);
        for (size_t i = 0; i < call->rows * call->columns; i++) {
            const float input = resting || isnan(rows->inputs[i]) ? 0 : rows->inputs[i];
            drive[i] = fminf(fmaxf(input, calls->limits.low), calls->limits.high);
        }
        return;
    }
    const size_t frame = drive_samples_per_frame(calls->drive), duration = call->rows / frame;
    for (size_t done = 0; !resting && done < duration;)
        done += drive_play(calls->drive, task, time + done, duration - done, rows,
                           drive + done * frame);
    for (size_t i = 0; resting && i < call->rows; i++)
        drive[i] = calls->drive->offset;
}
