#include "config/binding.h"

#define LONGEST_NAME 64

/* Levenshtein's, ignoring case. */
static size_t distance(const char *a, const char *b)
{
    const size_t width = min_count(strlen(b), LONGEST_NAME);
    size_t row[LONGEST_NAME + 1];
    for (size_t j = 0; j <= width; j++)
        row[j] = j;
    for (size_t i = 0; a[i] && i < LONGEST_NAME; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= width; j++) {
            const size_t swap = diagonal + (g_ascii_tolower(a[i]) != g_ascii_tolower(b[j - 1]));
            diagonal = row[j];
            row[j] = min_count(swap, min_count(row[j], row[j - 1]) + 1);
        }
    }
    return row[width];
}

char *suggest(const char *typed, const char *const *names)
{
    const char *nearest = NULL;
    size_t least = max_count(strlen(typed) / 3, strlen(typed) > 3 ? 2 : 1) + 1;
    for (const char *const *name = names; *name; name++) {
        const size_t apart = distance(typed, *name);
        if (apart < least) {
            least = apart;
            nearest = *name;
        }
    }
    if (nearest)
        return g_strdup_printf("; did you mean \"%s\"?", nearest);
    g_autofree char *all = g_strjoinv(", ", (char **)names);
    return g_strdup_printf("; expected one of: %s", all);
}
