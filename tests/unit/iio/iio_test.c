/* What the rig cannot show: imperfect clocks, long runs and every kind of address. */
#include <glib.h>
#include <math.h>

#include "core/random.h"
#include "drivers/iio/instrument.h"
#include "drivers/iio/loss.h"
#include "tests/unit/test.h"

#define RATE 1000.0
#define BLOCK 50

static const struct column stamp = {.format = {8, 64, 0, true}};
static const struct column short_counter = {.format = {8, 8, 0}};

struct loss_tally {
    uint64_t lost, doubtful;
    bool uncertain;
};

static struct loss new_loss(enum loss_evidence evidence, const struct column *column)
{
    return (struct loss){evidence, column, RATE, BLOCK, 4 * BLOCK};
}

static void judge(struct loss *loss, int64_t *stamps, double now, struct loss_tally *verdict)
{
    loss_arrived(loss, BLOCK, loss->latest.time ?: now, now);
    for (size_t done = 0; done < BLOCK;) {
        const struct scan_run stretch =
            loss_judge(loss, (struct scans){(uint8_t *)(stamps + done), 8, BLOCK - done});
        verdict->lost += stretch.lost;
        verdict->doubtful += stretch.doubtful;
        verdict->uncertain |= stretch.uncertain;
        done += stretch.count;
    }
}

/* A converter that runs `speed` times its nominal rate, and skips `hole` scans once. */
static struct loss_tally capture(struct loss loss, double speed, double jitter, uint64_t hole)
{
    struct loss_tally verdict = {0};
    for (uint64_t first = 0; first < 400 * BLOCK; first += BLOCK) {
        int64_t stamps[BLOCK];
        float noise[BLOCK];
        double time = 0;
        random_uniform(random_stream(1, "jitter"), first, BLOCK, noise);
        for (size_t i = 0; i < BLOCK; i++) {
            const uint64_t scan = first + i + (first + i >= 200 * BLOCK + 17 ? hole : 0);
            time = 1e6 + ((double)scan + jitter * noise[i]) / (RATE * speed);
            stamps[i] = loss.evidence == LOSS_BY_COUNTER ? (int64_t)scan : llrint(1e9 * time);
        }
        judge(&loss, stamps, time, &verdict);
    }
    return verdict;
}

START_TEST(timestamps_count_exactly_despite_drift_and_jitter)
{
    const uint64_t holes[] = {0, 1, 2, 1745};
    const struct loss_tally verdict =
        capture(new_loss(LOSS_BY_TIMESTAMP, &stamp), 1.02, 0.1, holes[_i]);
    ck_assert_uint_eq(verdict.lost, holes[_i]);
    ck_assert(!verdict.uncertain);
}
END_TEST

START_TEST(a_late_interrupt_is_no_loss)
{
    struct loss loss = new_loss(LOSS_BY_TIMESTAMP, &stamp);
    struct loss_tally verdict = {0};
    int64_t stamps[BLOCK];
    for (int i = 0; i < BLOCK; i++)
        stamps[i] = 1000000 * (i >= 20 && i < 23 ? 23 : i);
    judge(&loss, stamps, 1, &verdict);
    ck_assert_uint_eq(verdict.lost, 0);
    ck_assert(!verdict.uncertain);
}
END_TEST

START_TEST(wild_timestamps_never_claim_an_exact_loss)
{
    const struct loss_tally verdict = capture(new_loss(LOSS_BY_TIMESTAMP, &stamp), 1, 3, 100);
    ck_assert(verdict.uncertain);
    ck_assert_double_eq_tol(verdict.lost, 100, 25);
}
END_TEST

START_TEST(a_counter_that_may_have_gone_round_says_so)
{
    struct loss_tally verdict = capture(new_loss(LOSS_BY_COUNTER, &short_counter), 1, 0, 100);
    ck_assert(verdict.lost == 100 && !verdict.uncertain);
    verdict = capture(new_loss(LOSS_BY_COUNTER, &short_counter), 1, 0, 1000);
    ck_assert(verdict.uncertain);
    ck_assert_double_eq_tol(verdict.lost, 1000, 15);
}
END_TEST

START_TEST(the_clock_tells_a_loss_from_drift)
{
    const double speeds[] = {0.98, 1, 1.02};
    struct loss_tally verdict = capture(new_loss(LOSS_BY_CLOCK, NULL), speeds[_i], 0.4, 0);
    ck_assert(verdict.lost == 0 && verdict.doubtful == 0 && !verdict.uncertain);
    verdict = capture(new_loss(LOSS_BY_CLOCK, NULL), speeds[_i], 0.4, 1000);
    ck_assert(verdict.uncertain && verdict.doubtful > 0);
    ck_assert_double_eq_tol(verdict.lost, 1000, 50);
}
END_TEST

START_TEST(a_multiplexer_is_timed_and_its_holes_are_still_found)
{
    const double speeds[] = {0.9, 0.5, 1.0 / 32};
    const double speed = speeds[_i / 2];
    const bool stamped = _i % 2;
    const struct loss loss = new_loss(stamped ? LOSS_BY_TIMESTAMP : LOSS_BY_CLOCK, &stamp);
    struct loss_tally verdict = capture(loss, speed, 0.1, 0);
    ck_assert(verdict.lost == 0 && verdict.doubtful == 0 && !verdict.uncertain);
    verdict = capture(loss, speed, 0.1, 1000);
    ck_assert_double_eq_tol(verdict.lost, 1000, stamped ? 0.5 : 50);
}
END_TEST

/* We hold one block while the other fills, so 10 scans go if we come back 1.2 blocks later. */
START_TEST(dma_that_ran_out_of_blocks_is_seen_however_little_was_lost)
{
    struct loss loss = {LOSS_BY_CLOCK, NULL, RATE, BLOCK, 2 * BLOCK, true};
    const double length = BLOCK / RATE, stall = _i ? 1.2 * length : 0.5 * length;
    bool uncertain = false;
    for (int i = 1; i < 20; i++) {
        const double due = i * length + (i > 10 ? fmax(stall - length, 0) : 0);
        const double asked = loss.latest.time + (i == 10 ? stall : 0);
        loss_arrived(&loss, BLOCK, asked, fmax(due, asked));
        uncertain |= loss_judge(&loss, (struct scans){NULL, 8, BLOCK}).uncertain;
    }
    ck_assert(uncertain == (_i == 1));
}
END_TEST

START_TEST(the_dac_clamps_and_never_wraps)
{
    const struct column column = {.format = {2, 12, 4, true, _i & 1},
                                  .scale = _i & 2 ? -1e-3 : 1e-3};
    const float volts[] = {2.048f, -2.049f, 1e30f, -INFINITY, 0.0126f};
    const struct volt_range wide = {-5, 5}, narrow = {-0.0105f, 0.0105f};
    uint8_t bytes[2 * LENGTH_OF(volts)];
    const struct scans scans = {bytes, 2, LENGTH_OF(volts)};
    float played[LENGTH_OF(volts)];

    column_encode(&column, volts, 1, wide, scans);
    column_decode(&column, scans, played, 1);
    for (size_t i = 0; i < scans.count; i++)
        ck_assert_float_eq_tol(played[i], fminf(fmaxf(volts[i], -2.0475f), 2.0475f), 6e-4);
    column_encode(&column, volts, 1, narrow, scans);
    column_decode(&column, scans, played, 1);
    for (size_t i = 0; i < scans.count; i++)
        ck_assert_float_eq_tol(played[i], copysignf(0.010f, volts[i]), 1e-6);
}
END_TEST

START_TEST(a_row_decodes_as_its_columns_do)
{
    enum {
        CHANNELS = 19,
        SCANS = 3,
        STEP = 40
    };
    struct column columns[CHANNELS];
    uint32_t bytes[SCANS * STEP / 4];
    float by_row[SCANS * CHANNELS], by_column[SCANS * CHANNELS];
    const struct scans scans = {(uint8_t *)bytes, STEP, SCANS};
    random_words(random_stream(1, "codes"), 0, LENGTH_OF(bytes), bytes);
    for (size_t i = 0; i < CHANNELS; i++) {
        columns[i] =
            (struct column){.format = {2, 12, 3, _i}, .at = 2 + 2 * i, .scale = 0.3, .offset = -6};
        column_decode(&columns[i], scans, by_column + i, CHANNELS);
    }
    ck_assert(columns_form_row(columns, CHANNELS));
    row_decode(columns, CHANNELS, scans, by_row, CHANNELS);
    ck_assert_mem_eq(by_row, by_column, sizeof by_row);
    columns[7].scale = 0.6;
    ck_assert(!columns_form_row(columns, CHANNELS));
}
END_TEST

START_TEST(addresses_keep_their_port)
{
    const char *const cases[][2] = {
        {"ip:127.0.0.1", "ip:127.0.0.1"},
        {"ip:127.1:30432", "ip:127.0.0.1:30432"},
        {"ip:::1", "ip:::1"},
        {"ip:[::1]:30432", "ip:[::1]:30432"},
        {"usb:1.2.5", "usb:1.2.5"},
    };
    for (size_t i = 0; i < LENGTH_OF(cases); i++) {
        struct error error = {0};
        g_autofree char *resolved = uri_resolve(cases[i][0], &error);
        ck_assert_pstr_eq(resolved, cases[i][1]);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, timestamps_count_exactly_despite_drift_and_jitter, 0, 4);
    tcase_add_test(tests, a_late_interrupt_is_no_loss);
    tcase_add_test(tests, wild_timestamps_never_claim_an_exact_loss);
    tcase_add_test(tests, a_counter_that_may_have_gone_round_says_so);
    tcase_add_loop_test(tests, the_clock_tells_a_loss_from_drift, 0, 3);
    tcase_add_loop_test(tests, a_multiplexer_is_timed_and_its_holes_are_still_found, 0, 6);
    tcase_add_loop_test(tests, dma_that_ran_out_of_blocks_is_seen_however_little_was_lost, 0, 2);
    tcase_add_loop_test(tests, the_dac_clamps_and_never_wraps, 0, 4);
    tcase_add_loop_test(tests, a_row_decodes_as_its_columns_do, 0, 2);
    tcase_add_test(tests, addresses_keep_their_port);
}
