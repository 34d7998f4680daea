/* Scores the weights of some neighbouring lags, as a readout would. */
#pragma once

#include "core/readout/moments.h"
#include "tools/fit/lag_fit.h"

struct score;

/* Of `count` lags from the index `first` on. It copies their weights from `map`, which has
 * [lags][targets] columns. */
struct score *score_new(const struct linear_map *map, size_t targets, size_t first, size_t count);
void score_free(struct score *score);

/* At most MAX_STRETCH frames. */
void score_add(struct score *score, const struct lagged *frames);
/* [targets], of the lag with this index. They stay the score's. */
const struct moments *score_moments(struct score *score, size_t lag);
