#include "drivers/states/levels.h"

#include <glib.h>

/* Rounding to float32 is a noise of 2.5e-8 of a value. That is 1% of a signal whose changes from
 * row to row stay below this share of the value nine times in ten. */
#define SMALL_CHANGE 5e-6
#define SMALL_CHANGES_TO_ONE 9
#define NO_CHANGE 1e-13 /* a constant may still differ in the last digits of a float64 */
/* Of a level. Below this, an intercept in float64 could not take it up again. */
#define LEAST_VARIATION 1e-11
#define MIN_BLUR_SCORE 16
#define MAX_BLUR_SCORE 256
/* After the first rows, only one in so many is looked at, and counts for several. */
#define BLUR_STRIDE 32
#define BLUR_WEIGHT 8

/* A median of three, so that one glitch or missing value does not count. */
static double typical(struct level_sample sample)
{
    const double a = sample.values[sample.count / 3 * sample.stride];
    const double b = sample.values[2 * sample.count / 3 * sample.stride];
    return fmax(fmin(a, b), fmin(fmax(a, b), sample.values[(sample.count - 1) * sample.stride]));
}

void level_follow(float *level, struct level_sample sample, double far)
{
    const double centre = typical(sample), reach = fabs(centre - *level) / far;
    size_t near = 0, readings = 0;
    bool rounded = false, varies = sample.idle;
    for (size_t i = 0; i < sample.count; i++) {
        const double value = sample.values[i * sample.stride], distance = fabs(value - centre);
        near += distance < reach;
        readings += is_reading(value);
        rounded |= distance < reach && value != (float)value;
        varies |= distance < reach && distance > LEAST_VARIATION * fabs(centre);
    }
    if (rounded && varies && is_reading(centre) && 4 * near >= 3 * readings)
        *level = (float)centre;
}

/* Weights are given for the states as they were measured. Those of squares would then lose to a
 * level's square even the digits of a float64. */
bool levels_suit(const struct config *config)
{
    bool suit = true;
    for (size_t i = 0; i < config->readouts.count; i++) {
        const struct readout_settings *readout = config_readout(config, i);
        suit &=
            readout->from == FROM_INPUTS || (readout_sheds_levels(readout) && !readout->squares);
    }
    return suit;
}

bool blur_find(const struct blur_check *check, const struct selection *columns, const float *levels,
               size_t *column, double *value)
{
    const size_t stride = check->before < 2 * MAX_BLUR_SCORE ? 1 : BLUR_STRIDE;
    const int weight = stride == 1 ? 1 : BLUR_WEIGHT;
    const int least = check->trace ? INT_MIN / 2 : 0;
    const int limit =
        (int)CLAMP((check->before + check->rows.count) / 2, MIN_BLUR_SCORE, MAX_BLUR_SCORE);
    for (size_t row = -check->before % stride; row < check->rows.count; row += stride) {
        for (size_t i = 0; i < columns->count; i++) {
            struct blur *blur = &check->blurs[columns->indices[i]];
            const double raw = rows_cell(&check->rows, row, columns->indices[i]);
            const double kept = raw - (levels ? levels[i] : 0), change = fabs(kept - blur->last);
            blur->last = kept;
            if (change > SMALL_CHANGE * fabs(kept)) {
                blur->score = MAX(blur->score - weight * SMALL_CHANGES_TO_ONE, least);
            } else if (change > NO_CHANGE * fabs(raw) && kept != (float)kept && is_reading(kept) &&
                       (blur->score += weight) >= limit) {
                *column = columns->indices[i];
                *value = raw;
                return true;
            }
        }
    }
    return false;
}

bool blur_refuse(const char *place, const char *column, double value, bool movable,
                 struct error *error)
{
    char number[G_ASCII_DTOSTR_BUF_SIZE];
    return error_input(error,
                       "source.offset: in %s, column \"%s\" varies so little about %s that float32 "
                       "would blur it by over 1%%; %s, or set offset: 0 to accept the blur",
                       place, column, g_ascii_formatd(number, sizeof number, "%.12g", value),
                       movable ? "give that level as offset (one number, or one for each state), "
                                 "exclude the column"
                               : "subtract that level from the data");
}
