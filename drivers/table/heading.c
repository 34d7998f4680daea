/* Finds the names and the units among the lines above the data. */
#include <string.h>

#include "drivers/table/layout.h"

static bool is_unit(const struct cell *cell)
{
    g_autofree char *text = cell_text(cell);
    return g_regex_match_simple("^([(\\[].*[)\\]]|[pnuµμ\\x{fffd}mkMG]?(s|V|A|W|Hz|m|Ω|Ohm)|(?i:("
                                "milli|micro|nano)?(volt|second|"
                                "sec|amp|ampere|watt)s?|sequence|counts?|a\\.?u\\.?|arb\\.?|dBm?|"
                                "rad|deg|units?|°?C|K|%|-))$",
                                text, 0, 0);
}

/* Units are mostly well known, or all alike, which names never are. */
bool cells_are_units(const GArray *cells, size_t width)
{
    size_t filled = 0, units = 0, repeats = 0;
    for (size_t i = 0; i < min_count(min_count(cells->len, width), 64); i++) {
        const struct span text = CELL(cells, i)->text;
        if (span_length(text) == 0)
            continue;
        const struct span before = CELL(cells, i ? i - 1 : 0)->text;
        filled++;
        units += is_unit(CELL(cells, i));
        repeats += i > 0 && span_length(before) == span_length(text) &&
                   memcmp(before.start, text.start, span_length(text)) == 0;
    }
    return 2 * units > filled || (repeats > 0 && 2 * (repeats + 1) > filled);
}

/* Between spaces, "Time (s)" is still one name. */
static void join_bracketed(GArray *cells)
{
    size_t kept = 0;
    for (size_t i = 0; i < cells->len; i++) {
        const struct cell cell = *CELL(cells, i);
        if (kept > 0 && (*cell.text.start == '(' || *cell.text.start == '['))
            CELL(cells, kept - 1)->text.end = cell.text.end;
        else
            *CELL(cells, kept++) = cell;
    }
    g_array_set_size(cells, kept);
}

/* A comment, or a line among spaces, may well be prose: it counts only with one cell a column. Its
 * delimiter need not be the data's. */
static GArray *exact_cells(struct span text, char delimiter, size_t width)
{
    const char candidates[] = {delimiter == ' ' ? '\t' : delimiter, ',', ' '};
    for (size_t i = 0; i < (width > 1 ? LENGTH_OF(candidates) : 1); i++) {
        g_autoptr(GArray) cells = line_cells(text, candidates[i]);
        if (candidates[i] == ' ' && cells->len > width)
            join_bracketed(cells);
        if (cells_filled(cells) == width)
            return g_steal_pointer(&cells);
    }
    return NULL;
}

/* Loggers name a last column for remarks that their rows then leave out. */
static GArray *without_comment_name(GArray *cells, size_t width)
{
    if (cells->len == width + 1) {
        g_autofree char *name = cell_text(CELL(cells, width));
        if (g_ascii_strcasecmp(name, "comment") == 0)
            g_array_set_size(cells, width);
    }
    return cells;
}

static GArray *heading_cells(const struct line *line, char delimiter, size_t width)
{
    struct span text = line->text;
    while (line->comment && text.start < text.end && strchr("#%/ \t", *text.start))
        text.start++;
    if (!line->comment && delimiter != ' ')
        return without_comment_name(line_cells(text, delimiter), width);
    g_autoptr(GArray) cells = exact_cells(text, delimiter, width);
    if (line->comment && cells && cells_of_kind(cells, CELL_WORD) == 0)
        return NULL; /* a row that was commented out */
    return g_steal_pointer(&cells);
}

/* Takes the last line off `head` that has more than delimiters and rules. */
static const struct line *take_last(struct head *head, bool comments_too)
{
    while (head->count > 0) {
        const struct line *line = &head->lines[--head->count];
        const bool excel_hint = strncmp(line->text.start, "sep=", 4) == 0;
        if ((comments_too || !line->comment) && !excel_hint &&
            strspn(line->text.start, " \t,;\"#%-=_") < span_length(line->text))
            return line;
    }
    return NULL;
}

/* Rather than a title, or a setting such as "Operator:,Ann" or "Points,1000". */
static bool could_be_names(const GArray *cells, size_t width)
{
    if (cells->len < width || 2 * cells_filled(cells) <= width)
        return false;
    const struct span first = CELL(cells, 0)->text;
    if (span_length(first) > 0 && (first.end[-1] == ':' || first.end[-1] == '='))
        return false;
    return !(cells_filled(cells) == 2 && CELL(cells, 0)->kind == CELL_WORD &&
             CELL(cells, 1)->value > 16);
}

static struct heading heading_among(struct head head, bool comments, char delimiter, size_t width)
{
    const struct line *last = take_last(&head, comments);
    g_autoptr(GArray) lower = last ? heading_cells(last, delimiter, width) : NULL;
    const struct line *before = lower ? take_last(&head, comments) : NULL;
    if (before && cells_are_units(lower, width)) {
        g_autoptr(GArray) upper = heading_cells(before, delimiter, width);
        if (upper && could_be_names(upper, width))
            return (struct heading){g_steal_pointer(&upper), g_steal_pointer(&lower)};
    }
    return (struct heading){lower && could_be_names(lower, width) ? g_steal_pointer(&lower) : NULL};
}

struct heading heading_find(struct head head, char delimiter, size_t width)
{
    const struct heading plain = heading_among(head, false, delimiter, width);
    return plain.names ? plain : heading_among(head, true, delimiter, width);
}
