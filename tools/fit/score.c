#include "tools/fit/score.h"

#include <math.h>
#include <stdlib.h>

#include "core/memory.h"
#include "core/readout/aligner.h"
#include "core/readout/tally.h"

struct score {
    size_t targets, first, count;
    size_t columns; /* of the frames */
    struct linear_map *map;
    float *outputs;        /* [MAX_STRETCH][count][targets] */
    struct tally *tallies; /* [count] */
};

struct score *score_new(const struct linear_map *map, size_t targets, size_t first, size_t count)
{
    struct score *score = NEW(struct score);
    *score = (struct score){
        .targets = targets,
        .first = first,
        .count = count,
        .columns = map->targets,
        .map = linear_map_new(map->features, count * targets),
        .outputs = NEW_ARRAY(float, (MAX_STRETCH * count * targets)),
        .tallies = NEW_ARRAY(struct tally, count),
    };
    linear_map_copy(score->map, 0, map, first * targets, count * targets);
    for (size_t i = 0; i < count; i++)
        tally_init(&score->tallies[i], targets);
    return score;
}

void score_free(struct score *score)
{
    if (!score)
        return;
    for (size_t i = 0; i < score->count; i++)
        tally_release(&score->tallies[i]);
    linear_map_free(score->map);
    free(score->outputs);
    free(score->tallies);
    free(score);
}

void score_add(struct score *score, const struct lagged *frames)
{
    linear_map_apply(score->map, frames->features, frames->count, score->outputs);
    const float *outputs = score->outputs;
    for (size_t frame = 0; frame < frames->count; frame++) {
        const float *targets =
            frames->targets + frame * score->columns + score->first * score->targets;
        for (struct tally *tally = score->tallies; tally < score->tallies + score->count; tally++) {
            if (!isnan(*targets))
                tally_add(tally, outputs, targets, 1);
            if (tally->waiting == TALLY_GROUP)
                tally_settle(tally);
            outputs += score->targets;
            targets += score->targets;
        }
    }
}

const struct moments *score_moments(struct score *score, size_t lag)
{
    struct tally *tally = &score->tallies[lag - score->first];
    tally_settle(tally);
    return tally->total;
}
