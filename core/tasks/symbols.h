/* Finds the alphabet of a user's targets, and holds them to it. */
#pragma once

#include "core/block.h"
#include "core/error.h"

enum symbols_choice {
    SYMBOLS_AUTO, /* the channel's, if the targets look like those */
    SYMBOLS_TRUE, /* whichever levels the targets have */
    SYMBOLS_FALSE,
    SYMBOLS_LISTED,
};

struct symbol_settings {
    enum symbols_choice choice;
    struct alphabet listed;
};

/* A delayed target is often padded with zeros, so a zero is a level only after another value. */
struct symbol_scan {
    struct alphabet levels;
    bool too_many, padded;
    bool begun[MAX_TARGETS];
};

static inline void symbol_scan_add(struct symbol_scan *scan, size_t column, float target)
{
    if (scan->too_many || !is_reading(target))
        return;
    scan->begun[column] |= target != 0;
    if (scan->begun[column])
        scan->too_many |= !alphabet_add(&scan->levels, target);
    else
        scan->padded = true;
}

/* An error starts with "symbols: ". */
static inline bool symbols_settle(const struct symbol_settings *settings,
                                  const struct symbol_scan *scan, struct alphabet *alphabet,
                                  struct error *error)
{
    *alphabet = settings->listed;
    if (settings->choice == SYMBOLS_AUTO) {
        bool channel = alphabet_has(&scan->levels, -3) || alphabet_has(&scan->levels, 3);
        for (size_t i = 0; i < scan->levels.size; i++)
            channel &= alphabet_has(&CHANNEL_ALPHABET, scan->levels.levels[i]);
        if (channel)
            *alphabet = CHANNEL_ALPHABET;
    }
    if (settings->choice != SYMBOLS_TRUE)
        return true;
    *alphabet = scan->levels;
    if (scan->padded && alphabet->size == 1) /* one level is no alphabet, so the zeros are one */
        alphabet_add(alphabet, 0);
    if (scan->too_many)
        return error_input(error,
                           "symbols: the targets have more than %d levels; if they are no "
                           "symbols, remove this key",
                           MAX_SYMBOLS);
    return alphabet->size >= 2 ||
           error_input(error, "symbols: the targets show fewer than two levels; list the levels, "
                              "as in symbols: [0, 1]");
}

#define SYMBOLS_CURE \
    "mend it (nan marks an unknown target), list all the levels as symbols, or set symbols: false"

/* False for a target outside the alphabet. Padding becomes NAN; `begun` is that column's own. */
REALTIME static inline bool symbol_admit(const struct alphabet *alphabet, bool *begun,
                                         float *target)
{
    if (!alphabet->size || !is_reading(*target))
        return true;
    *begun |= *target != 0;
    if (alphabet_has(alphabet, *target))
        return true;
    if (!*begun)
        *target = NAN;
    return !*begun;
}
