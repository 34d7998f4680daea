#include "drivers/iio/loss.h"

#include <math.h>

/* How far a converter's rate may be from its nominal one. Some run on an RC oscillator. */
#define RATE_TOLERANCE 0.03
/* An interrupt that was served late stamps one scan late, and within this many the rest catch up.
 */
#define CATCH_UP 16

void loss_arrived(struct loss *loss, size_t count, double now)
{
    const double origin = now - (double)(loss->position + count) / loss->rate;
    const double block_time = (double)count / loss->rate;
    /* Having had to wait means that the queue is empty, so any lag is the two clocks' drift. */
    const bool waited = now - loss->arrived > block_time / 2;
    if (loss->position == 0)
        loss->on_time = origin;
    loss->on_time = fmin(origin, loss->on_time + (waited ? RATE_TOLERANCE * block_time : 0));
    loss->lag = (origin - loss->on_time) * loss->rate;
    loss->arrived = now;
}

/* A lag as long as the queue may have overflowed it. Whatever lag remains once the queue has been
 * read twice over was lost. */
static struct scan_run judge_by_clock(struct loss *loss, size_t count)
{
    struct scan_run stretch = {.count = count};
    if (loss->doubtful_until == 0 && loss->lag > (double)(loss->capacity - loss->block)) {
        loss->doubtful_until = loss->position + 2 * loss->capacity;
        loss->least_lag = INFINITY;
    }
    if (loss->doubtful_until == 0)
        return stretch;
    loss->least_lag = fmin(loss->least_lag, loss->lag);
    stretch.doubtful = loss->position < loss->doubtful_until;
    if (!stretch.doubtful) {
        stretch.lost = (uint64_t)loss->least_lag;
        stretch.uncertain = true;
        loss->doubtful_until = 0;
    }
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
    return fabs(measured / nominal - 1) < RATE_TOLERANCE ? measured : nominal;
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

static struct scan_run judge_by_timestamp(struct loss *loss, struct scans scans)
{
    const double period = stamp_period(loss), per_period = 1 / period;
    struct scan_run stretch = {.count = loss->position == 0};
    if (loss->position == 0)
        loss->first_stamp = loss->last_stamp = stamp_at(loss, scans, 0);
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
    loss->position += stretch.lost + stretch.count;
    loss->lag -= (double)stretch.lost;
    return stretch;
}
