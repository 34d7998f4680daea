#include "core/readout/trial_marks.h"

#include <string.h>

#define LANES 4

static uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash + value + 1) * UINT64_C(0x9E3779B97F4A7C15);
    return hash ^ hash >> 32;
}

/* In lanes, so that the multiplications overlap. */
static void hash_row(uint64_t hashes[LANES], const float *values, size_t count)
{
    uint64_t lanes[LANES], words[LANES];
    memcpy(lanes, hashes, sizeof lanes);
    for (size_t at = 0; at < count; at += 2 * LANES) {
        if ((count - at) * sizeof *values >= sizeof words)
            memcpy(words, values + at, sizeof words);
        else
            memcpy(memset(words, 0, sizeof words), values + at, (count - at) * sizeof *values);
        for (size_t lane = 0; lane < LANES; lane++)
            lanes[lane] = mix(lanes[lane], words[lane]);
    }
    memcpy(hashes, lanes, sizeof lanes);
}

void fingerprint_add(struct fingerprint *print, const struct block *block, size_t row, size_t count,
                     bool with_states)
{
    const struct frame_shape *shape = &block->shape;
    for (size_t i = row; i < row + count; i++) {
        hash_row(print->states, block->states + i * block->stride, with_states ? shape->nodes : 0);
        hash_row(print->inputs, block->inputs + i * shape->inputs, shape->inputs);
    }
}

/* 0 if nothing was hashed. */
static uint64_t mark_of(const uint64_t lanes[LANES])
{
    return lanes[0] ? mix(mix(mix(lanes[0], lanes[1]), lanes[2]), lanes[3]) : 0;
}

uint64_t frame_mark(const struct block *block, size_t row)
{
    uint64_t lanes[LANES] = {0};
    hash_row(lanes, block->states + row * block->stride, block->shape.nodes);
    return mark_of(lanes);
}

/* Where the mark is, or would go. */
static size_t find(const struct mark_index *index, uint64_t mark)
{
    size_t at = mix(mark, 0) % LENGTH_OF(index->places);
    while (index->places[at] && index->marks.values[index->places[at] - 1] != mark)
        at = (at + 1) % LENGTH_OF(index->places);
    return at;
}

static void add(struct mark_index *index, uint64_t mark)
{
    uint32_t *place = &index->places[find(index, mark)];
    if (!mark || *place)
        return;
    index->overflowed = index->marks.count == MAX_TRIAL_MARKS;
    if (index->overflowed)
        return;
    index->marks.values[index->marks.count++] = mark;
    *place = (uint32_t)index->marks.count;
}

void trial_marks_inherit(struct mark_index *index, const struct trial_marks *marks)
{
    memset(index->places, 0, sizeof index->places);
    index->marks.count = 0;
    index->overflowed = false;
    for (size_t i = 0; marks && i < marks->count; i++)
        add(index, marks->values[i]);
    index->inherited = index->marks.count;
}

void trial_marks_export(const struct mark_index *index, struct trial_marks *marks)
{
    marks->count = index->marks.count;
    memcpy(marks->values, index->marks.values, marks->count * sizeof *marks->values);
}

void trial_marks_add(struct mark_index *index, const struct fingerprint *print)
{
    add(index, mark_of(print->states));
    add(index, mark_of(print->inputs));
}

static bool has(const struct mark_index *index, uint64_t mark, size_t among)
{
    const uint32_t place = index->places[find(index, mark)];
    return place && place <= among;
}

bool trial_marks_have(const struct mark_index *index, const struct fingerprint *print,
                      bool only_inherited)
{
    const size_t among = only_inherited ? index->inherited : index->marks.count;
    return has(index, mark_of(print->states), among) || has(index, mark_of(print->inputs), among);
}

void frame_marks_add(struct mark_index *index, const struct block *block, size_t row)
{
    if (!index->overflowed)
        add(index, frame_mark(block, row));
}

bool frame_marks_have(const struct mark_index *index, const struct block *block, size_t row)
{
    return has(index, frame_mark(block, row), index->marks.count);
}
