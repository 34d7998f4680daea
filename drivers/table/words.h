/* Labels and groups may be words, and a table's cells are numbers. So a word stands for a number
 * far beyond any reading, which is the same in every table of the process. */
#pragma once

#include <stdbool.h>

/* The number that the text spells, NAN if it is empty, or else the one that stands for it. */
double word_value(const char *text);
bool is_word_value(double value);
/* The word, or the number written out. Release it with g_free. */
char *word_text(double value);
