#include "drivers/table/cells.h"

#include <glib.h>
#include <math.h>
#include <string.h>

#include "drivers/table/number.h"

#define MINUS_SIGN "\u2212"

bool line_take(struct span *text, struct span *line)
{
    const char *end = text->start;
    while (end < text->end && *end != '\n' && *end != '\r')
        end++;
    if (end == text->end)
        return false;
    *line = (struct span){text->start, end};
    /* Python's csv module on Windows ends lines with CR CR LF. */
    const char *after = end;
    while (after < text->end && after < end + 2 && *after == '\r')
        after++;
    text->start = after < text->end && *after == '\n' ? after + 1 : end + 1;
    return true;
}

static bool is_space(char c, char delimiter)
{
    return c == ' ' || (c == '\t' && delimiter != '\t');
}

static bool take_prefix(struct span *text, const char *prefix)
{
    const size_t length = strlen(prefix);
    if (span_length(*text) < length || g_ascii_strncasecmp(text->start, prefix, length) != 0)
        return false;
    text->start += length;
    return true;
}

static bool is_word(struct span text, const char *word)
{
    return take_prefix(&text, word) && text.start == text.end;
}

static struct span trimmed(struct span text)
{
    static const char no_break_space[] = "\u00a0";
    while (text.start < text.end && is_space(*text.start, ' '))
        text.start++;
    while (text.start < text.end && is_space(text.end[-1], ' '))
        text.end--;
    take_prefix(&text, no_break_space);
    if (span_length(text) >= 2 && memcmp(text.end - 2, no_break_space, 2) == 0)
        text.end -= 2;
    return text;
}

bool line_is_blank(struct span line)
{
    return span_length(trimmed(line)) == 0;
}

bool line_is_comment(struct span line)
{
    static const char *const spreadsheet_errors[] = {"#N/A",   "#DIV/0!", "#VALUE!", "#REF!",
                                                     "#NAME?", "#NUM!",   "#NULL!"};
    line = trimmed(line);
    for (size_t i = 0; i < LENGTH_OF(spreadsheet_errors); i++)
        if (take_prefix(&line, spreadsheet_errors[i]))
            return false;
    return take_prefix(&line, "#") || take_prefix(&line, "%") || take_prefix(&line, "//");
}

static bool read_number(struct span text, struct cell *cell)
{
    const bool negative = take_prefix(&text, "-") || take_prefix(&text, MINUS_SIGN);
    if (!negative)
        take_prefix(&text, "+");
    if (text.start == text.end || *text.start == '-' || *text.start == '+')
        return false;
    char mark = 0;
    if (memchr(text.start, '.', span_length(text)))
        mark = '.';
    else if (text.end[-1] != ',' && memchr(text.start, ',', span_length(text)))
        mark = ',';
    double value = NAN;
    if (is_word(text, "inf") || is_word(text, "infinity") || is_word(text, "\u221e"))
        value = INFINITY;
    else if (!is_word(text, "nan") &&
             number_parse(text.start, mark ? mark : '.', &value) != text.end)
        return false;
    cell->value = negative ? -value : value;
    cell->decimal_mark = mark;
    return true;
}

static enum cell_kind classify(struct cell *cell, bool quoted)
{
    static const char *const missing[] = {"NA", "N/A", "#N/A", "null", "None"};
    if (span_length(cell->text) == 0)
        return quoted ? CELL_MISSING : CELL_EMPTY;
    if (read_number(cell->text, cell))
        return CELL_NUMBER;
    for (size_t i = 0; i < LENGTH_OF(missing); i++)
        if (is_word(cell->text, missing[i]))
            return CELL_MISSING;
    return CELL_WORD;
}

/* The quote that closes the one at `open`, or NULL. A doubled one is part of the text. */
static const char *closing_quote(const char *open, const char *end)
{
    for (const char *c = open + 1; c < end; c++) {
        if (*c != '"')
            continue;
        if (c + 1 == end || c[1] != '"')
            return c;
        c++;
    }
    return NULL;
}

bool cell_take(struct span *line, char delimiter, struct cell *cell)
{
    const char *start = line->start;
    if (!start)
        return false;
    while (start < line->end && is_space(*start, delimiter))
        start++;
    if (delimiter == ' ' && start == line->end)
        return false;
    const char *quote = *start == '"' ? closing_quote(start, line->end) : NULL;
    const char *end = quote ? quote : start;
    while (end < line->end && *end != delimiter && !(delimiter == ' ' && *end == '\t'))
        end++;
    line->start = end < line->end ? end + 1 : NULL;

    *cell = (struct cell){.text = trimmed((struct span){start, end}), .value = NAN};
    const bool quoted = quote && quote + 1 == cell->text.end;
    if (quoted)
        cell->text = trimmed((struct span){start + 1, quote});
    cell->kind = classify(cell, quoted);
    return true;
}

char *cell_text(const struct cell *cell)
{
    g_autofree char *valid = g_utf8_make_valid(cell->text.start, (gssize)span_length(cell->text));
    GString *text = g_string_new(valid);
    g_string_replace(text, "\"\"", "\"", 0);
    return g_string_free(text, false);
}
