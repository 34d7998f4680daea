/* The framer on traces from the simulated bench, which are cut, spoiled and fed in pieces. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/framing/framer.h"
#include "core/memory.h"
#include "core/random.h"
#include "core/reservoirs/optoelectronic.h"
#include "core/reservoirs/ring.h"
#include "tests/unit/test.h"

#define NODES 30
#define NODE ((size_t)8) /* samples, nominally */
#define FRAME (NODES * NODE)
#define FRAMES 3000
#define SPOILED 1500 /* the frame at which most tests do their harm */

static const struct task_settings channel = {TASK_CHANNEL, COUNT_UNSET,
                                             .channel = {.noise_amplitude = 0.1}};
static const struct task_settings mackey_glass = {
    TASK_MACKEY_GLASS, COUNT_UNSET,
    .signal = {.horizon = 1, .scale = 1, .time_step = 1, .tau = 17}};
static const struct task_settings sine = {TASK_SINE, COUNT_UNSET,
                                          .signal = {.horizon = 1, .scale = 1, .cycle = 20}};

/* A test's bench, its trace, and what the framer made of that. Each test is a process. */
static struct {
    struct task *task, *scout;
    struct drive *drive;
    struct optoelectronic_settings bench;
    struct framer_settings settings;
    float *trace, *marker;
    size_t count;

    struct framer *framer;
    struct block *block, *frames;
    uint64_t numbers[MAX_BLOCK_FRAMES], positions[MAX_BLOCK_FRAMES];
} lab;

static void set_up(const struct task_settings *task)
{
    struct error error;
    lab.task = task_new(task, 1, &error);
    lab.scout = task_new(task, 1, &error);
    const struct drive_settings drive = {
        NODES,       1e6, 1, MASK_UNIFORM, NAN, 1, .burst = COUNT_UNSET, .rest = COUNT_UNSET,
        .repeats = 1};
    lab.drive = drive_new(&drive, lab.task, COUNT_UNSET, 1, NULL);
    lab.bench = (struct optoelectronic_settings){
        .feedback_gain = 0.6,
        .input_gain = 0.1,
        .bias = 0.1,
        .delay = NAN,
        .low_pass = 0.125,
        .gain = -1,
        .offset = 2,
        .noise = 1e-4,
        .rate = NODE * 1e6,
        .clock_ppm = 80,
        .first_sample = 0.5e-6 / NODE,
    };
    lab.settings = (struct framer_settings){lab.bench.rate, .endless = true, .channels = 1,
                                            .parts = 1, .start = NAN};
    lab.trace = NEW_ARRAY(float, (MAX_BLOCK_FRAMES * FRAME));
    const struct frame_shape shape = {NODES, 1, 1};
    lab.block = block_new(&shape, 512, 512 * (FRAME + 16));
    lab.frames = block_new(&shape, MAX_BLOCK_FRAMES, 0);
}

/* Adds the response to these frames of the task to the trace. */
static void play(uint64_t first, size_t frames)
{
    const struct dac_format format = drive_dac_format(lab.drive);
    struct optoelectronic *bench = optoelectronic_new(&lab.bench, &format, 1);
    for (uint64_t frame = first; frame < first + frames; frame++) {
        float input, target, levels[NODES];
        uint8_t flags;
        task_fill(lab.task, frame, 1, &input, &target, &flags);
        drive_levels(lab.drive, &input, 1, levels);
        lab.count += optoelectronic_run(bench, levels, NODES, lab.trace + lab.count);
    }
    optoelectronic_free(bench);
}

static void cut_out(size_t at, size_t count)
{
    lab.count -= count;
    memmove(lab.trace + at, lab.trace + at + count, (lab.count - at) * sizeof *lab.trace);
}

static void darken(size_t at, size_t count)
{
    random_normal(random_stream(1, "dark"), 0, count, lab.trace + at);
    for (size_t i = at; i < at + count; i++)
        lab.trace[i] = 2 + 1e-4f * lab.trace[i];
}

static void start(void)
{
    framer_free(lab.framer);
    lab.framer = framer_new(&lab.settings, lab.drive, lab.task, lab.scout);
    lab.frames->count = 0;
}

static void collect(size_t limit)
{
    struct block *block = lab.block, *all = lab.frames;
    for (enum framer_result result = FRAMER_BLOCK_DONE; result == FRAMER_BLOCK_DONE;) {
        block->count = block->trace.count = 0;
        result = framer_cut(lab.framer, block, limit, &(struct event_sink){0});
        for (size_t row = 0; row < block->count; row++, all->count++) {
            memcpy(all->states + all->count * all->stride, block->states + row * block->stride,
                   block->stride * sizeof *block->states);
            all->inputs[all->count] = block->inputs[row];
            all->flags[all->count] = block->flags[row];
            lab.numbers[all->count] = block->first + row;
            lab.positions[all->count] = framer_position(lab.framer, block->first + row);
        }
    }
}

static struct samples piece(size_t from, size_t to)
{
    return (struct samples){SAMPLE_FLOAT32,
                            to - from,
                            lab.trace + from,
                            lab.marker ? lab.marker + from : NULL,
                            1,
                            0,
                            -10,
                            10};
}

static void feed(struct samples samples)
{
    framer_feed(lab.framer, &samples);
    collect(512);
}

static void finish(void)
{
    framer_finish(lab.framer);
    collect(512);
}

static void frame_all(void)
{
    start();
    feed(piece(0, lab.count));
    finish();
}

static size_t count_flagged(unsigned flags)
{
    size_t count = 0;
    for (size_t row = 0; row < lab.frames->count; row++)
        count += (lab.frames->flags[row] & flags) != 0;
    return count;
}

static uint64_t last_position(void)
{
    ck_assert_uint_gt(lab.frames->count, 0);
    ck_assert(!(lab.frames->flags[lab.frames->count - 1] & FRAME_UNUSABLE));
    return lab.positions[lab.frames->count - 1];
}

/* The trace's last frame may be a sample short. */
static void assert_ends_at(uint64_t end)
{
    ck_assert_uint_ge(last_position(), end - 2);
    ck_assert_uint_lt(last_position(), end);
}

START_TEST(an_ideal_bench_is_the_ring)
{
    isa_force(_i);
    set_up(&channel);
    lab.bench.low_pass = lab.bench.noise = lab.bench.offset = lab.bench.clock_ppm = 0;
    lab.bench.gain = 1;
    play(0, 500);
    frame_all();
    ck_assert_uint_eq(lab.frames->count, 500);
    ck_assert_uint_eq(count_flagged(FRAME_UNUSABLE), 0);

    struct reservoir *ring = ring_new(&(struct ring_settings){NODES, 0.6, 0.1, 0.1}, 1, 1);
    lab.block->count = 500;
    memcpy(lab.block->inputs, lab.frames->inputs, 500 * sizeof(float));
    ring->ops->run(ring, lab.block);
    float worst = 0;
    for (size_t i = 0; i < 500 * lab.block->stride; i++)
        worst = fmaxf(worst, fabsf(lab.block->states[i] - lab.frames->states[i]));
    ck_assert_float_lt(worst, 1e-6);
    reservoir_free(ring);
}
END_TEST

static void feed_in_pieces(size_t from, size_t to, uint64_t lost, uint32_t largest)
{
    while (from < to) {
        uint32_t dice[2];
        random_words(random_stream(largest, "pieces"), 2 * from, 2, dice);
        struct samples samples = piece(from, min_count(to, from + 1 + dice[0] % largest));
        samples.lost = lost;
        framer_feed(lab.framer, &samples);
        collect(1 + dice[1] % 512);
        from += samples.count;
        lost = 0;
    }
}

START_TEST(chunking_changes_no_bit)
{
    set_up(&channel);
    lab.settings.prompt = _i;
    play(0, FRAMES);
    darken(0, 200 * FRAME);
    cut_out(SPOILED * FRAME, 1234);
    darken(2000 * FRAME, 300 * FRAME);
    lab.trace[1400 * FRAME] = NAN;
    const uint32_t sizes[] = {1 << 30, 40, 5000};
    struct block *first = NULL;
    for (size_t i = 0; i < LENGTH_OF(sizes); i++) {
        start();
        feed_in_pieces(0, 2800 * FRAME, 0, sizes[i]);
        feed_in_pieces(2800 * FRAME + 999, lab.count, 999, sizes[i]);
        finish();
        assert_ends_at(FRAMES);
        if (!first) {
            first = lab.frames;
            lab.frames = block_new(&first->shape, first->capacity, 0);
            continue;
        }
        ck_assert_uint_eq(lab.frames->count, first->count);
        ck_assert_mem_eq(lab.frames->flags, first->flags, first->count);
        ck_assert_mem_eq(lab.frames->inputs, first->inputs, first->count * sizeof(float));
        ck_assert_mem_eq(lab.frames->states, first->states,
                         first->count * first->stride * sizeof(float));
    }
    block_free(first);
}
END_TEST

/* The last but one puts the first echo in the place of the drive. */
static const size_t losses[] = {1, 3, NODE, FRAME, 7 * FRAME, FRAME + NODE, 100001};

START_TEST(a_silent_loss_spoils_no_frame_and_is_mended)
{
    const size_t lost = losses[_i / 2];
    set_up(_i % 2 ? &mackey_glass : &channel);
    lab.settings.start = _i % 2 ? -0.5 : NAN;
    play(0, FRAMES);
    frame_all();
    struct block *whole = lab.frames;
    lab.frames = block_new(&whole->shape, whole->capacity, 0);
    cut_out(SPOILED * FRAME + FRAME / 2, lost);
    frame_all();

    /* A frame that differs from the whole trace's is flagged, or a slip soon after undoes it. */
    size_t slip = 0;
    while (slip < lab.frames->count && !(lab.frames->flags[slip] & FRAME_SLIP))
        slip++;
    for (size_t row = 0; row < lab.frames->count; row++) {
        const bool undone = slip < lab.frames->count && row <= slip && row + SLIP_HORIZON > slip;
        const float *states = whole->states + lab.positions[row] * whole->stride;
        for (size_t i = 0; i < NODES && !undone && !(lab.frames->flags[row] & FRAME_UNUSABLE); i++)
            ck_assert_float_eq_tol(lab.frames->states[row * whole->stride + i], states[i], 0.01);
    }
    block_free(whole);
    ck_assert_uint_le(count_flagged(FRAME_SLIP), lost < NODE || _i % 2);
    if (_i % 2 && lost > 32 * FRAME) { /* so far on, a smooth input has too many look-alikes */
        ck_assert(!framer_status(lab.framer).locked);
        return;
    }
    ck_assert_uint_lt(count_flagged(FRAME_UNUSABLE), 50);
    ck_assert_uint_eq(framer_status(lab.framer).lost_samples, lost);
    ck_assert_uint_eq(lab.numbers[lab.frames->count - 1], last_position() - lab.positions[0]);
}
END_TEST

START_TEST(frames_without_light_are_flagged)
{
    set_up(&channel);
    play(0, FRAMES);
    darken(SPOILED * FRAME, 700 * FRAME);
    frame_all();
    ck_assert_uint_eq(lab.frames->count, last_position() + 1);
    for (size_t row = SPOILED + 10; row < SPOILED + 699; row++)
        ck_assert(lab.frames->flags[row] & FRAME_UNLOCKED);
    ck_assert_uint_lt(count_flagged(FRAME_UNLOCKED), 720);
    ck_assert_uint_eq(framer_status(lab.framer).lost_samples, 0);
}
END_TEST

START_TEST(a_known_loss_keeps_the_lock)
{
    set_up(&channel);
    play(0, FRAMES);
    start();
    feed(piece(0, SPOILED * FRAME));
    feed_in_pieces(SPOILED * FRAME + 10 * FRAME + 5, lab.count, 10 * FRAME + 5, 1 << 30);
    finish();
    ck_assert_uint_eq(count_flagged(FRAME_UNUSABLE | FRAME_SLIP), 0);
    ck_assert_uint_eq(lab.frames->count, last_position() + 1 - 11);
    assert_ends_at(FRAMES);
}
END_TEST

/* The drive paused, ran on unseen, and ran on for longer than 32 bits can count. */
static const struct {
    uint64_t resumed_at, lost;
} breaks[] = {{SPOILED - 300, COUNT_UNSET},
              {50000, COUNT_UNSET},
              {5000000000, (uint64_t)((5000000000 - SPOILED) * FRAME * (1 + 80e-6))}};

START_TEST(the_drive_is_found_again_after_a_break)
{
    set_up(&channel);
    play(0, SPOILED);
    const size_t before = lab.count;
    play(breaks[_i].resumed_at, 1000);
    start();
    feed(piece(0, before));
    feed_in_pieces(before, lab.count, breaks[_i].lost, 1 << 30);
    finish();
    assert_ends_at(breaks[_i].resumed_at + 1000);
    ck_assert_uint_eq(count_flagged(FRAME_SLIP), 0);
    ck_assert_uint_gt(lab.frames->count - count_flagged(FRAME_UNUSABLE), SPOILED + 980);
    for (size_t row = 1; row < lab.frames->count; row++)
        ck_assert(lab.numbers[row] > lab.numbers[row - 1]);
}
END_TEST

START_TEST(bad_samples_spoil_only_their_frames)
{
    set_up(&channel);
    play(0, FRAMES);
    lab.trace[100 * FRAME + FRAME / 2] = NAN;
    lab.trace[SPOILED * FRAME + FRAME / 2] = 9.9e37f;
    lab.trace[2000 * FRAME + FRAME / 2] = 10;
    start();
    feed(piece(0, 2500 * FRAME));
    struct samples stale = piece(2500 * FRAME, 2510 * FRAME);
    stale.stale = true;
    feed(stale);
    feed(piece(2510 * FRAME, lab.count));
    finish();
    ck_assert(lab.frames->flags[100] & lab.frames->flags[SPOILED] & FRAME_INVALID);
    ck_assert(lab.frames->flags[2000] & FRAME_CLIPPED);
    ck_assert_uint_eq(count_flagged(FRAME_STALE), 11);
    ck_assert_uint_eq(count_flagged(FRAME_UNUSABLE | FRAME_SLIP), 14);
    ck_assert_double_gt(framer_status(lab.framer).clipping, 0);
}
END_TEST

START_TEST(a_capture_may_start_long_after_the_drive)
{
    set_up(&channel);
    lab.settings.live = _i;
    play(600000, FRAMES);
    frame_all();
    ck_assert_uint_eq(lab.numbers[0], 0);
    ck_assert_uint_lt(lab.positions[0], 600000 + (lab.settings.live ? 1000 : 10));
    assert_ends_at(600000 + FRAMES);
    ck_assert(isnan(framer_status(lab.framer).latency));
}
END_TEST

START_TEST(a_marker_places_a_periodic_input)
{
    set_up(&sine);
    play(13, 1500);
    lab.settings.marker = true;
    lab.marker = NEW_ARRAY(float, lab.count);
    random_uniform(random_stream(1, "marker"), 0, lab.count, lab.marker);
    for (size_t i = 0; i < FRAME; i++)
        lab.marker[47 * FRAME + i] = 300; /* where the input is as at its start */
    frame_all();
    assert_ends_at(1500 - 47);
    ck_assert(framer_status(lab.framer).inverted);
    ck_assert_double_lt(framer_status(lab.framer).latency, 1e-6);
}
END_TEST

START_TEST(a_closed_loop_is_never_kept_waiting)
{
    set_up(&channel);
    lab.settings.prompt = true;
    play(0, FRAMES);
    darken(SPOILED * FRAME, 300 * FRAME);
    start();
    for (size_t frame = 0; frame < FRAMES - 1; frame++) {
        feed(piece(frame * FRAME, (frame + 1) * FRAME));
        if (frame > 1100)
            ck_assert_uint_ge(lab.positions[lab.frames->count - 1], frame - 2);
    }
    ck_assert(framer_status(lab.framer).locked);
}
END_TEST

START_TEST(the_trace_shows_the_samples_that_were_cut)
{
    set_up(&channel);
    play(0, FRAMES);
    start();
    framer_feed(lab.framer, (struct samples[]){piece(0, lab.count)});
    struct trace *trace = &lab.block->trace;
    trace->wanted = true;
    for (uint64_t next = 0, i = 0; i < 5; i++, next += trace->count) {
        lab.block->count = trace->count = 0;
        framer_cut(lab.framer, lab.block, 512, &(struct event_sink){0});
        ck_assert_uint_eq(trace->first, next);
        ck_assert_mem_eq(trace->samples, lab.trace + next, trace->count * sizeof(float));
        ck_assert_double_eq_tol((double)next + trace->frame_start,
                                (double)lab.block->first * FRAME * (1 + 80e-6), 0.5 * NODE);
    }
}
END_TEST

START_TEST(the_trace_is_shown_before_there_is_a_lock)
{
    set_up(&channel);
    lab.count = 1200 * FRAME;
    darken(0, lab.count);
    play(0, 1200);
    start();
    framer_feed(lab.framer, (struct samples[]){piece(0, lab.count)});
    struct trace *trace = &lab.block->trace;
    *trace = (struct trace){.wanted = true, .samples = trace->samples, .capacity = 10 * FRAME};
    for (uint64_t next = 0; next < 500 * FRAME; next += trace->count) {
        trace->count = 0;
        framer_cut(lab.framer, lab.block, 10, &(struct event_sink){0});
        ck_assert_uint_eq(lab.block->count, 0);
        ck_assert_uint_gt(trace->count, 0);
        ck_assert_uint_eq(trace->first, next);
        ck_assert_mem_eq(trace->samples, lab.trace + next, trace->count * sizeof(float));
    }
}
END_TEST

void add_tests(TCase *tests)
{
    add_test_for_each_isa(tests, an_ideal_bench_is_the_ring);
    tcase_add_loop_test(tests, chunking_changes_no_bit, 0, 2);
    tcase_add_loop_test(tests, a_silent_loss_spoils_no_frame_and_is_mended, 0,
                        2 * LENGTH_OF(losses));
    tcase_add_test(tests, frames_without_light_are_flagged);
    tcase_add_test(tests, a_known_loss_keeps_the_lock);
    tcase_add_loop_test(tests, the_drive_is_found_again_after_a_break, 0, LENGTH_OF(breaks));
    tcase_add_test(tests, bad_samples_spoil_only_their_frames);
    tcase_add_loop_test(tests, a_capture_may_start_long_after_the_drive, 0, 2);
    tcase_add_test(tests, a_marker_places_a_periodic_input);
    tcase_add_test(tests, a_closed_loop_is_never_kept_waiting);
    tcase_add_test(tests, the_trace_shows_the_samples_that_were_cut);
    tcase_add_test(tests, the_trace_is_shown_before_there_is_a_lock);
}
