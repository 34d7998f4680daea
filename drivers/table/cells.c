/* Lines of text, the cells in them, and their numbers. */
#include "drivers/table/layout.h"

#include <glib.h>
#include <math.h>
#include <string.h>

#include "drivers/table/number.h"

#define MINUS_SIGN "\u2212"

#define MAX_NUMBER_LENGTH 1100 /* the exact expansion of any double fits */

#ifdef __SIZEOF_INT128__
#define MAX_PLACES 27 /* 5^27 is the last power to fit 63 bits */

static uint64_t power_of_five(int exponent)
{
    static const uint64_t small[] = {1, 5, 25, 125, 625, 3125, 15625, 78125, 390625, 1953125};
    return small[exponent / 3] * small[(exponent + 1) / 3] * small[(exponent + 2) / 3];
}

/* digits / 5^places / 2^places. The quotient has 62 or 63 bits, and its last says whether anything
 * remained, so converting it rounds as the exact value would. */
static double divide_exactly(uint64_t digits, int places)
{
    const uint64_t divisor = power_of_five(places);
    const int shift = 62 + __builtin_clzll(digits) - __builtin_clzll(divisor);
    const unsigned __int128 dividend = (unsigned __int128)digits << shift;
    const uint64_t quotient = (uint64_t)(dividend / divisor);
    const bool remainder = quotient * divisor != (uint64_t)dividend;
    const union {
        uint64_t bits;
        double value;
    } scale = {(uint64_t)(1023 - shift - places) << 52};
    return (double)(int64_t)(quotient | remainder) * scale.value;
}
#endif

bool number_divide(uint64_t digits, int exponent, double *value)
{
#ifdef __SIZEOF_INT128__
    if (digits && exponent < 0 && exponent >= -MAX_PLACES) {
        *value = divide_exactly(digits, -exponent);
        return true;
    }
#endif
    return false;
}

double number_parse_slowly(const char *start, const char *end)
{
    char copy[MAX_NUMBER_LENGTH + 1];
    const size_t length = (size_t)(end - start);
    if (length > MAX_NUMBER_LENGTH)
        return NAN;
    memcpy(copy, start, length);
    copy[length] = '\0';
    return g_ascii_strtod(g_strdelimit(copy, ",", '.'), NULL);
}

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

/* The bytes of the space that `text` starts with, or 0. Spreadsheets and web pages pad with
 * no-break spaces. */
static size_t space_size(struct span text, char delimiter)
{
    const size_t length = span_length(text);
    if (length == 0 || (unsigned char)*text.start < 0x80)
        return length > 0 && (*text.start == ' ' || (*text.start == '\t' && delimiter != '\t'));
    return length >= 2 && memcmp(text.start, "\u00a0", 2) == 0   ? 2
           : length >= 3 && memcmp(text.start, "\u202f", 3) == 0 ? 3
                                                                 : 0;
}

static const char *skip_spaces(struct span text, char delimiter)
{
    for (size_t size; (size = space_size(text, delimiter));)
        text.start += size;
    return text.start;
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
    text.start = skip_spaces(text, ' ');
    for (size_t size = 1; size <= min_count(span_length(text), 3); size++) {
        if (space_size((struct span){text.end - size, text.end}, ' ') == size) {
            text.end -= size;
            size = 0;
        }
    }
    return text;
}

bool line_is_blank(struct span line)
{
    return span_length(trimmed(line)) == 0;
}

/* A spreadsheet's errors start with # too, in any language (#DIV/0!, #N/D, #NV), and it fills a
 * cell that is too narrow with them. */
bool line_is_comment(struct span line)
{
    line = trimmed(line);
    if (!take_prefix(&line, "#"))
        return take_prefix(&line, "%") || take_prefix(&line, "//");
    size_t length = 0, hashes = 0;
    for (; length < span_length(line) && !strchr(",; \t", line.start[length]); length++) {
        if (g_ascii_islower(line.start[length]))
            return true;
        hashes += line.start[length] == '#';
    }
    const struct span cell = {line.start, line.start + length};
    if (hashes == length)
        return hashes < 2 || cell.end == line.end || *cell.end == ' ';
    const bool word = !g_ascii_isdigit(*cell.start) && !g_ascii_ispunct(*cell.start);
    const bool before_number = cell.end < line.end && *cell.end != ' ' &&
                               g_ascii_isdigit(cell.end[1 + (cell.end[1] == '-')]);
    return !word || !(before_number || cell.end[-1] == '!' || cell.end[-1] == '?' ||
                      is_word(cell, "NV") || take_prefix(&line, "N/"));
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
    static const char *const missing[] = {"NA", "N/A", "#N/A", "#NV", "null", "None"};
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

/* Between spaces. A no-break space before three digits may mark thousands instead. */
static bool parts_cells(struct span rest)
{
    const size_t size = space_size(rest, ' ');
    return size == 1 || (size > 1 && strspn(rest.start + size, "0123456789") != 3);
}

bool cell_take(struct span *line, char delimiter, struct cell *cell)
{
    const char *start = line->start;
    if (!start)
        return false;
    start = skip_spaces(*line, delimiter);
    if (delimiter == ' ' && start == line->end)
        return false;
    const char *quote = *start == '"' ? closing_quote(start, line->end) : NULL;
    const char *end = quote ? quote : start;
    while (end < line->end && *end != delimiter &&
           !(delimiter == ' ' && parts_cells((struct span){end, line->end})))
        end++;
    line->start = end < line->end ? end + (delimiter != ' ') : NULL;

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

GArray *line_cells(struct span line, char delimiter)
{
    GArray *cells = g_array_new(false, false, sizeof(struct cell));
    struct cell cell;
    while (cells->len <= TEXT_MAX_COLUMNS + 1 && cell_take(&line, delimiter, &cell))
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
