/* The conventions of a text file: its delimiter and decimal mark, and its lines of names and units.
 */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "drivers/table/layout.h"

/* In the order of preference on a tie. */
static const char delimiters[] = {[DELIMITER_TAB] = '\t',
                                  [DELIMITER_SEMICOLON] = ';',
                                  [DELIMITER_COMMA] = ',',
                                  [DELIMITER_SPACE] = ' '};

struct cell_counts {
    size_t numbers, words, points, commas;
    size_t grouped;                /* of the commas, those that could be marking thousands */
    const struct line *comma_line; /* the first with one */
};

static bool could_be_thousands(struct span text)
{
    text.start += *text.start == '-' || *text.start == '+';
    const size_t length = span_length(text);
    return length >= 5 && length <= 7 && text.end[-4] == ',' && *text.start != '0' &&
           g_ascii_isdigit(text.end[-3]) && g_ascii_isdigit(text.end[-2]);
}

/* Of the last lines, up to one that has no number and so is above the data. The empty rows with
 * which spreadsheets pad a file do not count. */
static struct cell_counts count_cells(struct head head, char delimiter, size_t lines)
{
    struct cell_counts found = {0};
    for (size_t i = head.count; i-- > 0 && lines > 0;) {
        if (head.lines[i].comment)
            continue;
        const size_t before = found.numbers;
        struct span rest = head.lines[i].text;
        struct cell cell;
        size_t words = 0;
        while (cell_take(&rest, delimiter, &cell)) {
            found.numbers += cell.kind == CELL_NUMBER;
            words += cell.kind == CELL_WORD;
            found.points += cell.decimal_mark == '.';
            if (cell.decimal_mark == ',') {
                found.commas++;
                found.grouped += could_be_thousands(cell.text);
                found.comma_line = &head.lines[i];
            }
        }
        if (before > 0 && found.numbers == before && words > 0)
            break;
        found.words += words;
        lines -= strspn(head.lines[i].text.start, " \t,;") < span_length(head.lines[i].text);
    }
    return found;
}

static char best_delimiter(struct head head)
{
    char best = '\t';
    double best_score = 0;
    for (size_t i = DELIMITER_TAB; i < LENGTH_OF(delimiters); i++) {
        const struct cell_counts found = count_cells(head, delimiters[i], LAYOUT_SAMPLE);
        /* A wrong delimiter leaves lumps that are no numbers; but a file may have text columns. */
        const double score = (double)found.numbers * (double)found.numbers /
                             (double)(found.numbers + found.words + 1);
        if (score > best_score) {
            best = delimiters[i];
            best_score = score;
        }
    }
    return best;
}

/* Lines such as "3,25" are two whole numbers, or one with a decimal comma. */
static bool settle_lone_comma(struct head head, char *delimiter, struct error *error)
{
    const struct line *first = NULL, *above = NULL;
    bool only_decimal = false, counts = true;
    double later = NAN;
    for (size_t i = head.count; i-- > 0 && !above;) {
        const struct line *line = &head.lines[i];
        g_autoptr(GArray) whole = line_cells(line->text, '\t');
        g_autoptr(GArray) parts = line_cells(line->text, ',');
        if (line->comment || cells_of_kind(parts, CELL_NUMBER) == 0) {
            above = first ? line : NULL;
            continue;
        }
        if (CELL(whole, 0)->kind != CELL_NUMBER || CELL(whole, 0)->decimal_mark == '.')
            return true;
        first = line;
        const struct span last = CELL(parts, parts->len - 1)->text;
        only_decimal |= parts->len == 2 && ((span_length(last) > 1 && *last.start == '0') ||
                                            strncmp(CELL(whole, 0)->text.start, "-0,", 3) == 0);
        counts &= isnan(later) || CELL(parts, 0)->value + 1 == later;
        later = CELL(parts, 0)->value;
    }
    const bool two_names = above && memchr(above->text.start, ',', span_length(above->text));
    if (!first || two_names || (counts && !only_decimal))
        return true;
    *delimiter = '\t';
    return only_decimal || (above && !above->comment) ||
           error_input(error,
                       "%" PRIu64 ": \"%.*s\" could be two columns or one number with a decimal "
                       "comma; set delimiter: comma or decimal: comma",
                       first->number, (int)min_count(span_length(first->text), 40),
                       first->text.start);
}

static bool find_delimiter(struct head head, const struct table_settings *settings, char *delimiter,
                           struct error *error)
{
    *delimiter = settings->delimiter ? delimiters[settings->delimiter] : best_delimiter(head);
    if (settings->delimiter || *delimiter != ',' || settings->decimal == DECIMAL_POINT)
        return true;
    if (settings->decimal == DECIMAL_AUTO)
        return settle_lone_comma(head, delimiter, error);
    if (count_cells(head, ',', LAYOUT_SAMPLE).commas == 0)
        *delimiter = '\t';
    return true;
}

bool dialect_find(struct head head, const struct table_settings *settings, struct dialect *dialect,
                  struct error *error)
{
    if (!find_delimiter(head, settings, &dialect->delimiter, error))
        return false;
    dialect->decimal_mark = settings->decimal == DECIMAL_COMMA ? ',' : '.';
    if (settings->decimal)
        return true;
    const struct cell_counts found = count_cells(head, dialect->delimiter, 1000);
    if (found.commas == 0 ? found.points || dialect->delimiter != ';'
                          : found.points >= found.commas)
        return true;
    dialect->decimal_mark = ',';
    /* Semicolons are used because the comma is the decimal mark. */
    if (dialect->delimiter == ';' || found.grouped < found.commas)
        return true;
    return error_input(error,
                       "%" PRIu64 ": a comma before three digits could be a decimal comma or mark "
                       "thousands; set decimal: comma, or save the file without thousands marks",
                       found.comma_line->number);
}

bool cell_is_unit(const struct cell *cell)
{
    g_autofree char *text = cell_text(cell);
    return regex_matches("^([(\\[].*[)\\]]|[pnuµμ\\x{fffd}mkMG]?(s|V|A|W|Hz|m|Ω|Ohm)|(?i:("
                         "milli|micro|nano)?(volt|second|"
                         "sec|amp|ampere|watt)s?|sequence|counts?|a\\.?u\\.?|arb\\.?|dBm?|"
                         "rad|deg|units?|°?C|K|%|-))$",
                         text);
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
        units += cell_is_unit(CELL(cells, i));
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

/* Under a name for every column, that is a row of units, whatever other words it has. */
static bool has_unit_and_gap(const GArray *cells, size_t width)
{
    bool unit = false, gap = false;
    for (size_t i = 0; i < min_count(cells->len, width); i++) {
        gap |= span_length(CELL(cells, i)->text) == 0;
        unit = unit || cell_is_unit(CELL(cells, i));
    }
    return unit && gap;
}

static struct heading heading_among(struct head head, bool comments, char delimiter, size_t width)
{
    const struct line *last = take_last(&head, comments);
    g_autoptr(GArray) lower = last ? heading_cells(last, delimiter, width) : NULL;
    const struct line *before = lower ? take_last(&head, comments) : NULL;
    const bool units = before && cells_are_units(lower, width);
    if (units || (before && has_unit_and_gap(lower, width))) {
        g_autoptr(GArray) upper = heading_cells(before, delimiter, width);
        if (upper && could_be_names(upper, width) &&
            (units || cells_of_kind(upper, CELL_WORD) >= width))
            return (struct heading){g_steal_pointer(&upper), g_steal_pointer(&lower)};
    }
    return (struct heading){lower && could_be_names(lower, width) ? g_steal_pointer(&lower) : NULL};
}

struct heading heading_find(struct head head, char delimiter, size_t width)
{
    const struct heading plain = heading_among(head, false, delimiter, width);
    return plain.names ? plain : heading_among(head, true, delimiter, width);
}
