#include "core/readout/aligner.h"

#include <stdlib.h>
#include <string.h>

#include "core/memory.h"

/* Only the widest frames, as from a camera, need a shorter stretch to keep to this. */
#define STRETCH_FLOATS MAX_FEATURES

/* Rows in one piece of memory: the `depth` latest, then room for a stretch. */
struct delay_line {
    char *rows;
    size_t row_size, depth, head;
};

struct aligner {
    struct feature_layout layout;
    size_t targets;
    uint16_t *columns;
    bool leading_columns; /* they are 0, 1, 2... */
    size_t longest;       /* stretch */
    uint8_t spoiling;     /* flags of a frame that later frames must not reach back to */

    size_t target_lag, state_lag;
    struct delay_line frame_line, target_line, flag_line;
    float *features;

    uint8_t flags;  /* of the last look */
    uint64_t sound; /* frames in a row so far that may be reached back to */
};

static void line_init(struct delay_line *line, size_t row_size, size_t depth, size_t longest)
{
    *line = (struct delay_line){memory_new(2 * depth + longest, row_size), row_size, depth, depth};
}

static void *line_head(const struct delay_line *line)
{
    return line->rows + line->head * line->row_size;
}

/* The spare room makes this copy no more than one row for each that passes. */
static void line_advance(struct delay_line *line, size_t count)
{
    line->head += count;
    if (line->head <= 2 * line->depth)
        return;
    memcpy(line->rows, line->rows + (line->head - line->depth) * line->row_size,
           line->depth * line->row_size);
    line->head = line->depth;
}

struct aligner *aligner_new(const struct weights *description, const struct texts *labels,
                            int64_t min_lag, int64_t max_lag)
{
    const struct feature_layout *layout = &description->layout;
    struct aligner *aligner = NEW(struct aligner);
    aligner->layout = *layout;
    aligner->targets = description->targets;
    aligner->columns = memory_copy(description->columns, aligner->targets, sizeof(uint16_t));
    for (size_t i = 0; labels && i < aligner->targets; i++)
        aligner->columns[i] = (uint16_t)texts_find(labels, description->classes->values[i]);
    aligner->leading_columns = true;
    for (size_t i = 0; i < aligner->targets; i++)
        aligner->leading_columns &= aligner->columns[i] == i;
    /* An ADC at its rail says nothing against the input. */
    aligner->spoiling = FRAME_UNUSABLE & ~(layout->from == FROM_INPUTS ? FRAME_CLIPPED : 0);
    const size_t stride = row_stride(frame_features(layout));
    const size_t longest = aligner->longest = min_count(MAX_STRETCH, STRETCH_FLOATS / stride);
    line_init(&aligner->frame_line, layout->width * sizeof(float), layout->history - 1 - min_lag,
              longest);
    line_init(&aligner->target_line, aligner->targets * sizeof(float), max_lag, longest);
    line_init(&aligner->flag_line, sizeof(uint8_t), max_lag, longest);
    aligner->features = NEW_ARRAY(float, (longest * stride));
    return aligner;
}

void aligner_free(struct aligner *aligner)
{
    if (!aligner)
        return;
    free(aligner->columns);
    free(aligner->frame_line.rows);
    free(aligner->target_line.rows);
    free(aligner->flag_line.rows);
    free(aligner->features);
    free(aligner);
}

void aligner_set_lag(struct aligner *aligner, int64_t lag)
{
    const size_t state_lag = lag < 0 ? -lag : 0;
    if (state_lag != aligner->state_lag)
        aligner_break(aligner); /* past states may not have been kept */
    aligner->state_lag = state_lag;
    aligner->target_lag = lag > 0 ? lag : 0;
}

void aligner_break(struct aligner *aligner)
{
    aligner->sound = 0;
}

/* Whether the block's own rows will do as features. */
static bool is_plain(const struct aligner *aligner)
{
    const struct feature_layout *layout = &aligner->layout;
    return layout->from == FROM_STATES && layout->history == 1 && !layout->squares &&
           !aligner->state_lag;
}

static size_t count_equal(const uint8_t *flags, size_t limit)
{
    if (memcmp(flags, flags + 1, limit - 1) == 0)
        return limit;
    size_t count = 1;
    while (flags[count] == flags[0])
        count++;
    return count;
}

static void keep_targets(struct aligner *aligner, const struct block *block, size_t row,
                         size_t count)
{
    const size_t all = block->shape.targets, ours = aligner->targets;
    const float *from = block->targets + row * all;
    float *to = line_head(&aligner->target_line);
    if (ours == all && aligner->leading_columns)
        memcpy(to, from, count * all * sizeof *to);
    else if (all)
        for (size_t i = 0; i < count; i++)
            for (size_t k = 0; k < ours; k++)
                to[i * ours + k] =
                    aligner->columns[k] < all ? from[i * all + aligner->columns[k]] : 0;
    memset(line_head(&aligner->flag_line), aligner->flags, count);
}

static void keep_frames(struct aligner *aligner, const struct block *block, size_t row,
                        size_t count)
{
    const size_t width = aligner->layout.width;
    float *to = line_head(&aligner->frame_line);
    if (aligner->layout.from == FROM_INPUTS)
        memcpy(to, block->inputs + row * width, count * width * sizeof *to);
    else
        for (size_t i = 0; i < count; i++)
            memcpy(to + i * width, block->states + (row + i) * block->stride,
                   block->shape.nodes * sizeof *to);
    for (size_t i = 0; aligner->layout.from == FROM_LAYER && i < count; i++)
        to[i * width + width - 1] = block->measured[row + i];
}

/* Whether `have` frames are the `need`ed; if not, ends the stretch where they will be. */
static bool reaches(uint64_t have, uint64_t need, size_t *count)
{
    if (have < need)
        *count = min_count(*count, need - have);
    return have >= need;
}

static const float *find_targets(const struct aligner *aligner, size_t *count)
{
    const size_t lag = aligner->target_lag;
    const uint8_t *flags = (const uint8_t *)line_head(&aligner->flag_line) - lag;
    if (lag)
        *count = count_equal(flags, *count);
    if (!reaches(aligner->sound, lag, count) || !(*flags & FRAME_TARGET_KNOWN))
        return NULL;
    return (const float *)line_head(&aligner->target_line) - lag * aligner->targets;
}

static const float *find_features(struct aligner *aligner, const struct block *block, size_t row,
                                  size_t *count)
{
    if (is_plain(aligner))
        return block->states + row * block->stride;
    if (!reaches(aligner->sound, aligner->layout.history - 1 + aligner->state_lag, count))
        return NULL;
    const float *frames = line_head(&aligner->frame_line);
    features_build(&aligner->layout, frames - aligner->state_lag * aligner->layout.width, *count,
                   aligner->features);
    return aligner->features;
}

struct stretch aligner_look(struct aligner *aligner, const struct block *block, size_t row,
                            size_t limit)
{
    struct stretch stretch = {1};
    aligner->flags = block->flags[row] & ~(block->shape.targets ? 0 : FRAME_TARGET_KNOWN);
    if (aligner->flags & (FRAME_GAP | FRAME_SLIP | FRAME_TRIAL))
        aligner_break(aligner);
    else
        stretch.count = count_equal(block->flags + row, min_count(limit, aligner->longest));

    keep_targets(aligner, block, row, stretch.count);
    if (!is_plain(aligner))
        keep_frames(aligner, block, row, stretch.count);
    if (!(aligner->flags & FRAME_UNUSABLE)) {
        stretch.targets = find_targets(aligner, &stretch.count);
        stretch.lasting = block->lasting && is_plain(aligner);
        stretch.features = find_features(aligner, block, row, &stretch.count);
    }
    return stretch;
}

void aligner_candidates(const struct aligner *aligner, size_t index, size_t lags, float *candidates)
{
    const size_t targets = aligner->targets;
    for (size_t lag = aligner->target_lag; lag < aligner->target_lag + lags; lag++) {
        const uint8_t *flags = (const uint8_t *)line_head(&aligner->flag_line) + index - lag;
        const float *values =
            (const float *)line_head(&aligner->target_line) + index * targets - lag * targets;
        const bool known = aligner->sound + index >= lag && *flags & FRAME_TARGET_KNOWN;
        for (size_t i = 0; i < targets; i++)
            *candidates++ = known ? values[i] : NAN;
    }
}

void aligner_advance(struct aligner *aligner, size_t count)
{
    aligner->sound = aligner->flags & aligner->spoiling ? 0 : aligner->sound + count;
    line_advance(&aligner->target_line, count);
    line_advance(&aligner->flag_line, count);
    if (!is_plain(aligner))
        line_advance(&aligner->frame_line, count);
}
