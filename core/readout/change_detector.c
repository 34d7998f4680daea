#include "core/readout/change_detector.h"

#include <math.h>

#define PART_SYMBOLS 250
#define LEVEL_SYMBOLS 4000
/* The best stretch was a lucky one, and errors come in bursts, so leave a wide margin. */
#define LEVEL_FACTOR 1.5
#define DEVIATIONS 6

static double error_rate(const struct outcome *outcome)
{
    return (double)outcome->errors / (double)outcome->count;
}

static void measure_level(struct change_detector *detector, const struct outcome *part)
{
    outcome_add(&detector->level, part);
    if (detector->level.count < LEVEL_SYMBOLS)
        return;
    if (!detector->has_best || error_rate(&detector->level) < detector->best)
        detector->best = error_rate(&detector->level);
    detector->has_best = true;
    detector->level = (struct outcome){0};
}

bool change_detector_feed(struct change_detector *detector, const struct outcome *recent,
                          double threshold)
{
    outcome_add(&detector->filling, recent);
    if (detector->filling.count < PART_SYMBOLS)
        return false;
    detector->parts[detector->part_count++ % DETECTOR_PARTS] = detector->filling;
    measure_level(detector, &detector->filling);
    detector->filling = (struct outcome){0};

    struct outcome latest = {0};
    for (size_t i = 0; i < DETECTOR_PARTS; i++)
        outcome_add(&latest, &detector->parts[i]);
    detector->rate = error_rate(&latest);
    const double deviation = sqrt(detector->best / (double)latest.count);
    return detector->has_best && detector->rate > threshold &&
           detector->rate > LEVEL_FACTOR * detector->best + DEVIATIONS * deviation;
}
