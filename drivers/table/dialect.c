/* Which delimiter and decimal mark a text file uses. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "drivers/table/layout.h"

/* In the order of preference on a tie. */
static const char delimiters[] = {[DELIMITER_TAB] = '\t',
                                  [DELIMITER_SEMICOLON] = ';',
                                  [DELIMITER_COMMA] = ',',
                                  [DELIMITER_SPACE] = ' '};

GArray *line_cells(struct span line, char delimiter)
{
    GArray *cells = g_array_new(false, false, sizeof(struct cell));
    struct cell cell;
    while (cells->len <= TABLE_MAX_COLUMNS + 1 && cell_take(&line, delimiter, &cell))
        g_array_append_val(cells, cell);
    return cells;
}

size_t cells_of_kind(const GArray *cells, enum cell_kind kind)
{
    size_t count = 0;
    for (size_t i = 0; i < cells->len; i++)
        count += CELL(cells, i)->kind == kind;
    return count;
}

size_t cells_filled(const GArray *cells)
{
    size_t count = cells->len;
    while (count > 0 && span_length(CELL(cells, count - 1)->text) == 0)
        count--;
    return count;
}

struct tally {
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
static struct tally tally_cells(struct head head, char delimiter, size_t lines)
{
    struct tally tally = {0};
    for (size_t i = head.count; i-- > 0 && lines > 0;) {
        if (head.lines[i].comment)
            continue;
        const size_t before = tally.numbers;
        struct span rest = head.lines[i].text;
        struct cell cell;
        size_t words = 0;
        while (cell_take(&rest, delimiter, &cell)) {
            tally.numbers += cell.kind == CELL_NUMBER;
            words += cell.kind == CELL_WORD;
            tally.points += cell.decimal_mark == '.';
            if (cell.decimal_mark == ',') {
                tally.commas++;
                tally.grouped += could_be_thousands(cell.text);
                tally.comma_line = &head.lines[i];
            }
        }
        if (before > 0 && tally.numbers == before && words > 0)
            break;
        tally.words += words;
        lines -= strspn(head.lines[i].text.start, " \t,;") < span_length(head.lines[i].text);
    }
    return tally;
}

static char best_delimiter(struct head head)
{
    char best = '\t';
    double best_score = 0;
    for (size_t i = DELIMITER_TAB; i < LENGTH_OF(delimiters); i++) {
        const struct tally tally = tally_cells(head, delimiters[i], LAYOUT_SAMPLE);
        /* A wrong delimiter leaves lumps that are no numbers; but a file may have text columns. */
        const double score = (double)tally.numbers * (double)tally.numbers /
                             (double)(tally.numbers + tally.words + 1);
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
    if (tally_cells(head, ',', LAYOUT_SAMPLE).commas == 0)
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
    const struct tally tally = tally_cells(head, dialect->delimiter, 1000);
    if (tally.commas == 0 ? tally.points || dialect->delimiter != ';'
                          : tally.points >= tally.commas)
        return true;
    dialect->decimal_mark = ',';
    /* Semicolons are used because the comma is the decimal mark. */
    if (dialect->delimiter == ';' || tally.grouped < tally.commas)
        return true;
    return error_input(error,
                       "%" PRIu64 ": a comma before three digits could be a decimal comma or mark "
                       "thousands; set decimal: comma, or save the file without thousands marks",
                       tally.comma_line->number);
}
