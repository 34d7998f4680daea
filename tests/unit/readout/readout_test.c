#include "tests/unit/readout/rig.h"

#define GOOD_NMSE 1e-4 /* the rig's noise leaves a quarter of this */

START_TEST(the_schedule_keeps_training_and_test_apart)
{
    struct rig *rig = rig_new(0);
    rig->schedule.train = 2500;
    rig_run(rig, 99);
    ck_assert_int_eq(rig->report->phase, PHASE_WASHOUT);
    rig_run(rig, 2600);
    const double weight = rig->weights->values[0];
    rig_run(rig, FRAMES);
    ck_assert_double_eq(rig->weights->values[0], weight);
    ck_assert_uint_eq(trained(rig).frames, 2500);
    ck_assert_uint_eq(tested(rig).frames, 3400);
    ck_assert_double_lt(tested(rig).nmse, GOOD_NMSE);
    ck_assert_float_eq(rig->outputs[100 * TARGETS], 0); /* from before the first update */

    static const double sizes[] = {1000, 1000, 500, 1000, 1000, 1000};
    ck_assert_uint_eq(rig->window_count, LENGTH_OF(sizes));
    for (size_t i = 0; i < LENGTH_OF(sizes); i++) {
        ck_assert_double_eq(rig->windows[i].frames, sizes[i]);
        ck_assert_double_eq(rig->windows[i].learning, i < 3);
    }
    ck_assert_double_eq(rig->windows[5].end_frame, 0x1p32 - 1000 + 5600);
    rig_free(rig);
}

START_TEST(commands_steer_the_schedule)
{
    struct rig *rig = rig_new(0);
    rig_run(rig, 600);
    readout_command(rig->readout, READOUT_FREEZE, 0);
    rig_run(rig, 1000);
    ck_assert(trained(rig).frames == 500 && tested(rig).frames == 400);
    readout_command(rig->readout, READOUT_TRAIN, 300);
    rig_run(rig, 1500);
    ck_assert(trained(rig).frames == 300 && tested(rig).frames == 200);
    ck_assert_double_lt(trained(rig).nmse, GOOD_NMSE);
    readout_command(rig->readout, READOUT_RESET, 0);
    rig_run(rig, 1600);
    ck_assert_double_eq(rig->weights->values[0], 0);
    rig_run(rig, FRAMES);
    ck_assert(trained(rig).frames == 3000 && tested(rig).frames == 1400);
    ck_assert_uint_eq(rig->report->skipped + rig->event_count, 0);
    rig_free(rig);
}

START_TEST(a_longer_training_by_reload_starts_the_test_afresh)
{
    struct rig *rig = rig_new(0);
    rig_run(rig, 3500);
    readout_tune(rig->readout, &rig->settings, &(struct schedule){100, 3900, 1000});
    rig_run(rig, FRAMES);
    ck_assert(trained(rig).frames == 3500 && tested(rig).frames == 2000);
    ck_assert_uint_eq(rig->report->skipped, 0);
    rig_free(rig);
}

START_TEST(a_test_without_training_is_announced)
{
    struct rig *rig = rig_new(0);
    memset(rig->frames->flags, FRAME_UNLOCKED, 3200);
    rig_run(rig, FRAMES);
    ck_assert_str_eq(rig->last_event.kind, "untrained");
    rig_free(rig);
}

START_TEST(history_and_squares_come_oldest_first)
{
    struct rig *rig = rig_new(0);
    rig->settings.history = 3;
    rig->settings.squares = true;
    rig->settings.targets = (struct reals){1, (const double[]){1}};
    for (size_t row = 2; row < FRAMES; row++)
        *target_at(rig, row, 1) = 7 + *state_at(rig, row - 2, 4) - powf(*state_at(rig, row, 0), 2);
    rig_run(rig, FRAMES);
    ck_assert_uint_eq(rig->weights->targets, 1);
    for (size_t i = 0; i <= 6 * NODES; i++)
        ck_assert_double_eq_tol(rig->weights->values[i],
                                (i == 4) - (i == 5 * NODES) + 7 * (i == 6 * NODES), 1e-3);
    rig_free(rig);
}

START_TEST(a_lag_pairs_a_state_with_an_earlier_or_later_target)
{
    const int lag = (const int[]){MIN_LAG, -1, 1, 300}[_i];
    struct rig *rig = rig_new(lag);
    give_lag(rig, lag);
    rig->schedule.washout = 300;
    rig_run(rig, FRAMES);
    ck_assert_uint_eq(trained(rig).frames, 3000);
    ck_assert_uint_eq(tested(rig).frames, 2700 + (lag < 0 ? lag : 0));
    ck_assert_double_lt(tested(rig).nmse, GOOD_NMSE);
    ck_assert_float_eq(rig->targets[5000 * TARGETS], *target_at(rig, 5000 - (lag > 0) * lag, 0));
    rig_free(rig);
}

START_TEST(a_lag_that_is_found_is_as_good_as_one_given)
{
    struct rig *found = rig_new(11), *given = rig_new(11);
    found->schedule.train = given->schedule.train = _i ? 3000 : 80;
    found->settings.lag_choice = LAG_AUTO;
    give_lag(given, 11);
    rig_run(found, FRAMES);
    rig_run(given, FRAMES);
    assert_same_weights(found, given);
    ck_assert_str_eq(found->last_event.kind, "lag");
    ck_assert_uint_eq(trained(found).frames, trained(given).frames);
    ck_assert_double_eq(tested(found).nmse, tested(given).nmse);
    rig_free(found);
    rig_free(given);
}

static void start_nothing(void *context, struct slow_job *job)
{
    (void)job;
    *(int *)context = 0;
}

/* As on a live source: the job is done only at the tenth look. */
static bool ready_late(void *context, struct slow_job *job, uint64_t frame)
{
    (void)frame;
    if (++*(int *)context < 10)
        return false;
    job->run(job);
    return true;
}

/* The search ends in mid-training, with the training, and with a slip while it is under way. */
START_TEST(a_live_source_does_not_wait_for_the_lag)
{
    int looks = 0;
    struct rig *rig = rig_new(11);
    rig->worker = (struct slow_worker){start_nothing, ready_late, &looks};
    rig->settings.lag_choice = LAG_AUTO;
    rig->schedule.train = _i == 1 ? 500 : 3000;
    rig->frames->shape.may_slip = true;
    rig->frames->flags[2150] |= _i == 2 ? FRAME_SLIP : 0;
    rig_run(rig, FRAMES);
    ck_assert_int_eq(rig->report->lag, 11);
    ck_assert_double_lt(tested(rig).nmse, GOOD_NMSE);
    ck_assert_uint_gt(rig->report->skipped, 8 * POLL_SPACING);
    ck_assert_uint_eq(trained(rig).frames + tested(rig).frames + rig->report->skipped,
                      FRAMES - 100);
    rig_free(rig);
}

static void spoil(struct rig *rig, size_t row, uint8_t flag, float value)
{
    rig->frames->flags[row] |= flag;
    *state_at(rig, row, 0) = *target_at(rig, row, 0) = value;
}

START_TEST(nothing_reaches_across_an_unusable_frame_or_a_gap)
{
    struct rig *rig = rig_new(4);
    give_lag(rig, 4);
    rig->settings.history = _i ? 7 : 1;
    rig->lost = 50;
    spoil(rig, 500, FRAME_INVALID, NAN);
    spoil(rig, 1000, FRAME_CLIPPED, 1e3f);
    spoil(rig, 4000, FRAME_UNLOCKED, 1e3f);
    spoil(rig, 4500, FRAME_STALE, 1e3f);
    rig->frames->flags[2000] |= FRAME_GAP;
    rig->frames->flags[5000] = 0;
    *target_at(rig, 5000, 0) = NAN;
    rig_run(rig, FRAMES);
    const size_t reach = _i ? 6 : 4;
    ck_assert_uint_eq(trained(rig).frames, 3000 - 50 - 2 * (1 + reach) - reach);
    ck_assert_uint_eq(rig->report->skipped, 4 * (1 + reach) + reach + 1);
    ck_assert_double_lt(tested(rig).nmse, GOOD_NMSE);
    ck_assert(isnan(rig->outputs[1000 * TARGETS]) && isnan(rig->targets[5004 * TARGETS]));
    ck_assert(isfinite(rig->outputs[5004 * TARGETS]) && !rig->diverged);
    rig_free(rig);
}

/* The two rigs differ only in what their misaligned frames hold. */
START_TEST(misaligned_frames_leave_no_trace)
{
    const size_t slip = (const size_t[]){1023, 1024, 1025, 2200, 3200, 5000, 760}[_i];
    const bool seeks = _i == 3 || _i == 6;
    struct rig *rigs[] = {rig_new(3), rig_new(3)};
    for (size_t row = slip - SLIP_HORIZON; row < slip; row++)
        *state_at(rigs[1], row, 0) *= -1;
    for (size_t i = 0; i < 2; i++) {
        rigs[i]->settings.lag_choice = seeks ? LAG_AUTO : LAG_GIVEN;
        rigs[i]->settings.lag = seeks ? 0 : 3;
        rigs[i]->frames->shape.may_slip = true;
        rigs[i]->frames->flags[slip] |= FRAME_SLIP;
        rig_run(rigs[i], FRAMES);
    }
    assert_same_weights(rigs[0], rigs[1]);
    ck_assert_double_eq(trained(rigs[0]).nmse, trained(rigs[1]).nmse);
    ck_assert_double_eq(tested(rigs[0]).nmse, tested(rigs[1]).nmse);
    ck_assert_double_lt(tested(rigs[1]).nmse, GOOD_NMSE);
    const size_t reach = seeks ? rigs[1]->settings.max_lag : 3;
    ck_assert_uint_ge(rigs[1]->report->skipped, SLIP_HORIZON);
    ck_assert_uint_le(rigs[1]->report->skipped, 2 * SLIP_HORIZON + reach);
    rig_free(rigs[0]);
    rig_free(rigs[1]);
}

static void use_plain_lms(struct rig *rig, double step)
{
    rig->settings.rule = rule_defaults(RULE_LMS);
    rig->settings.rule.standardise = false;
    rig->settings.rule.step = step;
}

START_TEST(a_readout_that_blows_up_returns_to_its_last_good_weights)
{
    struct rig *rig = rig_new(0);
    use_plain_lms(rig, 0.05);
    rig->schedule.train = 4900;
    for (size_t row = 3000; row < 5000; row++)
        *state_at(rig, row, 4) *= 100;
    rig_run(rig, FRAMES);
    ck_assert(rig->diverged);
    ck_assert_str_eq(rig->last_event.kind, "diverged");
    ck_assert_uint_gt(rig->report->divergences, 100);
    ck_assert_uint_lt(rig->event_count, 12);
    ck_assert_uint_eq(rig->report->skipped, rig->report->divergences);
    ck_assert_double_lt(tested(rig).nmse, GOOD_NMSE);
    for (size_t i = 0; i < FRAMES * TARGETS; i++)
        ck_assert(!(fabsf(rig->outputs[i]) > 1e8f));
    rig_free(rig);
}

START_TEST(a_wild_state_in_the_test_leaves_the_weights_alone)
{
    struct rig *rig = rig_new(0);
    rig->schedule.train = 500;
    *state_at(rig, 700, 0) = 3e38f;
    rig_run(rig, FRAMES);
    ck_assert_uint_eq(rig->report->divergences, 1);
    ck_assert_double_lt(tested(rig).nmse, GOOD_NMSE);
    rig_free(rig);
}

/* Symbols on a node whose gain halves over the run. */
static struct rig *drifting_rig(void)
{
    struct rig *rig = rig_new(0);
    rig->frames->shape.symbols = CHANNEL_ALPHABET;
    rig->settings.rule.forgetting = 0.99;
    rig->settings.pilots = (struct pilots){1000, 10, true};
    rig->schedule.train = 900;
    for (size_t row = 0; row < FRAMES; row++)
        for (size_t k = 0; k < TARGETS; k++) {
            *target_at(rig, row, k) = fminf(3, fmaxf(-3, 2 * floorf(*state_at(rig, row, k)) + 1));
            *state_at(rig, row, k) = *target_at(rig, row, k) * (1 - 0.5f * (float)row / FRAMES);
        }
    return rig;
}

START_TEST(between_pilots_it_learns_from_decisions_and_never_from_targets)
{
    struct rig *honest = drifting_rig(), *misled = drifting_rig(), *frozen = drifting_rig();
    for (size_t row = 1000; row < FRAMES; row++)
        if (row % 1000 >= 10)
            *target_at(misled, row, 0) *= -1;
    rig_run(honest, FRAMES);
    rig_run(misled, FRAMES);
    rig_run(frozen, 1000);
    readout_command(frozen->readout, READOUT_FREEZE, 0);
    rig_run(frozen, FRAMES);
    ck_assert(trained(honest).frames == 950 && tested(honest).frames == 4950);
    ck_assert_uint_eq(tested(honest).errors, 0);
    assert_same_weights(honest, misled);
    ck_assert_uint_gt(tested(frozen).errors, 100);
    rig_free(honest);
    rig_free(misled);
    rig_free(frozen);
}

/* Every feature and every fault at once, as the seed picks them. */
static struct rig *troubled_run(uint64_t seed, size_t block_size)
{
    uint32_t draws[64];
    random_words(random_stream(seed, "trouble"), 0, LENGTH_OF(draws), draws);
    struct rig *rig = drifting_rig();
    rig->settings.rule = rule_defaults((enum rule_kind)(seed % 4));
    if (seed % 8 == 0)
        use_plain_lms(rig, 0.3);
    rig->settings.pilots.every = draws[0] % 2 * 70;
    rig->settings.history = 1 + draws[1] % 3;
    rig->settings.squares = draws[2] % 2;
    rig->settings.lag_choice = draws[3] % 3;
    rig->settings.lag = rig->settings.lag_choice == LAG_GIVEN ? (int)(draws[4] % 7) - 3 : 0;
    rig->settings.retrain_above = 0.03;
    rig->schedule = (struct schedule){draws[5] % 50, draws[6] % 5000, 1 + draws[7] % 700};
    rig->lost = draws[8] % 300;
    rig->frames->shape.may_slip = true;
    rig->frames->shape.period = draws[30] % 2 ? draws[31] % 2000 : 0;
    for (size_t i = 10; i < 30; i++)
        rig->frames->flags[draws[i] % FRAMES] ^= 1 << i % 8;
    *state_at(rig, draws[9] % FRAMES, 0) = 1e12f;
    rig->block_size = block_size;
    rig_run(rig, FRAMES);
    return rig;
}

START_TEST(block_size_changes_no_bit)
{
    struct rig *a = troubled_run(_i, MAX_BLOCK_FRAMES), *b = troubled_run(_i, _i % 3 ? 37 : 1);
    assert_same_weights(a, b);
    assert_same_bits(a->outputs, b->outputs, sizeof a->outputs);
    assert_same_bits(a->targets, b->targets, sizeof a->targets);
    assert_same_bits(a->windows, b->windows, sizeof a->windows);
    assert_same_bits(a->report->moments, b->report->moments, 2 * TARGETS * sizeof(struct moments));
    ck_assert_uint_eq(a->report->distinct, b->report->distinct);
    assert_same_bits(&a->weights->record, &b->weights->record, sizeof a->weights->record);
    ck_assert_uint_eq(a->report->skipped, b->report->skipped);
    ck_assert_uint_eq(a->report->divergences, b->report->divergences);
    rig_free(a);
    rig_free(b);
}

START_TEST(loaded_weights_run_with_their_own_lag)
{
    const int lag = (const int[]){-2, 9}[_i % 2];
    struct rig *trainer = rig_new(lag), *user = rig_new(lag);
    struct error error;
    give_lag(trainer, lag);
    rig_run(trainer, FRAMES);
    user->settings.lag_choice = _i < 2 ? LAG_DEFAULT : LAG_AUTO;
    user->schedule.train = 0;
    rig_start(user);
    ck_assert(readout_accepts(user->readout, trainer->weights, &error));
    readout_set_weights(user->readout, trainer->weights);
    rig_run(user, FRAMES);
    ck_assert_int_eq(user->report->lag, lag);
    ck_assert_double_lt(tested(user).nmse, GOOD_NMSE);
    ck_assert_str_eq(user->last_event.kind, "recognised");
    ck_assert_uint_eq(tested(user).frames, tested(trainer).frames);

    user->weights->lag++;
    ck_assert(!readout_accepts(trainer->readout, user->weights, &error));
    user->weights->lag--;
    user->weights->layout = (struct feature_layout){FROM_STATES, 1, NODES};
    ck_assert(!readout_accepts(trainer->readout, user->weights, &error));
    rig_free(trainer);
    rig_free(user);
}

START_TEST(impossible_settings_are_refused_by_key)
{
    const struct {
        const char *key;
        struct readout_settings settings;
    } cases[] = {
        {"history:", {.history = MAX_HISTORY}},
        {"rule:", {rule_defaults(RULE_RLS), .history = 150}},
        {"from:", {.from = FROM_INPUTS}},
        {"targets:", {.targets = {1, (const double[]){40}}}},
        {"targets:", {.targets = {2, (const double[]){3, 3}}}},
        {"lag:", {rule_defaults(RULE_NLMS), .lag_choice = LAG_AUTO, .max_lag = 900}},
    };
    for (size_t i = 0; i < LENGTH_OF(cases); i++) {
        struct error error;
        ck_assert(!readout_new(&cases[i].settings, &(struct frame_shape){1100, 0, 40},
                               &(struct schedule){0, 1, 1}, 1, &(struct host){0}, &error));
        ck_assert_ptr_eq(strstr(error.text, cases[i].key), error.text);
    }
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, the_schedule_keeps_training_and_test_apart);
    tcase_add_test(tests, commands_steer_the_schedule);
    tcase_add_test(tests, a_longer_training_by_reload_starts_the_test_afresh);
    tcase_add_test(tests, a_test_without_training_is_announced);
    tcase_add_test(tests, history_and_squares_come_oldest_first);
    tcase_add_loop_test(tests, a_lag_pairs_a_state_with_an_earlier_or_later_target, 0, 4);
    tcase_add_loop_test(tests, a_lag_that_is_found_is_as_good_as_one_given, 0, 2);
    tcase_add_loop_test(tests, a_live_source_does_not_wait_for_the_lag, 0, 3);
    tcase_add_loop_test(tests, nothing_reaches_across_an_unusable_frame_or_a_gap, 0, 2);
    tcase_add_loop_test(tests, misaligned_frames_leave_no_trace, 0, 7);
    tcase_add_test(tests, a_readout_that_blows_up_returns_to_its_last_good_weights);
    tcase_add_test(tests, a_wild_state_in_the_test_leaves_the_weights_alone);
    tcase_add_test(tests, between_pilots_it_learns_from_decisions_and_never_from_targets);
    tcase_add_loop_test(tests, block_size_changes_no_bit, 0, 48);
    tcase_add_loop_test(tests, loaded_weights_run_with_their_own_lag, 0, 4);
    tcase_add_test(tests, impossible_settings_are_refused_by_key);
}
