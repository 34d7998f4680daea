#include "drivers/table/words.h"

#include <glib.h>
#include <math.h>
#include <string.h>

/* A word is FIRST_WORD + WORD_STEP times its quark. */
#define FIRST_WORD 0x1p200
#define WORD_STEP 0x1p168

/* "none" and "null" are missing numbers, but may well be classes. */
static bool is_missing(const char *word)
{
    static const char *const marks[] = {"nan", "NA", "N/A", "#N/A", "#NV"};
    for (size_t i = 0; i < G_N_ELEMENTS(marks); i++)
        if (g_ascii_strcasecmp(word, marks[i]) == 0)
            return true;
    return false;
}

double word_value(const char *text)
{
    g_autofree char *word = g_strstrip(g_utf8_make_valid(text, -1));
    if (!*word || is_missing(word))
        return NAN;
    char *end;
    const double number = g_ascii_strtod(word, &end);
    if (!*end && !word[strspn(word, "+-.0123456789eE")])
        return number;
    for (char *c = word; *c; c++)
        *c = g_ascii_iscntrl(*c) ? ' ' : *c; /* they are shown on terminals */
    g_autofree char *composed =
        g_str_is_ascii(word) ? NULL : g_utf8_normalize(word, -1, G_NORMALIZE_NFC);
    return FIRST_WORD + WORD_STEP * g_quark_from_string(composed ?: word);
}

static const char *word_of(double value)
{
    const double quark = (value - FIRST_WORD) / WORD_STEP;
    return quark > 0 && quark <= G_MAXUINT32 && quark == floor(quark)
               ? g_quark_to_string((GQuark)quark)
               : NULL;
}

bool is_word_value(double value)
{
    return word_of(value);
}

char *word_text(double value)
{
    if (word_of(value))
        return g_strdup(word_of(value));
    /* The fewest digits that tell it from any other, so that a float32's 0.1 is "0.1". */
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    g_ascii_formatd(text, sizeof text, "%.6g", value + 0.0);
    const double shown = g_ascii_strtod(text, NULL);
    if (strchr(text, 'e') || (shown != value && (float)shown != value))
        g_ascii_formatd(text, sizeof text, "%.15g", value);
    if (g_ascii_strtod(text, NULL) != value && (float)shown != value)
        g_ascii_dtostr(text, sizeof text, value);
    return g_strdup(text);
}
