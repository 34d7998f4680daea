#include "drivers/iio/loss.h"

#include <math.h>
#include <string.h>

/* How far a converter's rate may be from its nominal one. Some run on an RC oscillator. */
#define RATE_TOLERANCE 0.03
/* An interrupt that was served late stamps one scan late, and within this many the rest catch up.
 */
#define CATCH_UP 16
/* So many long steps in a row are no accident, and a late stamp moves their mean by little. */
#define SLOW_STEPS 16
/* A period nearer than this to the nominal one makes no holes, and is measured at leisure. */
#define PERIOD_TOLERANCE 0.25

static void note_arrival(struct loss *loss, size_t count, double asked, double now)
{
    struct arrival *latest = &loss->latest;
    *latest = (struct arrival){now, latest->waited + now - asked, latest->scans + count};
    const size_t window = loss->block * max_count((loss->capacity / loss->block - 1) / 3, 1);
    if (loss->marks[0].scans == 0 || latest->scans >= loss->marks[0].scans + window) {
        memmove(loss->marks + 1, loss->marks, sizeof loss->marks - sizeof *loss->marks);
        loss->marks[0] = *latest;
    }
}

static void adopt_rate(struct loss *loss, double rate)
{
    loss->rate = rate;
    loss->lag = 0;
    loss->doubtful_until = 0;
    loss->on_time = loss->latest.time - (double)(loss->position + loss->block) / rate;
}

/* A multiplexer converts its channels in turn, so its scans fall behind the nominal rate just as if
 * we had stalled. But then we spend our time waiting for them, and even the fastest of the last
 * three windows accounts for the time since, where a stall is one long pause. With DMA the same
 * signs would mean a link that is too slow, and a real loss. */
static void test_rate(struct loss *loss)
{
    const struct arrival *marks = loss->marks, *first = &marks[3];
    const double seconds = loss->latest.time - first->time,
                 scans = (double)(loss->latest.scans - first->scans);
    if (loss->dma || loss->evidence != LOSS_BY_CLOCK || first->scans == 0 ||
        loss->latest.waited - first->waited < seconds / 2)
        return;
    double fastest = 0;
    for (int i = 0; i < 3; i++)
        fastest = fmax(fastest, (double)(marks[i].scans - marks[i + 1].scans) /
                                    (marks[i].time - marks[i + 1].time));
    if (scans / seconds < loss->rate &&
        fmin(fastest, loss->rate) * seconds - scans < (double)loss->capacity / 2)
        adopt_rate(loss, scans / seconds);
}

/* The scans that may wait before some are lost. A DMA block that we hold is not refilled until we
 * have asked for the next, and we allow a quarter of it for our asking to get there. */
static bool may_have_overflowed(const struct loss *loss, size_t count, double waited)
{
    const double room = (double)(loss->capacity - loss->block);
    return loss->lag > room ||
           (loss->dma && loss->lag + (double)count - waited * loss->rate > 0.75 * room);
}

void loss_arrived(struct loss *loss, size_t count, double asked, double now)
{
    if (loss->evidence == LOSS_IMPOSSIBLE)
        return;
    const double since = now - loss->latest.time;
    note_arrival(loss, count, asked, now);
    /* No more can have come than were made. */
    const double least_rate = (double)loss->latest.scans / (now - loss->started);
    if (least_rate > (1 + RATE_TOLERANCE) * loss->rate && loss->latest.scans > loss->capacity)
        loss->rate = least_rate;

    const double origin = now - (double)(loss->position + count) / loss->rate;
    const double block_time = (double)count / loss->rate;
    /* Having had to wait means that the queue is empty, so any lag is the two clocks' drift. */
    const bool waited = since > block_time / 2;
    if (loss->position == 0 || loss->rate == least_rate)
        loss->on_time = origin;
    loss->on_time = fmin(origin, loss->on_time + (waited ? RATE_TOLERANCE * block_time : 0));
    loss->lag = (origin - loss->on_time) * loss->rate;

    if (loss->doubtful_until == 0 && loss->position > 0 &&
        may_have_overflowed(loss, count, now - asked)) {
        loss->doubtful_until = loss->position + 2 * loss->capacity;
        loss->least_lag = INFINITY;
        loss->rate_tested = false;
    }
    if (loss->doubtful_until > 0 && !loss->rate_tested &&
        loss->position + count >= loss->capacity) {
        loss->rate_tested = true;
        test_rate(loss);
    }
}

/* Whatever lag remains once the queue has been read twice over was lost. The queue was empty at the
 * start, so the scans that first filled it have no hole. */
static struct scan_run judge_by_clock(struct loss *loss, size_t count)
{
    struct scan_run stretch = {.count = count};
    if (loss->doubtful_until == 0)
        return stretch;
    loss->least_lag = fmin(loss->least_lag, loss->lag);
    stretch.uncertain = loss->position >= loss->doubtful_until;
    stretch.doubtful = !stretch.uncertain && loss->position + count > loss->capacity;
    stretch.lost = stretch.uncertain ? (uint64_t)loss->least_lag : 0;
    return stretch;
}

static int64_t stamp_at(const struct loss *loss, struct scans scans, size_t index)
{
    return column_code(loss->column, scans.data + index * scans.step);
}

static struct scan_run judge_by_counter(struct loss *loss, struct scans scans)
{
    const uint64_t mask = UINT64_MAX >> (64 - loss->column->format.bits);
    const uint64_t first = (uint64_t)stamp_at(loss, scans, 0);
    struct scan_run stretch = {.count = 1};
    if (loss->position > 0)
        stretch.lost = (first - (uint64_t)loss->last_stamp - 1) & mask;
    /* A counter can have gone round or started again, which only the clock shows. */
    const double unexplained = loss->lag - (double)stretch.lost;
    if (stretch.lost > 0 && (unexplained > (double)mask - (double)loss->block ||
                             -unexplained > (double)loss->capacity + loss->rate)) {
        stretch.lost = (uint64_t)loss->lag;
        stretch.uncertain = true;
    }
    while (stretch.count < scans.count &&
           (((uint64_t)stamp_at(loss, scans, stretch.count) - first - stretch.count) & mask) == 0)
        stretch.count++;
    loss->last_stamp = stamp_at(loss, scans, stretch.count - 1);
    return stretch;
}

static double elapsed(int64_t from, int64_t to)
{
    return (double)(int64_t)((uint64_t)to - (uint64_t)from);
}

/* In nanoseconds: as measured, unless that is not believable. */
static double stamp_period(const struct loss *loss)
{
    const double nominal = 1e9 / loss->rate;
    if (loss->position < 2 * CATCH_UP)
        return nominal;
    const double measured =
        elapsed(loss->first_stamp, loss->last_stamp) / (double)(loss->position - 1);
    /* Stamps that come in bursts spoil a short measurement. */
    const double tolerance = loss->position < 64 * CATCH_UP ? RATE_TOLERANCE : PERIOD_TOLERANCE;
    return fabs(measured / nominal - 1) < tolerance ? measured : nominal;
}

/* By how many periods the scans from `index` on stay late, and *best is the least late of them. */
static double lateness(const struct loss *loss, struct scans scans, size_t index, double period,
                       size_t *best)
{
    double least = INFINITY;
    for (size_t i = index; i < min_count(scans.count, index + CATCH_UP); i++) {
        const double late =
            elapsed(loss->last_stamp, stamp_at(loss, scans, i)) / period - (double)(i - index + 1);
        if (late < least - 0.25) {
            least = late;
            *best = i;
        }
    }
    return least;
}

static void count_hole(struct loss *loss, double late, struct scan_run *stretch)
{
    stretch->lost = (uint64_t)llround(late);
    stretch->uncertain = loss->jitter > 0 || fabs(late - round(late)) > 0.25;
    loss->last_hole = loss->position;
}

/* Stamps that come in bursts say little, and a hole just before may have been no more than that. */
static void note_early(struct loss *loss, double periods, struct scan_run *stretch)
{
    loss->early += periods;
    loss->jitter = fmax(loss->jitter, loss->early);
    if (loss->last_hole > 0 && loss->position + stretch->count < loss->last_hole + 4 * CATCH_UP)
        stretch->uncertain = true;
}

/* Stamps that are mostly far apart from the start show a slower converter, and not holes. Returns
 * how many scans that has accounted for. */
static size_t judge_first_stamps(struct loss *loss, struct scans scans, bool *uncertain)
{
    size_t done = loss->position == 0;
    if (loss->position == 0)
        loss->first_stamp = loss->last_stamp = stamp_at(loss, scans, 0);
    for (; done < scans.count && !loss->period_known; done++) {
        const int64_t stamp = stamp_at(loss, scans, done);
        const double steps = (double)(loss->position + done),
                     seconds = 1e-9 * elapsed(loss->first_stamp, stamp);
        loss->long_steps +=
            1e-9 * elapsed(loss->last_stamp, stamp) * loss->rate > 1 + PERIOD_TOLERANCE;
        loss->last_stamp = stamp;
        const bool nominal = steps > 2 * loss->long_steps + 1;
        if (nominal)
            *uncertain = seconds * loss->rate > steps + 0.75; /* that was a hole after all */
        else if (steps == SLOW_STEPS)
            adopt_rate(loss, steps / seconds);
        loss->period_known = nominal || steps == SLOW_STEPS;
    }
    return done;
}

static struct scan_run judge_by_timestamp(struct loss *loss, struct scans scans)
{
    struct scan_run stretch = {0};
    stretch.count = judge_first_stamps(loss, scans, &stretch.uncertain);
    const double period = stamp_period(loss), per_period = 1 / period;
    while (stretch.count < scans.count) {
        size_t next = stretch.count;
        int64_t stamp = stamp_at(loss, scans, next);
        const double step = elapsed(loss->last_stamp, stamp) * per_period;
        if (step < 0.5)
            note_early(loss, 1 - step, &stretch);
        else
            loss->early = 0;
        if (step > 1.5) {
            const double late = lateness(loss, scans, stretch.count, period, &next);
            if (late > 0.5 + 2 * loss->jitter) {
                if (stretch.count > 0)
                    break;
                count_hole(loss, late, &stretch);
            }
            stamp = stamp_at(loss, scans, next);
        }
        loss->last_stamp = stamp;
        stretch.count = next + 1;
    }
    return stretch;
}

struct scan_run loss_judge(struct loss *loss, struct scans scans)
{
    struct scan_run stretch = {.count = scans.count};
    if (loss->evidence == LOSS_BY_CLOCK)
        stretch = judge_by_clock(loss, scans.count);
    else if (loss->evidence == LOSS_BY_COUNTER)
        stretch = judge_by_counter(loss, scans);
    else if (loss->evidence == LOSS_BY_TIMESTAMP)
        stretch = judge_by_timestamp(loss, scans);
    if (loss->position >= loss->doubtful_until)
        loss->doubtful_until = 0;
    loss->position += stretch.lost + stretch.count;
    loss->lag -= (double)stretch.lost;
    return stretch;
}
