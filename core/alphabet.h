/* The levels that targets take when they are symbols: one type for rules, scores and protocol. */
#pragma once

#include "core/basics.h"

#define MAX_SYMBOLS 64

struct alphabet {
    size_t size;               /* 0: the targets are not symbols */
    float levels[MAX_SYMBOLS]; /* rising */
};

#define CHANNEL_ALPHABET ((struct alphabet){4, {-3, -1, 1, 3}})

/* Outputs from here up are nearer to the level at `index` > 0 than to the one below. */
REALTIME static inline float alphabet_threshold(const struct alphabet *alphabet, size_t index)
{
    return (alphabet->levels[index - 1] + alphabet->levels[index]) / 2;
}

/* The index of the nearest level. A value midway between two counts as the upper one. */
REALTIME static inline size_t alphabet_decide(const struct alphabet *alphabet, float value)
{
    size_t index = 0;
    while (index + 1 < alphabet->size && value >= alphabet_threshold(alphabet, index + 1))
        index++;
    return index;
}

REALTIME static inline float alphabet_nearest(const struct alphabet *alphabet, float value)
{
    return alphabet->levels[alphabet_decide(alphabet, value)];
}

REALTIME static inline bool alphabet_has(const struct alphabet *alphabet, float value)
{
    return alphabet->size && alphabet_nearest(alphabet, value) == value;
}

/* False if the level is new and there is no room for it. */
static inline bool alphabet_add(struct alphabet *alphabet, float level)
{
    if (alphabet_has(alphabet, level))
        return true;
    if (alphabet->size == MAX_SYMBOLS)
        return false;
    size_t at = alphabet->size++;
    for (; at > 0 && alphabet->levels[at - 1] > level; at--)
        alphabet->levels[at] = alphabet->levels[at - 1];
    alphabet->levels[at] = level;
    return true;
}

static inline bool alphabet_equal(const struct alphabet *a, const struct alphabet *b)
{
    bool equal = a->size == b->size;
    for (size_t i = 0; equal && i < a->size; i++)
        equal = a->levels[i] == b->levels[i];
    return equal;
}
