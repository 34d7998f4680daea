/* A bench that another program works: it plays what each call holds, and returns the response.
 * A call that fails is made again, so no frame is lost and none meets another's target. */
#include <glib.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/owner.h"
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
    double *mean;
    float *traces; /* the photodiodes apart */
    struct state_maker *maker;
    struct selection columns; /* of an answer, that make the states */
    struct blur *blurs;       /* for each of an answer's */
    uint64_t rows_judged;
    float *measured; /* a layer's outputs, for the frames that the framer may still hold: a ring */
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
    struct stored_rows *rows = &now->answer.rows;
    const double share = 1 / (double)++now->repeats;
    const size_t columns = rows->step / rows->size;
    for (size_t i = 0; i < rows->count * columns; i++) {
        const double before = now->repeats > 1 ? now->mean[i] : 0;
        now->mean[i] = before + (rows_cell(rows, 0, i) - before) * share;
    }
    *rows = (struct stored_rows){(char *)now->mean, rows->count, columns * sizeof(double), 'f',
                                 sizeof(double)};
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

static bool check_precision(struct exchange *now, struct error *error)
{
    const struct blur_check check = {now->answer.rows, now->rows_judged, now->blurs};
    if (now->maker->seeking)
        states_find_levels(now->maker, &check.rows, &now->columns, true);
    now->rows_judged += check.rows.count;
    size_t column;
    double value;
    if (check.rows.size == sizeof(float) ||
        !states_are_blurred(now->maker, &check, &now->columns, &column, &value))
        return true;
    char name[24];
    g_snprintf(name, sizeof name, "%zu", column);
    return blur_refuse("the bench's answer", name, value, now->maker->spared, error);
}

static enum source_result fetch(struct bench *bench, struct error *error)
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
    if (!check_precision(now, error))
        return SOURCE_FAILED;
    const bool averaged = !bench->calls.samples && bench->calls.drive->repeats > 1;
    now->row = !averaged || average(bench) ? 0 : answer.rows.count;
    return SOURCE_MORE;
}

static enum source_result read_states(struct source *source, struct block *block, size_t limit,
                                      struct error *error)
{
    struct exchange *now = &bench_of(source)->now;
    const enum source_result result =
        now->row == now->answer.rows.count ? fetch(bench_of(source), error) : SOURCE_MORE;
    if (result != SOURCE_MORE)
        return result;
    const struct turn *turn = &now->answered;
    const size_t inputs = block->shape.inputs;
    const size_t targets = block->shape.targets, first = now->row;
    const size_t count = block->count = min_count(limit, now->answer.rows.count - first);
    block->first = turn->call.first + first;
    memcpy(block->inputs, turn->rows->inputs + first * inputs, count * inputs * sizeof(float));
    memcpy(block->targets, turn->rows->targets + first * targets, count * targets * sizeof(float));
    for (size_t row = 0; row < count; row++, now->row++)
        block->flags[row] = turn->rows->flags[now->row] | (turn->stale ? FRAME_STALE : 0) |
                            (turn->call.fresh && now->row == 0 ? FRAME_TRIAL : 0);
    if (count) {
        const struct stored_rows rows = rows_part(&now->answer.rows, first, count);
        states_make(now->maker, &rows, &now->columns, (struct reals){0}, block);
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
    const struct stored_rows rows = rows_part(&now->answer.rows, now->row, samples->count);
    for (size_t i = 0; i < bench->source.shape.nodes; i++)
        *(i ? &samples->others[i - 1] : &samples->values) =
            states_make_trace(now->maker, &rows, i, now->traces + i * PIECE);
}

static enum source_result read_samples(struct source *source, struct samples *samples,
                                       size_t wanted, struct error *error)
{
    (void)wanted;
    struct bench *bench = bench_of(source);
    struct exchange *now = &bench->now;
    if (now->row == now->answer.rows.count &&
        now->unfinished) { /* so that no frame waits for the next call */
        *samples = (struct samples){.segment = true, .position = now->answered.call.first};
        now->unfinished = false;
        return SOURCE_MORE;
    }
    if (now->row == now->answer.rows.count) {
        const enum source_result result =
            check_loop(bench, error) ? fetch(bench, error) : SOURCE_FAILED;
        if (result != SOURCE_MORE || now->row == now->answer.rows.count)
            return result;
    }
    const struct turn *turn = &now->answered;
    source->trace_level = now->maker->levels[0];
    const struct rails rails =
        rails_of(bench->calls.config->source.bench.clip,
                 (struct rails){now->answer.clip_low, now->answer.clip_high}, source->trace_level);
    *samples = (struct samples){
        .type = SAMPLE_FLOAT32,
        .count = min_count(PIECE, now->answer.rows.count - now->row),
        .scale = 1,
        .clip_low = rails.low,
        .clip_high = rails.high,
        .stale = turn->stale,
        /* A closed loop cannot wait for a new lock. */
        .segment = turn->call.fresh && now->row == 0 && !source->closed_loop,
        .position = turn->call.first,
    };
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
    const struct exchange unused = bench->now;
    bench->now = from->now;
    from->now = unused;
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
    owner_free(bench->now.maker);
    g_free(bench->now.columns.indices);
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

static bool prepare_states(struct bench *bench, struct error *error)
{
    const struct calls *calls = &bench->calls;
    const struct bench_config *config = &calls->config->source.bench;
    const size_t count = calls->samples ? config->channels : config->nodes;
    struct selection *columns = &bench->now.columns;
    struct bins bins = {0};
    for (columns->indices = g_new(size_t, count); columns->count < count; columns->count++)
        columns->indices[columns->count] = columns->count;
    if ((calls->samples ||
         camera_choose(&config->making, (struct image){0}, columns, &bins, error)) &&
        (bench->now.maker = states_new(calls->config, &config->making, columns->count, bins,
                                       calls->samples, error)))
        return true;
    error_prefix(error, "source.");
    return false;
}

static bool start(struct bench *bench, struct error *error)
{
    const struct calls *calls = &bench->calls;
    const struct bench_config *config = &calls->config->source.bench;
    const size_t columns = calls->samples ? config->channels : config->nodes;
    struct state_maker *maker = bench->now.maker;
    const struct frame_shape shape = task_shape(bench->source.task, 0);
    const size_t frames = calls->samples ? min_count(calls->frames, 256) : calls->frames;
    bench->now.asked.rows = block_new(&shape, frames, 0);
    bench->now.answered.rows = block_new(&shape, frames, 0);
    bench->now.blurs = OWNED_ARRAY(maker, struct blur, columns);
    if (calls->samples)
        bench->now.traces = OWNED_ARRAY(maker, float, (columns * PIECE));
    else if (calls->drive->repeats > 1)
        bench->now.mean = OWNED_ARRAY(maker, double, (columns * frames));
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
    bool ok = calls_init(&bench->calls, config, task, error) && prepare_states(bench, error);
    if (ok && bench->calls.samples) {
        const double frame = bench->calls.sample_rate / drive_frame_rate(bench->calls.drive);
        source->shape.nodes = config->source.bench.channels;
        source->sample_rate = bench->calls.sample_rate;
        source->lookahead = 1 + (size_t)ceil(fmax(config->source.start, 0) / frame);
    } else if (ok) {
        source->shape = task_shape(task, bench->now.maker->nodes);
    }
    source->shape.layer = bench->calls.layer;
    source->shape.levelled = true;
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
