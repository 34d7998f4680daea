/* A bench that another program works: it plays what each call holds, and returns the response.
 * A call that fails is made again, so no frame is lost and none meets another's target. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/memory.h"
#include "drivers/bench/calls.h"
#include "drivers/drivers.h"

#define FRAMER_HOLDS 2048 /* frames, at most, while it looks for its first lock */
#define PIECE 16384       /* samples of each photodiode that go to the framer at a time */

struct turn {
    struct call call;
    uint64_t next_time;
    struct block *rows;
    bool stale; /* it was made before the latest reload, or it played a rest */
};

/* What outlasts a reload. The program works on one call while the answer before it is handed on. */
struct exchange {
    struct bench_link *link;
    uint64_t time; /* of the call that is, or will be, asked */
    bool broken;   /* that does not carry on from the last answer */
    struct turn asked, answered;
    struct answer answer;
    size_t row;       /* of that, the next to hand on */
    bool unfinished;  /* the framer has yet to hear that its segment is over */
    uint64_t repeats; /* in the mean so far */
    float *scratch;   /* that mean, or the photodiodes apart */
    float *measured;  /* a layer's outputs, for the frames that the framer may still hold: a ring */
    size_t measured_frames;

    uint64_t responded; /* the frame after the last that the readout has answered */
    bool running_free, parked;
};

struct bench {
    struct source source;
    struct calls calls;
    struct exchange now;
};

static struct bench *bench_of(struct source *source)
{
    return CONTAINER_OF(source, struct bench, source);
}

/* False if there is nothing left to play. */
static bool ask(struct bench *bench)
{
    struct exchange *now = &bench->now;
    uint64_t next_time;
    struct call call = calls_describe(&bench->calls, now->time, &next_time);
    if (call.frames == 0 || !link_is_ready(now->link))
        return call.frames > 0;
    static const float parked[MAX_NODES];
    call.fresh |= now->broken;
    call.weights = bench->source.weights ?: parked;
    float *drive = link_draft(now->link, call.rows * max_count(call.columns, 1));
    calls_play(&bench->calls, &call, bench->source.task, now->time, now->parked, now->asked.rows,
               drive);
    link_call(now->link, &call);
    now->asked = (struct turn){call, next_time, now->asked.rows, now->parked};
    return true;
}

/* True once the mean of a burst's repeats is complete. */
static bool average(struct bench *bench)
{
    struct exchange *now = &bench->now;
    const float share = 1 / (float)++now->repeats;
    const size_t count = now->answer.rows * bench->source.shape.nodes;
    if (now->repeats == 1)
        memcpy(now->scratch, now->answer.values, count * sizeof(float));
    for (size_t i = 0; i < count; i++)
        now->scratch[i] += (now->answer.values[i] - now->scratch[i]) * share;
    now->answer.values = now->scratch;
    now->repeats %= bench->calls.drive->repeats;
    return now->repeats == 0;
}

static void keep_measured(struct exchange *now)
{
    const struct call *call = &now->answered.call;
    for (size_t i = 0; i < call->frames; i++)
        now->measured[(call->first + i) % now->measured_frames] = now->answer.outputs[i];
}

static void read_measured(struct source *source, uint64_t first, struct block *block)
{
    const struct exchange *now = &bench_of(source)->now;
    const uint64_t end = now->answered.call.first + now->answered.call.frames;
    for (size_t row = 0; row < block->count; row++) {
        const uint64_t frame = first + row;
        const bool kept = frame < end && end - frame <= now->measured_frames;
        block->measured[row] = kept ? now->measured[frame % now->measured_frames] : NAN;
        block->flags[row] |= kept ? 0 : FRAME_INVALID;
    }
}

static enum source_result fetch(struct bench *bench)
{
    struct exchange *now = &bench->now;
    if (!ask(bench))
        return SOURCE_END;
    struct answer answer;
    const enum link_news news =
        link_listen(now->link, &bench->source, &bench->calls.config->source.bench, &answer);
    now->broken |= news == LINK_FAILED;
    if (news != LINK_ANSWERED)
        return SOURCE_MORE;
    const struct turn before = now->answered;
    now->answered = now->asked;
    now->answered.stale |= before.stale && now->repeats > 0;
    now->asked.rows = before.rows;
    now->time = now->answered.next_time;
    now->broken = false;
    now->answer = answer;
    if (now->measured)
        keep_measured(now);
    if (!bench->source.closed_loop && !bench->calls.layer) /* those depend on this answer */
        ask(bench);
    const bool averaged = !bench->calls.samples && bench->calls.drive->repeats > 1;
    now->row = !averaged || average(bench) ? 0 : answer.rows;
    return SOURCE_MORE;
}

static enum source_result read_states(struct source *source, struct block *block, size_t limit,
                                      struct error *error)
{
    (void)error;
    struct exchange *now = &bench_of(source)->now;
    if (now->row == now->answer.rows && fetch(bench_of(source)) == SOURCE_END)
        return SOURCE_END;
    const struct turn *turn = &now->answered;
    const size_t nodes = block->shape.nodes, inputs = block->shape.inputs;
    const size_t targets = block->shape.targets, first = now->row;
    const size_t count = block->count = min_count(limit, now->answer.rows - first);
    block->first = turn->call.first + first;
    memcpy(block->inputs, turn->rows->inputs + first * inputs, count * inputs * sizeof(float));
    memcpy(block->targets, turn->rows->targets + first * targets, count * targets * sizeof(float));
    for (size_t row = 0; row < count; row++, now->row++) {
        memcpy(block->states + row * block->stride, now->answer.values + now->row * nodes,
               nodes * sizeof(float));
        block->flags[row] = turn->rows->flags[now->row] | (turn->stale ? FRAME_STALE : 0) |
                            (turn->call.fresh && now->row == 0 ? FRAME_TRIAL : 0);
    }
    if (source->shape.layer)
        read_measured(source, block->first, block);
    return SOURCE_MORE;
}

/* Otherwise the teacher would drive a loop that passes for running free. */
static bool check_loop(const struct bench *bench, struct error *error)
{
    const struct exchange *now = &bench->now;
    const uint64_t delay = bench->calls.config->feedback.delay;
    return !bench->source.feedback || !now->running_free || now->time < now->responded + delay ||
           error_input(error,
                       "feedback.delay: the bench responds too late for %" PRIu64
                       " frames; raise it, and give the latency as source.start",
                       delay);
}

static void point_at_channels(struct bench *bench, struct samples *samples)
{
    const struct exchange *now = &bench->now;
    const size_t channels = bench->source.shape.nodes;
    const float *rows = now->answer.values + now->row * channels;
    samples->values = channels == 1 ? rows : now->scratch;
    for (size_t channel = 0; channels > 1 && channel < channels; channel++) {
        float *apart = now->scratch + channel * PIECE;
        for (size_t i = 0; i < samples->count; i++)
            apart[i] = rows[i * channels + channel];
        if (channel > 0)
            samples->others[channel - 1] = apart;
    }
}

static enum source_result read_samples(struct source *source, struct samples *samples,
                                       size_t wanted, struct error *error)
{
    (void)wanted;
    struct bench *bench = bench_of(source);
    struct exchange *now = &bench->now;
    if (now->row == now->answer.rows &&
        now->unfinished) { /* so that no frame waits for the next call */
        *samples = (struct samples){.segment = true, .position = now->answered.call.first};
        now->unfinished = false;
        return SOURCE_MORE;
    }
    if (now->row == now->answer.rows) {
        const enum source_result result = check_loop(bench, error) ? fetch(bench) : SOURCE_FAILED;
        if (now->row == now->answer.rows)
            return result;
    }
    const struct turn *turn = &now->answered;
    *samples = (struct samples){
        .type = SAMPLE_FLOAT32,
        .count = min_count(PIECE, now->answer.rows - now->row),
        .scale = 1,
        .clip_low = now->answer.clip_low,
        .clip_high = now->answer.clip_high,
        .stale = turn->stale,
        /* A closed loop cannot wait for a new lock. */
        .segment = turn->call.fresh && now->row == 0 && !source->closed_loop,
        .position = turn->call.first,
    };
    range_read(bench->calls.config->source.bench.clip, &samples->clip_low, &samples->clip_high);
    point_at_channels(bench, samples);
    now->row += samples->count;
    now->unfinished = drive_has_bursts(bench->calls.drive);
    return SOURCE_MORE;
}

static void bench_respond(struct source *source, const struct response *response)
{
    struct exchange *now = &bench_of(source)->now;
    now->responded = response->first + response->count;
    now->running_free = !response->learning;
    const bool parked = !response->learning && (now->parked || response->diverged);
    if (parked && !now->parked)
        event_raise(&source->events, EVENT_ERROR, "parked", response->first,
                    "the output diverged, so the drive rests until the readout trains again");
    if (!parked && now->parked)
        event_raise(&source->events, EVENT_INFO, "unparked", response->first,
                    "the drive plays again");
    now->parked = parked;
}

static bool bench_take_over(struct source *source, struct source *old, struct error *error)
{
    struct bench *bench = bench_of(source), *from = bench_of(old);
    const struct bursts *bursts = &bench->calls.drive->bursts, *before = &from->calls.drive->bursts;
    if (bursts->count != before->count ||
        memcmp(bursts->starts, before->starts, (bursts->count + 1) * sizeof *bursts->starts) != 0)
        return error_input(error, "task: trials or bursts of other lengths need a restart");
    if (bench->calls.layer != from->calls.layer)
        return error_input(error, "readouts: adding or removing the rule analogue needs a restart");
    bench->now = from->now;
    from->now = (struct exchange){0};
    bench->now.asked.stale |= source->outdates;
    bench->now.answered.stale |= source->outdates;
    return true;
}

static void bench_close(struct source *source)
{
    struct bench *bench = bench_of(source);
    link_close(bench->now.link, *source->failure.text ? source->failure.text : NULL);
    block_free(bench->now.asked.rows);
    block_free(bench->now.answered.rows);
    free(bench->now.scratch);
    free(bench->now.measured);
    calls_release(&bench->calls);
    free(bench);
}

static bool changes_the_response(const struct config *old, const struct config *new)
{
    static const char *const keys[] = {
        "seed", "task", "drive", "source.seed", "source.attributes", "source.limits"};
    bool changed = false;
    for (size_t i = 0; i < LENGTH_OF(keys); i++)
        changed |= config_differs(old, new, keys[i]);
    return changed;
}

static bool start(struct bench *bench, struct error *error)
{
    const struct calls *calls = &bench->calls;
    const size_t nodes = bench->source.shape.nodes;
    const struct frame_shape shape = task_shape(bench->source.task, 0);
    const size_t frames = calls->samples ? min_count(calls->frames, 256) : calls->frames;
    bench->now.asked.rows = block_new(&shape, frames, 0);
    bench->now.answered.rows = block_new(&shape, frames, 0);
    bench->now.scratch = NEW_ARRAY(float, nodes *(calls->samples              ? PIECE
                                                  : calls->drive->repeats > 1 ? frames
                                                                              : 0));
    bench->now.measured_frames = calls->frames + FRAMER_HOLDS;
    if (calls->layer)
        bench->now.measured = NEW_ARRAY(float, bench->now.measured_frames);
    bench->now.link = link_open(calls->config, error);
    return bench->now.link;
}

struct source *bench_source_open(const struct source_request *request, struct error *error)
{
    static const struct source_ops ops = {
        .read = read_states,
        .read_samples = read_samples,
        .respond = bench_respond,
        .take_over = bench_take_over,
        .close = bench_close,
        .read_measured = read_measured,
    };
    const struct config *config = request->config;
    struct task *task = task_open(config, error);
    if (!task)
        return NULL;
    struct bench *bench = NEW(struct bench);
    struct source *source = &bench->source;
    *source = (struct source){.ops = &ops, .task = task, .placed = true, .status.waiting = true};
    bool ok = calls_init(&bench->calls, config, task, error);
    if (ok && bench->calls.samples) {
        const double frame = bench->calls.sample_rate / drive_frame_rate(bench->calls.drive);
        source->shape.nodes = config->source.bench.channels;
        source->sample_rate = bench->calls.sample_rate;
        source->lookahead = 1 + (size_t)ceil(fmax(config->source.start, 0) / frame);
    } else if (ok) {
        source->shape = task_shape(task, config->source.bench.nodes);
    }
    source->shape.layer = bench->calls.layer;
    if (ok && request->predecessor)
        source->outdates = changes_the_response(
            bench_of(source_driver(request->predecessor))->calls.config, config);
    else if (ok && !request->check_only)
        ok = start(bench, error);
    if (ok)
        return source;
    source_close(source);
    return NULL;
}
