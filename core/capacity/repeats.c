/* Frames whose input has come before. They are no new evidence of what a reservoir computes, but
 * their differences are its noise. */
#include <stdlib.h>
#include <string.h>

#include "core/capacity/record.h"
#include "core/memory.h"

#define LEAST_OVERLAP 64
/* Of the input's variance: the mean square by which two measurements of one input may differ. Two
 * independent inputs differ by 2. */
#define NEAR 0.1
#define HASH_BASE 0x9e3779b97f4a7c15

/* NAN unless both frames have their inputs. */
static double squared_distance(const struct record *record, size_t a, size_t b)
{
    double sum = 0;
    for (size_t i = 0; i < record->width; i++) {
        const double x = record->inputs[a * record->width + i];
        const double y = record->inputs[b * record->width + i];
        sum += is_reading(x) && is_reading(y) ? (x - y) * (x - y) : NAN;
    }
    return sum;
}

/* A smooth input comes near its own past without repeating, so it must match exactly. */
static double tolerance_of(const struct record *record)
{
    double steps = 0, leaps = 0, count = 0;
    for (size_t i = 1; i < record->count; i++) {
        const double step = squared_distance(record, i, i - 1);
        const double leap = squared_distance(record, i, (i * HASH_BASE >> 32) % record->count);
        if (!isnan(step + leap)) {
            steps += step;
            leaps += leap;
            count++;
        }
    }
    return 2 * steps > leaps ? NEAR * leaps / 2 / count : 0;
}

/* Whether the frames from `late` on are those from `early` on, to the end. */
static bool comes_again(const struct record *record, size_t early, size_t late, double tolerance)
{
    const uint64_t *numbers = record->numbers, period = numbers[late] - numbers[early];
    double sum = 0;
    size_t pairs = 0;
    for (; late < record->count; late++) {
        while (numbers[early] + period < numbers[late])
            early++;
        const double distance =
            numbers[early] + period == numbers[late] ? squared_distance(record, early, late) : NAN;
        if (isnan(distance))
            continue;
        sum += distance;
        if (sum > tolerance * (double)(++pairs + LEAST_OVERLAP))
            return false;
    }
    return pairs >= max_count(LEAST_OVERLAP, period / 16);
}

uint64_t record_find_period(const struct record *record)
{
    const double tolerance = tolerance_of(record);
    size_t start = 1; /* an input at rest would match itself at every shift */
    while (start < record->count && !(squared_distance(record, start, start - 1) > tolerance))
        start++;
    for (size_t late = start + 1; late < record->count; late++)
        if (comes_again(record, start, late, tolerance))
            return record->numbers[late] - record->numbers[start];
    return 0;
}

static uint64_t mixed(uint64_t word)
{
    word = (word ^ word >> 32) * HASH_BASE;
    return word ^ word >> 29;
}

static uint64_t hash_of_inputs(const struct record *record, size_t frame)
{
    uint64_t hash = 1;
    for (size_t i = 0; i < record->width; i++) {
        uint32_t bits;
        const float value = record->inputs[frame * record->width + i] + 0.0F; /* -0 is 0 */
        memcpy(&bits, &value, sizeof bits);
        hash = mixed(hash * HASH_BASE + bits);
    }
    return hash;
}

/* A rolling hash of each frame's latest inputs. A window may be cut short by the start of a trial.
 * One that a loss cut short is like no other. */
static void hash_windows(const struct record *record, const uint32_t *known, size_t window,
                         uint64_t *keys)
{
    uint64_t oldest = 1, hash = 0;
    for (size_t i = 0; i < window; i++)
        oldest *= HASH_BASE;
    for (size_t i = 0; i < record->count; i++) {
        hash = (known[i] > 1 ? hash * HASH_BASE : 0) + hash_of_inputs(record, i);
        if (known[i] > window)
            hash -= oldest * hash_of_inputs(record, i - window);
        const size_t start = i + 1 - known[i];
        const bool whole =
            known[i] >= window || (known[i] && (start == 0 || record->flags[start] & FRAME_TRIAL));
        keys[i] = whole ? hash : mixed(~i);
    }
}

void record_match_repeats(const struct record *record, const uint32_t *known, uint64_t period,
                          size_t window, uint32_t *original)
{
    uint64_t *keys = NEW_ARRAY(uint64_t, record->count);
    if (!period)
        hash_windows(record, known, window, keys);
    const size_t size = 2 * record->count + 1;
    uint32_t *table = NEW_ARRAY(uint32_t, size); /* a frame's index and 1, or 0 */
    for (size_t i = 0; i < record->count; i++) {
        if (original[i] == NO_ROW)
            continue;
        if (period)
            keys[i] = record->numbers[i] % period;
        size_t slot = mixed(keys[i]) % size;
        while (table[slot] && keys[table[slot] - 1] != keys[i])
            slot = (slot + 1) % size;
        if (!table[slot])
            table[slot] = i + 1;
        original[i] = table[slot] - 1;
    }
    free(table);
    free(keys);
}

/* Each repeat is set against the one before it, so a slow drift counts as little as it can. */
double record_noise(const struct record *record, const struct choice *choice, double *variances)
{
    uint32_t *latest = NEW_ARRAY(uint32_t, record->count);
    double *previous = NEW_ARRAY(double, record->nodes), lasting = 0, total = 0;
    memset(variances, 0, record->nodes * sizeof *variances);
    for (size_t i = 0; i < record->count; i++) {
        const uint32_t original = choice->original[i];
        if (original == NO_ROW)
            continue;
        const float *now = record->states + i * record->stride;
        const float *before = record->states + latest[original] * record->stride;
        for (size_t node = 0; original != i && node < record->nodes; node++) {
            const double difference = (double)now[node] - before[node];
            variances[node] += difference * difference;
            lasting += difference * previous[node];
            previous[node] = difference;
        }
        latest[original] = i;
    }
    for (size_t node = 0; node < record->nodes; node++) {
        total += variances[node];
        variances[node] /= 2 * (double)choice->repeated;
    }
    free(previous);
    free(latest);
    return lasting / total;
}
