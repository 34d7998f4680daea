#include "core/readout/change_detector.h"

#include <math.h>

#define PART_SYMBOLS 250
/* The first stretch is short, to be ready soon. They then double, since the best of many short ones
 * would be mere luck. */
#define FIRST_LEVEL_SYMBOLS 4000
#define DOUBLINGS 4
/* Errors come in bursts, so leave a wide margin. */
#define LEVEL_FACTOR 1.5
#define DEVIATIONS 6
#define SPARE_ERRORS 5
/* On a hard channel the count of errors hides a change that their size shows plainly. */
#define SQUARE_FACTOR 2

static double error_rate(const struct outcome *outcome)
{
    return (double)outcome->errors / (double)outcome->count;
}

static double mean_square(const struct outcome *outcome)
{
    return outcome->squared_error / (double)outcome->count;
}

static void measure_level(struct change_detector *detector, const struct outcome *part)
{
    outcome_add(&detector->level, part);
    if (detector->level.count < (uint64_t)FIRST_LEVEL_SYMBOLS
                                    << min_count(detector->levels, DOUBLINGS))
        return;
    if (detector->levels <= DOUBLINGS || error_rate(&detector->level) < detector->best) {
        detector->best = error_rate(&detector->level);
        detector->best_square = mean_square(&detector->level);
    }
    detector->levels++;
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
    const double usual = detector->best * (double)latest.count;
    return detector->levels && detector->rate > threshold &&
           ((double)latest.errors >
                LEVEL_FACTOR * usual + DEVIATIONS * sqrt(usual) + SPARE_ERRORS ||
            mean_square(&latest) > SQUARE_FACTOR * detector->best_square);
}
